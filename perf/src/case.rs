//! What a case feeds to which tables, and what has to come out.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Instant;

use fanwire_packet::bier::{self, BierHeader, Encapsulation};
use fanwire_packet::ethernet::{self, Ethernet, LinkHeader};
use fanwire_packet::{BfrId, BitString, BitStringLength, MacAddr, PortId, ipv4, udp};
use fanwire_pipeline::{Subject, Tables, Traffic};
use fanwire_router::{Router, Seeds};
use serde::Serialize;

use crate::null_ports::{INPUT, MTU, OUTPUT};

const SOURCE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);
const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 1, 1);
const PORT_MAC: MacAddr = MacAddr([2, 0, 0, 0, 0, 1]);
const PEER_MAC: MacAddr = MacAddr([2, 0, 0, 0, 0, 2]);
const OWN_LABEL: u32 = 1_000;
const TTL: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Transit,
    Ingress,
    Egress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Case {
    pub role: Role,
    /// Neighbours, or for an egress access ports, all on one device.
    pub fan_out: u16,
    /// Of the IP packet.
    pub packet_bytes: u16,
    pub bits: BitStringLength,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Transit, Self::Ingress, Self::Egress];

    pub fn name(self) -> &'static str {
        match self {
            Self::Transit => "transit",
            Self::Ingress => "ingress",
            Self::Egress => "egress",
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-x{}-{}B-{}bit", self.role.name(), self.fan_out, self.packet_bytes, self.bits)
    }
}

impl Case {
    const PACKET_BYTES: std::ops::RangeInclusive<u16> = 28..=1500;

    /// Built as a gateway's are: by the router, from a configuration file.
    pub(crate) fn tables(&self) -> Result<Tables, String> {
        if !Self::PACKET_BYTES.contains(&self.packet_bytes) {
            return Err(format!("the packet size has to be in {:?}", Self::PACKET_BYTES));
        }
        if !(1..=self.bits.bits()).contains(&self.fan_out) {
            return Err("the fan-out has to be from 1 to the BitString's length".into());
        }
        let config = fanwire_config::parse_gateway("its gateway", &self.configuration());
        let now = Instant::now();
        let mut router =
            Router::new(config.map_err(|it| it.to_string())?, |_| PORT_MAC, Seeds::default(), now);
        if self.role == Role::Ingress {
            let subject = Subject::NewSource { keep: false, forwarded: true };
            router.handle_frame(now, PortId(0), subject, &self.packet(TTL));
            router.advance(now, &|_| Traffic::default());
        }
        Ok(router.tables().clone())
    }

    fn configuration(&self) -> String {
        let port = |name: &str, device: &str, rest: &str| {
            format!("{{name: {name}, device: '{device}', mac: '{PORT_MAC}', mtu: {MTU}, {rest}}}")
        };
        let list =
            |item: &dyn Fn(u16) -> String| Vec::from_iter((1..=self.fan_out).map(item)).join(", ");
        let input = match self.role {
            Role::Ingress => port("in", INPUT, &format!("role: access, sources: {SOURCE}")),
            _ => port("in", INPUT, "role: core"),
        };
        let (outputs, table) = if self.role == Role::Egress {
            let listener = |n| {
                let vlan = if self.fan_out > 1 { format!(", vlan: {n}") } else { String::new() };
                port(&format!("out{n}"), OUTPUT, &format!("role: access, members: {GROUP}{vlan}"))
            };
            (list(&listener), "bfr-id: 1, static: {neighbors: []}".into())
        } else {
            let neighbors = list(&|n| {
                let (mac, label) = (neighbor_mac(n), neighbor_label(n));
                format!(
                    "{{port: out, mac: '{mac}', first-label: {label}, bfr-ids: {}}}",
                    self.bfr_id(n)
                )
            });
            let flow =
                format!("{{group: {GROUP}, bfr-ids: [{}]}}", list(&|n| self.bfr_id(n).to_string()));
            let own = self.bits.bits() + 1;
            let table =
                format!("bfr-id: {own}, static: {{neighbors: [{neighbors}], flows: [{flow}]}}");
            (port("out", OUTPUT, "role: core"), table)
        };
        format!(
            "{{version: 1, kind: gateway, name: perf, ports: [{input}, {outputs}], \
             bier: {{bitstring-length: {}, first-label: {OWN_LABEL}, {table}}}}}",
            self.bits
        )
    }

    /// Of the router behind neighbour `n`. They are spread over the whole BitString.
    fn bfr_id(&self, n: u16) -> u16 {
        1 + (n - 1) * (self.bits.bits() / self.fan_out)
    }

    fn packet(&self, ttl: u8) -> Vec<u8> {
        let length = usize::from(self.packet_bytes) - ipv4::HEADER_LEN - udp::HEADER_LEN;
        let data = Vec::from_iter((0..=u8::MAX).cycle().take(length));
        udp::packet(SocketAddrV4::new(SOURCE, 5000), SocketAddrV4::new(GROUP, 5000), ttl, &data)
    }

    fn bier_packet(&self, header: BierHeader, ids: impl Iterator<Item = u16>, ttl: u8) -> Vec<u8> {
        let mut bits = BitString::empty(self.bits);
        ids.for_each(|id| bits.set(id));
        [&header.to_bytes()[..], &bits.to_bytes(), &self.packet(ttl)].concat()
    }

    fn header(&self, label: u32, ttl: u8) -> BierHeader {
        let ingress = BfrId::new(self.bits.bits() + 1);
        let header = BierHeader::new(Encapsulation::Mpls, self.bits, bier::PROTO_IPV4, ingress);
        header.with_bift_id(label).with_ttl(ttl)
    }

    /// The frame that arrives over and over.
    pub(crate) fn input(&self) -> Vec<u8> {
        let addressed = match self.role {
            Role::Ingress => {
                let link =
                    LinkHeader::new(MacAddr::for_ipv4_group(GROUP), PEER_MAC, None, ethernet::IPV4);
                return link.frame(&self.packet(TTL));
            }
            Role::Transit => self.fan_out,
            Role::Egress => 1,
        };
        let ids = (1..=addressed).map(|n| self.bfr_id(n));
        let packet = self.bier_packet(self.header(OWN_LABEL, TTL), ids, TTL);
        LinkHeader::new(PORT_MAC, PEER_MAC, None, ethernet::MPLS).frame(&packet)
    }

    /// The copy for receiver `n`, counted from 1, written without the pipeline's help.
    pub(crate) fn output(&self, n: u16, entropy: u32) -> Vec<u8> {
        let (bier_ttl, ip_ttl) = match self.role {
            Role::Transit => (TTL - 1, TTL),
            Role::Ingress => (TTL, TTL - 1),
            Role::Egress => {
                let vlan = fanwire_packet::VlanId::new(n).filter(|_| self.fan_out > 1);
                let link =
                    LinkHeader::new(MacAddr::for_ipv4_group(GROUP), PORT_MAC, vlan, ethernet::IPV4);
                return link.frame(&self.packet(TTL));
            }
        };
        let header = self.header(neighbor_label(n), bier_ttl).with_entropy(entropy);
        let packet = self.bier_packet(header, [self.bfr_id(n)].into_iter(), ip_ttl);
        LinkHeader::new(neighbor_mac(n), PORT_MAC, None, ethernet::MPLS).frame(&packet)
    }

    pub(crate) fn is_right_output(&self, frame: &[u8]) -> bool {
        let Ok(ethernet) = Ethernet::parse(frame) else { return false };
        let [.., high, low] = ethernet.destination.0;
        let (n, entropy) = match self.role {
            Role::Egress => (ethernet.vlan.max(1), 0),
            Role::Transit => (u16::from_be_bytes([high, low]), 0),
            // An ingress chooses its own.
            Role::Ingress => match BierHeader::parse(&frame[ethernet.header_len..]) {
                Ok((header, _)) => (u16::from_be_bytes([high, low]), header.entropy()),
                Err(_) => return false,
            },
        };
        (1..=self.fan_out).contains(&n) && frame == self.output(n, entropy)
    }
}

fn neighbor_mac(n: u16) -> MacAddr {
    let [high, low] = n.to_be_bytes();
    MacAddr([2, 0, 0, 1, high, low])
}

fn neighbor_label(n: u16) -> u32 {
    2_000 + 100 * u32::from(n)
}

#[cfg(test)]
mod tests {
    use fanwire_pipeline::{DeviceId, Recorder};

    use super::*;

    #[test]
    fn the_check_passes_the_pipelines_copies_and_fails_any_changed_byte_of_payload() {
        for role in Role::ALL {
            let case = Case { role, fan_out: 4, packet_bytes: 64, bits: BitStringLength::DEFAULT };
            let (mut burst, mut sink) = ([case.input()].into_iter().collect(), Recorder::default());
            fanwire_pipeline::process(&case.tables().unwrap(), DeviceId(0), &mut burst, &mut sink);
            assert_eq!(sink.sent.len(), 4, "{case}: {:?}", sink.drops);
            for (_, mut frame) in sink.sent {
                assert!(case.is_right_output(&frame), "{case}");
                *frame.last_mut().unwrap() ^= 1;
                assert!(!case.is_right_output(&frame), "{case}");
            }
        }
    }
}
