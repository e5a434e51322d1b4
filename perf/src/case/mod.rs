//! What a case feeds to which tables, and what has to come out.

mod fabric;
mod overlay;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::RangeInclusive;
use std::time::Instant;

use fanwire_listeners::{Family, Igmp, Message, Record, RecordKind};
use fanwire_packet::ethernet::{self, LinkHeader};
use fanwire_packet::ipv4::{self, Ipv4Header};
use fanwire_packet::{BitStringLength, MacAddr, PortId, VlanId, checksum, udp};
use fanwire_pipeline::Traffic;
use fanwire_router::{Output, Router, Seeds};
use serde::{Deserialize, Serialize};

use self::fabric::InFabric;
use self::overlay::InOverlay;
use crate::Error;
use crate::feed::{Carrier, Packet};
use crate::null_ports::MTU;

/// Of flow 0. The other flows' follow.
pub(crate) const SOURCE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);
pub(crate) const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 1, 1);
pub(crate) const VIEWER_VLAN: u16 = 4_000;
const PORT_MAC: MacAddr = MacAddr([2, 0, 0, 0, 0, 1]);
const PEER_MAC: MacAddr = MacAddr([2, 0, 0, 0, 0, 2]);
const TTL: u8 = 64;
const PACKET_BYTES: RangeInclusive<u16> = 28..=1500;
/// Just under what a gateway's querier holds.
const MAX_MEMBERSHIPS: u64 = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Transit,
    Ingress,
    Egress,
    /// A multicast gateway, from one VTEP to the members.
    Vxlan,
    /// From a multicast gateway to other regions, under a rate limit that is never reached.
    CrossDomain,
}

impl Role {
    pub const ALL: [Self; 5] =
        [Self::Transit, Self::Ingress, Self::Egress, Self::Vxlan, Self::CrossDomain];

    pub fn name(self) -> &'static str {
        match self {
            Self::Transit => "transit",
            Self::Ingress => "ingress",
            Self::Egress => "egress",
            Self::Vxlan => "vxlan",
            Self::CrossDomain => "cross-domain",
        }
    }

    pub fn uses_bier(self) -> bool {
        !matches!(self, Self::Vxlan | Self::CrossDomain)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub role: Role,
    /// Neighbours, access ports, VTEPs or regions, all on one device.
    pub fan_out: u16,
    /// Of the inner IP packet.
    pub packet_bytes: u16,
    /// Absent in the overlay.
    pub bits: Option<BitStringLength>,
}

impl Case {
    /// With the default BitString, if the role has one.
    pub fn new(role: Role, fan_out: u16, packet_bytes: u16) -> Self {
        let bits = role.uses_bier().then_some(BitStringLength::DEFAULT);
        Self { role, fan_out, packet_bytes, bits }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-x{}-{}B", self.role.name(), self.fan_out, self.packet_bytes)?;
        self.bits.map_or(Ok(()), |bits| write!(f, "-{bits}bit"))
    }
}

/// A case, and how much of the gateway it engages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub case: Case,
    /// They arrive in random order. Each has an entry of its own, except in transit.
    pub flows: u32,
    /// Each has a queue of its own, on which all the flows arrive.
    pub workers: usize,
}

impl From<Case> for Workload {
    fn from(case: Case) -> Self {
        Self { case, flows: 1, workers: 1 }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.case)?;
        for (count, what) in [(self.flows as usize, "flows"), (self.workers, "workers")] {
            if count != 1 {
                write!(f, "-{count}{what}")?;
            }
        }
        Ok(())
    }
}

/// A workload in one of the two jobs. Receivers are counted from 1.
pub(crate) trait Scenario: Send {
    /// As a gateway has it after reading its configuration and hearing its neighbours.
    fn router(&self, now: Instant) -> Result<Router, String>;
    /// The frame that a packet arrives in.
    fn input(&self, packet: Packet) -> Vec<u8>;
    /// What differs between such frames, before the IP packet.
    fn carrier(&self) -> Carrier;
    /// Receiver `n`'s copy, written without the pipeline's help.
    fn output(&self, packet: Packet, n: u16, entropy: u32) -> Vec<u8>;
    /// The receiver and the entropy that a frame claims to have.
    fn identify(&self, frame: &[u8]) -> Option<(u16, u32)>;
    /// What the input and all its copies end with.
    fn payload_bytes(&self) -> usize;
}

impl Workload {
    pub const MAX_FLOWS: u32 = 1_000_000;

    /// Fails if no gateway could be set up for it.
    pub fn check(&self) -> Result<(), Error> {
        self.scenario().map(drop)
    }

    pub(crate) fn scenario(&self) -> Result<Box<dyn Scenario>, Error> {
        let Case { role, fan_out, packet_bytes, bits } = self.case;
        let has_too_many_members = matches!(role, Role::Egress | Role::Vxlan)
            && u64::from(self.flows) * u64::from(fan_out) > MAX_MEMBERSHIPS;
        Err(self.impossible(match bits {
            _ if !PACKET_BYTES.contains(&packet_bytes) => {
                format!("the packet size has to be in {PACKET_BYTES:?}")
            }
            _ if fan_out == 0 => "the fan-out has to be 1 or more".into(),
            _ if !(1..=Self::MAX_FLOWS).contains(&self.flows) => {
                format!("there have to be 1 to {} flows", Self::MAX_FLOWS)
            }
            _ if has_too_many_members => {
                format!("flows times fan-out is more than {MAX_MEMBERSHIPS} memberships")
            }
            Some(bits) if role.uses_bier() && fan_out <= bits.bits() => {
                return Ok(Box::new(InFabric { workload: *self, bits, has_viewer: false }));
            }
            None if !role.uses_bier() => return Ok(Box::new(InOverlay(*self))),
            _ => "exactly the BIER roles need a BitString, with a bit for each copy".into(),
        }))
    }

    pub(crate) fn router(&self, now: Instant) -> Result<Router, Error> {
        self.scenario()?.router(now).map_err(|cause| self.impossible(cause))
    }

    /// An egress's router with one more access port, on [`VIEWER_VLAN`] of the input device.
    pub(crate) fn router_with_viewer(&self, now: Instant) -> Result<(Router, PortId), Error> {
        self.check()?;
        let bits = self.case.bits.filter(|_| self.case.role == Role::Egress);
        let bits = bits.ok_or_else(|| self.impossible("only an egress has viewers".into()))?;
        let router = InFabric { workload: *self, bits, has_viewer: true }.router(now);
        Ok((router.map_err(|cause| self.impossible(cause))?, PortId(self.case.fan_out + 1)))
    }

    pub(crate) fn impossible(&self, cause: String) -> Error {
        Error::Impossible { case: self.to_string(), cause }
    }

    pub(crate) fn wrong(&self, fault: String) -> Error {
        Error::WrongOutput { case: self.to_string(), fault }
    }

    /// Returns how many frames it compared with what they should be.
    pub(crate) fn check_output(
        &self,
        scenario: &dyn Scenario,
        frames: &[Vec<u8>],
    ) -> Result<usize, Error> {
        let is_right = |frame: &[u8]| {
            let (n, entropy) = scenario.identify(frame)?;
            let packet = self.packet_in(frame).filter(|_| (1..=self.case.fan_out).contains(&n))?;
            Some(frame == scenario.output(packet, n, entropy))
        };
        match frames.iter().find(|frame| is_right(frame) != Some(true)) {
            Some(frame) => Err(self.wrong(format!("this frame came out: {frame:02x?}"))),
            None => Ok(frames.len()),
        }
    }

    /// The low bits of a flow's number choose its group, and the rest its source. An ingress's
    /// file can name only 65,536 groups, and it has an entry for each source anyway.
    pub(crate) fn group_bits(&self) -> u32 {
        if self.case.role == Role::Ingress { 16 } else { 20 }
    }

    fn groups(&self) -> u32 {
        self.flows.min(1 << self.group_bits())
    }

    pub(crate) fn group(&self, flow: u32) -> Ipv4Addr {
        after(GROUP, flow % (1 << self.group_bits()))
    }

    fn ip_packet(&self, Packet { flow, id }: Packet, ttl: u8) -> Vec<u8> {
        let length = usize::from(self.case.packet_bytes) - ipv4::HEADER_LEN - udp::HEADER_LEN;
        let data = Vec::from_iter((0..=u8::MAX).cycle().take(length));
        let [from, to] = [after(SOURCE, flow >> self.group_bits()), self.group(flow)]
            .map(|address| SocketAddrV4::new(address, 5000));
        identified(udp::packet(from, to, ttl, &data), id)
    }

    /// The inverse of [`Self::ip_packet`], for a frame that ends with one.
    pub(crate) fn packet_in(&self, frame: &[u8]) -> Option<Packet> {
        let packet = &frame[frame.len().checked_sub(self.case.packet_bytes.into())?..];
        let header = Ipv4Header::parse(packet).ok()?;
        let source = header.source().to_bits().wrapping_sub(SOURCE.to_bits());
        let group = header.destination().to_bits().wrapping_sub(GROUP.to_bits());
        let flow = source << self.group_bits() | group;
        (flow < self.flows).then(|| Packet { flow, id: u16::from_be_bytes([packet[4], packet[5]]) })
    }

    /// A frame as a host sends or gets it.
    fn on_lan(&self, packet: Packet, from: MacAddr, vlan: Option<VlanId>) -> Vec<u8> {
        let to = MacAddr::for_ipv4_group(self.group(packet.flow));
        LinkHeader::new(to, from, vlan, ethernet::IPV4).frame(&self.ip_packet(packet, TTL))
    }
}

pub(crate) fn after(first: Ipv4Addr, count: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(first.to_bits() + count)
}

/// Gives an IP packet an identification.
fn identified(mut packet: Vec<u8>, id: u16) -> Vec<u8> {
    packet[4..6].copy_from_slice(&id.to_be_bytes());
    packet[10..12].fill(0);
    let checksum = checksum::compute(&packet[..ipv4::HEADER_LEN]);
    packet[10..12].copy_from_slice(&checksum.to_be_bytes());
    packet
}

/// The frame in which a host joins a group, or leaves it.
pub(crate) fn report(group: Ipv4Addr, joins: bool, vlan: Option<VlanId>) -> Vec<u8> {
    let kind = if joins { RecordKind::ToExclude } else { RecordKind::ToInclude };
    let message = Message::Report(vec![Record { kind, group, sources: Vec::new() }]);
    let to = MacAddr::for_ipv4_group(Igmp::destination(&message));
    LinkHeader::new(to, PEER_MAC, vlan, ethernet::IPV4).frame(&Igmp::encode(SOURCE, &message))
}

fn port(name: &str, device: &str, rest: &str) -> String {
    format!("{{name: {name}, device: '{device}', mac: '{PORT_MAC}', mtu: {MTU}, {rest}}}")
}

/// `keys` are a gateway file's.
fn router(keys: &str, now: Instant) -> Result<Router, String> {
    let text = format!("{{version: 1, kind: gateway, name: perf, {keys}}}");
    let config =
        fanwire_config::parse_gateway("its gateway", &text).map_err(|it| it.to_string())?;
    Ok(Router::new(config, |_| PORT_MAC, Seeds::default(), now))
}

/// Has a router publish what it has heard, and fails if it refused any of that.
pub(crate) fn settle(router: &mut Router, now: Instant) -> Result<(), String> {
    router.advance(now, &|_| Traffic::default());
    while let Some(output) = router.poll_output() {
        if let Output::Drop(_, reason) = output {
            return Err(format!("its router refused a frame as {reason}"));
        }
    }
    Ok(())
}

fn neighbor_mac(n: u16) -> MacAddr {
    let [high, low] = n.to_be_bytes();
    MacAddr([2, 0, 0, 1, high, low])
}

/// The inverse of [`neighbor_mac`].
fn neighbor_number(MacAddr([.., high, low]): MacAddr) -> u16 {
    u16::from_be_bytes([high, low])
}

#[cfg(test)]
pub(crate) mod tests {
    use fanwire_pipeline::{DeviceId, Recorder};

    use super::*;

    pub(crate) fn each_role(flows: u32) -> [Workload; 5] {
        Role::ALL.map(|role| Workload { case: Case::new(role, 4, 64), flows, workers: 1 })
    }

    #[test]
    fn the_check_passes_the_pipelines_copies_and_fails_a_changed_one() {
        for workload in [each_role(1), each_role(1_500)].concat() {
            let scenario = workload.scenario().unwrap();
            let router = scenario.router(Instant::now()).unwrap();
            let input = scenario.input(Packet { flow: workload.flows - 1, id: 7 });
            let (mut burst, mut sink) = ([input].into_iter().collect(), Recorder::default());
            fanwire_pipeline::process(router.tables(), DeviceId(0), &mut burst, &mut sink);
            assert_eq!((sink.sent.len(), sink.control.len()), (4, 0), "{workload}: {sink:?}");
            let passes = |frame: Vec<u8>| workload.check_output(&*scenario, &[frame]).is_ok();
            for (_, frame) in sink.sent {
                assert!(passes(frame.clone()), "{workload}");
                for changed in [11, frame.len() - 60, frame.len() - 45, frame.len() - 1] {
                    let mut frame = frame.clone();
                    frame[changed] ^= 1;
                    assert!(!passes(frame), "{workload}, byte {changed}");
                }
            }
        }
    }

    #[test]
    fn each_flow_has_an_entry_of_its_own() {
        for workload in each_role(1_500).into_iter().filter(|it| it.case.role != Role::Transit) {
            let router = workload.scenario().unwrap().router(Instant::now()).unwrap();
            // An ingress has the group's entry beside the source's.
            let each = if workload.case.role == Role::Ingress { 2 } else { 1 };
            assert_eq!(router.tables().flows.len(), each * 1_500, "{workload}");
        }
    }
}
