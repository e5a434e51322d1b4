//! One worker's way out through one device.

use arrayvec::ArrayVec;
use dpdk::{Outgoing, TxQueue};
use fanwire_packet::{DropReason, PortId};

use crate::counters::Counters;
use crate::mailboxes::Mailbox;

/// A wider fan-out goes in several batches.
pub(crate) const TX_BATCH: usize = 64;

pub(crate) enum Exit<'a> {
    Queue(TxQueue),
    /// The device has fewer queues than there are workers, and this one has none.
    Through(&'a Mailbox),
}

pub(crate) struct Lane<'a> {
    frames: ArrayVec<Outgoing, TX_BATCH>,
    /// Each frame's port and length, which cannot be read once the device has it.
    labels: [(PortId, u16); TX_BATCH],
    pub sends_chains: bool,
    exit: Exit<'a>,
}

impl<'a> Lane<'a> {
    pub(crate) fn new(exit: Exit<'a>, sends_chains: bool) -> Self {
        Self { frames: ArrayVec::new(), labels: [(PortId(0), 0); TX_BATCH], sends_chains, exit }
    }

    /// Returns whether the lane is now full, and has to be flushed.
    #[inline(always)]
    pub(crate) fn push(&mut self, port: PortId, frame: Outgoing) -> bool {
        self.labels[self.frames.len()] = (port, frame.size() as u16);
        self.frames.push(frame);
        self.frames.is_full()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Whether what [`Self::flush`] leaves is waiting for another worker, and not for a device.
    pub(crate) fn is_through_worker(&self) -> bool {
        matches!(self.exit, Exit::Through(_))
    }

    /// Passes on as many frames as the exit takes.
    pub(crate) fn flush(&mut self, counters: &Counters) {
        let offered = self.frames.len();
        match &mut self.exit {
            Exit::Queue(queue) => {
                // Some drivers take only so many frames at a call.
                let mut before = usize::MAX;
                while (1..before).contains(&self.frames.len()) {
                    before = self.frames.len();
                    queue.transmit(&mut self.frames);
                }
                let sent = &self.labels[..offered - self.frames.len()];
                for run in sent.chunk_by(|a, b| a.0 == b.0) {
                    let bytes = run.iter().map(|(_, length)| usize::from(*length)).sum();
                    counters.port(run[0].0).sent.add(run.len(), bytes);
                }
            }
            Exit::Through(owner) => {
                for (frame, (port, _)) in self.frames.take().into_iter().zip(self.labels) {
                    if !self.frames.is_empty() {
                        self.frames.push(frame);
                    } else if let Err((_, frame)) = owner.to_send.push((port, frame)) {
                        self.frames.push(frame);
                    }
                }
                owner.wake();
            }
        }
        if !self.frames.is_empty() {
            self.labels.copy_within(offered - self.frames.len()..offered, 0);
        }
    }

    pub(crate) fn drop_all(&mut self, counters: &Counters) {
        let reason =
            if self.is_through_worker() { DropReason::WorkerBusy } else { DropReason::TxFull };
        for (port, _) in &self.labels[..self.frames.len()] {
            counters.count_drop(*port, reason);
        }
        dpdk::free_all(&mut self.frames);
    }
}
