//! A real terminal: a shell in a tmux server of its own.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::support::{FANWIRE, Outcome, words};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Terminal {
    directory: TempDir,
}

impl Terminal {
    /// In its shell, `$FANWIRE` is this build.
    pub fn open() -> Result<Self> {
        let terminal = Self { directory: tempfile::tempdir()? };
        terminal.tmux(&["new-session", "-d", "-x", "110", "-y", "40", "sh"])?;
        terminal.wait_for(&["ready>"])?;
        Ok(terminal)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.env_clear().env("PATH", "/usr/bin:/bin").env("FANWIRE", FANWIRE).env("PS1", "ready> ");
        tmux.env("SHELL", "/bin/sh").current_dir(&self.directory);
        tmux.args(["-u", "-f", "/dev/null", "-S", "tmux.sock"]).args(arguments);
        tmux
    }

    pub fn tmux(&self, arguments: &[&str]) -> Result<String> {
        Ok(Outcome::of(&mut self.command(arguments))?.success())
    }

    pub fn enter(&self, line: &str) -> Result<()> {
        self.tmux(&["send-keys", line, "Enter"]).map(drop)
    }

    pub fn press(&self, key: &str) -> Result<()> {
        self.tmux(&["send-keys", key]).map(drop)
    }

    /// With the alignment taken out.
    pub fn screen(&self) -> Result<String> {
        let screen = self.tmux(&["capture-pane", "-p", "-J"])?;
        Ok(screen.lines().map(|line| words(line) + "\n").collect())
    }

    pub fn has_colour(&self) -> Result<bool> {
        let screen = self.tmux(&["capture-pane", "-p", "-e"])?;
        // 39 is the terminal's own colour.
        Ok((30..39).any(|code| screen.contains(&format!("\x1b[{code}"))))
    }

    pub fn wait_for(&self, phrases: &[&str]) -> Result<()> {
        let has_all = |screen: &str| phrases.iter().all(|phrase| screen.contains(phrase));
        self.wait_until(&format!("has {phrases:?}"), has_all)
    }

    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let screen = self.screen()?;
            if holds(&screen) {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "gave up on a screen that {what}:\n{screen}");
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // It fails only if the server has ended already.
        let _ = self.command(&["kill-server"]).output();
    }
}
