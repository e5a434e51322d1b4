//! Shortest paths from this router (ISO 10589 §7.2).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use fanwire_packet::{MacAddr, PortId};

use crate::node::Node;
use crate::pdu::MAX_LINK_METRIC;
use crate::{NodeId, SystemId};

/// One of our adjacencies that is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub neighbor: SystemId,
    /// What our LSP lists for it: the neighbour, or on a LAN the pseudonode.
    pub listed: NodeId,
    pub port: PortId,
    pub mac: MacAddr,
    pub metric: u32,
}

impl Link {
    /// The neighbour and the metric to it, if the LSPs on the way bear the link out.
    pub fn first_hop(&self, root: NodeId, nodes: &BTreeMap<NodeId, Node>) -> Option<(NodeId, u32)> {
        let neighbor = self.neighbor.node();
        if !is_usable(nodes, root, self.listed, self.metric) {
            return None;
        }
        if self.listed == neighbor {
            return Some((neighbor, self.metric));
        }
        let across = *nodes.get(&self.listed)?.links.get(&neighbor)?;
        is_usable(nodes, self.listed, neighbor, across).then(|| (neighbor, self.metric + across))
    }
}

/// A link counts only if the far end lists it too (ISO 10589 §7.2.8.2).
pub fn is_usable(nodes: &BTreeMap<NodeId, Node>, from: NodeId, to: NodeId, metric: u32) -> bool {
    metric < MAX_LINK_METRIC && nodes.get(&to).is_some_and(|node| node.links.contains_key(&from))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub metric: u32,
    /// An index into the first hops.
    pub first_link: usize,
}

/// The path to every other node that can be reached. Of equal paths, the earliest first hop's wins.
pub fn shortest_paths(
    root: NodeId,
    first_hops: impl Iterator<Item = Option<(NodeId, u32)>>,
    nodes: &BTreeMap<NodeId, Node>,
) -> BTreeMap<NodeId, Path> {
    let mut tentative: BinaryHeap<_> = (first_hops.enumerate())
        .filter_map(|(first_link, hop)| hop.map(|(id, metric)| (Path { metric, first_link }, id)))
        .map(Reverse)
        .collect();
    let mut paths = BTreeMap::new();
    while let Some(Reverse((path, id))) = tentative.pop() {
        if paths.contains_key(&id) {
            continue;
        }
        paths.insert(id, path);
        // A pseudonode's overload bit means nothing (RFC 3787 §4).
        let transit = nodes.get(&id).filter(|node| !(node.overload && id.is_router()));
        for (&next, &metric) in transit.iter().flat_map(|node| &node.links) {
            if !paths.contains_key(&next) && next != root && is_usable(nodes, id, next, metric) {
                let metric = path.metric.saturating_add(metric);
                tentative.push(Reverse((Path { metric, ..path }, next)));
            }
        }
    }
    paths
}
