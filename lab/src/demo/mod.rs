//! `fanwire lab demo`: a stream crosses several gateways, and arrives only where someone joined.

mod cloud;
mod fabric;
mod witnesses;

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use self::fabric::Cast;
use crate::Lab;

pub struct Demo {
    pub name: &'static str,
    pub summary: &'static str,
    /// The text of a lab file.
    pub topology: &'static str,
    sketch: &'static str,
    story: Story,
}

enum Story {
    Fabric(Cast),
    Cloud,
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
    story: Story::Fabric(Cast { sender: "sender", viewers: &["viewer"], idle: "idle" }),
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
    story: Story::Fabric(Cast {
        sender: "sender",
        viewers: &["viewer-d", "viewer-e"],
        idle: "idle",
    }),
};

pub const CLOUD: Demo = Demo {
    name: "cloud",
    summary: "Four VPCs in three regions, behind seven gateways",
    topology: include_str!("../../topologies/cloud.yaml"),
    sketch: r"
    vpc1  vm1 vm2 vm3 --- mgw1 ---+          +--- xgw2 --- mgw2 --- vm4      vpc2
                                  +-- xgw1 --+
    vpc4          vm7 --- mgw4 ---+          +--- xgw3 --- mgw3 --- vm5 vm6  vpc3",
    story: Story::Cloud,
};

pub const DEMOS: &[Demo] = &[TRIANGLE, TREE, CLOUD];

impl Demo {
    /// Tells what happens on `out`, and fails if a datagram is lost or goes astray.
    pub fn run(&self, binary: &Path, out: &mut dyn Write) -> Result<()> {
        let lab = Lab::build(binary, self.topology)?;
        writeln!(out, "{}, each a DPDK process in its own network namespace:", self.summary)?;
        writeln!(out, "{}", self.sketch)?;
        lab.start_gateways()?;
        match self.story {
            Story::Fabric(cast) => fabric::tell(cast, &lab, out)?,
            Story::Cloud => cloud::tell(&lab, out)?,
        }
        drop(lab);
        writeln!(
            out,
            "\nNothing was lost, and nothing went where nobody joined. The lab is removed."
        )?;
        Ok(())
    }
}

fn list(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_demo_casts_and_draws_the_nodes_of_its_topology() {
        for demo in DEMOS {
            let lab = fanwire_config::parse_lab(demo.name, demo.topology).unwrap();
            let mut hosts = Vec::from_iter(lab.hosts.iter().map(|host| host.name.as_str()));
            let mut cast = match demo.story {
                Story::Fabric(cast) => [&[cast.sender, cast.idle], cast.viewers].concat(),
                Story::Cloud => [&[cloud::SENDER][..], &cloud::NEAR, &cloud::FAR].concat(),
            };
            hosts.sort_unstable();
            cast.sort_unstable();
            assert_eq!(cast, hosts);
            for node in lab.gateways.iter().map(|gateway| gateway.name.as_str()).chain(hosts) {
                assert!(demo.sketch.split_whitespace().any(|word| word == node), "{node}");
            }
        }
    }
}
