//! Finished frames on their way out.

use arrayvec::ArrayVec;
use dpdk::{Outgoing, TxQueue};
use fanwire_packet::{DropReason, PortId};

use crate::counters::Counters;
use crate::taps::MAX_CAPTURES;
use crate::witness::{self, Witness};

/// A wider fan-out goes in several batches.
pub(crate) const TX_BATCH: usize = 128;

pub(crate) struct Batch {
    frames: ArrayVec<Outgoing, TX_BATCH>,
    /// Each frame's port and length, which cannot be read once a device has it.
    ports: [PortId; TX_BATCH],
    lengths: [u16; TX_BATCH],
}

impl Batch {
    pub(crate) fn new() -> Self {
        Self { frames: ArrayVec::new(), ports: [PortId(0); TX_BATCH], lengths: [0; TX_BATCH] }
    }

    /// Returns whether the batch is now full, and has to be emptied.
    #[inline(always)]
    pub(crate) fn push(&mut self, port: PortId, frame: Outgoing, length: usize) -> bool {
        let place = self.frames.len();
        assert!(place < TX_BATCH, "a full batch was not emptied");
        self.frames.push(frame);
        (self.ports[place], self.lengths[place]) = (port, length as u16);
        place + 1 == TX_BATCH
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    #[inline(always)]
    pub(crate) fn ports(&self) -> &[PortId] {
        &self.ports[..self.frames.len()]
    }

    pub(crate) fn take(&mut self) -> impl Iterator<Item = (PortId, Outgoing)> + use<> {
        self.ports.into_iter().zip(self.frames.take())
    }

    /// Leaves what the device does not take.
    #[inline]
    pub(crate) fn transmit(&mut self, queue: &mut TxQueue, witness: &Witness) {
        if witness.taps.are_on() {
            self.transmit_captured(queue, witness);
        } else {
            self.offer(queue, &witness.counters);
        }
    }

    #[cold]
    fn transmit_captured(&mut self, queue: &mut TxQueue, witness: &Witness) {
        let mut copies = ArrayVec::<_, { TX_BATCH * MAX_CAPTURES }>::new();
        for (place, (port, frame)) in self.ports.iter().zip(&self.frames).enumerate() {
            witness.capture_outgoing(*port, frame, |copy| copies.push((place, copy)));
        }
        let sent = self.offer(queue, &witness.counters);
        copies.into_iter().filter(|(place, _)| *place < sent).for_each(|(_, copy)| copy.commit());
    }

    /// Returns how many the device took.
    fn offer(&mut self, queue: &mut TxQueue, counters: &Counters) -> usize {
        let offered = self.frames.len();
        // Some drivers take only so many frames at a call.
        let mut before = usize::MAX;
        while (1..before).contains(&self.frames.len()) {
            before = self.frames.len();
            queue.transmit(&mut self.frames);
        }
        let sent = offered - self.frames.len();
        let (ports, lengths) = (&self.ports[..sent], &self.lengths[..sent]);
        if let Some(port) = only_port(ports) {
            let bytes: u32 = lengths.iter().copied().map(u32::from).sum();
            counters.port(port).sent.add(sent, bytes as usize);
        } else {
            for (port, length) in ports.iter().zip(lengths) {
                counters.port(*port).sent.add(1, usize::from(*length));
            }
        }
        if sent < offered {
            self.ports.copy_within(sent..offered, 0);
            self.lengths.copy_within(sent..offered, 0);
        }
        sent
    }

    pub(crate) fn drop_all(&mut self, reason: DropReason, witness: &Witness) {
        let now = witness::now();
        for (port, frame) in self.ports.iter().zip(&self.frames) {
            witness.lose_copy(*port, reason, frame, now);
        }
        dpdk::free_all(&mut self.frames);
    }
}

/// It reads them all, since then the compiler uses vectors.
#[inline(always)]
pub(crate) fn only_port(ports: &[PortId]) -> Option<PortId> {
    let first = *ports.first()?;
    (ports.iter().fold(0, |differs, port| differs | port.0 ^ first.0) == 0).then_some(first)
}
