//! The log of a running gateway.

use std::io;
use std::process::{Command, Stdio};

use anyhow::Result;
use fanwire_api::views::Port;
use fanwire_lab::{Lab, Process};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{FANWIRE, Outcome, Pair, assert_contains, fanwire};
use crate::terminal::Terminal;

fn run_west(lab: &Lab) -> Command {
    let node = lab.gateway("west").node();
    let mut command = node.fanwire();
    command.args(["run", "--config"]).arg(node.file("yaml"));
    command
}

fn wait_for_west(lab: &Lab) -> Result<()> {
    lab.wait_until("west answers", || Ok(lab.gateway("west").show::<Port>().is_ok()))
}

#[test]
fn in_json_every_line_is_an_object_even_dpdks_and_a_failure() -> Result<()> {
    let lab = Lab::build(FANWIRE, &Pair::DEFAULT.yaml())?;
    let (mut command, log) = (run_west(&lab), lab.gateway("west").node().file("log"));
    let mut west = Process::spawn("west", command.args(["--log-format", "json", "-v"]), log)?;
    wait_for_west(&lab)?;
    assert!(west.stop(Signal::SIGTERM)?.success());
    let lines = Result::<Vec<Value>, _>::from_iter(west.log().lines().map(str::parse))?;
    assert!(lines.iter().all(|it| it["timestamp"].is_string() && it["message"].is_string()));
    assert!(lines.iter().any(|line| line["level"] == "DEBUG"), "{lines:?}");
    assert!(lines.iter().any(|line| line["message"] == "stopping"), "{lines:?}");

    let mut command = fanwire(&["controller", "--config", "absent.yaml"]);
    let failure = Outcome::of(command.env("FANWIRE_LOG_FORMAT", "json"))?;
    let line: Value = failure.stderr.parse()?;
    assert_eq!((failure.status, line["level"].as_str()), (Some(2), Some("ERROR")));
    assert_contains(line["message"].as_str().unwrap(), &["absent.yaml"]);
    Ok(())
}

#[test]
fn a_gateway_outlives_the_reader_of_its_log() -> Result<()> {
    let lab = Lab::build(FANWIRE, &Pair::DEFAULT.yaml())?;
    let (_, closed) = io::pipe()?;
    let mut west = run_west(&lab).arg("-v").stdout(Stdio::null()).stderr(closed).spawn()?;
    let answered = wait_for_west(&lab);
    kill(Pid::from_raw(west.id().cast_signed()), Signal::SIGTERM)?;
    assert!(west.wait()?.success());
    answered
}

#[test]
fn only_a_terminal_gets_colour() -> Result<()> {
    let lab = Lab::build(FANWIRE, &Pair::DEFAULT.yaml())?;
    let name = lab.directory().name();
    let file = lab.gateway("west").node().file("yaml");
    let run =
        format!("$FANWIRE lab exec --lab {name} west -- fanwire run --config {}", file.display());
    let cases =
        [(run.clone(), true), (format!("NO_COLOR=1 {run}"), false), (run + " 2>&1 | cat", false)];
    for (line, has_colour) in cases {
        let terminal = Terminal::open()?;
        terminal.enter(&line)?;
        wait_for_west(&lab)?;
        terminal.wait_for(&["INFO"])?;
        assert_eq!(terminal.has_colour()?, has_colour, "{line}");
        terminal.press("C-c")?;
        terminal
            .wait_until("has a second prompt", |screen| screen.matches("ready>").count() == 2)?;
    }
    Ok(())
}
