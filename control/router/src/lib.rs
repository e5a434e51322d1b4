//! A gateway's control logic, without sockets or clocks.
//!
//! [`Router`] joins the protocol engines to the forwarding tables. Control frames, the time and the
//! flows' counters go in; frames, drops and snapshots come out.

mod fabric;
mod flows;
mod host;
mod interest;
mod layout;
mod membership;
mod router;
mod sources;
mod views;

use std::collections::BTreeMap;
use std::net::IpAddr;

use fanwire_packet::{Channel, DropReason, PortId};
use fanwire_pipeline::{CounterIndex, Tables, Traffic};

pub use layout::{devices, fixed_mac};
pub use router::{Router, Seeds};

pub enum Output {
    Send(PortId, Vec<u8>),
    Drop(PortId, DropReason),
    /// Give each of `unnamed` to [`Router::reuse_counter`] once all earlier snapshots are gone.
    Publish {
        tables: Tables,
        unnamed: Vec<CounterIndex>,
    },
}

/// Reads all that a counter has ever counted.
pub type ReadCounter<'a> = &'a dyn Fn(CounterIndex) -> Traffic;

/// The entries for one group: that for any source, and then the others.
fn in_group<V>(map: &BTreeMap<Channel, V>, group: IpAddr) -> impl Iterator<Item = (&Channel, &V)> {
    map.range(Channel::any_source(group)..).take_while(move |(channel, _)| channel.group == group)
}
