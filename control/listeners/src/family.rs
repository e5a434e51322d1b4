//! What the querier needs to know about an address family.

use std::fmt::Debug;
use std::hash::Hash;
use std::net::IpAddr;

use fanwire_packet::{DropReason, is_link_local_group, is_source_specific_group};

use crate::Message;

pub trait Family {
    type Address: Copy + Ord + Hash + Debug + Into<IpAddr>;

    /// The counter for a record that names an impossible group or source.
    const MALFORMED: DropReason;
    /// The counter for a well-formed record that a router must not act on.
    const IGNORED: DropReason;
    /// The size of an IP packet that holds a query with no sources.
    const QUERY_LEN: usize;

    /// Reads an IP packet, which padding may follow, into its source address and its message.
    fn decode(packet: &[u8]) -> Result<(Self::Address, Message<Self::Address>), DropReason>;

    /// Builds a whole IP packet. The caller keeps the message within the link's MTU.
    fn encode(source: Self::Address, message: &Message<Self::Address>) -> Vec<u8>;

    /// The address to which `message` is sent.
    fn destination(message: &Message<Self::Address>) -> Self::Address;

    /// Whether a sender can have this address.
    fn is_host(address: Self::Address) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GroupKind {
    /// Never routed, so its listeners need no state.
    LinkLocal,
    SourceSpecific,
    AnySource,
}

impl GroupKind {
    /// `None` if the address is not a group's.
    pub fn of(address: IpAddr) -> Option<Self> {
        if is_link_local_group(address) {
            Some(Self::LinkLocal)
        } else if is_source_specific_group(address) {
            Some(Self::SourceSpecific)
        } else {
            address.is_multicast().then_some(Self::AnySource)
        }
    }
}
