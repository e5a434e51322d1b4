//! Where a datagram should go, worked out from the plan and the hosts and never from a router.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use fanwire_listeners::Filter;

use crate::{Lan, LanPlan, Network};

/// What the routers cannot be expected to know yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowance {
    Nothing,
    /// A router with `joins: on-query` has to be asked first.
    NewSource,
    /// When one host leaves, what another excludes flows on until it times out (RFC 3376 §6.4.1).
    RecentLeaves,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe {
    pub sender: usize,
    pub group: Ipv4Addr,
    pub number: usize,
}

impl Probe {
    /// Says what is wrong with its journey, if anything is.
    pub(crate) fn judge(&self, network: &Network, allowance: Allowance) -> Result<(), String> {
        let (home, journey) = (network.hosts()[self.sender].lan, &network.journeys()[self.number]);
        let reached = reachable_from(network, home.router);
        let mut egresses = BTreeSet::new();
        for (lan, plan) in network.plan.lans() {
            let filter = match lan != home && reached.contains(&lan.router) {
                true => self.filter_on(network, lan, plan),
                false => Filter::default(),
            };
            let wants = filter.admits(network.hosts()[self.sender].address);
            // Those that exclude a source join its whole group, and the egress filters.
            let has_joined = wants || matches!(filter, Filter::Exclude(_));
            egresses.extend(has_joined.then_some(lan.router));
            let is_eager = network.plan.routers[lan.router].is_eager;
            let must = wants && (is_eager || allowance != Allowance::NewSource);
            let may = if allowance == Allowance::RecentLeaves { has_joined } else { wants };
            let copies = journey.lans.iter().filter(|it| **it == lan).count();
            if !(must.into()..=may.into()).contains(&copies) {
                return Err(format!("{lan:?} wants {filter:?}, and got {copies} copies"));
            }
        }
        let passes_it_on = |router| journey.hops.iter().any(|(from, _)| *from == router);
        match journey.hops.iter().find(|(_, to)| !egresses.contains(to) && !passes_it_on(*to)) {
            Some((from, to)) => Err(format!("it crossed from r{from} to r{to} for no one")),
            None => Ok(()),
        }
    }

    fn filter_on(&self, network: &Network, lan: Lan, plan: &LanPlan) -> Filter<Ipv4Addr> {
        let mut filter = match plan.members.contains(&self.group) {
            true => Filter::Exclude(BTreeSet::new()),
            false => Filter::default(),
        };
        for host in network.hosts().iter().filter(|host| host.lan == lan) {
            filter.merge(&host.filter(self.group));
        }
        filter
    }
}

/// Through running routers, over links that work both ways.
fn reachable_from(network: &Network, first: usize) -> BTreeSet<usize> {
    let is_whole = |(near, far): &_| !network.cut.contains(near) && !network.cut.contains(far);
    let links = Vec::from_iter(network.plan.links().filter(is_whole));
    let (mut reached, mut next) = (BTreeSet::new(), vec![first]);
    while let Some(router) = next.pop() {
        if network.is_running(router) && reached.insert(router) {
            next.extend(links.iter().filter(|it| it.0.router == router).map(|it| it.1.router));
        }
    }
    reached
}
