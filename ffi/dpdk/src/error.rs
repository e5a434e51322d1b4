//! Failures of DPDK's calls.

use std::ffi::{CString, c_int};
use std::io;

use crate::log;

#[derive(Debug, thiserror::Error)]
#[error("{step}: {}", logged.clone().unwrap_or_else(|| cause.to_string()))]
pub struct Error {
    step: &'static str,
    cause: io::Error,
    /// DPDK's return codes are often just -1, and only its log has the cause.
    logged: Option<String>,
}

impl Error {
    pub(crate) fn new(step: &'static str, cause: io::Error) -> Self {
        Self { step, cause, logged: log::take_first_error() }
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.cause.kind() == io::ErrorKind::OutOfMemory
    }

    /// No bus recognises a virtual device whose name fits no driver.
    pub fn is_unknown_device(&self) -> bool {
        self.logged.as_ref().is_some_and(|line| line.contains("failed to parse device"))
    }

    /// After a call that reports through `rte_errno`.
    pub(crate) fn last(step: &'static str) -> Self {
        // SAFETY: reads this thread's `rte_errno`.
        Self::new(step, io::Error::from_raw_os_error(unsafe { dpdk_sys::fanwire_errno() }))
    }
}

/// For calls that return a negated `errno`.
pub(crate) fn check(step: &'static str, status: c_int) -> Result<(), Error> {
    if status < 0 {
        return Err(Error::new(step, io::Error::from_raw_os_error(-status)));
    }
    // What a call that succeeded has logged explains no later failure.
    log::take_first_error();
    Ok(())
}

pub(crate) fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|error| Error::new("passing an argument", error.into()))
}
