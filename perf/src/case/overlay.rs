//! VXLAN replication, and the cross-domain hop.

use fanwire_api::state::{
    Channels, GatewayRole, GatewayState, Peer, Route, StaticMember, Step, Vpc,
};
use fanwire_packet::arp::Arp;
use fanwire_packet::ethernet::{self, Ethernet, LinkHeader};
use fanwire_packet::ipv4::Ipv4Packet;
use fanwire_packet::{PortId, RateLimit, Table, Vni, vxlan};
use fanwire_pipeline::Subject;

use super::*;
use crate::null_ports::{INPUT, OUTPUT};

const GATEWAY: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const SENDER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
/// Receiver n has the address n + 1 after it.
const OUTPUT_SUBNET: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 0);
const VNI: Vni = Vni::MIN;
const NEVER_REACHED: RateLimit =
    RateLimit::Bits { per_second: 10_000_000_000_000, burst_bytes: 1 << 30 };

pub(super) struct InOverlay(pub Case);

impl Scenario for InOverlay {
    fn tables(&self) -> Result<Tables, String> {
        let input = port("in", INPUT, &format!("role: underlay, address: {GATEWAY}/24"));
        let output = port("out", OUTPUT, &format!("role: underlay, address: {}/16", receiver(0)));
        tables(
            &format!("ports: [{input}, {output}], overlay: {{network-file: none}}"),
            |router, now| {
                router.apply(now, self.state());
                router.remember_vteps(now, &[(VNI, SENDER)]);
                for n in 1..=self.0.fan_out {
                    let reply =
                        Arp::request(PORT_MAC, receiver(0), receiver(n)).reply(neighbor_mac(n));
                    let frame = LinkHeader::new(PORT_MAC, neighbor_mac(n), None, ethernet::ARP)
                        .frame(reply.bytes());
                    router.handle_frame(now, PortId(1), Subject::Arp, &frame);
                }
            },
        )
    }

    fn input(&self) -> Vec<u8> {
        self.frame((PEER_MAC, SENDER), (PORT_MAC, GATEWAY), 50_000)
    }

    fn output(&self, n: u16, source_port: u32) -> Vec<u8> {
        self.frame((PORT_MAC, GATEWAY), (neighbor_mac(n), receiver(n)), source_port as u16)
    }

    fn identify(&self, frame: &[u8]) -> Option<(u16, u32)> {
        let source_port = frame.get(ethernet::HEADER_LEN + ipv4::HEADER_LEN..)?.first_chunk()?;
        let n = neighbor_number(Ethernet::parse(frame).ok()?.destination);
        Some((n, u16::from_be_bytes(*source_port).into()))
    }

    fn payload_bytes(&self) -> usize {
        ethernet::HEADER_LEN + usize::from(self.0.packet_bytes)
    }
}

impl InOverlay {
    fn state(&self) -> GatewayState {
        let channels = Channels { sources: Vec::new(), groups: vec![(GROUP, GROUP)] };
        let receivers = (1..=self.0.fan_out).map(receiver);
        let idle = GatewayState { address: Some(GATEWAY), ..GatewayState::default() };
        if self.0.role == Role::Vxlan {
            let vpc = Vpc {
                name: "perf".into(),
                vni: VNI,
                vteps: vec![Default::default()],
                querier_address: Ipv4Addr::UNSPECIFIED,
                members: receivers
                    .map(|vtep| StaticMember { vtep, channels: channels.clone() })
                    .collect(),
            };
            return GatewayState { role: Some(GatewayRole::Multicast), vpcs: vec![vpc], ..idle };
        }
        let steps = receivers.map(|region| Step::ToRegion { next_hops: vec![region] }).collect();
        let rate_limit = Some(NEVER_REACHED);
        GatewayState {
            role: Some(GatewayRole::CrossDomain),
            peers: vec![Peer { address: SENDER, table: Some(Table::Qm) }],
            routes: vec![Route {
                request: "perf/perf".into(),
                vni: VNI,
                channels,
                rate_limit,
                steps,
            }],
            ..idle
        }
    }

    fn frame(
        &self,
        from: (MacAddr, Ipv4Addr),
        to: (MacAddr, Ipv4Addr),
        source_port: u16,
    ) -> Vec<u8> {
        let inner = LinkHeader::new(MacAddr::for_ipv4_group(GROUP), PEER_MAC, None, ethernet::IPV4);
        let inner = inner.frame(&self.0.packet(TTL));
        let [_, vni @ ..] = VNI.get().to_be_bytes();
        let udp = [source_port, vxlan::PORT, 16 + inner.len() as u16, 0].map(u16::to_be_bytes);
        let outer = Ipv4Packet {
            source: from.1,
            destination: to.1,
            protocol: ipv4::UDP,
            ttl: TTL,
            tos: 0,
            dont_fragment: true,
            options: &[],
            payload: &[udp.as_flattened(), &[0x08, 0, 0, 0], &vni, &[0], &inner].concat(),
        };
        LinkHeader::new(to.0, from.0, None, ethernet::IPV4).frame(&outer.to_bytes())
    }
}

fn receiver(n: u16) -> Ipv4Addr {
    Ipv4Addr::from_bits(OUTPUT_SUBNET.to_bits() + 1 + u32::from(n))
}
