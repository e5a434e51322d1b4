//! Calls on tokens and on the audit log.

use axum::http::StatusCode;
use axum::response::Response;
use fanwire_api::http::{NewToken, Role, Token};
use fanwire_config::Region;
use serde_json::{Map, Value, json};

use super::call::{Call, Paging};
use super::reply;
use crate::fault::{Fault, Result};
use crate::records::StoredToken;
use crate::{audit, secrets};

pub fn list(call: &Call) -> Result<Response> {
    let (paging, world) = (call.query::<Paging>()?, call.controller.world());
    let rest = world.records.tokens.values().filter(|it| Some(&it.id) > paging.after.as_ref());
    let mut rest = Vec::from_iter(rest);
    rest.sort_unstable_by_key(|token| &token.id);
    reply(paging.page(rest, |token| token.id.clone(), |token| token)?)
}

pub fn create(call: &Call) -> Result<Response> {
    let keys: Map<String, Value> = call.body()?;
    if let Some(key) = keys.keys().find(|key| !["role", "name"].contains(&key.as_str())) {
        let error = "unknown key; give `role`, and for a tenant or a gateway its `name`";
        return Err(Fault::invalid(error).at(key.escape_debug()));
    }
    let role: Role = call.body()?;
    if let Role::Tenant(name) | Role::Gateway(name) = &role {
        check_name(name, "name")?;
    }
    let id = secrets::random_hex::<8>().map_err(Fault::internal)?;
    let secret = secrets::new_token().map_err(Fault::internal)?;
    let token = Token { id: id.clone(), role, created: audit::now() };
    call.controller.write(&call.caller, |draft| {
        draft.add_token(StoredToken { sha256: secrets::digest(&secret), token: token.clone() });
        Ok(())
    })?;
    reply(NewToken { id, token: secret })
}

pub fn revoke(call: &Call) -> Result<Response> {
    call.write(|draft| {
        draft.revoke_token(&call.name);
        Ok(())
    })
}

pub fn audit(call: &Call) -> Result<Response> {
    let paging: Paging = call.query()?;
    let after = paging.after.as_deref().unwrap_or("0");
    let after = after.parse().map_err(|_| {
        let error = format!("use an entry's sequence number, not {after:?}");
        Fault::new(StatusCode::BAD_REQUEST, error).at("after")
    })?;
    let rest = audit::read(&*call.controller.store, after, paging.limit()? + 1)?;
    reply(paging.page(rest, |entry| entry.sequence.to_string(), |entry| entry)?)
}

/// All names follow one rule, and a region is the object that needs nothing but a name.
pub fn check_name(name: &str, field: &str) -> Result<()> {
    let region = Region::from_json(&json!({ "name": name }));
    region.map(drop).map_err(|problem| Fault::from(problem).at(field))
}
