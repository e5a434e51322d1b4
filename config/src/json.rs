//! A network's objects from JSON, through the readers that files go through.

use crate::error::Problem;
use crate::model::{Network, NetworkGateway, Region, Request, Vpc};
use crate::read::{self, Node};
use crate::yaml::Item;

macro_rules! from_json {
    ($($type:ty => $read:path),+) => {$(
        impl $type {
            /// Reads what serializing gives, or anything else that a file may say. The rules among
            /// objects are left to [`Network::validate`].
            pub fn from_json(json: &serde_json::Value) -> Result<Self, Problem> {
                $read(&Node::root(&Item::from(json)))
            }
        }
    )+};
}

from_json! {
    Network => read::network_body,
    NetworkGateway => read::network::gateway,
    Region => read::network::region,
    Vpc => read::network::vpc,
    Request => read::network::request
}
