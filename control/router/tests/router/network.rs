//! Three routers in a line, a - b - c, each with two LANs. Frames take no time and are never lost.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Instant;

use fanwire_api::views::MembershipKind;
use fanwire_listeners::{Family, Igmp, Message, Record, RecordKind};
use fanwire_packet::ethernet::{self, LinkHeader};
use fanwire_packet::ipv4::{self, Ipv4Header};
use fanwire_packet::{MacAddr, PortId, udp};

use crate::node::Node;
pub use crate::node::Simulation;

pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;
pub const LAN: PortId = PortId(0);
pub const SECOND_LAN: PortId = PortId(1);
const LEFT: PortId = PortId(2);
const RIGHT: PortId = PortId(3);

pub const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 1, 1);

pub fn host(router: usize, number: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, router as u8, number)
}

pub struct Network {
    pub now: Instant,
    pub nodes: Vec<Node>,
    /// For each router, the LAN, the sender and the data of each datagram delivered.
    pub delivered: [Vec<(PortId, Ipv4Addr, Vec<u8>)>; 3],
    /// For each router, the group-specific queries sent to hosts.
    pub asked: [usize; 3],
    pub is_cut_off: [bool; 3],
}

impl Network {
    /// `lan` and `membership` are further keys for each first LAN and for `bier.membership`.
    pub fn start(lan: &str, membership: &str) -> Self {
        let now = Instant::now();
        let nodes = ["a", "b", "c"].into_iter().enumerate().map(|(index, name)| {
            let id = index + 1;
            let text = format!(
                "{{version: 1, kind: gateway, name: {name}, ports: [
                  {{name: lan, role: access, device: 'tap:0', address: 198.18.{index}.1/24, {lan}}},
                  {{name: second, role: access, device: 'tap:1', address: 198.19.{index}.1/24}},
                  {{name: left, role: core, device: 'tap:2', mtu: 1600}},
                  {{name: right, role: core, device: 'tap:3', mtu: 1600}}],
                  isis: {{net: 49.0001.0000.0000.000{id}.00}},
                  bier: {{bfr-id: {id}, prefix: 203.0.113.{id}, membership: {{{membership}}}}}}}"
            );
            Node::new(&text, now)
        });
        let (delivered, asked, is_cut_off) = Default::default();
        let mut network = Self { now, nodes: nodes.collect(), delivered, asked, is_cut_off };
        network.pass(5.0);
        network
    }

    pub fn send(&mut self, router: usize, source: Ipv4Addr, group: Ipv4Addr, data: &[u8]) {
        let packet =
            udp::packet(SocketAddrV4::new(source, 1), SocketAddrV4::new(group, 1), 8, data);
        self.inject(router, LAN, group, &packet);
    }

    pub fn report(&mut self, router: usize, port: PortId, kind: RecordKind, sources: &[Ipv4Addr]) {
        let record = Record { kind, group: GROUP, sources: sources.to_vec() };
        let packet = Igmp::encode(host(router, 9), &Message::Report(vec![record]));
        self.inject(router, port, Ipv4Addr::new(224, 0, 0, 22), &packet);
        self.pass(0.02);
    }

    pub fn join(&mut self, router: usize) {
        self.report(router, LAN, RecordKind::ToExclude, &[]);
    }

    pub fn leave(&mut self, router: usize) {
        self.report(router, LAN, RecordKind::ToInclude, &[]);
    }

    /// Every router's entries, as `a` has them.
    pub fn advertised(&self) -> Vec<String> {
        let rows = self.nodes[A].router.membership().into_iter().map(|row| {
            let kind = match row.kind {
                MembershipKind::Query => "query",
                MembershipKind::Join => "join",
                MembershipKind::Leave => "leave",
            };
            let source = row.source.map(|source| format!(" {source}")).unwrap_or_default();
            format!("{} {kind}{source}", row.router)
        });
        rows.collect()
    }

    pub fn data_at(&self, router: usize) -> Vec<&[u8]> {
        self.delivered[router].iter().map(|(.., data)| &data[..]).collect()
    }

    fn inject(&mut self, router: usize, port: PortId, group: Ipv4Addr, packet: &[u8]) {
        let link =
            LinkHeader::new(MacAddr::for_ipv4_group(group), MacAddr([2; 6]), None, ethernet::IPV4);
        self.nodes[router].receive(self.now, port, link.frame(packet));
        self.settle();
    }

    fn transmit(&mut self, index: usize, port: PortId, frame: Vec<u8>) {
        let (peer, peer_port) = match port {
            LEFT => (index.wrapping_sub(1), RIGHT),
            RIGHT => (index + 1, LEFT),
            _ => {
                match Ipv4Header::split(&frame[ethernet::HEADER_LEN..]) {
                    Ok((ip, data)) if ip.protocol == ipv4::UDP => {
                        self.delivered[index].push((
                            port,
                            ip.source(),
                            data[udp::HEADER_LEN..].to_vec(),
                        ));
                    }
                    Ok((ip, _)) if ip.destination() == GROUP => self.asked[index] += 1,
                    _ => {}
                }
                return;
            }
        };
        if self.is_cut_off.get(peer) == Some(&false) && !self.is_cut_off[index] {
            self.nodes[peer].receive(self.now, peer_port, frame);
        }
    }
}

impl Simulation for Network {
    fn now(&mut self) -> &mut Instant {
        &mut self.now
    }

    fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
        self.nodes.iter_mut()
    }

    fn settle(&mut self) {
        while let Some(index) = self.nodes.iter().position(|node| !node.sent.is_empty()) {
            for (port, frame) in std::mem::take(&mut self.nodes[index].sent) {
                self.transmit(index, port, frame);
            }
        }
    }
}
