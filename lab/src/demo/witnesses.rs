//! Captures that show where a stream really went.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::Result;
use fanwire_config::End;
use fanwire_packet::BitStringLength;

use crate::{Lab, Node, Wire};

/// One direction of a link between gateways.
struct Hop {
    name: String,
    length: BitStringLength,
    wire: Wire,
}

/// The packets that crossed a hop with one BitString.
pub struct Crossing {
    pub hop: String,
    pub bitstring: String,
    pub packets: u64,
}

pub struct Witnesses {
    hops: Vec<Hop>,
    idle: Wire,
}

impl Witnesses {
    pub fn open(lab: &Lab, idle: &Node) -> Result<Self> {
        let mut hops = Vec::new();
        for link in &lab.topology().links {
            let [one, other] = link.as_slice() else { continue };
            for ends in [(one, other), (other, one)] {
                let (End::Port { gateway, port }, End::Port { gateway: peer, .. }) = ends else {
                    continue;
                };
                let from = lab.gateway(gateway);
                let Some(bier) = &from.config().bier else { continue };
                let name = format!("{gateway} -> {peer}");
                hops.push(Hop { name, length: bier.bitstring_length, wire: from.wire(port)? });
            }
        }
        Ok(Self { hops, idle: idle.wire()? })
    }

    /// The BIER packets since the last call.
    pub fn crossings(&self) -> Result<Vec<Crossing>> {
        let mut crossings = Vec::new();
        for hop in &self.hops {
            let mut counts = BTreeMap::new();
            for frame in hop.wire.arrivals()? {
                if let Some((_, bits, _)) = frame.bier(hop.length) {
                    *counts.entry(bits.to_string()).or_default() += 1;
                }
            }
            let crossing =
                |(bitstring, packets)| Crossing { hop: hop.name.clone(), bitstring, packets };
            crossings.extend(counts.into_iter().map(crossing));
        }
        Ok(crossings)
    }

    /// The group's packets on the idle host's link since the last call.
    pub fn strays(&self, group: Ipv4Addr) -> Result<usize> {
        Ok(self.idle.arrivals()?.iter().filter(|frame| frame.is_udp_to(group)).count())
    }
}
