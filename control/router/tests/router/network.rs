//! Three routers in a line, a - b - c, each with two LANs. Frames take no time and are never lost.

use std::collections::{HashMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::{Duration, Instant};

use fanwire_api::views::MembershipKind;
use fanwire_listeners::{Family, Igmp, Message, Record, RecordKind};
use fanwire_packet::ethernet::{self, LinkHeader};
use fanwire_packet::ipv4::{self, Ipv4Header};
use fanwire_packet::{DropReason, MacAddr, PortId, udp};
use fanwire_pipeline::{CounterIndex, Recorder, Tables, Traffic};
use fanwire_router::{Output, Router, Seeds};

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

pub struct Node {
    pub router: Router,
    tables: Tables,
    counters: HashMap<CounterIndex, Traffic>,
    pub drops: Vec<DropReason>,
    /// The LAN, the sender and the data of each datagram delivered.
    pub delivered: Vec<(PortId, Ipv4Addr, Vec<u8>)>,
    /// Group-specific queries sent to hosts.
    pub asked: usize,
    pub is_cut_off: bool,
}

impl Node {
    pub fn reader(&self) -> impl Fn(CounterIndex) -> Traffic {
        |counter| self.counters.get(&counter).copied().unwrap_or_default()
    }
}

pub struct Network {
    pub now: Instant,
    pub nodes: Vec<Node>,
    in_flight: VecDeque<(usize, PortId, Vec<u8>)>,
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
            let config = fanwire_config::parse_gateway(name, &text).expect("a valid file");
            let router = Router::new(config, |_| MacAddr([0; 6]), Seeds::default(), now);
            let (counters, drops, delivered) = Default::default();
            let tables = router.tables().clone();
            Node { router, tables, counters, drops, delivered, asked: 0, is_cut_off: false }
        });
        let mut network = Self { now, nodes: nodes.collect(), in_flight: VecDeque::new() };
        network.pass(5.0);
        network
    }

    /// Runs every timer in the next so many seconds.
    pub fn pass(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        loop {
            self.settle();
            if self.now == end {
                return;
            }
            let deadlines =
                self.nodes.iter().filter_map(|node| node.router.next_deadline(self.now));
            let next = deadlines.fold(end, Instant::min);
            assert!(
                next > self.now,
                "a deadline that has passed would keep the control thread spinning"
            );
            self.now = next;
        }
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
        self.nodes[router].delivered.iter().map(|(.., data)| &data[..]).collect()
    }

    fn inject(&mut self, router: usize, port: PortId, group: Ipv4Addr, packet: &[u8]) {
        let link =
            LinkHeader::new(MacAddr::for_ipv4_group(group), MacAddr([2; 6]), None, ethernet::IPV4);
        self.in_flight.push_back((router, port, link.frame(packet)));
        self.settle();
    }

    fn settle(&mut self) {
        loop {
            (0..self.nodes.len()).for_each(|index| self.run_control(index));
            let Some((index, port, frame)) = self.in_flight.pop_front() else { return };
            self.run_pipeline(index, port, frame);
        }
    }

    fn run_control(&mut self, index: usize) {
        let Node { router, counters, .. } = &mut self.nodes[index];
        router.advance(self.now, &|counter| counters.get(&counter).copied().unwrap_or_default());
        while let Some(output) = self.nodes[index].router.poll_output() {
            let node = &mut self.nodes[index];
            match output {
                Output::Send(port, frame) => self.transmit(index, port, frame),
                Output::Drop(_, reason) => node.drops.push(reason),
                Output::Publish { tables, unnamed } => {
                    node.tables = tables;
                    for counter in unnamed {
                        let reading = node.reader()(counter);
                        node.router.reuse_counter(counter, reading);
                    }
                }
            }
        }
    }

    fn run_pipeline(&mut self, index: usize, port: PortId, frame: Vec<u8>) {
        let (node, mut sink) = (&mut self.nodes[index], Recorder::default());
        let device = node.tables.ports[port].device;
        fanwire_pipeline::process(
            &node.tables,
            device,
            &mut [frame].into_iter().collect(),
            &mut sink,
        );
        node.drops.extend(sink.drops.iter().map(|(_, reason)| *reason));
        for (counter, _) in sink.counted {
            node.counters.entry(counter).or_default().packets += 1;
        }
        for (port, subject, frame) in sink.control {
            node.router.handle_frame(self.now, port, subject, &frame);
        }
        sink.sent.into_iter().for_each(|(port, frame)| self.transmit(index, port, frame));
    }

    fn transmit(&mut self, index: usize, port: PortId, frame: Vec<u8>) {
        let (peer, peer_port) = match port {
            LEFT => (index.wrapping_sub(1), RIGHT),
            RIGHT => (index + 1, LEFT),
            _ => {
                let node = &mut self.nodes[index];
                match Ipv4Header::split(&frame[ethernet::HEADER_LEN..]) {
                    Ok((ip, data)) if ip.protocol == ipv4::UDP => {
                        node.delivered.push((port, ip.source(), data[udp::HEADER_LEN..].to_vec()));
                    }
                    Ok((ip, _)) if ip.destination() == GROUP => node.asked += 1,
                    _ => {}
                }
                return;
            }
        };
        if [index, peer].iter().all(|end| self.nodes.get(*end).is_some_and(|it| !it.is_cut_off)) {
            self.in_flight.push_back((peer, peer_port, frame));
        }
    }
}
