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
    pub port: PortId,
    pub mac: MacAddr,
    pub metric: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path {
    pub metric: u32,
    /// An index into the links.
    pub first_link: usize,
}

/// The path to every other node that can be reached. Of equal paths, the earliest link's wins.
pub fn shortest_paths(
    root: SystemId,
    links: &[Link],
    nodes: &BTreeMap<NodeId, Node>,
) -> BTreeMap<NodeId, Path> {
    let root = root.node();
    let is_usable = |from: NodeId, to: NodeId, metric: u32| {
        let is_two_way = nodes.get(&to).is_some_and(|node| node.links.contains_key(&from));
        is_two_way && metric < MAX_LINK_METRIC && to != root
    };
    let mut tentative: BinaryHeap<_> = (links.iter().enumerate())
        .filter(|(_, link)| is_usable(root, link.neighbor.node(), link.metric))
        .map(|(first_link, link)| (Path { metric: link.metric, first_link }, link.neighbor.node()))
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
            if !paths.contains_key(&next) && is_usable(id, next, metric) {
                let metric = path.metric.saturating_add(metric);
                tentative.push(Reverse((Path { metric, ..path }, next)));
            }
        }
    }
    paths
}
