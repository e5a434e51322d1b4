//! Finding the flows of a run's packets: all are prefetched before the first is read.

use std::ops::Range;
use std::{iter, ptr};

use arrayvec::ArrayVec;
use fanwire_packet::{PortId, Scope};

use super::Frames;
use super::ip::Headers;
use super::train::Train;
use crate::classify::{Multicast, entropy};
use crate::flow_table::Slot;
use crate::{BURST, CounterIndex, Flow, FlowKey, FlowTable, Receivers, Sink};

/// Which entries a packet's search begins with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Search {
    OwnSource,
    /// The table has no others.
    AnySource,
    /// Its own source's, and then those for any.
    Both,
}

impl Search {
    #[inline(always)]
    pub(super) fn of(flows: &FlowTable) -> Self {
        match (flows.names_sources(), flows.has_wildcards()) {
            (false, _) => Self::AnySource,
            (true, false) => Self::OwnSource,
            (true, true) => Self::Both,
        }
    }
}

/// The first packet of a train, which is often the only one.
pub(super) struct Packet<'t, Note> {
    pub count: u16,
    pub ip: Multicast,
    /// What else its copies depend on.
    pub note: Note,
    home: &'t Slot,
    receivers: Option<&'t Receivers>,
    counter: CounterIndex,
}

/// The packets of the frames at the front of a burst.
pub(super) struct Run<'t, Note> {
    flows: &'t FlowTable,
    search: Search,
    packets: ArrayVec<Packet<'t, Note>, BURST>,
    frames: usize,
    frame_bytes: usize,
    /// Of the IP packets.
    pub longest: usize,
}

impl<'t, Note: Copy + PartialEq> Run<'t, Note> {
    #[inline(always)]
    pub(super) fn new(flows: &'t FlowTable, search: Search) -> Self {
        Self { flows, search, packets: ArrayVec::new(), frames: 0, frame_bytes: 0, longest: 0 }
    }

    /// Adds a train whose packets begin at `start` in their frames, and starts loading its flow.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        (count, frame_bytes, start): (usize, usize, usize),
        scope: Scope,
        headers: Headers,
        note: Note,
        sink: &impl Sink,
    ) {
        let (addresses, length) = (headers.addresses(), headers.total_len());
        let key = FlowKey::ipv4(scope, addresses);
        let (hash, wildcard) = (self.flows.hash(&key), || self.flows.hash(&key.any_source()));
        let home =
            self.flows.home(if self.search == Search::AnySource { wildcard() } else { hash });
        sink.prefetch(home);
        if self.search == Search::Both {
            sink.prefetch(self.flows.home(wildcard()));
        }
        self.frames += count;
        self.frame_bytes += count * frame_bytes;
        self.longest = self.longest.max(length);
        let (start, length, dscp) = (start as u16, length as u16, headers.dscp());
        let ip = Multicast { addresses, scope, entropy: entropy(hash), start, length, dscp };
        let count = count as u16;
        self.packets.push(Packet {
            count,
            ip,
            note,
            home,
            receivers: None,
            counter: CounterIndex(0),
        });
    }

    /// Counts the frames as received, and finds their flows, leaving out any that is not `plain`.
    #[inline(always)]
    pub(super) fn look_up(
        &mut self,
        port: PortId,
        plain: impl Fn(&Flow) -> bool,
        sink: &mut impl Sink,
    ) {
        if !self.packets.is_empty() {
            sink.count_all_received(port, self.frames, self.frame_bytes);
        }
        let any_source = self.search == Search::AnySource;
        for packet in &mut self.packets {
            let key = if any_source { packet.ip.key().any_source() } else { packet.ip.key() };
            let flow = packet.home.holding(&key).or_else(|| search_on(self.flows, &packet.ip));
            if let Some(flow) = flow.filter(|flow| plain(flow)) {
                (packet.receivers, packet.counter) = (Some(&*flow.receivers), flow.counter);
            }
        }
    }

    /// The packets in order, in groups that go to the same receivers. A group without any has no
    /// plain flow.
    #[inline(always)]
    pub(super) fn groups(
        &self,
    ) -> impl Iterator<Item = (Option<&'t Receivers>, &[Packet<'t, Note>])> {
        let address = |packet: &Packet<Note>| packet.receivers.map_or(ptr::null(), ptr::from_ref);
        let groups =
            self.packets.chunk_by(move |a, b| address(a) == address(b) && a.note == b.note);
        groups.map(|group| (group[0].receivers, group))
    }
}

impl<Note> Packet<'_, Note> {
    #[inline(always)]
    pub(super) fn train<'a, S: Sink>(
        &self,
        frames: &'a mut Frames<S>,
        part: Range<usize>,
    ) -> Train<'a, S> {
        Train { frames, count: self.count.into(), part }
    }
}

/// Each frame of some trains with its packet, for the general path.
#[inline(always)]
pub(super) fn one_by_one<'a, Note, Frame>(
    packets: &'a [Packet<Note>],
    frames: impl Iterator<Item = Frame>,
) -> impl Iterator<Item = (&'a Multicast, Frame)> {
    packets.iter().flat_map(|packet| iter::repeat_n(&packet.ip, packet.count.into())).zip(frames)
}

#[inline(never)]
fn search_on<'t>(flows: &'t FlowTable, packet: &Multicast) -> Option<&'t Flow> {
    flows.lookup(&packet.key())
}

/// In a loop of its own, so that the counters too are fetched side by side.
#[inline(always)]
pub(super) fn count_flows<Note>(packets: &[Packet<Note>], sink: &mut impl Sink) {
    for packet in packets {
        sink.count_all_of_flow(packet.counter, packet.count.into(), packet.ip.length.into());
    }
}
