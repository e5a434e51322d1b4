//! One thread's counters. Only that thread writes them, so an update needs no atomic instruction.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fanwire_packet::{DropReason, PortId};
use fanwire_pipeline::{CounterIndex, Traffic};
use zerocopy::FromZeros;

#[derive(FromZeros)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.0.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(FromZeros)]
pub(crate) struct TrafficCounter {
    packets: Counter,
    bytes: Counter,
}

impl TrafficCounter {
    #[inline(always)]
    pub(crate) fn add(&self, packets: usize, bytes: usize) {
        self.packets.add(packets as u64);
        self.bytes.add(bytes as u64);
    }

    pub(crate) fn get(&self) -> Traffic {
        Traffic { packets: self.packets.get(), bytes: self.bytes.get() }
    }
}

#[derive(FromZeros)]
#[repr(align(64))]
pub(crate) struct PortCounters {
    pub received: TrafficCounter,
    pub sent: TrafficCounter,
    pub drops: [Counter; DropReason::COUNT],
}

pub(crate) struct Counters {
    ports: Box<[PortCounters]>,
    flows: Box<[TrafficCounter]>,
    pub bursts: Counter,
    pub busy_nanoseconds: Counter,
}

impl Counters {
    /// The flows' memory is mapped zeroed, and costs nothing until it is used.
    pub(crate) fn new(ports: usize, flows: usize) -> Option<Self> {
        Some(Self {
            ports: FromZeros::new_box_zeroed_with_elems(ports).ok()?,
            flows: FromZeros::new_box_zeroed_with_elems(flows).ok()?,
            bursts: Counter::new_zeroed(),
            busy_nanoseconds: Counter::new_zeroed(),
        })
    }

    #[inline(always)]
    pub(crate) fn port(&self, port: PortId) -> &PortCounters {
        &self.ports[port.index()]
    }

    #[inline(always)]
    pub(crate) fn flow(&self, index: CounterIndex) -> Option<&TrafficCounter> {
        self.flows.get(index.0 as usize)
    }

    #[inline(always)]
    pub(crate) fn count_drop(&self, port: PortId, reason: DropReason) {
        self.port(port).drops[reason as usize].add(1);
    }

    pub(crate) fn packets_received(&self) -> u64 {
        self.ports.iter().map(|port| port.received.get().packets).sum()
    }
}
