//! A lab's private directory. Its existence claims the lab's name, and that name alone leads to
//! everything the lab made, so any process can enter or remove it.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::Node;
use crate::namespace::{self, Namespace};

const LABS: &str = "/run/fanwire-lab";

#[derive(Clone, Debug)]
pub struct LabDirectory {
    name: String,
}

impl LabDirectory {
    pub(crate) fn create(name: &str) -> Result<Self> {
        namespace::check_prerequisites()?;
        fs::create_dir_all(LABS).with_context(|| format!("cannot create {LABS}"))?;
        let lab = Self { name: name.to_owned() };
        match DirBuilder::new().mode(0o700).create(lab.path()) {
            Ok(()) => Ok(lab),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("the lab {name} is already up; `fanwire lab down --lab {name}` removes it")
            }
            Err(error) => bail!("cannot create {}: {error}", lab.path().display()),
        }
    }

    /// The lab of this name, or else the only one that is up.
    pub fn find(name: Option<&str>) -> Result<Self> {
        namespace::check_prerequisites()?;
        choose(name, &entry_names(Path::new(LABS))?).map(|name| Self { name })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> PathBuf {
        Path::new(LABS).join(&self.name)
    }

    /// One of the lab's gateways or hosts. Its commands find `binary` on their `PATH`.
    pub fn find_node(&self, name: &str, binary: &Path) -> Result<Node> {
        let prefix = self.namespace_prefix();
        let namespaces = Namespace::with_prefix(&prefix)?;
        let nodes = namespaces.iter().filter(|namespace| **namespace != self.links());
        let nodes: Vec<_> = nodes.filter_map(|node| node.name().strip_prefix(&prefix)).collect();
        if !nodes.contains(&name) {
            bail!("the lab {} has no node {name:?}; use one of {}", self.name, nodes.join(", "));
        }
        Ok(Node::new(self, name, binary))
    }

    /// Ends the lab's processes, and deletes its namespaces and files.
    pub fn remove(&self) -> Result<()> {
        namespace::remove_all(&Namespace::with_prefix(&self.namespace_prefix())?)?;
        match fs::remove_dir_all(self.path()) {
            // `lab down` may have removed it under its owner.
            Err(error) if error.kind() != ErrorKind::NotFound => {
                bail!("cannot remove {}: {error}", self.path().display())
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn namespace(&self, node: &str) -> Namespace {
        Namespace::named(self.namespace_prefix() + node)
    }

    /// Where the bridges are. No node's name has a dot.
    pub(crate) fn links(&self) -> Namespace {
        self.namespace("lab.links")
    }

    /// No name has a colon, so no lab's prefix begins another's.
    fn namespace_prefix(&self) -> String {
        format!("fanwire:{}:", self.name)
    }
}

fn choose(wanted: Option<&str>, labs: &[String]) -> Result<String> {
    match (wanted, labs) {
        (Some(name), _) if labs.iter().any(|lab| lab == name) => Ok(name.to_owned()),
        (Some(name), _) => bail!("no lab named {name:?} is up"),
        (None, []) => bail!("no lab is up; start one with `fanwire lab up FILE`"),
        (None, [only]) => Ok(only.clone()),
        (None, _) => bail!("several labs are up; name one of {} with --lab", labs.join(", ")),
    }
}

/// Sorted. A directory that does not exist has none.
pub(crate) fn entry_names(directory: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(directory) {
        Ok(entries) => entries,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => bail!("cannot list {}: {error}", directory.display()),
    };
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lab_is_chosen_only_when_there_is_no_doubt() {
        let labs = ["east".to_owned(), "west".to_owned()];
        assert_eq!(choose(None, &labs[..1]).unwrap(), "east");
        assert_eq!(choose(Some("west"), &labs).unwrap(), "west");
        assert!(choose(None, &labs).unwrap_err().to_string().contains("east, west with --lab"));
        assert!(choose(None, &[]).is_err());
        assert!(choose(Some(".."), &labs).is_err());
    }
}
