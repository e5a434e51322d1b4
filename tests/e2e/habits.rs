//! Help, manual pages, completions and closed pipes.

use std::process::Command;
use std::{fs, io};

use anyhow::Result;
use serde_json::Value;

use crate::region::Region;
use crate::support::{FANWIRE, Outcome, assert_contains, fanwire, words};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/examples");

#[test]
fn help_ends_with_examples_and_is_plain_in_a_pipe() -> Result<()> {
    for command in [&[][..], &["capture"], &["request", "add"]] {
        let help = Outcome::of(fanwire(command).arg("--help"))?.success();
        let (_, examples) = help.split_once("\nExamples:\n").unwrap();
        assert_contains(examples, &[&format!("fanwire {}", command.join(" "))]);
        assert!(!help.contains('\x1b'), "{help:?}");
    }
    Ok(())
}

#[test]
fn man_renders_the_pages_without_a_warning() -> Result<()> {
    let folder = tempfile::tempdir()?;
    Outcome::of(fanwire(&["man", "--write"]).arg(folder.path()))?.success();
    let render = |name: &str| -> Result<String> {
        let mut man = Command::new("man");
        man.env("LC_ALL", "C.UTF-8").env("MANWIDTH", "200").args(["--warnings", "-l"]);
        let outcome = Outcome::of(man.arg(folder.path().join(name)))?;
        assert_eq!(outcome.stderr, "", "{name}");
        Ok(words(&outcome.success()))
    };
    let root = render("fanwire.1")?;
    assert_contains(&root, &["fanwire-capture(1)", "EXIT STATUS", "sudo fanwire lab demo"]);
    let page = render("fanwire-request-add.1")?;
    assert_contains(&page, &["SYNOPSIS fanwire request add", "--rate-limit", "EXAMPLES Carry"]);

    let printed = Outcome::of(&mut fanwire(&["man", "request", "add"]))?.success();
    assert_eq!(printed, fs::read_to_string(folder.path().join("fanwire-request-add.1"))?);
    Outcome::of(&mut fanwire(&["man", "absent"]))?.assert_failure(2, &["no command \"absent\""]);
    Ok(())
}

#[test]
fn bash_completes_commands_options_and_topics() -> Result<()> {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(fanwire "$@") COMP_CWORD=$#
        _fanwire fanwire "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in
        [("cap", "capture"), ("capture --dir", "--direction"), ("show nei", "neighbors")]
    {
        let mut bash = Command::new("bash");
        let outcome = Outcome::of(bash.args(["-c", script, FANWIRE]).args(typed.split(' ')))?;
        assert_eq!(outcome.success().trim(), offered);
    }
    Ok(())
}

#[test]
fn schema_prints_the_librarys_schema() -> Result<()> {
    let printed: Value = Outcome::of(&mut fanwire(&["schema"]))?.success().parse()?;
    assert_eq!(printed, fanwire_config::json_schema());
    Ok(())
}

#[test]
fn commands_are_quiet_about_a_closed_pipe() -> Result<()> {
    let lab = Region { has_controller: true, ..Region::DEFAULT }.start()?;
    let alone = [
        "--help",
        "--version",
        "schema",
        "completions zsh",
        "man",
        "check router.yaml",
        "plan network.yaml",
        "plan network.yaml --json",
        "send --group 239.1.1.1 --count 1",
        "attach --vni 101 --undo",
    ];
    let on_gateway = [
        "show ports",
        "show ports --json",
        "reload",
        "reload --json",
        "top --interval 100ms",
        "capture --port uplink --write -",
    ];
    let on_controller = [
        "apply network.yaml --dry-run --prune",
        "request add feed --source any --group 239.1.1.1 --from red --to blue",
        "request list",
        "request show feed",
        "request delete feed",
        "token create --tenant acme",
        "token list",
    ];
    let cases = [
        (lab.host("red1"), &alone[..]),
        (lab.gateway("mgw").node(), &on_gateway),
        (lab.controller().node(), &on_controller),
    ];
    for (node, lines) in cases {
        for line in lines {
            let (_, closed) = io::pipe()?;
            let mut command = node.fanwire();
            let outcome =
                Outcome::of(command.current_dir(EXAMPLES).args(line.split(' ')).stdout(closed))?;
            let complaints = outcome.stderr.replace("Capturing on uplink.\n", "");
            assert_eq!((outcome.status, complaints.as_str()), (Some(0), ""), "{line}");
        }
    }

    let (mgw, (_, closed)) = (lab.gateway("mgw").node(), io::pipe()?);
    fs::write(mgw.file("yaml"), "broken")?;
    let refused = Outcome::of(mgw.fanwire().args(["reload", "--json"]).stdout(closed))?;
    refused.assert_failure(2, &["runs as before"]);
    Ok(())
}

#[test]
fn a_failure_keeps_its_status_when_nobody_reads_the_message() -> Result<()> {
    let (_, closed) = io::pipe()?;
    assert_eq!(fanwire(&["check", "absent.yaml"]).stderr(closed).status()?.code(), Some(2));
    Ok(())
}
