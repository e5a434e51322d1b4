//! Bringing the stored network in line with a file's.

use std::collections::HashMap;

use axum::response::Response;
use fanwire_api::http::ApplyOptions;
use fanwire_config::{Network, NetworkGateway, Region, Request, Vpc};

use super::call::Call;
use super::reply;
use crate::draft::{Draft, Maker};
use crate::fault::Result;
use crate::objects::{self, Object};

pub fn apply(call: &Call) -> Result<Response> {
    let ApplyOptions { dry_run, prune } = call.query()?;
    let mut wanted = Network::from_json(&call.body()?)?;
    wanted.validate()?;
    let vpcs: HashMap<_, _> = wanted.vpcs.iter().map(|vpc| (&vpc.name, vpc)).collect();
    for request in &mut wanted.requests {
        objects::settle_tenant(request, vpcs.get(&request.from).copied());
    }
    objects::sort(&mut wanted);
    let edit = |draft: &mut Draft| {
        align::<NetworkGateway>(draft, &wanted, prune);
        align::<Region>(draft, &wanted, prune);
        align::<Vpc>(draft, &wanted, prune);
        align::<Request>(draft, &wanted, prune);
        draft.network().validate_structure().map_err(|problem| {
            let mut fault = draft.blame(problem);
            fault.refusal.error += " (the file clashes with something that `apply` did not \
                                    create: change or delete that, or prune it)";
            fault
        })
    };
    if dry_run { reply(call.controller.rehearse(edit)?) } else { call.write(edit) }
}

fn align<T: Object>(draft: &mut Draft, wanted: &Network, prune: bool) {
    let before = draft.records.clone();
    // From the end, so that fewer objects move up.
    for stored in T::all(&before.network).iter().rev() {
        if T::find(wanted, stored.id()).is_none() && (prune || before.was_made_by_apply(stored)) {
            draft.remove::<T>(stored.id());
        }
    }
    for object in T::all(wanted) {
        draft.put(object.clone(), Maker::Apply);
    }
}
