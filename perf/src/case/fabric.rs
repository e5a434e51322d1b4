//! BIER ingress, transit and egress.

use fanwire_packet::bier::{self, BierHeader, Encapsulation};
use fanwire_packet::ethernet::{self, Ethernet, LinkHeader};
use fanwire_packet::{BfrId, BitString, BitStringLength, MacAddr, PortId, VlanId};
use fanwire_pipeline::{Subject, Tables};

use super::*;
use crate::null_ports::{INPUT, OUTPUT};

const OWN_LABEL: u32 = 1_000;

pub(super) struct InFabric {
    pub case: Case,
    pub bits: BitStringLength,
}

impl Scenario for InFabric {
    fn tables(&self) -> Result<Tables, String> {
        tables(&self.configuration(), |router, now| {
            if self.case.role == Role::Ingress {
                let subject = Subject::NewSource { keep: false, forwarded: true };
                router.handle_frame(now, PortId(0), subject, &self.case.packet(TTL));
            }
        })
    }

    fn input(&self) -> Vec<u8> {
        if self.case.role == Role::Ingress {
            let link =
                LinkHeader::new(MacAddr::for_ipv4_group(GROUP), PEER_MAC, None, ethernet::IPV4);
            return link.frame(&self.case.packet(TTL));
        }
        let addressed = if self.case.role == Role::Transit { self.case.fan_out } else { 1 };
        let ids = (1..=addressed).map(|n| self.bfr_id(n));
        let packet = self.bier_packet(self.header(OWN_LABEL, TTL), ids, TTL);
        LinkHeader::new(PORT_MAC, PEER_MAC, None, ethernet::MPLS).frame(&packet)
    }

    fn output(&self, n: u16, entropy: u32) -> Vec<u8> {
        if self.case.role == Role::Egress {
            let link = LinkHeader::new(
                MacAddr::for_ipv4_group(GROUP),
                PORT_MAC,
                self.vlan(n),
                ethernet::IPV4,
            );
            return link.frame(&self.case.packet(TTL));
        }
        let (bier_ttl, ip_ttl) =
            if self.case.role == Role::Transit { (TTL - 1, TTL) } else { (TTL, TTL - 1) };
        let header = self.header(neighbor_label(n), bier_ttl).with_entropy(entropy);
        let packet = self.bier_packet(header, [self.bfr_id(n)].into_iter(), ip_ttl);
        LinkHeader::new(neighbor_mac(n), PORT_MAC, None, ethernet::MPLS).frame(&packet)
    }

    fn identify(&self, frame: &[u8]) -> Option<(u16, u32)> {
        let ethernet = Ethernet::parse(frame).ok()?;
        let n = neighbor_number(ethernet.destination);
        match self.case.role {
            Role::Egress => Some((ethernet.vlan.max(1), 0)),
            // An ingress chooses its own entropy.
            Role::Ingress => {
                Some((n, BierHeader::parse(&frame[ethernet.header_len..]).ok()?.0.entropy()))
            }
            _ => Some((n, 0)),
        }
    }

    fn payload_bytes(&self) -> usize {
        self.case.packet_bytes.into()
    }
}

impl InFabric {
    fn configuration(&self) -> String {
        let list = |item: &dyn Fn(u16) -> String| {
            Vec::from_iter((1..=self.case.fan_out).map(item)).join(", ")
        };
        let input = match self.case.role {
            Role::Ingress => port("in", INPUT, &format!("role: access, sources: {SOURCE}")),
            _ => port("in", INPUT, "role: core"),
        };
        let (outputs, table) = if self.case.role == Role::Egress {
            let listeners = list(&|n| {
                let vlan = self.vlan(n).map(|vlan| format!(", vlan: {vlan}")).unwrap_or_default();
                port(&format!("out{n}"), OUTPUT, &format!("role: access, members: {GROUP}{vlan}"))
            });
            (listeners, "bfr-id: 1, static: {neighbors: []}".into())
        } else {
            let neighbors = list(&|n| {
                let (mac, label, id) = (neighbor_mac(n), neighbor_label(n), self.bfr_id(n));
                format!("{{port: out, mac: '{mac}', first-label: {label}, bfr-ids: {id}}}")
            });
            let (own, all) = (self.own_id(), list(&|n| self.bfr_id(n).to_string()));
            let flows = format!("flows: [{{group: {GROUP}, bfr-ids: [{all}]}}]");
            (
                port("out", OUTPUT, "role: core"),
                format!("bfr-id: {own}, static: {{neighbors: [{neighbors}], {flows}}}"),
            )
        };
        let bits = self.bits;
        format!(
            "ports: [{input}, {outputs}], bier: {{bitstring-length: {bits}, first-label: {OWN_LABEL}, {table}}}"
        )
    }

    /// Of the router behind neighbour `n`. They are spread over the whole of set 0.
    fn bfr_id(&self, n: u16) -> u16 {
        1 + (n - 1) * (self.bits.bits() / self.case.fan_out)
    }

    fn own_id(&self) -> u16 {
        self.bits.bits() + 1
    }

    fn vlan(&self, n: u16) -> Option<VlanId> {
        VlanId::new(n).filter(|_| self.case.fan_out > 1)
    }

    fn bier_packet(&self, header: BierHeader, ids: impl Iterator<Item = u16>, ttl: u8) -> Vec<u8> {
        let mut bits = BitString::empty(self.bits);
        ids.for_each(|id| bits.set(id));
        [&header.to_bytes()[..], &bits.to_bytes(), &self.case.packet(ttl)].concat()
    }

    fn header(&self, label: u32, ttl: u8) -> BierHeader {
        let header = BierHeader::new(
            Encapsulation::Mpls,
            self.bits,
            bier::PROTO_IPV4,
            BfrId::new(self.own_id()),
        );
        header.with_bift_id(label).with_ttl(ttl)
    }
}

fn neighbor_label(n: u16) -> u32 {
    2_000 + 100 * u32::from(n)
}
