//! `fanwire check`.

use std::path::PathBuf;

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
    if args.json {
        output::json(&file)?;
    } else {
        output::line(format_args!("{} is a valid {} file.", args.file.display(), file.kind()))?;
    }
    Ok(())
}
