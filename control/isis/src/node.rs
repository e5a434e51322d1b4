//! All that routing needs from a node's LSPs. Membership is left out, so joins change nothing.

use std::collections::BTreeMap;

use fanwire_packet::BfrId;
use fanwire_packet::bier::Encapsulation;
use ipnet::IpNet;

use crate::pdu::{BierInfo, BiftRange, Lsp};
use crate::{Codes, NodeId};

/// One fragment's share, or the whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub overload: bool,
    pub hostname: Option<String>,
    /// The lowest metric to each neighbour.
    pub links: BTreeMap<NodeId, u32>,
    /// By topology and prefix.
    pub prefix_flags: BTreeMap<(u16, IpNet), u8>,
    pub bier: BTreeMap<BierKey, BierAdvertisement>,
}

/// What the parts of one BIER Info have in common (RFC 9885 §3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BierKey {
    pub topology: u16,
    pub prefix: IpNet,
    pub sub_domain: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BierAdvertisement {
    pub metric: u32,
    /// BAR and IPA.
    pub algorithms: (u8, u8),
    pub bfr_id: Option<BfrId>,
    pub ranges: Vec<(Encapsulation, BiftRange)>,
}

impl Node {
    pub fn from_lsp(lsp: &Lsp<'_>, codes: Codes) -> Self {
        // The name ends up on terminals and in logs.
        let printable = |name| String::from_utf8_lossy(name).replace(char::is_control, "\u{fffd}");
        let hostname = lsp.hostname().map(printable);
        let mut node = Self { overload: lsp.overload, hostname, ..Self::default() };
        for neighbor in lsp.neighbors() {
            node.add_link(neighbor.id, neighbor.metric);
        }
        for prefix in lsp.prefixes() {
            let topology = prefix.topology;
            if let Some(flags) = prefix.flags() {
                node.prefix_flags.entry((topology, prefix.net)).or_insert(flags);
            }
            for info in prefix.bier_infos() {
                let key = BierKey { topology, prefix: prefix.net, sub_domain: info.sub_domain };
                node.add_bier(key, &BierAdvertisement::new(prefix.metric, &info, codes));
            }
        }
        node
    }

    /// Adds a later fragment. Where the two conflict, the earlier wins (RFC 9885 §5).
    pub fn merge(&mut self, later: &Self) {
        if self.hostname.is_none() {
            self.hostname.clone_from(&later.hostname);
        }
        for (&neighbor, &metric) in &later.links {
            self.add_link(neighbor, metric);
        }
        for (&prefix, &flags) in &later.prefix_flags {
            self.prefix_flags.entry(prefix).or_insert(flags);
        }
        for (&key, part) in &later.bier {
            self.add_bier(key, part);
        }
    }

    fn add_link(&mut self, neighbor: NodeId, metric: u32) {
        let lowest = self.links.entry(neighbor).or_insert(metric);
        *lowest = metric.min(*lowest);
    }

    fn add_bier(&mut self, key: BierKey, part: &BierAdvertisement) {
        let whole = self.bier.entry(key);
        whole.and_modify(|whole| whole.ranges.extend(&part.ranges)).or_insert_with(|| part.clone());
    }
}

impl BierAdvertisement {
    fn new(metric: u32, info: &BierInfo<'_>, codes: Codes) -> Self {
        let ranges = [Encapsulation::Mpls, Encapsulation::Ethernet].into_iter().flat_map(|kind| {
            let values = info.tlvs.values(codes.of_encapsulation(kind));
            values.filter_map(BiftRange::parse).map(move |range| (kind, range))
        });
        let algorithms = (info.bier_algorithm, info.igp_algorithm);
        Self { metric, algorithms, bfr_id: info.bfr_id, ranges: ranges.collect() }
    }
}
