//! `fanwire top`.
//!
//! `sample` reads the gateway's counters, `report` turns two samples into tables, and `view` lays
//! those out for the `live` screen.

mod live;
mod report;
mod sample;
mod view;

use std::env;
use std::io::{self, IsTerminal};
use std::num::NonZeroU32;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use fanwire_api::Client;

use self::sample::Sample;
use crate::{output, socket, table};

#[derive(clap::Args)]
pub struct Args {
    /// The time between samples, from 100ms to 1h
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_interval)]
    interval: Duration,
    /// Print this many reports as plain text, and end [default: off a terminal, 1]
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU32>,
    #[command(flatten)]
    gateway: socket::Args,
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(100)..=Duration::from_hours(1);
    let interval = humantime::parse_duration(text).ok().filter(|it| allowed.contains(it));
    interval.ok_or("write a time from 100ms to 1h, such as 2s")
}

pub fn main(Args { interval, count, gateway }: Args) -> Result<()> {
    let socket = gateway.path()?;
    let client = Client::new(&socket);
    let first = Sample::take(&client)?;
    let has_screen = io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && env::var_os("TERM").is_some_and(|name| name != "dumb");
    match count {
        None if has_screen => live::run(&socket, first, interval),
        _ => print_reports(&client, first, interval, count.map_or(1, NonZeroU32::get)),
    }
}

fn print_reports(
    client: &Client,
    mut earlier: Sample,
    interval: Duration,
    count: u32,
) -> Result<()> {
    for number in 0..count {
        thread::sleep(interval);
        let sample = Sample::take(client)?;
        let gap = if number == 0 { "" } else { "\n" };
        output::line(format_args!(
            "{gap}{}",
            humantime::format_rfc3339_seconds(SystemTime::now())
        ))?;
        for panel in report::panels(&sample, Some(&earlier)) {
            output::line(format_args!("\n{}", panel.title))?;
            let headers = Vec::from_iter(panel.columns.iter().map(|column| column.header));
            table::print(&headers, panel.rows.into_iter().map(|row| row.cells))?;
        }
        earlier = sample;
    }
    Ok(())
}
