//! `fanwire apply`.

use std::io;
use std::path::PathBuf;

use fanwire_api::http::{ApplyOptions, Change, Outcome};
use serde_json::Value;

use crate::{output, remote};

#[derive(clap::Args)]
pub struct Args {
    /// A network file
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove what the file lacks and `apply` did not create
    #[arg(long)]
    prune: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: remote::Args,
}

pub fn main(Args { file, dry_run, prune, json, remote }: Args) -> anyhow::Result<()> {
    let network = fanwire_config::load_network(&file)?;
    let outcome = remote.client()?.apply(&network, ApplyOptions { dry_run, prune })?;
    if json {
        return Ok(output::json(&outcome)?);
    }
    let Outcome { revision, changes, withheld } = outcome;
    changes.iter().try_for_each(print_change)?;
    withheld.iter().try_for_each(|sentence| output::line(format_args!("! {sentence}")))?;
    let count = format!("{} change{}", changes.len(), if changes.len() == 1 { "" } else { "s" });
    Ok(output::line(match (changes.is_empty(), dry_run) {
        (true, _) => format!("No changes; the revision is still {revision}."),
        (false, true) => format!("Dry run: {count} not applied."),
        (false, false) => format!("Applied {count} as revision {revision}."),
    })?)
}

fn print_change(Change { kind, name, before, after }: &Change) -> io::Result<()> {
    let title = |sign| output::line(format_args!("{sign} {} {name}", kind.name()));
    let (Some(before), Some(after)) = (before, after) else {
        return title(if after.is_some() { '+' } else { '-' });
    };
    title('~')?;
    let dropped = keys(before).filter(|key| after.get(key).is_none());
    let mut changed = keys(after).chain(dropped).filter(|key| before[key] != after[key]);
    changed.try_for_each(|key| {
        output::line(format_args!("    {key}: {} -> {}", before[key], after[key]))
    })
}

fn keys(object: &Value) -> impl Iterator<Item = &String> {
    object.as_object().into_iter().flat_map(|object| object.keys())
}
