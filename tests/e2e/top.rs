//! `fanwire top`, on real gateways.

use anyhow::Result;
use fanwire_lab::Lab;
use fanwire_lab::stream::{Receiver, SendOptions, Sender};
use fanwire_packet::DropReason;

use crate::support::{GROUP, Outcome, Pair, assert_contains, join_across, words};
use crate::terminal::Terminal;

/// West has forwarded 20 packets, and dropped 7.
fn used_pair() -> Result<(Lab, Sender, Receiver)> {
    let lab = Pair::DEFAULT.start()?;
    let (mut viewer, mut sender) = (join_across(&lab, GROUP)?, lab.host("sender").sender(GROUP)?);
    lab.stream(&mut sender, 20, &mut [&mut viewer])?;
    let mut expiring = lab.host("sender").sender(SendOptions { ttl: 1, ..GROUP.into() })?;
    lab.expect_drops(&mut expiring, 7, lab.gateway("west"), DropReason::TtlExpired)?;
    Ok((lab, sender, viewer))
}

fn top_on_west(lab: &Lab, terminal: &Terminal, prefix: &str) -> Result<()> {
    let socket = lab.gateway("west").config().socket.display();
    terminal.enter(&format!(
        "{prefix} $FANWIRE top --interval 200ms --socket {socket}; echo ended $?"
    ))?;
    terminal.wait_for(&["fanwire top: west", "1 Ports", "2 Busiest groups", "3 Drops", "4 Workers"])
}

/// Whether this column is above zero, in the row after the one that has `header`.
fn is_rising(screen: &str, header: &str, column: usize) -> bool {
    let row = screen.lines().skip_while(|line| !line.contains(header)).nth(1);
    let cell = row.and_then(|row| row.split(' ').nth(column)).unwrap_or_default();
    cell.trim_end_matches(['%', 'k', 'M']).parse().is_ok_and(|figure: f64| figure > 0.0)
}

#[test]
fn the_screen_follows_traffic_and_keys_and_outlives_a_restart() -> Result<()> {
    let ((lab, mut sender, mut viewer), terminal) = (used_pair()?, Terminal::open()?);
    top_on_west(&lab, &terminal, "")?;
    terminal.wait_for(&["lan up", "core up", "239.1.1.1", "ttl_expired lan 0 7"])?;
    assert!(terminal.has_colour()?);

    let rates = [("RX-PPS", 2), ("SOURCE PPS", 2), ("LOAD", 1)];
    lab.stream_during(&mut sender, &mut viewer, || {
        terminal.wait_until("has rates and a load", |screen| {
            rates.iter().all(|(header, column)| is_rising(screen, header, *column))
        })
    })?;
    terminal.wait_for(&["lan up 0 0 0"])?;

    terminal.press("3")?;
    terminal.wait_until("has drops alone", |it| it.contains("3 Drops") && !it.contains("Ports"))?;
    terminal.press("0")?;
    terminal.tmux(&["resize-window", "-x", "15", "-y", "3"])?;
    terminal.wait_for(&["Too small"])?;
    terminal.tmux(&["resize-window", "-x", "80", "-y", "24"])?;
    terminal.wait_for(&["1 Ports", "4 Workers"])?;

    lab.gateway("west").stop()?;
    terminal.wait_for(&["No answer for", "cannot reach a gateway"])?;
    lab.gateway("west").start()?;
    terminal.wait_until("is the new gateway's", |screen| {
        screen.contains("lan up")
            && !screen.contains("No answer")
            && !screen.contains("ttl_expired")
    })
}

#[test]
fn every_way_out_gives_the_terminal_back() -> Result<()> {
    let lab = Pair::DEFAULT.start()?;
    // The inner shell writes down the id that `top` will have.
    let prefix = r#"stty -g >modes; NO_COLOR=1 sh -c 'echo $$ >id; exec "$@"' sh"#;
    let ways_out: [&[&str]; 3] =
        [&["send-keys", "q"], &["send-keys", "C-c"], &["run-shell", "kill $(cat id)"]];
    for way_out in ways_out {
        let terminal = Terminal::open()?;
        top_on_west(&lab, &terminal, prefix)?;
        assert!(!terminal.has_colour()?);
        terminal.tmux(way_out)?;
        terminal.wait_for(&["ended 0"])?;
        terminal.enter("stty -g | cmp - modes; echo differs $?")?;
        terminal.wait_for(&["differs 0"])?;
        assert_eq!(terminal.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"])?, "0 1\n");
    }
    Ok(())
}

#[test]
fn off_a_terminal_it_prints_plain_reports() -> Result<()> {
    let (lab, _sender, _viewer) = used_pair()?;
    let top = |more: &[&str]| {
        let mut command = lab.gateway("west").node().fanwire();
        Outcome::of(command.args(["top", "--interval", "100ms"]).args(more))
    };
    let report = top(&[])?.success();
    assert!(!report.contains('\x1b'), "{report:?}");
    assert_contains(&words(&report), &["lan up", "239.1.1.1", "ttl_expired lan 0 7", "CORE LOAD"]);
    assert_eq!(top(&["--count", "3"])?.success().matches("Busiest groups").count(), 3);

    lab.gateway("west").stop()?;
    top(&[])?.assert_failure(1, &["cannot reach a gateway"]);
    Ok(())
}
