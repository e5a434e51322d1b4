//! `fanwire check`.

use std::path::PathBuf;

use fanwire_config::{File, KeyPath, Lab, Problem};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A file of any kind
    file: PathBuf,
    /// Print the file as JSON, with every default filled in
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> anyhow::Result<()> {
    let file = fanwire_config::load(&args.file)?;
    check_limits(&file).map_err(|problem| problem.in_file(&args.file))?;
    if args.json {
        output::json(&file)?;
    } else {
        output::line(format_args!("{} is a valid {} file.", args.file.display(), file.kind()))?;
    }
    Ok(())
}

/// Only planning shows how much of a network each gateway would have to hold.
fn check_limits(file: &File) -> Result<(), Problem> {
    match file {
        File::Network(network) => fanwire_plan::plan(network).check_limits(),
        File::Lab(Lab { network: Some(network), .. }) => {
            let checked = fanwire_plan::plan(network).check_limits();
            checked.map_err(|problem| problem.within(&KeyPath::default().key("network")))
        }
        _ => Ok(()),
    }
}
