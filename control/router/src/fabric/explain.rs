//! `fanwire explain` on a router.

use std::net::Ipv4Addr;

use fanwire_api::explain::{self, Branch, Fault, Finding, GatewayQuery, Hop, Lookup, RouterAnswer};
use fanwire_config::Role;
use fanwire_isis::{AdjacencyState, EntryKind, NodeId};
use fanwire_packet::{BfrId, DropReason, PortId, Scope, bier};
use fanwire_pipeline::{Recorder, Traffic};

use super::access::Public;
use super::topology::Graph;
use crate::explain::{Evidence, MAX_ROWS, Pair, RecentDrop, drops, probe, some_of};
use crate::{ReadCounter, Router, layout};

/// Whom `--receiver` names.
#[derive(Clone, Copy, PartialEq)]
enum Receiver {
    Port(PortId),
    /// Any of this router's access ports.
    Here,
    Router(NodeId),
    /// One in `bier.static`.
    Bit(BfrId),
}

/// One look-up, with what it has gathered.
struct Case<'a> {
    router: &'a Router,
    evidence: &'a Evidence<'a>,
    pair: Pair,
    port: PortId,
    is_ingress: bool,
    graph: Option<Graph>,
    receiver: Option<Receiver>,
}

impl Router {
    /// On a gateway that does both jobs, whether a question with no port is about the fabric.
    pub(crate) fn may_be_in_fabric(&self, pair: Pair, drops: &[RecentDrop]) -> bool {
        let has_ports = self.config.ports.iter().any(|port| !port.is_underlay());
        has_ports
            && (self.overlay.as_ref().is_none_or(|overlay| !overlay.knows(pair, drops))
                || self.fabric.sources.active.contains_key(&pair.channel()))
    }

    pub(crate) fn fabric_lookup(
        &self,
        query: &GatewayQuery,
        drops: &[RecentDrop],
    ) -> Result<Lookup, String> {
        let pair = Pair { source: query.source, group: query.group };
        let graph = self.graph(pair);
        if let Some(name) = &query.receiver
            && self.find_receiver(name, graph.as_ref()).is_none()
        {
            return Err(format!(
                "{name:?} is no router, BFR-id, access port or address on one; for a listener \
                 elsewhere, name its router"
            ));
        }
        let likely = || self.likely_port(pair, drops, graph.as_ref()).map(|it| self.port_name(it));
        Ok(Lookup {
            source: Some(pair.source),
            group: Some(pair.group),
            port: query.port.clone().or_else(likely),
            receiver: query.receiver.clone(),
            ..Lookup::default()
        })
    }

    /// Where the flow has been seen, or else where it would arrive.
    fn likely_port(
        &self,
        pair: Pair,
        drops: &[RecentDrop],
        graph: Option<&Graph>,
    ) -> Option<PortId> {
        let ports = || layout::numbered(&self.config).filter(|(_, port)| !port.is_underlay());
        let access = || layout::access_ports(&self.config);
        let core = ports().find(|(_, port)| port.is_core()).map(|(id, _)| id);
        let is_sent_elsewhere = graph.is_some_and(|graph| {
            graph.nodes.keys().any(|id| *id != graph.own && graph.says(*id, EntryKind::Query))
        });
        // These are counted where a copy was to leave.
        let at_exit = [DropReason::NoBuffer, DropReason::TxFull, DropReason::WorkerBusy];
        let mut dropped = drops::of_flow(drops, None, pair).into_iter();
        let allowing =
            access().find(|(_, it)| it.sources.iter().any(|it| it.contains(&pair.source)));
        let candidates = [
            self.fabric.sources.active.get(&pair.channel()).map(|source| source.port),
            dropped.find(|it| it.is_recent() && !at_exit.contains(&it.reason)).map(|it| it.port),
            self.access_port_with(pair.source),
            core.filter(|_| is_sent_elsewhere),
            allowing.map(|(id, _)| id),
            core,
            ports().next().map(|(id, _)| id),
        ];
        candidates.into_iter().flatten().next()
    }

    fn access_port_with(&self, address: Ipv4Addr) -> Option<PortId> {
        let has = |id: &PortId| {
            self.config.ports[id.index()].addresses.iter().any(|net| net.contains(&address))
        };
        layout::access_ports(&self.config).map(|(id, _)| id).find(has)
    }

    fn graph(&self, pair: Pair) -> Option<Graph> {
        self.fabric.isis.as_ref().map(|isis| Graph::new(isis, Some(pair.channel())))
    }

    fn find_receiver(&self, name: &str, graph: Option<&Graph>) -> Option<Receiver> {
        let mut ports = layout::access_ports(&self.config).map(|(id, _)| id);
        let port = ports.find(|id| self.port_name(*id) == name);
        if let Some(port) = port.or_else(|| self.access_port_with(name.parse().ok()?)) {
            return Some(Receiver::Port(port));
        }
        let bfr_id = name.parse().ok().and_then(BfrId::new);
        let own_id = self.config.bier.as_ref().and_then(|bier| bier.bfr_id);
        if name == self.config.name || bfr_id.is_some() && bfr_id == own_id {
            return Some(Receiver::Here);
        }
        let Some(graph) = graph else { return bfr_id.map(Receiver::Bit) };
        let named = graph.nodes.iter().find(|(id, node)| {
            self.node_name(**id) == name || bfr_id.is_some() && node.bfr_id == bfr_id
        });
        named.map(|(id, _)| Receiver::Router(*id))
    }

    /// The port that a look-up names, and whether hosts send to it.
    fn arrival(&self, lookup: &Lookup) -> Option<(PortId, bool)> {
        let mut ports = layout::numbered(&self.config).filter(|(_, port)| !port.is_underlay());
        let (id, port) = ports.find(|(_, port)| Some(&port.name) == lookup.port.as_ref())?;
        Some((id, !port.is_core()))
    }

    pub(crate) fn counted_in_fabric(&self, lookup: &Lookup, counters: ReadCounter) -> Traffic {
        let counted = || {
            let (pair, (_, is_ingress)) = Pair::of(lookup).zip(self.arrival(lookup))?;
            let entry = self.entry(Scope::FABRIC, pair)?.key.channel();
            let traffic = self.draft.flows.traffic(Scope::FABRIC, entry, counters);
            if !is_ingress {
                return Some(traffic);
            }
            // Every sender gets an entry of its own, so its group's counts only others.
            Some(traffic + self.fabric.sources.active.get(&pair.channel())?.reported)
        };
        counted().unwrap_or_default()
    }

    pub(crate) fn explain_in_fabric(
        &self,
        lookup: &Lookup,
        traffic: explain::Traffic,
        evidence: &Evidence,
    ) -> Option<Hop> {
        let (pair, (port, is_ingress)) = Pair::of(lookup).zip(self.arrival(lookup))?;
        let graph = self.graph(pair);
        let receiver =
            lookup.receiver.as_ref().and_then(|it| self.find_receiver(it, graph.as_ref()));
        Some(Case { router: self, evidence, pair, port, is_ingress, graph, receiver }.hop(traffic))
    }
}

impl Case<'_> {
    fn hop(&self, traffic: explain::Traffic) -> Hop {
        let (router, pair) = (self.router, self.pair);
        let probed = match self.is_ingress {
            true => Some(probe::from_host(router.tables(), self.port, pair)),
            false => probe::from_fabric(router.tables(), self.port, pair),
        };
        // A router that does not know the BitString cannot tell which copies it passes on.
        let probed = probed.filter(|_| self.is_ingress || !self.passes_it_on());
        let role = match probed {
            Some(_) if self.is_ingress => "ingress",
            Some(_) => "egress",
            None => "transit",
        };
        let in_transit = probed.is_none();
        let probed = probed.unwrap_or_default();
        let counted = drops::of_flow(self.evidence.drops, None, pair);
        let reasons = drops::reasons(&counted, traffic, &probed.drops).into_iter();
        let reasons = reasons.filter(|(_, reason)| *reason != DropReason::NoListeners);
        let mut faults = Vec::from_iter(reasons.map(|(port, reason)| self.describe(port, reason)));
        let is_stopped = probed.drops.iter().any(|it| it.1 != DropReason::NoListeners);
        faults.extend(self.lost_routers());
        if !in_transit && !is_stopped && !self.is_served(&probed) {
            faults.extend(self.why_unwanted());
        }
        let mut routers = self.routers();
        let more_routers = routers.len().saturating_sub(MAX_ROWS);
        routers.truncate(MAX_ROWS);
        let entry = router.entry(Scope::FABRIC, pair).filter(|_| !in_transit);
        let note = "In transit a router follows each packet's BitString, and has no entry or \
                    counter for a flow. Ask the router that sends.";
        Hop {
            role: role.into(),
            port: Some(router.port_name(self.port)),
            entry: entry.map(|entry| entry.key.channel().to_string()),
            traffic: (!in_transit).then_some(traffic),
            branches: probed.sent.iter().map(|(port, frame)| self.branch(*port, frame)).collect(),
            routers,
            more_routers,
            drops: router.drop_rows(&counted, self.evidence),
            faults,
            note: in_transit.then(|| note.into()),
            ..Hop::default()
        }
    }

    /// Whether the question, on a core port, is about listeners that are not here.
    fn passes_it_on(&self) -> bool {
        matches!(self.receiver, Some(Receiver::Router(_) | Receiver::Bit(_)))
            || self.router.fabric.access.ports.is_empty()
    }

    fn branch(&self, port: PortId, frame: &[u8]) -> Branch {
        let (router, name) = (self.router, self.router.port_name(port));
        let (kind, to, asked_by) = match probe::read_bier(router.tables(), frame) {
            Some((mac, ids)) => {
                let askers = some_of(ids.into_iter().map(|id| self.joiner(id)));
                ("neighbor", router.neighbor_name(port, mac), askers)
            }
            None => {
                let (source, group) = (self.pair.source.into(), self.pair.group.into());
                let is_static =
                    router.fabric.access.interest.is_static(Public, port, source, group);
                ("port", name.clone(), vec![if is_static { "members" } else { "IGMP" }.into()])
            }
        };
        Branch {
            kind: kind.into(),
            to,
            port: Some(name),
            copies: Some(1),
            asked_by,
            ..Branch::default()
        }
    }

    fn joiner(&self, id: BfrId) -> String {
        let routes = self.router.fabric.isis.iter().flat_map(|isis| isis.routes());
        match routes.into_iter().find(|route| route.bfr_id == Some(id)) {
            Some(route) => self.router.router_name(route.system_id),
            None => format!("bier.static (BFR-id {id})"),
        }
    }

    /// Those that have spoken come first.
    fn routers(&self) -> Vec<RouterAnswer> {
        let Some(graph) = &self.graph else { return Vec::new() };
        let answers = [
            (EntryKind::Query, "sends"),
            (EntryKind::Join, "joined"),
            (EntryKind::Leave, "refused"),
        ];
        let mut rows = Vec::new();
        for (&id, node) in self.others() {
            let said = answers.iter().filter(|it| graph.says(id, it.0)).map(|it| it.1);
            // A join for the source outweighs a leave for the group, or the reverse.
            let has_joined = graph.says(id, EntryKind::Join);
            let mut said = Vec::from_iter(said.filter(|it| !(has_joined && *it == "refused")));
            said.extend((said.is_empty() && node.bfr_id.is_some()).then_some("silent"));
            let path = graph.path_to(id).into_iter().filter(|id| id.is_router());
            let path = Vec::from_iter(path.map(|id| self.router.node_name(id)));
            rows.extend(said.into_iter().map(|answer| RouterAnswer {
                router: self.router.node_name(id),
                bfr_id: node.bfr_id.map(BfrId::get),
                answer: answer.into(),
                path: path.clone(),
            }));
        }
        rows.sort_by_key(|row| row.answer == "silent");
        rows
    }

    /// The other routers that the question is about.
    fn others(&self) -> impl Iterator<Item = (&NodeId, &fanwire_isis::NodeView)> {
        self.graph.iter().flat_map(move |graph| {
            graph.nodes.iter().filter(move |(id, _)| match self.receiver {
                _ if **id == graph.own => false,
                _ if graph.says(**id, EntryKind::Query) && !self.is_ingress => true,
                Some(receiver) => receiver == Receiver::Router(**id),
                None => true,
            })
        })
    }

    /// Whether the probe's copies reach the receiver, or with none named anyone.
    fn is_served(&self, probed: &Recorder) -> bool {
        let has_bit = |id: Option<BfrId>| {
            let copies = probed.sent.iter();
            let mut copies = copies.filter_map(|it| probe::read_bier(self.router.tables(), &it.1));
            copies.any(|(_, ids)| id.is_some_and(|id| ids.contains(&id)))
        };
        let mut ports = probed.sent.iter().map(|(port, _)| port);
        match self.receiver {
            None => !probed.sent.is_empty(),
            // Hosts on the sender's own LAN hear it directly.
            Some(Receiver::Port(port)) => port == self.port || ports.any(|it| *it == port),
            Some(Receiver::Here) => ports.any(|it| self.router.fabric.access.ports.contains(it)),
            Some(Receiver::Bit(id)) => has_bit(Some(id)),
            Some(Receiver::Router(_)) => self.others().any(|(_, node)| has_bit(node.bfr_id)),
        }
    }

    /// Routers that take part in the flow, as far as is known, and are out of reach.
    fn lost_routers(&self) -> Option<Finding> {
        let graph = self.graph.as_ref()?;
        let counts = |id: NodeId| match self.is_ingress {
            _ if self.receiver == Some(Receiver::Router(id)) => true,
            true => graph.says(id, EntryKind::Join),
            false => graph.says(id, EntryKind::Query),
        };
        let has_sender =
            |(id, _): (&NodeId, _)| graph.reaches(*id) && graph.says(*id, EntryKind::Query);
        let (&lost, _) = self.others().find(|(id, _)| !graph.reaches(**id) && counts(**id))?;
        let is_moot =
            graph.says(lost, EntryKind::Query) && !self.is_ingress && self.others().any(has_sender);
        (!is_moot).then(|| self.out_of_reach(graph, lost))
    }

    fn out_of_reach(&self, graph: &Graph, lost: NodeId) -> Finding {
        let name = |id| self.router.node_name(id);
        let cause = match graph.broken_link_to(lost) {
            Some((near, far)) => {
                format!("the adjacency between {} and {} is down", name(near), name(far))
            }
            None => "no chain of adjacencies leads to it".to_owned(),
        };
        Finding::new(Fault::AdjacencyDown, format!("{} is out of reach: {cause}.", name(lost)))
    }

    /// Why there is no copy, the likeliest first.
    fn why_unwanted(&self) -> Vec<Finding> {
        let mut faults = Vec::from_iter(self.full_port());
        let is_remote = matches!(self.receiver, None | Some(Receiver::Router(_)));
        if let Some(graph) = self.graph.as_ref().filter(|_| self.is_ingress && is_remote) {
            if self.lost_routers().is_some() {
                return faults;
            }
            let mut lost =
                self.others().filter(|it| it.1.bfr_id.is_some() && !graph.reaches(*it.0));
            let lost = lost.next().map(|(id, _)| self.out_of_reach(graph, *id));
            let refusers = self.others().map(|(id, _)| *id).filter(|id| {
                graph.says(*id, EntryKind::Leave) && !graph.says(*id, EntryKind::Join)
            });
            let refusers = some_of(refusers.map(|id| self.router.node_name(id))).join(", ");
            let joined = self.others().find(|(id, _)| graph.says(**id, EntryKind::Join));
            faults.extend(joined.map(|(id, _)| {
                let name = self.router.node_name(*id);
                let detail =
                    format!("{name} has joined, but has no usable BFR-id; see `show alarms`.");
                Finding::new(DropReason::BierUnreachable, detail)
            }));
            faults.extend(lost.or_else(|| self.lonely_port().filter(|_| self.receiver.is_none())));
            if !refusers.is_empty() {
                let detail = format!("{refusers} refused the group, for want of a listener.");
                faults.push(Finding::new(Fault::Refused, detail));
            }
        }
        let who = match self.receiver {
            Some(Receiver::Port(port)) => {
                format!("No host on port {}", self.router.port_name(port))
            }
            Some(Receiver::Router(id)) => format!("No host behind {}", self.router.node_name(id)),
            Some(Receiver::Bit(id)) => format!("In `bier.static`, no flow to BFR-id {id}"),
            None if self.is_ingress => "No router, and no host on another port,".to_owned(),
            None | Some(Receiver::Here) => "No host on this router's ports".to_owned(),
        };
        faults
            .push(Finding::new(DropReason::NoListeners, format!("{who} asks for {}.", self.pair)));
        faults
    }

    /// A core port without an adjacency, behind which joins would go unheard.
    fn lonely_port(&self) -> Option<Finding> {
        let adjacencies = self.router.fabric.isis.as_ref()?.adjacencies(self.evidence.now);
        let is_up =
            |id| adjacencies.iter().any(|it| it.port == id && it.state == AdjacencyState::Up);
        let mut ports = layout::numbered(&self.router.config);
        let (_, port) = ports.find(|(id, port)| port.is_core() && !is_up(*id))?;
        let detail =
            format!("Port {} has no adjacency, so no join can come from there.", port.name);
        Some(Finding::new(Fault::AdjacencyDown, detail))
    }

    /// An access port that has refused joins, and would refuse this one.
    fn full_port(&self) -> Option<Finding> {
        let (router, now) = (self.router, self.evidence.now);
        let mut ports =
            layout::access_ports(&router.config).filter(|(id, _)| match self.receiver {
                Some(Receiver::Port(port)) => port == *id,
                None | Some(Receiver::Here) => *id != self.port,
                Some(Receiver::Router(_) | Receiver::Bit(_)) => false,
            });
        let (port, access) = ports.find(|(id, access)| {
            let groups = router.fabric.access.interest.querier.groups(now);
            (self.evidence.port_drops)(*id, DropReason::GroupLimit) > 0
                && groups.filter(|it| it.link.1 == *id).count() >= access.limits.groups as usize
        })?;
        let (port, most) = (router.port_name(port), access.limits.groups);
        let detail =
            format!("Port {port} is at its limit of {most} for groups, and has refused joins.");
        Some(Finding::new(DropReason::GroupLimit, detail))
    }

    fn describe(&self, port: PortId, reason: DropReason) -> Finding {
        let config = &self.router.config.ports[port.index()];
        let (name, source) = (&config.name, self.pair.source);
        let detail = match (reason, &config.role) {
            (DropReason::TtlExpired, _) => {
                format!("Its packets reach port {name} with TTL 1 or 0.")
            }
            (DropReason::SourceCheck, Role::Access(access)) => {
                let allowed = some_of(access.sources.iter().map(ToString::to_string)).join(", ");
                let allowed = if allowed.is_empty() { "none" } else { &allowed };
                format!("{source} is outside the sources of port {name}: {allowed}.")
            }
            (DropReason::SourceLimit, Role::Access(access)) => {
                format!("Port {name} is at its limit of {} for sources.", access.limits.sources)
            }
            (DropReason::LinkLocalGroup, _) => {
                format!("{} is a link-local group.", self.pair.group)
            }
            (DropReason::TooBig, _) => match self.narrowest_exit() {
                Some((exit, bytes)) => format!(
                    "Its packets may not be fragmented, and port {} takes at most {bytes} bytes of IP.",
                    self.router.port_name(exit)
                ),
                None => "Its packets are too long, and may not be fragmented.".to_owned(),
            },
            _ => format!("Port {name} drops its packets."),
        };
        Finding::new(reason, detail)
    }

    /// Of the ports that the entry sends by, with the longest packet that it takes.
    fn narrowest_exit(&self) -> Option<(PortId, u16)> {
        let tables = self.router.tables();
        let receivers = &self.router.entry(Scope::FABRIC, self.pair)?.receivers;
        let access = receivers.ports().iter().filter(|port| **port != self.port);
        let access = access.map(|port| (*port, tables.ports[*port].mtu));
        let core = tables.bift.iter().filter(|_| self.is_ingress).flat_map(|bift| {
            let settings = bift.settings();
            let overhead = (bier::HEADER_LEN + settings.length.bytes()) as u16;
            bift.entries().filter_map(move |entry| {
                let (port, ..) = entry.next_hop?;
                let is_used = receivers.routers().map(|id| settings.length.locate(id));
                is_used
                    .into_iter()
                    .any(|(set, bit)| set == entry.set && entry.mask.contains(bit))
                    .then(|| {
                        (port, tables.ports[port].mtu.min(settings.mtu).saturating_sub(overhead))
                    })
            })
        });
        access.chain(core).min_by_key(|(_, bytes)| *bytes)
    }
}
