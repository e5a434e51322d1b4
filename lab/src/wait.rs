//! Waiting on a condition.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::interrupt;

/// How long a lab waits for anything. It is generous because only a failure takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Whether `condition` came to hold within `limit`.
pub(crate) fn within(limit: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    let deadline = Instant::now() + limit;
    while !condition()? {
        if Instant::now() >= deadline {
            return Ok(false);
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(true)
}

/// Fails on a timeout or an interruption. `what` completes "waiting until …".
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let held = within(PATIENCE, || interrupt::check().and_then(|()| condition()))?;
    ensure!(held, "gave up after {PATIENCE:?} of waiting until {what}");
    Ok(())
}
