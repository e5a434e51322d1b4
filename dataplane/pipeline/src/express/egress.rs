//! BIER packets with this router's bit.

use fanwire_packet::ethernet::LinkHeader;
use fanwire_packet::{MacAddr, PortId, Scope, bier};

use super::ip::{self, Headers};
use super::lookup::{Packet, Run, Search, count_flows, one_by_one};
use super::train::{count_followers, may_lead};
use super::transit::{Bier, headers_len};
use super::{Door, Frames, Targets};
use crate::bits::Bits;
use crate::forward::{Arrival, from_fabric};
use crate::replicate::in_turn;
use crate::{Bift, Receivers, Sink, Tables};

#[inline(never)]
pub(super) fn forward<const WORDS: usize, S: Sink>(
    tables: &Tables,
    bift: &Bift,
    door: &Door,
    frames: &mut Frames<S>,
    sink: &mut S,
) {
    let mut run = Run::new(&tables.flows, Search::of(&tables.flows));
    let start = door.start() + bier::HEADER_LEN + WORDS * 8;
    let Some((own_set, own_bit)) = bift.own_bit::<WORDS>() else { return };
    let mut left = frames.as_slice();
    while let Some((frame, rest)) = left.split_first()
        && let Some(packet) = Bier::open::<WORDS>(bift, door, frame)
        && packet.number == own_set
        && packet.header.proto() == bier::PROTO_IPV4
        && let Some(bits) = Bits::read(packet.bits)
        && let is_for_others_too = !own_bit.equals(&bits)
        && (!is_for_others_too || packet.set.has_own_bit(packet.bits))
        && let Some(headers) = Headers::of_data(packet.payload)
    {
        let mut followers = 0;
        if may_lead(frame, rest, start + ip::ADDRESSES_AT) {
            let at = headers_len::<WORDS>;
            let alike = |a: &[u8], b: &[u8]| a[..at()] == b[..at()] && ip::follows(a, b, at());
            followers = count_followers(door, frame, rest, || at() + ip::HEADERS_LEN, alike);
        }
        run.add(
            (1 + followers, frame.len(), start),
            Scope::FABRIC,
            headers,
            is_for_others_too,
            sink,
        );
        left = &rest[followers..];
    }
    run.look_up(door.port, |_| true, sink);

    let mut lans = Lans::new();
    for (receivers, packets) in run.groups() {
        let is_for_others_too = packets[0].note;
        if let Some(receivers) = receivers.filter(|_| !is_for_others_too)
            && lans.choose(tables, receivers, door.port, run.longest, sink.turn())
        {
            lans.send(packets, frames, sink);
            continue;
        }
        for (packet, frame) in one_by_one(packets, &mut *frames) {
            let ours = Some(Ok(packet));
            let arrival = Arrival { port: door.port, start: door.start(), set: own_set, ours };
            from_fabric::<WORDS, S>(tables, bift, frame, arrival, sink);
        }
    }
}

/// The access ports that a flow leaves by.
pub(super) struct Lans<'t>(Targets<(PortId, &'t LinkHeader)>);

impl<'t> Lans<'t> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(Targets::new())
    }

    /// Returns whether there are any but `from`, and all take a packet of `length`.
    #[inline(always)]
    pub(super) fn choose(
        &mut self,
        tables: &'t Tables,
        receivers: &Receivers,
        from: PortId,
        length: usize,
        turn: usize,
    ) -> bool {
        self.0.clear();
        let mut ports = in_turn(&receivers.ports, turn).filter(|(port, _)| **port != from);
        let all_fit = ports.all(|(&port, _)| {
            length <= tables.ports[port].mtu.into()
                && self.0.try_push((port, tables.ports.multicast_header(port))).is_ok()
        });
        all_fit && !self.0.is_empty()
    }

    #[inline(always)]
    pub(super) fn send<S: Sink, Note>(
        &self,
        packets: &[Packet<Note>],
        frames: &mut Frames<S>,
        sink: &mut S,
    ) {
        count_flows(packets, sink);
        for packet in packets {
            let group = MacAddr::for_ipv4_group(packet.ip.group());
            let train = packet.train(frames, packet.ip.range());
            train.send(&self.0, move |&(port, link)| (port, (link, group)), sink);
        }
    }
}
