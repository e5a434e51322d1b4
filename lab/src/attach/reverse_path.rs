//! Turning the reverse-path filter off on one device, and on no other.
//!
//! A source in another VPC may have no route at all, so even loose mode would discard it. Linux
//! applies the higher of `all` and an interface's own value. So `all` has to be 0, and its value
//! first moves to each interface that relied on it, and to `default` for those yet to come.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::THIS_NAMESPACE;
use super::journal::Journal;
use crate::directory::entry_names;

const INTERFACES: &str = "/proc/sys/net/ipv4/conf";
/// Like the settings themselves, these last until the next boot.
const RECORDS: &str = "/run/fanwire-attach";

#[derive(Serialize, Deserialize)]
struct Change {
    interface: String,
    from: i32,
    to: i32,
}

/// `others` are the devices of the host's other VPCs, which stay exempt.
pub fn exempt(journal: &mut Journal, device: &str, others: &[&str]) -> Result<()> {
    let devices = [&[device], others].concat();
    move_all_to_interfaces(journal, &devices)?;
    // Even one that reads 0 is written, since until then it follows `default`.
    for device in devices {
        if set(journal, device, 0)?.from != 0 {
            journal.tell(format!("Set rp_filter to 0 on {device}."));
        }
    }
    Ok(())
}

fn move_all_to_interfaces(journal: &mut Journal, exempt: &[&str]) -> Result<()> {
    let all = read("all")?;
    if all == 0 {
        return Ok(());
    }
    let mut changes = Vec::new();
    // Writing `default` also writes the interfaces that were never set, so it goes first.
    for interface in [vec!["default".to_owned()], entry_names(Path::new(INTERFACES))?].concat() {
        if !exempt.contains(&&*interface) && read(&interface)? < all {
            changes.push(set(journal, &interface, all)?);
        }
    }
    if !changes.is_empty() {
        let raised = Vec::from_iter(changes.iter().map(|it| it.interface.as_str())).join(", ");
        journal.tell(format!("Set rp_filter to {all} on {raised}, to filter there as before."));
    }
    changes.push(set(journal, "all", 0)?);
    journal.tell(format!("Set net.ipv4.conf.all.rp_filter to 0, from {all}."));
    remember(changes)
}

/// Puts back each setting that nobody has changed since.
pub fn restore(journal: &mut Journal) -> Result<()> {
    for Change { interface, from, to } in recall()?.into_iter().rev() {
        if path(&interface).exists() && read(&interface)? == to {
            set(journal, &interface, from)?;
            journal.tell(format!("Set rp_filter back to {from} on {interface}."));
        }
    }
    Ok(())
}

/// For a host with no attachment. A record may be left by a namespace that had the same number.
pub fn forget() -> Result<()> {
    let record = record()?;
    if record.exists() {
        fs::remove_file(&record).with_context(|| format!("cannot remove {}", record.display()))?;
    }
    Ok(())
}

fn remember(changes: Vec<Change>) -> Result<()> {
    let text = serde_json::to_string(&Vec::from_iter(recall()?.into_iter().chain(changes)))?;
    let record = record()?;
    let written = fs::create_dir_all(RECORDS).and_then(|()| fs::write(&record, text));
    written.with_context(|| format!("cannot write {}", record.display()))
}

fn recall() -> Result<Vec<Change>> {
    let record = record()?;
    match fs::read(&record) {
        Ok(bytes) => serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is damaged; remove it", record.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => bail!("cannot read {}: {error}", record.display()),
    }
}

fn record() -> Result<PathBuf> {
    Ok(Path::new(RECORDS).join(format!("{}.json", fs::metadata(THIS_NAMESPACE)?.ino())))
}

fn set(journal: &mut Journal, interface: &str, to: i32) -> Result<Change> {
    let (from, path) = (read(interface)?, path(interface));
    let write = move |value: i32| {
        fs::write(&path, value.to_string())
            .with_context(|| format!("cannot write {}", path.display()))
    };
    write(to)?;
    journal.on_failure(move || write(from));
    Ok(Change { interface: interface.to_owned(), from, to })
}

fn read(interface: &str) -> Result<i32> {
    let path = path(interface);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
    Ok(text?.trim().parse()?)
}

fn path(interface: &str) -> PathBuf {
    Path::new(INTERFACES).join(interface).join("rp_filter")
}
