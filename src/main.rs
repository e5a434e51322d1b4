//! The `fanwire` command: arguments and output.

mod adopt;
mod apply;
mod attach;
mod capture;
mod check;
mod controller;
mod explain;
mod lab;
mod output;
#[cfg(feature = "dpdk")]
mod perf;
mod plan;
mod reload;
mod remote;
mod request;
#[cfg(feature = "dpdk")]
mod run;
mod show;
mod socket;
mod stream;
mod table;
mod token;
#[cfg(not(feature = "dpdk"))]
mod without_dpdk;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use fanwire_config::ConfigError;
#[cfg(not(feature = "dpdk"))]
use {without_dpdk as perf, without_dpdk as run};

/// The controller plans the whole network at each change, which with the C library's allocator is
/// mostly `malloc` and `free`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Run the overlay's controller in the foreground
    Controller(controller::Args),
    /// Print the paths and entries that a network file gives
    Plan(plan::Args),
    /// Bring the controller's network in line with a file
    Apply(apply::Args),
    /// Add, delete and inspect requests to carry groups between VPCs
    Request(request::Args),
    /// Create, list and revoke the controller's tokens
    Token(token::Args),
    /// Show one of a running gateway's tables
    Show(show::Args),
    /// Say what happens to a stream, and why
    Explain(explain::Args),
    /// Write a port's frames, and its drops with their reasons, as pcapng
    Capture(capture::Args),
    /// Apply a gateway's changed file without a restart
    Reload(reload::Args),
    /// Make a gateway accept the state that it has refused from its controller
    Adopt(socket::Args),
    /// Join this Linux host to a VPC
    Attach(attach::Args),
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
        Command::Controller(args) => controller::main(args),
        Command::Plan(args) => plan::main(args),
        Command::Apply(args) => apply::main(args),
        Command::Request(args) => request::main(args),
        Command::Token(args) => token::main(args),
        Command::Show(args) => show::main(args),
        Command::Explain(args) => explain::main(args),
        Command::Capture(args) => capture::main(args),
        Command::Reload(args) => reload::main(args),
        Command::Adopt(args) => adopt::main(args),
        Command::Attach(args) => attach::main(args),
        Command::Send(args) => stream::send(args),
        Command::Receive(args) => stream::receive(args),
        Command::Lab(command) => lab::main(command),
        Command::Perf(args) => perf::main(args),
    };
    match outcome {
        Err(error) if !output::reader_has_gone(&error) => {
            // There is nowhere left to report a failure of standard error.
            let _ = writeln!(io::stderr(), "fanwire: {error:#}");
            let is_bad_file = error.chain().any(|cause| {
                cause.is::<ConfigError>()
                    || cause.is::<reload::Refused>()
                    || controller::is_bad_input(cause)
            });
            if is_bad_file { ExitCode::from(BAD_INPUT) } else { ExitCode::FAILURE }
        }
        _ => ExitCode::SUCCESS,
    }
}
