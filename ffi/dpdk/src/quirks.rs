//! Ways round what DPDK's virtual drivers get wrong.

use std::ffi::c_int;
use std::{io, thread};

use dpdk_sys as sys;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::Error;

/// These drivers claim a standard frame as their limit, and pass whatever fits their buffers.
pub(crate) fn understates_mtu(driver: &str) -> bool {
    matches!(driver, "net_tap" | "net_af_packet" | "net_memif")
}

/// These drivers take a frame in several buffers, though they do not offer it.
pub(crate) fn sends_chains_unasked(driver: &str) -> bool {
    driver == "net_null"
}

/// After 22.11 memif gives each buffer a descriptor, and its peer then receives a chain too.
pub(crate) fn passes_chains_on(driver: &str) -> bool {
    driver == "net_memif" && (sys::RTE_VER_YEAR, sys::RTE_VER_MONTH) > (22, 11)
}

/// net_tap has the kernel raise a real-time signal for every frame, which interrupts some other
/// thread each time and, once the signal queue overflows, kills the process with SIGIO. If it finds
/// no signal free, it polls as other drivers do.
pub(crate) fn deny_tap_its_signal() {
    for signal in libc::SIGRTMIN() + 1..libc::SIGRTMAX() {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Before 23.11 net_tap refuses an MTU above 1504, and sends no longer frame. Its transmit queue
/// points at the port's MTU, and this writes through that pointer.
///
/// # Safety
/// `port` is a started net_tap device whose queues are not in use.
pub(crate) unsafe fn raise_tap_mtu(port: u16, mtu: u16) -> Result<(), Error> {
    /// The start of the driver's `struct tx_queue`.
    #[repr(C)]
    struct TxQueue {
        kind: c_int,
        mtu: *mut u16,
    }
    let mut now = 0;
    if (sys::RTE_VER_YEAR, sys::RTE_VER_MONTH) < (23, 11) {
        // SAFETY: in these versions the queue begins as `TxQueue` does, and points into the port's
        // data, which no other thread is using.
        unsafe {
            *(*sys::fanwire_first_tx_queue(port).cast::<TxQueue>()).mtu = mtu;
            sys::rte_eth_dev_get_mtu(port, &mut now);
        }
    }
    if now == mtu {
        Ok(())
    } else {
        Err(Error::new("raising its MTU", io::ErrorKind::Unsupported.into()))
    }
}

/// net_af_packet puts even a lone socket in a fanout group that reassembles IP fragments, and then
/// truncates the result. A socket cannot leave its group, so `probe` runs on a thread of its own,
/// where the call to join succeeds without doing anything.
pub(crate) fn without_fanout(
    probe: impl FnOnce() -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let refused = |error: seccompiler::Error| {
        Error::new("keeping the kernel from reassembling fragments", io::Error::other(error))
    };
    thread::scope(|scope| {
        let prober =
            scope.spawn(|| skip_fanout_on_this_thread().map_err(refused).and_then(|()| probe()));
        prober.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn skip_fanout_on_this_thread() -> Result<(), seccompiler::Error> {
    let argument = |index, value: c_int| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value as u64)
    };
    let join =
        SeccompRule::new(vec![argument(1, libc::SOL_PACKET)?, argument(2, libc::PACKET_FANOUT)?])?;
    let filter = SeccompFilter::new(
        [(libc::SYS_setsockopt, vec![join])].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(0),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
