//! The `fanwire` command: arguments and output.

mod check;
mod lab;
mod output;
#[cfg(feature = "dpdk")]
mod perf;
#[cfg(feature = "dpdk")]
mod run;
mod show;
mod socket;
mod stream;
mod table;
#[cfg(not(feature = "dpdk"))]
mod without_dpdk;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use fanwire_config::ConfigError;
#[cfg(not(feature = "dpdk"))]
use {without_dpdk as perf, without_dpdk as run};

/// The status for a bad file, as clap's is for bad arguments.
const BAD_INPUT: u8 = 2;

/// A DPDK gateway that gives multicast to networks that have none.
#[derive(Parser)]
#[command(version, after_help = "To see it work: sudo fanwire lab demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a gateway in the foreground
    Run(run::Args),
    /// Validate a YAML file
    Check(check::Args),
    /// Show one of a running gateway's tables
    Show(show::Args),
    /// Send a numbered test stream to a group
    Send(stream::SendArgs),
    /// Join a group, and measure a test stream's loss, order and delay
    Receive(stream::ReceiveArgs),
    /// Run gateways and hosts in network namespaces
    #[command(subcommand)]
    Lab(lab::Command),
    /// Measure the workers' forwarding rate
    Perf(perf::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::main(args),
        Command::Check(args) => check::main(args),
        Command::Show(args) => show::main(args),
        Command::Send(args) => stream::send(args),
        Command::Receive(args) => stream::receive(args),
        Command::Lab(command) => lab::main(command),
        Command::Perf(args) => perf::main(args),
    };
    match outcome {
        Err(error) if !output::reader_has_gone(&error) => {
            // There is nowhere left to report a failure of standard error.
            let _ = writeln!(io::stderr(), "fanwire: {error:#}");
            let is_bad_file = error.chain().any(|cause| cause.is::<ConfigError>());
            if is_bad_file { ExitCode::from(BAD_INPUT) } else { ExitCode::FAILURE }
        }
        _ => ExitCode::SUCCESS,
    }
}
