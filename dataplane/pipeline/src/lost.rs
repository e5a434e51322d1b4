//! What was dropped, and which flow a frame of any kind belongs to.

use std::net::Ipv4Addr;

use fanwire_packet::bier::BierHeader;
use fanwire_packet::ethernet::{self, Ethernet};
use fanwire_packet::ipv4::{self, Ipv4Header};
use fanwire_packet::{BitStringLength, Vni, vxlan};

/// As much of a dropped packet as is left where it is dropped.
#[derive(Clone, Copy)]
pub enum Lost<'a> {
    Frame(&'a [u8]),
    /// The frame that VXLAN carried.
    Inner(Vni, &'a [u8]),
    /// An IP packet.
    Packet(&'a [u8]),
}

/// The multicast packet within a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowName {
    /// Present in VXLAN.
    pub vni: Option<Vni>,
    pub source: Ipv4Addr,
    pub group: Ipv4Addr,
    pub is_igmp: bool,
}

/// The most bytes that [`FlowName::of_frame`] reads: a tag, the longest BitString and an IP header.
pub const NAMING_BYTES: usize = 18 + 12 + 512 + ipv4::HEADER_LEN;

impl Lost<'_> {
    pub fn flow(self) -> Option<FlowName> {
        match self {
            Self::Frame(frame) => FlowName::of_frame(frame),
            Self::Inner(vni, frame) => FlowName::of_inner(vni, frame),
            Self::Packet(packet) => FlowName::of_packet(packet),
        }
    }
}

impl FlowName {
    /// It needs no tables and checks little, since a frame is often dropped for a fault.
    pub fn of_frame(frame: &[u8]) -> Option<Self> {
        let link = Ethernet::parse(frame).ok()?;
        let payload = frame.get(link.header_len..)?;
        match link.ethertype {
            ethernet::IPV4 => Self::of_packet(payload).or_else(|| Self::of_tunnel(payload)),
            ethernet::MPLS | ethernet::BIER => {
                let (header, rest) = BierHeader::parse(payload).ok()?;
                let length = BitStringLength::from_code(header.length_code())?;
                Self::of_packet(rest.get(length.bytes()..)?)
            }
            _ => None,
        }
    }

    fn of_tunnel(packet: &[u8]) -> Option<Self> {
        let outer = Ipv4Header::unchecked(packet).filter(|outer| outer.protocol == ipv4::UDP)?;
        let datagram = packet.get(outer.header_len()..)?;
        let (&[.., flags, _, _, _, high, middle, low, _], inner) =
            datagram.split_first_chunk::<{ vxlan::OUTER_LEN - ipv4::HEADER_LEN }>()?;
        let vni = Vni::new(u32::from_be_bytes([0, high, middle, low]))?;
        Self::of_inner(vni, inner).filter(|_| flags & vxlan::HAS_VNI != 0)
    }

    fn of_inner(vni: Vni, frame: &[u8]) -> Option<Self> {
        let link = Ethernet::parse(frame).ok().filter(|link| link.ethertype == ethernet::IPV4)?;
        Some(Self { vni: Some(vni), ..Self::of_packet(frame.get(link.header_len..)?)? })
    }

    fn of_packet(packet: &[u8]) -> Option<Self> {
        let header = Ipv4Header::unchecked(packet)?;
        let (source, group) = (header.source(), header.destination());
        let is_igmp = header.protocol == ipv4::IGMP;
        group.is_multicast().then_some(Self { vni: None, source, group, is_igmp })
    }
}
