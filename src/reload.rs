//! `fanwire reload`.

use anyhow::Result;
use fanwire_api::{Reloaded, Request};

use crate::{output, socket};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    gateway: socket::Args,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The gateway's own words. It has a bad file's exit status.
#[derive(Debug)]
pub struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\nThe gateway runs as before.", self.0)
    }
}

impl std::error::Error for Refused {}

pub fn main(args: Args) -> Result<()> {
    let outcome: Reloaded = args.gateway.client()?.call(&Request::Reload)?;
    let printed = if args.json { output::json(&outcome) } else { Ok(()) };
    match outcome {
        // Whatever became of the output, so that a closed pipe cannot make a refusal pass.
        Reloaded::Refused(cause) => Err(Refused(cause).into()),
        Reloaded::Changed(_) if args.json => Ok(printed?),
        Reloaded::Changed(keys) if keys.is_empty() => Ok(output::line("Nothing has changed.")?),
        Reloaded::Changed(keys) => Ok(output::line(format!("Applied: {}.", keys.join(", ")))?),
    }
}
