//! A made-up packet of a flow, run through the workers' pipeline on the live snapshot. Its copies
//! and its drops go to a [`Recorder`], so nothing is sent or counted.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;

use arrayvec::ArrayVec;
use fanwire_packet::bier::{self, BierHeader};
use fanwire_packet::ethernet::{self, Ethernet, LinkHeader};
use fanwire_packet::ipv4::Ipv4Header;
use fanwire_packet::{BfrId, BitString, MacAddr, PortId, Table, Vni, udp, vxlan};
use fanwire_pipeline::{Branch, Flow, Receivers, Recorder, Role, Tables, Vpc};

use super::Pair;

const TTL: u8 = 64;
const DISCARD_PORT: u16 = 9;

pub(crate) fn from_host(tables: &Tables, port: PortId, pair: Pair) -> Recorder {
    let header =
        tables.ports[port].link_header(MacAddr::for_ipv4_group(pair.group), ethernet::IPV4);
    run(tables, port, header.frame(&packet(pair)))
}

/// With this router's bit alone. `None` if it has none.
pub(crate) fn from_fabric(tables: &Tables, port: PortId, pair: Pair) -> Option<Recorder> {
    let settings = tables.bift.as_ref()?.settings();
    let (set, bit) = settings.length.locate(settings.bfr_id?);
    let mut bits = BitString::empty(settings.length);
    bits.set(bit);
    let header = BierHeader::new(settings.encapsulation, settings.length, bier::PROTO_IPV4, None);
    let header = header.with_bift_id(settings.first_bift_id + u32::from(set)).with_ttl(TTL);
    let own = &tables.ports[port];
    let payload = [&header.to_bytes()[..], &bits.to_bytes(), &packet(pair)].concat();
    Some(run(
        tables,
        port,
        own.link_header(own.mac, settings.encapsulation.ethertype()).frame(&payload),
    ))
}

/// `entry` is the one that matches. `None` if the gateway has no underlay.
pub(crate) fn from_underlay(
    live: &Tables,
    (table, vni): (Table, Vni),
    entry: Option<&Flow>,
    pair: Pair,
) -> Option<Recorder> {
    let mut tables = live.clone();
    let tunnels = entry.map_or(&[][..], |entry| entry.receivers.tunnels());
    if let Some(entry) = entry {
        // Buckets are shared with the workers, so the probe's entry must name none.
        let free = Branch { tunnels: tunnels.to_vec(), requests: Vec::new() };
        let receivers = Arc::new(Receivers::in_overlay([free], None));
        tables.flows.insert(Flow { receivers, ..entry.clone() });
    }
    // A flow's outer source is not known, and a sender is left out of its own copies. So a stranger
    // stands in for it, and is let in as whoever sends to this table would be.
    let taken = std::collections::BTreeSet::from_iter(tunnels.iter().map(|it| it.address));
    let sender = (Ipv4Addr::new(198, 18, 0, 1)..).find(|it| !taken.contains(it))?;
    let overlay = tables.overlay.as_mut()?;
    let vpc = overlay
        .vpcs
        .get(&vni)
        .map(|it| Vpc { vteps: vec![sender.into()], known: it.known.clone() });
    overlay.vpcs = Arc::new(vpc.into_iter().map(|vpc| (vni, Arc::new(vpc))).collect());
    let peer = (table != Table::Vpc).then_some((sender, Some(table)));
    overlay.peers = Arc::new(peer.into_iter().collect());

    let (id, port) = live.ports.iter().find(|(_, port)| matches!(port.role, Role::Underlay))?;
    let link = port.link_header(port.mac, ethernet::IPV4);
    let outer = vxlan::Encapsulation::new(link, sender, *port.addresses.first()?, overlay.udp_port);
    let inner =
        LinkHeader::new(MacAddr::for_ipv4_group(pair.group), port.mac, None, ethernet::IPV4);
    Some(run(&tables, id, outer.frame(vni, 0, 0, &inner.frame(&packet(pair)))))
}

/// The neighbour that a BIER copy is for, and the routers that it names.
pub(crate) fn read_bier(tables: &Tables, frame: &[u8]) -> Option<(MacAddr, Vec<BfrId>)> {
    let (link, bift) = (Ethernet::parse(frame).ok()?, tables.bift.as_ref()?);
    let settings = bift.settings();
    let payload = frame.get(link.header_len..).filter(|_| link.ethertype != ethernet::IPV4)?;
    let (header, rest) = BierHeader::parse(payload).ok()?;
    let bits = BitString::from_bytes(rest.get(..settings.length.bytes())?)?;
    let hop = Some((link.destination, header.bift_id()));
    let entry = bift.entries().find(|entry| entry.next_hop.map(|it| (it.1, it.2)) == hop)?;
    Some((link.destination, bits.bfr_ids(entry.set).collect()))
}

/// The outer destination and the VNI of a VXLAN copy.
pub(crate) fn read_vxlan(tables: &Tables, frame: &[u8]) -> Option<(Ipv4Addr, Vni)> {
    let packet = frame.get(Ethernet::parse(frame).ok()?.header_len..)?;
    let outer = Ipv4Header::parse(packet).ok()?;
    let (vni, _) = vxlan::parse(outer, packet, tables.overlay.as_ref()?.udp_port).ok()?;
    Some((outer.destination(), vni))
}

fn packet(Pair { source, group }: Pair) -> Vec<u8> {
    let [from, to] = [source, group].map(|address| SocketAddrV4::new(address, DISCARD_PORT));
    udp::packet(from, to, TTL, &[0; 18])
}

fn run(tables: &Tables, port: PortId, frame: Vec<u8>) -> Recorder {
    let (mut recorder, mut burst) = (Recorder::default(), ArrayVec::from_iter([frame]));
    fanwire_pipeline::process(tables, tables.ports[port].device, &mut burst, &mut recorder);
    recorder
}
