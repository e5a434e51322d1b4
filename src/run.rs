//! `fanwire run`.

use std::path::PathBuf;

use tracing_subscriber::filter::LevelFilter;

#[derive(clap::Args)]
pub struct Args {
    /// The gateway's YAML file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Log more, DPDK's own messages included
    #[arg(long, short)]
    verbose: bool,
}

pub fn main(args: Args) -> anyhow::Result<()> {
    let config = fanwire_config::load_gateway(&args.config)?;
    let level = if args.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    fanwire_gateway::run_from(Some(args.config), config).map_err(|error| match error {
        // As itself, so that it gets a bad file's status.
        fanwire_gateway::Error::NetworkFile(bad_file) => bad_file.into(),
        other => other.into(),
    })
}
