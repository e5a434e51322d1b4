//! Rules for a network's requests.

use std::collections::{HashMap, HashSet};

use super::{Checked, MAX_PAIRS, Place, first_repeat, members};
use crate::error::{KeyPath, Problem, suggest};
use crate::model::{Network, Request, Vpc};

impl Request {
    /// Says which grant its tenant lacks. `source` and `targets` are the VPCs that `from` and `to`
    /// name, in order. The problem's path starts at the request.
    pub fn check_grants<'a>(
        &self,
        source: &Vpc,
        targets: impl IntoIterator<Item = &'a Vpc>,
    ) -> Result<(), Problem> {
        let (name, tenant, top) = (&self.name, self.tenant_in(source), KeyPath::default());
        let missing = |at: KeyPath, action: &str, grant: &str, vpc: &Vpc| {
            let vpc = &vpc.name;
            Err(at.problem(
                format!("request {name} lacks a grant: tenant {tenant} may not {action} VPC {vpc}"),
                format!("add {tenant} to the `{grant}` of {vpc}"),
            ))
        };
        if !source.may_be_read_by(tenant) {
            return missing(top.key("from"), "read from", "export-to", source);
        }
        match targets.into_iter().enumerate().find(|(_, vpc)| !vpc.may_be_sent_to_by(tenant)) {
            Some((at, vpc)) => missing(top.key("to").index(at), "send into", "accept-from", vpc),
            None => Ok(()),
        }
    }
}

struct Vpcs<'a> {
    network: &'a Network,
    by_name: HashMap<&'a str, &'a Vpc>,
}

impl<'a> Vpcs<'a> {
    fn new(network: &'a Network) -> Self {
        Self { network, by_name: network.vpcs.iter().map(|it| (it.name.as_str(), it)).collect() }
    }

    fn find(&self, name: &str, user: &Request, at: Place) -> Result<&'a Vpc, Problem> {
        self.by_name.get(name).copied().ok_or_else(|| {
            let known = self.network.vpcs.iter().map(|it| it.name.as_str());
            let fault = format!("request {} names VPC {name}, which does not exist", user.name);
            at().problem(fault, suggest(name, known))
        })
    }
}

/// The network's structure has been checked.
pub(super) fn grants(network: &Network, at: &KeyPath) -> Checked {
    let vpcs = Vpcs::new(network).by_name;
    network.requests.iter().enumerate().try_for_each(|(index, request)| {
        let targets = request.to.iter().map(|name| vpcs[name.as_str()]);
        let checked = request.check_grants(vpcs[request.from.as_str()], targets);
        checked.map_err(|problem| problem.within(&at.index(index)))
    })
}

pub(super) fn structure(network: &Network, at: &KeyPath) -> Checked {
    let vpcs = Vpcs::new(network);
    let isolated = network.regions.iter().filter(|region| region.gateways.is_empty());
    let isolated: HashSet<_> = isolated.map(|region| &region.name).collect();
    let mut names = HashSet::with_capacity(network.requests.len());
    for (index, request @ Request { name, .. }) in network.requests.iter().enumerate() {
        let at = |key| at.index(index).key(key);
        let end = |vpc: &str, at: Place| {
            let vpc @ Vpc { region, .. } = vpcs.find(vpc, request, at)?;
            if isolated.contains(region) {
                let fault = "which has no cross-domain gateway";
                let fault = format!("request {name} crosses region {region}, {fault}");
                return Err(at().problem(fault, format!("add one to the `gateways` of {region}")));
            }
            Ok(vpc)
        };
        let tenant = request.tenant_in(end(&request.from, &|| at("from"))?);
        if !names.insert((tenant, name)) {
            let fault = format!("tenant {tenant} has another request named {name}");
            return Err(at("name").problem(fault, "give each of its requests a name of its own"));
        }
        for (position, target) in request.to.iter().enumerate() {
            end(target, &|| at("to").index(position))?;
        }
        distinct_ends(request, &|| at("to"))?;
        let pairs = request.pairs();
        if pairs > MAX_PAIRS {
            return Err(members::too_many_pairs(pairs, &format!("request {name}"), &at("groups")));
        }
    }
    Ok(())
}

fn distinct_ends(Request { name, from, to, .. }: &Request, at: Place) -> Checked {
    if let Some(position) = to.iter().position(|target| target == from) {
        return Err(at().index(position).problem(
            format!("request {name} has VPC {from} as both its source and a target"),
            "remove the target: a VPC's own members receive without a request",
        ));
    }
    match first_repeat(to.iter().zip(0..)) {
        Some((_, position)) => {
            let fault = format!("request {name} lists VPC {} twice", to[position]);
            Err(at().index(position).problem(fault, "list each target once"))
        }
        None => Ok(()),
    }
}
