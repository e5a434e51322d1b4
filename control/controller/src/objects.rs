//! What gateways, regions, VPCs and requests have in common.

use fanwire_api::http::Kind;
use fanwire_config::{Network, NetworkGateway, Problem, Region, Request, Vpc};
use serde::Serialize;
use serde_json::Value;

/// A tenant, which is empty for all but requests, and a name.
pub type Id<'a> = (&'a str, &'a str);

pub fn label((tenant, name): Id) -> String {
    if tenant.is_empty() { name.to_owned() } else { format!("{tenant}/{name}") }
}

pub fn id_in(label: &str) -> Id<'_> {
    label.split_once('/').unwrap_or(("", label))
}

/// The stored network keeps each list in the order of its ids.
pub trait Object: Clone + PartialEq + Serialize + 'static {
    const KIND: Kind;

    fn id(&self) -> Id<'_>;
    fn read(json: &Value) -> Result<Self, Problem>;
    fn all(network: &Network) -> &[Self];
    fn all_mut(network: &mut Network) -> &mut Vec<Self>;

    fn label(&self) -> String {
        label(self.id())
    }

    fn position(network: &Network, id: Id) -> Result<usize, usize> {
        Self::all(network).binary_search_by(|it| it.id().cmp(&id))
    }

    fn find<'a>(network: &'a Network, id: Id) -> Option<&'a Self> {
        Self::position(network, id).ok().map(|index| &Self::all(network)[index])
    }

    fn named<'a>(network: &'a Network, name: &str) -> Option<&'a Self> {
        Self::find(network, ("", name))
    }

    fn sort(network: &mut Network) {
        Self::all_mut(network).sort_by(|a, b| a.id().cmp(&b.id()));
    }
}

macro_rules! objects {
    ($($type:ty, $kind:ident, $list:ident, $tenant:expr;)+) => {$(
        impl Object for $type {
            const KIND: Kind = Kind::$kind;

            fn id(&self) -> Id<'_> {
                let tenant: fn(&Self) -> Option<&str> = $tenant;
                (tenant(self).unwrap_or_default(), &self.name)
            }

            fn read(json: &Value) -> Result<Self, Problem> {
                Self::from_json(json)
            }

            fn all(network: &Network) -> &[Self] {
                &network.$list
            }

            fn all_mut(network: &mut Network) -> &mut Vec<Self> {
                &mut network.$list
            }
        }
    )+};
}

objects! {
    NetworkGateway, Gateway, gateways, |_| None;
    Region, Region, regions, |_| None;
    Vpc, Vpc, vpcs, |_| None;
    Request, Request, requests, |request| request.tenant.as_deref();
}

pub fn sort(network: &mut Network) {
    NetworkGateway::sort(network);
    Region::sort(network);
    Vpc::sort(network);
    Request::sort(network);
}

/// Makes a request name its tenant, so that it keeps it if its source VPC changes hands.
pub fn settle_tenant(request: &mut Request, source: Option<&Vpc>) {
    if request.tenant.is_none() {
        request.tenant = source.map(|vpc| vpc.tenant.clone());
    }
}

/// Whether a tenant may know of a VPC.
pub fn is_visible(vpc: &Vpc, tenant: &str) -> bool {
    vpc.may_be_read_by(tenant) || vpc.may_be_sent_to_by(tenant)
}

/// Says which grant a request lacks. VPCs that do not exist are left to validation.
pub fn check_grants(request: &Request, network: &Network) -> Result<(), Problem> {
    let targets: Option<Vec<_>> = request.to.iter().map(|to| Vpc::named(network, to)).collect();
    match (Vpc::named(network, &request.from), targets) {
        (Some(source), Some(targets)) => request.check_grants(source, targets),
        _ => Ok(()),
    }
}

/// Splits a path such as `vpcs[3].vni` into the object's kind, its label, and the rest.
pub fn locate<'a>(network: &Network, path: &'a str) -> Option<(Kind, String, &'a str)> {
    fn at<T: Object>(network: &Network, index: usize) -> Option<(Kind, String)> {
        Some((T::KIND, T::all(network).get(index)?.label()))
    }
    let (list, rest) = path.split_once('[')?;
    let (index, rest) = rest.split_once(']')?;
    let at = match list {
        "gateways" => at::<NetworkGateway>,
        "regions" => at::<Region>,
        "vpcs" => at::<Vpc>,
        "requests" => at::<Request>,
        _ => return None,
    };
    let (kind, label) = at(network, index.parse().ok()?)?;
    Some((kind, label, rest))
}
