//! `fanwire lab demo`: a stream crosses a fabric, and arrives only where someone joined.

mod story;
mod witnesses;

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::Lab;

pub struct Demo {
    pub name: &'static str,
    pub summary: &'static str,
    /// The text of a lab file.
    pub topology: &'static str,
    sketch: &'static str,
    sender: &'static str,
    viewers: &'static [&'static str],
    /// A host that never joins.
    idle: &'static str,
}

pub const TRIANGLE: Demo = Demo {
    name: "triangle",
    summary: "Three gateways in a triangle",
    topology: include_str!("../../topologies/triangle.yaml"),
    sketch: r"
    sender --- r22 ------- r21 --- viewer
                  \       /
                   \     /
                     r23 --------- idle",
    sender: "sender",
    viewers: &["viewer"],
    idle: "idle",
};

pub const TREE: Demo = Demo {
    name: "tree",
    summary: "Six gateways in a tree",
    topology: include_str!("../../topologies/tree.yaml"),
    sketch: r"
    sender --- a --- b --- c --- d --- viewer-d
                     |     |
                     |     +---- f --- idle
                     +---------- e --- viewer-e",
    sender: "sender",
    viewers: &["viewer-d", "viewer-e"],
    idle: "idle",
};

pub const DEMOS: &[Demo] = &[TRIANGLE, TREE];

impl Demo {
    /// Tells what happens on `out`, and fails if a datagram is lost or goes astray.
    pub fn run(&self, binary: &Path, out: &mut dyn Write) -> Result<()> {
        let lab = Lab::build(binary, self.topology)?;
        writeln!(out, "{}, each a DPDK process in its own network namespace:", self.summary)?;
        writeln!(out, "{}", self.sketch)?;
        lab.start_gateways()?;
        story::tell(self, &lab, out)?;
        drop(lab);
        writeln!(
            out,
            "\nNothing was lost, and nothing went where nobody joined. The lab is removed."
        )?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_demo_casts_and_draws_the_nodes_of_its_topology() {
        for demo in DEMOS {
            let lab = fanwire_config::parse_lab(demo.name, demo.topology).unwrap();
            let mut hosts = Vec::from_iter(lab.hosts.iter().map(|host| host.name.as_str()));
            let mut cast = [&[demo.sender, demo.idle], demo.viewers].concat();
            hosts.sort_unstable();
            cast.sort_unstable();
            assert_eq!(cast, hosts);
            for node in lab.gateways.iter().map(|gateway| gateway.name.as_str()).chain(hosts) {
                assert!(demo.sketch.split_whitespace().any(|word| word == node), "{node}");
            }
        }
    }
}
