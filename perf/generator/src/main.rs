//! A closed-loop generator and sink on two DPDK ports, which `perf/rigs/peers` drives.
//!
//! It reads one [`Request`] a line, as JSON, and answers each with one line, until its input ends.

mod load;
mod ports;
mod protocol;
mod window;

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use core_affinity::CoreId;
use dpdk::{Eal, EalOptions, Memory};

use crate::ports::Ports;
use crate::protocol::{Reply, Request};

const ORDINARY_MEGABYTES: usize = 128;

/// A closed-loop generator and sink. It takes requests as lines of JSON on its standard input.
#[derive(Parser)]
struct Options {
    /// DPDK's arguments for the virtual device that leads to the forwarder's input
    #[arg(long)]
    send: String,
    /// The same for the device on which the copies come back
    #[arg(long)]
    receive: String,
    /// The core to run on
    #[arg(long, default_value_t = 0)]
    core: usize,
    /// Take the buffers from hugepages
    #[arg(long)]
    hugepages: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let core = options.core;
    ensure!(core_affinity::set_for_current(CoreId { id: core }), "core {core} is not allowed");
    let memory = match options.hugepages {
        true => Memory::Hugepages,
        false => Memory::Ordinary { megabytes: ORDINARY_MEGABYTES },
    };
    let eal = Eal::start(&EalOptions { core, memory, pci_addresses: Vec::new() })?;
    let mut ports = Ports::open(eal, &options.send, &options.receive)?;
    reply(&Reply::Opened)?;

    for line in io::stdin().lines() {
        reply(&match serde_json::from_str(&line?).context("reading a request")? {
            Request::Connect => ports.connect().map(|()| Reply::Connected)?,
            Request::Announce(frames) => ports.announce(&frames).map(|()| Reply::Announced)?,
            Request::Load(load) => Reply::Loaded(load::run(&mut ports, &load)?),
        })?;
    }
    Ok(())
}

fn reply(reply: &Reply) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(reply)?)?)
}
