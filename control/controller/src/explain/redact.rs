//! What a tenant may see of a gateway's answer: its own requests and VPCs, and the gateways' names.
//!
//! The answer is rebuilt from what is allowed, so that whatever a newer gateway adds stays out.

use fanwire_api::explain::{Branch, Fault, Finding, FlowDrop, Hop};
use fanwire_packet::DropReason;

use super::Way;
use super::way::Stop;
use crate::objects::Object;

pub fn is_for_any_source(hop: &Hop) -> bool {
    hop.entry.as_ref().is_some_and(|entry| entry.starts_with("(*"))
}

pub fn hop(hop: &mut Hop, way: &Way, stop: &Stop, tenant: &str) {
    let view = View {
        way,
        stop,
        owns_source: way.from.tenant == tenant,
        owns_target: way.to.is_some_and(|vpc| vpc.tenant == tenant),
    };
    *hop = view.hop(hop);
}

struct View<'a> {
    way: &'a Way<'a>,
    stop: &'a Stop<'a>,
    owns_source: bool,
    owns_target: bool,
}

impl View<'_> {
    /// Whether the copies go to a gateway, or to the tenant's own hosts.
    fn sees_receivers(&self) -> bool {
        self.stop.next.is_some() || self.owns_target
    }

    fn hop(&self, whole: &Hop) -> Hop {
        let faults = Vec::from_iter(whole.faults.iter().filter_map(|it| self.finding(it)));
        let branches = Vec::from_iter(whole.branches.iter().map(|it| self.branch(it)));
        // Other drops may be of other tenants' copies.
        let all_faults = faults.iter().chain(branches.iter().flat_map(|it| &it.fault));
        let drops =
            whole.drops.iter().filter(|row| all_faults.clone().any(|it| it.name == row.reason));
        // An entry for the source alone may be there for another tenant's sake.
        let is_own_entry = is_for_any_source(whole)
            || self.way.requests.is_empty()
            || self.way.requests.iter().any(|request| !request.sources.is_empty());
        let hidden =
            (!self.sees_receivers()).then(|| "The listeners are another tenant's.".to_owned());
        Hop {
            gateway: whole.gateway.clone(),
            role: whole.role.clone(),
            vni: whole.vni.filter(|_| self.owns_source),
            entry: whole.entry.clone().filter(|_| is_own_entry),
            traffic: whole.traffic,
            drops: drops.map(|row| FlowDrop { port: String::new(), ..row.clone() }).collect(),
            note: whole.note.clone().or(hidden),
            branches,
            faults,
            ..Hop::default()
        }
    }

    fn branch(&self, whole: &Branch) -> Branch {
        let own = self.way.requests.iter().map(|request| request.label());
        Branch {
            kind: whole.kind.clone(),
            to: whole.to.clone(),
            copies: whole.copies.filter(|_| self.sees_receivers()),
            asked_by: own.filter(|label| whole.asked_by.contains(label)).collect(),
            members: if self.owns_target { whole.members.clone() } else { Vec::new() },
            fault: whole.fault.as_ref().and_then(|it| self.finding(it)),
            ..Branch::default()
        }
    }

    fn finding(&self, whole: &Finding) -> Option<Finding> {
        let reason = DropReason::ALL.iter().copied().find(|reason| whole.is(*reason));
        let detail = match (reason, self.stop.next) {
            (Some(DropReason::UnresolvedNextHop), Some(next)) => {
                format!("It has no MAC address for the next hop to {}.", next.name)
            }
            (Some(DropReason::NoListeners | DropReason::UnresolvedNextHop), _) => {
                self.owns_target.then(|| whole.detail.clone())?
            }
            (Some(DropReason::UnknownVtep | DropReason::VpcRateLimit), _) if self.owns_source => {
                whole.detail.clone()
            }
            (Some(DropReason::RateLimit), _) => self.own_limits(),

            (Some(reason), _) => reason.help().to_owned(),
            (None, _) if whole.is(Fault::LostInUnderlay) => whole.detail.clone(),
            (None, _) => "An admin can see more.".to_owned(),
        };
        Some(Finding { detail, ..whole.clone() })
    }

    fn own_limits(&self) -> String {
        let limited = self.way.requests.iter().filter(|request| request.rate_limit.is_some());
        let names = Vec::from_iter(limited.take(4).map(|request| request.label()));
        format!("The flow is over the limit of {}.", names.join(", "))
    }
}
