//! Packets from hosts.

use fanwire_packet::{Scope, ethernet, ipv4};

use super::egress::Lans;
use super::ip::{self, Headers};
use super::lookup::{Run, Search, count_flows, one_by_one};
use super::route::Route;
use super::train::{count_followers, may_lead};
use super::{Door, Frames};
use crate::bits::Bits;
use crate::forward::from_host;
use crate::{Access, Sink, Tables};

#[inline(never)]
pub(super) fn forward<const WORDS: usize, S: Sink>(
    tables: &Tables,
    door: &Door,
    access: &Access,
    frames: &mut Frames<S>,
    sink: &mut S,
) {
    // A sender without an entry of its own is new, and not plain.
    let mut run = Run::new(&tables.flows, Search::OwnSource);
    let (mut left, mut allowed) = (frames.as_mut_slice(), None);
    while let Some((frame, rest)) = left.split_first()
        && let Some(headers) = door.open(frame).and_then(Headers::of_data)
        && let source = headers.addresses().source()
        && (allowed == Some(source) || access.allows(source))
        && headers.ttl() >= access.least_ttl()
        && !headers.may_lack_udp_checksum()
    {
        allowed = Some(source);
        let mut count = 1;
        if may_lead(frame, rest, door.start() + ip::ADDRESSES_AT) {
            const AT: usize = ethernet::HEADER_LEN;
            let is_unfinished = ip::unfinished_checksum(headers);
            let alike = move |a: &[u8], b: &[u8]| {
                a[..AT] == b[..AT] && ip::follows(a, b, AT) && !is_unfinished(b, AT)
            };
            count += count_followers(door, frame, rest, || AT + ip::HEADERS_LEN, alike);
        }
        run.add((count, frame.len(), door.start()), Scope::FABRIC, headers, (), sink);
        let train;
        (train, left) = left.split_at_mut(count);
        if !access.preserve_ttl {
            train.iter_mut().for_each(|frame| ipv4::decrement_ttl(&mut frame[door.start()..]));
        }
    }
    run.look_up(door.port, |flow| flow.source_is_known, sink);

    let (mut route, mut lans) = (Route::<WORDS>::new(), Lans::new());
    for (receivers, packets) in run.groups() {
        if let Some((bift, receivers)) = tables.bift.as_deref().zip(receivers)
            && receivers.ports.iter().all(|port| *port == door.port)
            && let [(number, bits)] = &*receivers.sets
            && let Some(set) = bift.sets.get(usize::from(*number))
            && route.follow(set, Bits::of(bits.words()), sink.turn())
            && run.longest <= route.mtu.min(bift.payload_mtu.into())
        {
            count_flows(packets, sink);
            for packet in packets {
                route.send(
                    packet.train(frames, packet.ip.range()),
                    bift.header_for(&packet.ip),
                    sink,
                );
            }
        } else if let Some(receivers) = receivers.filter(|it| it.sets.is_empty())
            && lans.choose(tables, receivers, door.port, run.longest, sink.turn())
        {
            lans.send(packets, frames, sink);
        } else {
            for (packet, frame) in one_by_one(packets, &mut *frames) {
                from_host::<WORDS, S>(tables, door.port, frame, packet, sink);
            }
        }
    }
}
