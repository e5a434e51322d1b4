//! What `run` and `perf` do in a build without the `dpdk` feature.

use std::ffi::OsString;

#[derive(clap::Args)]
pub struct Args {
    #[arg(hide = true, allow_hyphen_values = true)]
    ignored: Vec<OsString>,
}

pub fn main(_: Args) -> anyhow::Result<()> {
    anyhow::bail!("this build has no DPDK; build Fanwire without --no-default-features")
}
