//! The calls that ask gateways about flows.

use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;

use super::call::Call;
use super::reply;
use crate::fault::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct MapPaging {
    /// The `next` of the page before.
    after: Option<String>,
}

pub fn flow(call: &Call) -> Result<Response> {
    reply(crate::explain::explain(&call.controller, call.tenant(), &call.query()?)?)
}

pub fn map(call: &Call) -> Result<Response> {
    let MapPaging { after } = call.query()?;
    reply(crate::map::draw(&call.controller, &call.caller, after.as_deref())?)
}
