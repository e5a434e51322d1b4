//! VXLAN frames from known VTEPs and gateways.

use std::net::Ipv4Addr;
use std::ops::Range;

use fanwire_packet::{Scope, Table, Vni, ethernet, ipv4, vxlan};

use super::ip::{self, HEADERS_LEN, Headers};
use super::lookup::{Packet, Run, Search, count_flows, one_by_one};
use super::train::{count_followers, may_lead};
use super::{Door, Frames, Targets, field};
use crate::flow_key::Addresses;
use crate::from_underlay::{self, known_table};
use crate::meter::Meter;
use crate::replicate::in_turn;
use crate::{NextHop, Overlay, Receivers, Sink, Tables, Traffic};

/// The VXLAN header, and the inner Ethernet header.
const BETWEEN_LEN: usize = vxlan::OVERHEAD - HEADERS_LEN;
const INNER_ETHERNET_AT: usize = vxlan::OUTER_LEN - HEADERS_LEN;
/// In an untagged frame.
const INNER_AT: usize = ethernet::HEADER_LEN + vxlan::OVERHEAD;
/// The first byte of every IPv4 group's MAC (RFC 1112 §6.4).
const GROUP_MAC: u8 = 0x01;

/// Who sent a frame to which of our addresses, and under which VNI.
#[derive(Clone, Copy, PartialEq)]
struct Sender(Addresses, [u8; 4]);

#[inline(never)]
pub(super) fn forward<'t, S: Sink>(
    tables: &'t Tables,
    overlay: &'t Overlay,
    door: &Door,
    frames: &mut Frames<S>,
    meter: &mut Meter<'t>,
    sink: &mut S,
) {
    let mut run = Run::new(&tables.flows, Search::of(&tables.flows));
    let start = door.start() + vxlan::OVERHEAD;
    let (mut left, mut known) = (frames.as_slice(), None);
    while let Some((frame, rest)) = left.split_first()
        && let Some((sender, inner)) = door.open(frame).and_then(|it| open(it, overlay.udp_port))
    {
        if known.is_none_or(|(last, _)| last != sender) {
            known = find_scope(tables, overlay, door, sender).map(|scope| (sender, scope));
        }
        let Some((_, scope)) = known else { break };
        let mut followers = 0;
        if may_lead(frame, rest, start + ip::ADDRESSES_AT) {
            let is_unfinished = ip::unfinished_checksum(inner);
            let alike = move |a: &[u8], b: &[u8]| follows(a, b) && !is_unfinished(b, INNER_AT);
            followers = count_followers(door, frame, rest, || INNER_AT + HEADERS_LEN, alike);
        }
        run.add((1 + followers, frame.len(), start), scope, inner, sender.0.source(), sink);
        left = &rest[followers..];
    }
    run.look_up(door.port, |_| true, sink);

    let mut tunnels = Tunnels(Targets::new());
    for (receivers, packets) in run.groups() {
        let Packet { ip, note: from, .. } = packets[0];
        // The sender's VTEP is left out, and only within the source VNI.
        let is_host = matches!(ip.scope.table_and_vni(), Some((Table::Vpc, _)));
        let longest = ethernet::HEADER_LEN + run.longest;
        if let Some(receivers) = receivers
            && tunnels.choose(overlay, receivers, is_host.then_some(from), longest, sink.turn())
            && (receivers.limits.as_deref())
                .is_none_or(|limits| meter.admit_all(limits, traffic(packets), || sink.now()))
        {
            tunnels.send(packets, frames, sink);
            continue;
        }
        for (packet, frame) in one_by_one(packets, &mut *frames) {
            from_underlay::forward(tables, (door.port, from), frame, packet, meter, sink);
        }
    }
}

/// The inner headers of an outer IP packet that holds data and no padding (RFC 7348 §5).
#[inline(always)]
fn open(packet: &[u8], udp_port: u16) -> Option<(Sender, Headers<'_>)> {
    let (outer, rest) = packet.split_first_chunk()?;
    let (between, rest) = rest.split_first_chunk::<BETWEEN_LEN>()?;
    let (outer, inner) = (Headers(outer), Headers::of_data(rest)?);
    let is_plain = outer.is_sound()
        && outer.protocol() == ipv4::UDP
        && !outer.is_fragment()
        && outer.total_len() == inner.total_len() + vxlan::OVERHEAD
        && outer.udp_len() == inner.total_len() + vxlan::OVERHEAD - ipv4::HEADER_LEN
        && outer.udp_destination() == udp_port
        && between[0] & vxlan::HAS_VNI != 0
        && between[INNER_ETHERNET_AT] == GROUP_MAC
        && field(between, BETWEEN_LEN - 2) == ethernet::IPV4.to_be_bytes()
        && !inner.may_lack_udp_checksum();
    is_plain.then_some((Sender(outer.addresses(), field(between, 4)), inner))
}

/// The outer UDP source port and checksum may differ too, since neither is read.
#[inline(always)]
fn follows(first: &[u8], frame: &[u8]) -> bool {
    const OUTER_AT: usize = ethernet::HEADER_LEN;
    const UDP_AT: usize = OUTER_AT + ipv4::HEADER_LEN;
    let same = |range: Range<usize>| first[range.clone()] == frame[range];
    same(0..OUTER_AT)
        && ip::follows(first, frame, OUTER_AT)
        && same(UDP_AT + 2..UDP_AT + 6)
        && same(OUTER_AT + HEADERS_LEN..INNER_AT)
        && ip::follows(first, frame, INNER_AT)
}

#[inline(never)]
fn find_scope(tables: &Tables, overlay: &Overlay, door: &Door, sender: Sender) -> Option<Scope> {
    let (from, to) = (sender.0.source(), sender.0.group());
    if to.is_multicast() || !tables.ports[door.port].addresses.contains(&to) {
        return None;
    }
    let vni = Vni::new(u32::from_be_bytes(sender.1) >> 8)?;
    Some(Scope::overlay(known_table(overlay, vni, from).ok()??, vni))
}

#[inline(always)]
fn traffic(packets: &[Packet<Ipv4Addr>]) -> Traffic {
    let of_train = |Packet { count, ip, .. }: &Packet<_>| {
        let packets = u64::from(*count);
        Traffic { packets, bytes: packets * (ethernet::HEADER_LEN as u64 + u64::from(ip.length)) }
    };
    packets.iter().map(of_train).sum()
}

/// The endpoints that a flow goes to.
struct Tunnels<'t>(Targets<(&'t NextHop, Vni)>);

impl<'t> Tunnels<'t> {
    /// Returns whether there are any but `except`, and all are resolved and take a frame of `length`.
    #[inline(always)]
    fn choose(
        &mut self,
        overlay: &'t Overlay,
        receivers: &Receivers,
        except: Option<Ipv4Addr>,
        length: usize,
        turn: usize,
    ) -> bool {
        self.0.clear();
        let tunnels = in_turn(&receivers.tunnels, turn).map(|(tunnel, _)| tunnel);
        let all_fit = tunnels.filter(|tunnel| Some(tunnel.address) != except).all(|tunnel| {
            overlay.next_hops.get(tunnel.next_hop).is_some_and(|hop| {
                length <= hop.frame_mtu.into() && self.0.try_push((hop, tunnel.vni)).is_ok()
            })
        });
        all_fit && !self.0.is_empty()
    }

    #[inline(always)]
    fn send<S: Sink>(&self, packets: &[Packet<Ipv4Addr>], frames: &mut Frames<S>, sink: &mut S) {
        count_flows(packets, sink);
        for packet @ Packet { ip, .. } in packets {
            let (inner_len, entropy, dscp) =
                (ethernet::HEADER_LEN as u16 + ip.length, ip.entropy, ip.dscp);
            let address = move |&(hop, vni): &(&'t NextHop, Vni)| {
                (hop.port, (&hop.outer, vxlan::Varying { vni, inner_len, entropy, dscp }))
            };
            packet.train(frames, ip.inner_frame()).send_stamped::<4, _, _>(&self.0, address, sink);
        }
    }
}
