//! DPDK's log, which goes to `tracing` at debug level: its errors are often harmless.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use dpdk_sys as sys;

static FIRST_ERROR: Mutex<Option<String>> = Mutex::new(None);

/// glibc's `cookie_io_functions_t`.
#[repr(C)]
struct StreamFunctions {
    read: *const c_void,
    write: unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> isize,
    seek: *const c_void,
    close: *const c_void,
}

unsafe extern "C" {
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, io: StreamFunctions) -> *mut c_void;
}

pub(crate) fn redirect() {
    let null = ptr::null();
    let functions = StreamFunctions { read: null, write, seek: null, close: null };
    // SAFETY: the functions match glibc's declaration, and the stream is never closed. DPDK takes a
    // null stream to mean its default.
    unsafe {
        sys::rte_openlog_stream(fopencookie(ptr::null_mut(), c"w".as_ptr(), functions).cast())
    };
}

unsafe extern "C" fn write(_: *mut c_void, text: *const c_char, length: usize) -> isize {
    // SAFETY: stdio passes `length` readable bytes.
    let line = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text.cast(), length) });
    let line = line.trim();
    tracing::debug!("{line}");
    // SAFETY: reads this thread's state, which DPDK set for the message being written.
    let is_error = unsafe { sys::rte_log_cur_msg_loglevel() } <= sys::RTE_LOG_ERR as i32;
    if is_error && let Ok(mut first) = FIRST_ERROR.try_lock() {
        first.get_or_insert_with(|| line.to_owned());
    }
    length as isize
}

pub(crate) fn take_first_error() -> Option<String> {
    FIRST_ERROR.lock().ok()?.take()
}
