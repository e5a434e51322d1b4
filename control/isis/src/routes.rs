//! The route to each BIER router: the rows of the BIRT (RFC 8279 §6.3).

use std::collections::BTreeMap;
use std::net::IpAddr;

use fanwire_packet::{BfrId, MacAddr, PortId};

use crate::bier::{self, BierRouter};
use crate::node::Node;
use crate::spf::{Link, shortest_paths};
use crate::{Alarm, Config, NodeId, SystemId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NextHop {
    pub port: PortId,
    pub mac: MacAddr,
    pub system_id: SystemId,
    pub first_bift_id: u32,
    pub max_set: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub system_id: SystemId,
    pub prefix: IpAddr,
    /// `None` if it has none, or shares it with another router.
    pub bfr_id: Option<BfrId>,
    pub metric: u32,
    /// `None` for ourselves, and where the first hop cannot take our BIER packets.
    pub next_hop: Option<NextHop>,
}

#[derive(PartialEq, Eq)]
pub struct Routing {
    /// In order of system ID.
    pub routes: Vec<Route>,
    pub alarms: Vec<Alarm>,
}

impl Routing {
    pub fn compute(config: &Config, links: Vec<Link>, nodes: &BTreeMap<NodeId, Node>) -> Self {
        let own = Route {
            system_id: config.system_id,
            prefix: config.bier.prefix.into(),
            bfr_id: config.bier.bfr_id,
            metric: 0,
            next_hop: None,
        };
        let mut builder = Builder { config, nodes, routes: vec![own], alarms: Vec::new() };
        builder.add_reachable_routers(links);
        builder.routes.sort_unstable_by_key(|route| route.system_id);
        builder.check_bfr_ids();
        Self { routes: builder.routes, alarms: builder.alarms }
    }
}

struct Builder<'a> {
    config: &'a Config,
    nodes: &'a BTreeMap<NodeId, Node>,
    routes: Vec<Route>,
    alarms: Vec<Alarm>,
}

impl Builder<'_> {
    fn add_reachable_routers(&mut self, mut links: Vec<Link>) {
        // The tie-break: a first hop that takes BIER, then the lowest system ID and port.
        links.sort_by_cached_key(|link| (self.next_hop(link).is_none(), link.neighbor, link.port));
        let next_hops: Vec<_> = links.iter().map(|link| self.next_hop(link)).collect();
        let root = self.config.system_id.node();
        let first_hops = links.iter().map(|link| link.first_hop(root, self.nodes));
        let paths = shortest_paths(root, first_hops, self.nodes);
        for (id, path) in paths.into_iter().filter(|(id, _)| id.is_router()) {
            let Some(router) = self.bier_router(id.system) else { continue };
            let next_hop = next_hops[path.first_link];
            if next_hop.is_none() {
                let hop = self.name(links[path.first_link].neighbor);
                let problem =
                    format!("is reached through {hop}, which cannot take our BIER packets");
                self.raise("no_bier_next_hop", id.system, &problem);
            }
            self.routes.push(Route {
                system_id: id.system,
                prefix: router.prefix,
                bfr_id: router.bfr_id,
                metric: path.metric.saturating_add(router.prefix_metric),
                next_hop,
            });
        }
    }

    fn next_hop(&self, link: &Link) -> Option<NextHop> {
        let node = self.nodes.get(&link.neighbor.node())?;
        let range = bier::judge(node, &self.config.bier)?.ok()?.range?;
        Some(NextHop {
            port: link.port,
            mac: link.mac,
            system_id: link.neighbor,
            first_bift_id: range.first,
            max_set: range.max_set,
        })
    }

    /// Raises an alarm for whatever is amiss in the router's BIER Info.
    fn bier_router(&mut self, id: SystemId) -> Option<BierRouter> {
        let verdict = bier::judge(self.nodes.get(&id.node())?, &self.config.bier)?;
        let router = verdict.inspect_err(|why| self.raise(why.alarm_name(), id, &why.to_string()));
        let router = router.ok()?;
        if router.range.is_none() {
            let bits = self.config.bier.length;
            let problem = format!("does not offer this router's encapsulation at {bits} bits");
            self.raise("bier_encapsulation_mismatch", id, &problem);
        }
        Some(router)
    }

    fn check_bfr_ids(&mut self) {
        let mut holders = BTreeMap::<BfrId, Vec<usize>>::new();
        for (index, route) in self.routes.iter().enumerate() {
            if let Some(id) = route.bfr_id {
                holders.entry(id).or_default().push(index);
            }
        }
        for (id, holders) in holders {
            let (set, _) = self.config.bier.length.locate(id);
            if let [only] = holders[..] {
                if set > self.config.bier.max_set.into() {
                    let problem =
                        format!("has BFR-id {id} in set {set}, beyond this router's sets");
                    self.raise("bfr_id_out_of_range", self.routes[only].system_id, &problem);
                }
                continue;
            }
            // None of them may use it (RFC 8401 §5.2).
            holders.iter().for_each(|&index| self.routes[index].bfr_id = None);
            let names: Vec<_> =
                holders.iter().map(|&index| self.name(self.routes[index].system_id)).collect();
            let detail = format!("{} share BFR-id {id}; give each its own", names.join(" and "));
            self.alarms.push(Alarm { name: "duplicate_bfr_id", detail });
        }
    }

    fn raise(&mut self, name: &'static str, router: SystemId, problem: &str) {
        self.alarms.push(Alarm { name, detail: format!("{} {problem}", self.name(router)) });
    }

    fn name(&self, id: SystemId) -> String {
        match hostname(self.config, self.nodes, id) {
            Some(hostname) => format!("{hostname} ({id})"),
            None => id.to_string(),
        }
    }
}

pub fn hostname<'a>(
    config: &'a Config,
    nodes: &'a BTreeMap<NodeId, Node>,
    id: SystemId,
) -> Option<&'a str> {
    if id == config.system_id {
        return Some(config.hostname.as_str()).filter(|name| !name.is_empty());
    }
    nodes.get(&id.node())?.hostname.as_deref()
}
