//! ARP for IPv4 over Ethernet (RFC 826).

use std::net::Ipv4Addr;

use zerocopy::network_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{DropReason, MacAddr};

/// Hardware type, protocol type and their address lengths.
const IPV4_OVER_ETHERNET: [u8; 6] = [0, 1, 8, 0, 6, 4];
const REQUEST: u16 = 1;
const REPLY: u16 = 2;

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct Arp {
    format: [u8; 6],
    operation: U16,
    pub sender_mac: MacAddr,
    sender: [u8; 4],
    target_mac: MacAddr,
    target: [u8; 4],
}

impl Arp {
    pub fn parse(packet: &[u8]) -> Result<&Self, DropReason> {
        let (arp, _) = Self::ref_from_prefix(packet).map_err(|_| DropReason::ArpMalformed)?;
        let is_known = matches!(arp.operation.get(), REQUEST | REPLY);
        if arp.format == IPV4_OVER_ETHERNET && is_known && arp.sender_mac.is_unicast() {
            Ok(arp)
        } else {
            Err(DropReason::ArpMalformed)
        }
    }

    pub fn request(sender_mac: MacAddr, sender: Ipv4Addr, target: Ipv4Addr) -> Self {
        Self {
            format: IPV4_OVER_ETHERNET,
            operation: U16::new(REQUEST),
            sender_mac,
            sender: sender.octets(),
            target_mac: MacAddr([0; 6]),
            target: target.octets(),
        }
    }

    /// The answer to this request from the owner of its target address.
    pub fn reply(&self, owner: MacAddr) -> Self {
        Self {
            operation: U16::new(REPLY),
            target_mac: self.sender_mac,
            ..Self::request(owner, self.target(), self.sender())
        }
    }

    pub fn is_request(&self) -> bool {
        self.operation.get() == REQUEST
    }

    pub fn sender(&self) -> Ipv4Addr {
        self.sender.into()
    }

    pub fn target(&self) -> Ipv4Addr {
        self.target.into()
    }

    pub fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }
}
