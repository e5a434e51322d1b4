//! Changes to a host, each with the way to take it back.

use anyhow::{Result, anyhow};

use super::Report;
use crate::iproute::ip;

#[derive(Default)]
pub struct Journal {
    reversals: Vec<Box<dyn FnOnce() -> Result<()>>>,
    report: Report,
}

impl Journal {
    /// If `work` fails, what it did is taken back, latest first.
    pub fn all_or_nothing(work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Report> {
        let mut journal = Self::default();
        let Err(error) = work(&mut journal) else { return Ok(journal.report) };
        let failures = journal.reversals.into_iter().rev().filter_map(|reverse| reverse().err());
        Err(match &Vec::from_iter(failures)[..] {
            [] => anyhow!("{error:#}; nothing was changed"),
            [first, ..] => anyhow!("{error:#}; and in taking the changes back, {first:#}"),
        })
    }

    pub fn ip(&mut self, change: &[&str], reversal: &[&str]) -> Result<()> {
        ip(change)?;
        let reversal = Vec::from_iter(reversal.iter().map(|word| word.to_string()));
        self.on_failure(move || ip(&Vec::from_iter(reversal.iter().map(String::as_str))).map(drop));
        Ok(())
    }

    pub fn on_failure(&mut self, reverse: impl FnOnce() -> Result<()> + 'static) {
        self.reversals.push(Box::new(reverse));
    }

    pub fn tell(&mut self, change: String) {
        self.report.changes.push(change);
    }

    pub fn note(&mut self, note: String) {
        self.report.notes.push(note);
    }
}
