//! `fanwire adopt`.

use fanwire_api::Request;
use fanwire_api::state::Revision;

use crate::{output, socket};

pub fn main(gateway: socket::Args) -> anyhow::Result<()> {
    let Revision { store, revision } = gateway.client()?.call(&Request::Adopt)?;
    Ok(output::line(format!("Adopted revision {revision} of the store {}.", store.escape_debug()))?)
}
