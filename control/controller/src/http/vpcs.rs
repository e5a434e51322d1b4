//! VPCs as tenants see and change them.

use axum::response::Response;
use fanwire_api::http::Kind;
use fanwire_config::{Network, Vpc};
use serde_json::{Value, json};

use super::call::{Call, Paging};
use super::{network, reply};
use crate::draft::Maker;
use crate::fault::{Fault, Result};
use crate::objects::{Object, is_visible};

/// Every other key is an admin's.
const TENANTS_KEYS: [&str; 3] = ["accept-from", "export-to", "members"];

pub fn list(call: &Call) -> Result<Response> {
    let Some(tenant) = call.tenant() else { return network::list::<Vpc>(call) };
    let (paging, world) = (call.query::<Paging>()?, call.controller.world());
    let visible = paging.rest(&world.network().vpcs).iter().filter(|it| is_visible(it, tenant));
    reply(paging.page(visible, |it| it.label(), |it| view(it, tenant))?)
}

pub fn get(call: &Call) -> Result<Response> {
    let Some(tenant) = call.tenant() else { return network::get::<Vpc>(call) };
    reply(view(find(call.controller.world().network(), &call.name, tenant)?, tenant))
}

pub fn put(call: &Call) -> Result<Response> {
    let Some(tenant) = call.tenant() else { return network::put::<Vpc>(call) };
    let keys = call.object_keys()?;
    call.write(|draft| {
        let stored = find(draft.network(), &call.name, tenant)?;
        if stored.tenant != tenant {
            return Err(Fault::forbidden(format!("VPC {} is another tenant's", stored.name)));
        }
        let (before, mut merged) = (json!(stored), keys.clone());
        for (key, value) in admins_keys(&before) {
            merged.entry(key).or_insert_with(|| value.clone());
        }
        let vpc = Vpc::read(&Value::Object(merged))?;
        let after = json!(vpc);
        let mut reserved = admins_keys(&before).chain(admins_keys(&after));
        if let Some((key, _)) = reserved.find(|(key, _)| before[key] != after[key]) {
            return Err(Fault::forbidden("only an admin may change this").at(key));
        }
        draft.subject = Some((Kind::Vpc, vpc.label()));
        draft.put(vpc, Maker::Call);
        Ok(())
    })
}

fn admins_keys(vpc: &Value) -> impl Iterator<Item = (&String, &Value)> {
    vpc.as_object().into_iter().flatten().filter(|(key, _)| !TENANTS_KEYS.contains(&key.as_str()))
}

fn find<'a>(network: &'a Network, name: &str, tenant: &str) -> Result<&'a Vpc> {
    let vpc = Vpc::named(network, name).filter(|vpc| is_visible(vpc, tenant));
    vpc.ok_or_else(|| Fault::not_found(Kind::Vpc, name))
}

/// Of another tenant's VPC, only what it takes to use the grant.
fn view(vpc: &Vpc, tenant: &str) -> Value {
    if vpc.tenant == tenant {
        return json!(vpc);
    }
    let own = |granted: bool| Vec::from_iter(granted.then_some(tenant));
    json!({
        "name": vpc.name,
        "region": vpc.region,
        "tenant": vpc.tenant,
        "accept-from": own(vpc.may_be_sent_to_by(tenant)),
        "export-to": own(vpc.may_be_read_by(tenant)),
    })
}
