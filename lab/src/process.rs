//! A background process with a log file.

use std::fs::{self, OpenOptions};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::wait;

const LOG_LINES_SHOWN: usize = 30;

/// Killed when dropped.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Appends both output streams to `log`. The process has a group of its own, so the terminal's
    /// Ctrl-C reaches only its owner, who ends things in order.
    pub fn spawn(name: &str, command: &mut Command, log: PathBuf) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(&log);
        let file = file.with_context(|| format!("cannot create {}", log.display()))?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), child, log })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The end of the log, indented for quoting.
    pub(crate) fn log_tail(&self) -> String {
        let log = self.log();
        let skipped = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
        log.lines().skip(skipped).map(|line| format!("\n    {line}")).collect()
    }

    /// Fails, quoting the log, if the process has ended.
    pub fn check_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            None => Ok(()),
            Some(status) => bail!("{} ended with {status}. Its log:{}", self.name, self.log_tail()),
        }
    }

    pub(crate) fn signal(&mut self, signal: Signal) -> Result<()> {
        self.check_running()?;
        Ok(kill(Pid::from_raw(self.id().cast_signed()), signal)?)
    }

    /// Sends a signal, and waits for the process to end.
    pub fn stop(&mut self, signal: Signal) -> Result<ExitStatus> {
        self.signal(signal)?;
        self.wait()
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        wait::until(&format!("{} ends", self.name), || Ok(self.child.try_wait()?.is_some()))
            .map_err(|error| anyhow::anyhow!("{error}. Its log:{}", self.log_tail()))?;
        Ok(self.child.wait()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
