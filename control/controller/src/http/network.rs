//! An admin's calls on gateways, regions and VPCs.

use axum::response::Response;
use serde_json::Value;

use super::call::{Call, Paging};
use super::reply;
use crate::draft::Maker;
use crate::fault::{Fault, Result};
use crate::objects::Object;

pub fn list<T: Object>(call: &Call) -> Result<Response> {
    let (paging, world) = (call.query::<Paging>()?, call.controller.world());
    reply(paging.page(paging.rest(T::all(world.network())), |it| it.label(), |it| it)?)
}

pub fn get<T: Object>(call: &Call) -> Result<Response> {
    let world = call.controller.world();
    let object = T::named(world.network(), &call.name);
    reply(object.ok_or_else(|| Fault::not_found(T::KIND, &call.name))?)
}

pub fn put<T: Object>(call: &Call) -> Result<Response> {
    let object = T::read(&Value::Object(call.object_keys()?))?;
    call.write(|draft| {
        draft.subject = Some((T::KIND, object.label()));
        draft.put(object.clone(), Maker::Call);
        Ok(())
    })
}

pub fn delete<T: Object>(call: &Call) -> Result<Response> {
    call.write(|draft| {
        draft.remove::<T>(("", &call.name));
        draft.network().validate_structure().map_err(|problem| {
            let (kind, name) = (T::KIND.name(), &call.name);
            let user = draft.blame(problem).refusal.field.unwrap_or_default();
            let error = format!("{kind} {name} is in use here; change or delete that first");
            Fault::new(axum::http::StatusCode::CONFLICT, error).at(user)
        })
    })
}
