//! From the tree to the model: keys, defaults, and every check that needs one value alone.

mod address;
mod bier;
mod device;
mod gateway;
mod lab;
mod node;
mod port;
mod scalar;
mod unsupported;

pub(crate) use node::Node;
use node::Result;

use crate::model::{File, Gateway, Lab, VERSION};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gateway,
    Lab,
}

pub(crate) fn file(root: &Node) -> Result<File> {
    match kind(root)? {
        Kind::Gateway => gateway::file(root).map(Box::new).map(File::Gateway),
        Kind::Lab => lab::file(root).map(File::Lab),
    }
}

pub(crate) fn gateway_file(root: &Node) -> Result<Gateway> {
    expect_kind(root, Kind::Gateway, "gateway")?;
    gateway::file(root)
}

pub(crate) fn lab_file(root: &Node) -> Result<Lab> {
    expect_kind(root, Kind::Lab, "lab")?;
    lab::file(root)
}

fn expect_kind(root: &Node, expected: Kind, name: &str) -> Result<()> {
    if kind(root)? == expected {
        return Ok(());
    }
    let remedy = format!("give a file that has `kind: {name}`");
    Err(root.path.key("kind").problem(format!("a {name} file is needed here"), remedy))
}

/// The version comes before all else, since a newer file may well have keys that we do not know.
fn kind(root: &Node) -> Result<Kind> {
    let keys = root.open_section("version")?;
    let (version, current) = (keys.required("version", "1")?, f64::from(VERSION));
    match version.text("1")?.parse::<f64>() {
        Ok(number) if number == current => {}
        Ok(number) if number > current => {
            let fault =
                format!("the file is newer than this Fanwire, which reads version {VERSION}");
            return version.fail(fault, format!("upgrade Fanwire, or write `version: {VERSION}`"));
        }
        _ => return version.fail("unknown version", format!("write `version: {VERSION}`")),
    }
    let kinds = [("gateway", Kind::Gateway), ("lab", Kind::Lab)];
    unsupported::word(&keys.required("kind", "gateway")?, "kind", &kinds)
}
