//! Counting a join's instructions with Valgrind's callgrind, which needs no hardware counters.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use fanwire_perf::Rig;
use fanwire_perf::targets::COUNTED_FUNCTION;

const JOINS: u32 = 500;

#[derive(clap::Args)]
pub struct Args {
    groups: u32,
}

pub fn publish_joins(args: Args) -> Result<()> {
    Ok(Rig::open_under_valgrind()?.publish_joins(args.groups, JOINS)?)
}

pub fn is_installed() -> bool {
    Command::new("valgrind").arg("--version").output().is_ok()
}

pub fn instructions_per_join(groups: u32) -> Result<f64> {
    let run = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--vgdb=no"])
        // Otherwise a polling worker could keep the other thread from ever stopping it.
        .arg("--fair-sched=yes")
        .arg(format!("--toggle-collect={COUNTED_FUNCTION}"))
        .arg(std::env::current_exe()?)
        .args(["perf", "publish-joins", &groups.to_string()])
        .output()
        .context("cannot run valgrind")?;
    let log = String::from_utf8_lossy(&run.stderr);
    ensure!(run.status.success(), "the joins failed under valgrind ({}):\n{log}", run.status);
    let count = collected(&log).context("callgrind counted nothing; is this binary stripped?")?;
    Ok(count as f64 / f64::from(JOINS))
}

fn collected(log: &str) -> Option<u64> {
    let (_, count) = log.lines().find_map(|line| line.split_once("Collected :"))?;
    count.trim().parse().ok().filter(|count| *count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_nothing_is_no_result() {
        assert_eq!(collected("==7== Events    : Ir\n==7== Collected : 4096\n"), Some(4_096));
        assert_eq!(collected("==7== Events    : Ir\n==7== Collected : 0\n"), None);
    }
}
