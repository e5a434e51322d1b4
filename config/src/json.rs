//! A network's objects from JSON, through the readers that files go through.

use serde_json::Value;

use crate::error::{Problem, Step, excerpt};
use crate::model::{Network, NetworkGateway, Region, Request, Vpc};
use crate::read::{self, Node};
use crate::yaml::Item;

macro_rules! from_json {
    ($($type:ty => $read:path),+) => {$(
        impl $type {
            /// Reads what serializing gives, or anything else that a file may say. The rules among
            /// objects are left to [`Network::validate`].
            pub fn from_json(json: &Value) -> Result<Self, Problem> {
                $read(&Node::root(&Item::from(json))).map_err(|problem| with_value(problem, json))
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

/// JSON has no line to point at, so the fault quotes the value.
fn with_value(mut problem: Problem, json: &Value) -> Problem {
    let value = problem.path.0.iter().try_fold(json, |json, step| match step {
        Step::Key(key) => json.get(key),
        Step::Index(index) => json.get(index),
    });
    if let Some(value) = value.filter(|_| !problem.path.0.is_empty()) {
        problem.fault += &format!(" (given {})", excerpt(&value.to_string()));
    }
    problem
}
