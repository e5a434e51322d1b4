//! `send` and `receive`, between two hosts on one link.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

use anyhow::{Context, Result};
use fanwire_lab::stream::{Report, Sent, stay_on_this_core};
use fanwire_lab::{Lab, Node};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{FANWIRE, GROUP, Outcome, TWO_HOSTS, assert_contains, data_frames};

/// A `send` or `receive` that has said it is ready. The lab ends it if the test does not.
struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Running {
    fn start(host: &Node, arguments: &str) -> Result<Self> {
        let mut command = host.fanwire();
        command.args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let mut stderr = BufReader::new(child.stderr.take().context("no pipe")?);
        let mut first_line = String::new();
        stderr.read_line(&mut first_line)?;
        assert_contains(&first_line, &["Ctrl-C stops"]);
        Ok(Self { child, stderr })
    }

    fn interrupt(self) -> Result<Outcome> {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGINT)?;
        self.finish()
    }

    fn finish(mut self) -> Result<Outcome> {
        let mut outcome = Outcome::from(self.child.wait_with_output()?);
        self.stderr.read_to_string(&mut outcome.stderr)?;
        Ok(outcome)
    }
}

fn run(host: &Node, arguments: &str) -> Result<Outcome> {
    Outcome::of(host.fanwire().args(arguments.split(' ')))
}

#[test]
fn a_clean_stream_of_the_largest_datagrams_passes() -> Result<()> {
    let lab = Lab::start(FANWIRE, TWO_HOSTS)?;
    let common = "--group 232.1.1.1 --port 6000 --count 50 --interface eth0 --json";
    let receiver =
        Running::start(lab.host("two"), &format!("receive {common} --source 198.18.0.1"))?;
    let sent = run(lab.host("one"), &format!("send {common} --size 65507"))?.success();
    let sent: Sent = serde_json::from_str(&sent)?;
    let report: Report = serde_json::from_str(&receiver.finish()?.success())?;
    assert_eq!((sent.sent, report.received), (50, 50));
    assert_eq!((report.senders[0].sender, report.senders[0].first), (sent.sender, Some(0)));
    assert!(sent.seconds >= 0.049, "at 1000 a second, the last is due after 49 ms");
    Ok(())
}

#[test]
fn receive_fails_on_each_kind_of_damage() -> Result<()> {
    let lab = Lab::start(FANWIRE, TWO_HOSTS)?;
    let (one, two) = (lab.host("one"), lab.host("two"));
    let (tap, mut recorded) = (two.wire()?, Vec::new());
    run(one, "send --group 239.1.1.1 --count 6")?.success();
    lab.wait_until("the stream is recorded", || {
        recorded.extend(data_frames(&tap, GROUP)?.into_iter().map(|frame| frame.bytes));
        Ok(recorded.len() == 6)
    })?;
    // The recorded UDP checksums were never finished. Zero means that there is none.
    recorded.iter_mut().for_each(|frame| frame[40..42].fill(0));
    recorded[4][100] ^= 1;

    let receiver = Running::start(two, "receive --group 239.1.1.1 --count 4")?;
    let wire = one.wire()?;
    one.namespace().enter(|| {
        stay_on_this_core()?;
        [0, 2, 2, 1, 4, 5].into_iter().try_for_each(|index| wire.inject(&recorded[index]))
    })?;
    let outcome = receiver.finish()?;
    outcome.assert_failure(1, &["2 lost, 1 duplicated, 1 reordered, 1 corrupt"]);
    assert_contains(&outcome.stdout, &["DUPLICATES", "198.18.0.1:"]);
    Ok(())
}

#[test]
fn receive_fails_when_the_stream_is_absent_or_from_another_source() -> Result<()> {
    let lab = Lab::start(FANWIRE, TWO_HOSTS)?;
    let sender = Running::start(lab.host("one"), "send --group 239.1.1.1 --rate 100")?;
    let silent = run(lab.host("two"), "receive --group 239.1.1.2 --timeout 200ms")?;
    silent.assert_failure(1, &["no datagram arrived"]);
    let arguments = "receive --group 239.1.1.1 --source 198.18.0.9 --count 5 --timeout 200ms";
    run(lab.host("two"), arguments)?.assert_failure(1, &["0 of 5 datagrams arrived"]);
    run(lab.host("two"), "receive --group 239.1.1.1 --count 5")?.success();
    assert!(sender.interrupt()?.success().starts_with("Sent "));
    Ok(())
}

#[test]
fn ctrl_c_prints_the_summary() -> Result<()> {
    let lab = Lab::start(FANWIRE, TWO_HOSTS)?;
    let receiver =
        Running::start(lab.host("two"), "receive --group 239.1.1.1 --json --timeout 1h")?;
    let outcome = receiver.interrupt()?;
    outcome.assert_failure(1, &["no datagram arrived"]);
    assert_eq!(serde_json::from_str::<Report>(&outcome.stdout)?, Report::default());
    Ok(())
}

#[test]
fn mistakes_are_explained() -> Result<()> {
    let lab = Lab::start(FANWIRE, TWO_HOSTS)?;
    let host = lab.host("one");
    host.namespace().ip(&["route", "delete", "default"])?;
    for (arguments, status, hint) in [
        ("send --count 1 --group 198.18.0.2", 2, "multicast"),
        ("send --count 1 --group 239.1.1.1 --size 65508", 2, "65507"),
        ("send --count 1 --group 239.1.1.1 --rate 0", 2, "--rate"),
        ("send --count 1 --group 239.1.1.1 --interface eth9", 1, "eth9"),
        ("send --count 1 --group 239.1.1.1", 1, "--interface"),
        ("receive --group 239.1.1.1 --source 239.1.1.2", 2, "--source"),
        ("receive --group 239.1.1.1", 1, "--interface"),
    ] {
        run(host, arguments)?.assert_failure(status, &[hint]);
    }
    Ok(())
}
