//! DPDK's environment, which a process starts once.

use std::ffi::{c_char, c_int};
use std::io;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use dpdk_sys as sys;
use nix::sched::{sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::error::c_string;
use crate::{Error, log, quirks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Hugepages,
    Ordinary { megabytes: usize },
}

#[derive(Clone, Debug)]
pub struct EalOptions {
    /// Any core that the process may use. DPDK keeps its own threads off it.
    pub core: usize,
    pub memory: Memory,
    /// The only PCI devices that DPDK may touch.
    pub pci_addresses: Vec<String>,
}

/// Proof that DPDK has started.
#[derive(Clone, Copy, Debug)]
pub struct Eal(());

impl Eal {
    pub fn start(options: &EalOptions) -> Result<Self, Error> {
        const STEP: &str = "starting DPDK";
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.swap(true, Ordering::Relaxed) {
            return Err(Error::new(STEP, io::ErrorKind::AlreadyExists.into()));
        }
        log::redirect();
        quirks::deny_tap_its_signal();

        // DPDK may keep pointers into its arguments.
        let leak = |argument: &String| Ok(c_string(argument)?.into_raw());
        let argv: Vec<*mut c_char> =
            arguments(options).iter().map(leak).collect::<Result<_, _>>()?;
        let argv = argv.leak();

        // `rte_eal_init` pins its caller, and every thread started later would inherit that.
        let this_thread = Pid::from_raw(0);
        let affinity_error = |errno: nix::Error| Error::new(STEP, errno.into());
        let affinity = sched_getaffinity(this_thread).map_err(affinity_error)?;
        // SAFETY: called once, with writable C strings that live for ever.
        if unsafe { sys::rte_eal_init(argv.len() as c_int, argv.as_mut_ptr()) } < 0 {
            return Err(Error::last(STEP));
        }
        sched_setaffinity(this_thread, &affinity).map_err(affinity_error)?;
        Ok(Self(()))
    }

    /// Gives the calling thread a cache in every pool, for as long as the result is kept.
    pub fn register_thread(self) -> Result<ThreadRegistration, Error> {
        // SAFETY: the EAL has started.
        if unsafe { sys::rte_thread_register() } < 0 {
            return Err(Error::last("registering a worker"));
        }
        Ok(ThreadRegistration(PhantomData))
    }
}

/// Held around DPDK's control calls, which are not thread-safe.
pub(crate) fn control_lock() -> std::sync::MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// Leaves nothing on disk, so that many processes can run side by side.
fn arguments(options: &EalOptions) -> Vec<String> {
    let mut arguments = vec!["fanwire".into(), "--no-telemetry".into()];
    arguments.push(format!("--lcores=0@{}", options.core));
    match options.memory {
        Memory::Hugepages => {
            // virtio-user can pass only eight files to its peer.
            arguments.extend(["--in-memory".into(), "--single-file-segments".into()]);
        }
        Memory::Ordinary { megabytes } => {
            arguments.extend(["--no-huge".into(), "--no-shconf".into(), format!("-m{megabytes}")]);
        }
    }
    if options.pci_addresses.is_empty() {
        arguments.push("--no-pci".into());
    }
    arguments.extend(options.pci_addresses.iter().map(|address| format!("--allow={address}")));
    arguments
}

/// Bound to the thread that registered.
pub struct ThreadRegistration(PhantomData<*const ()>);

impl Drop for ThreadRegistration {
    fn drop(&mut self) {
        // SAFETY: the type is not `Send`, so this is the registered thread.
        unsafe { sys::rte_thread_unregister() }
    }
}
