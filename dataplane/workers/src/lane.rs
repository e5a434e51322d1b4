//! One worker's way out through one device.

use dpdk::TxQueue;
use fanwire_packet::DropReason;

use crate::batch::Batch;
use crate::mailboxes::Mailbox;
use crate::witness::Witness;

pub(crate) enum Exit<'a> {
    Queue(TxQueue),
    /// The device has fewer queues than there are workers, and this one has none.
    Through(&'a Mailbox),
}

pub(crate) struct Lane<'a> {
    pub waiting: Batch,
    /// The shortest payload that is quicker to share than to copy.
    pub share_from: usize,
    exit: Exit<'a>,
}

impl<'a> Lane<'a> {
    pub(crate) fn new(exit: Exit<'a>, share_from: usize) -> Self {
        Self { waiting: Batch::new(), share_from, exit }
    }

    /// Whether what [`Self::flush`] leaves is waiting for another worker, and not for a device.
    pub(crate) fn is_through_worker(&self) -> bool {
        matches!(self.exit, Exit::Through(_))
    }

    /// Gives the device as many of `batch` as it takes, unless earlier frames are waiting.
    #[inline]
    pub(crate) fn pass(&mut self, batch: &mut Batch, witness: &Witness) {
        if let Exit::Queue(queue) = &mut self.exit
            && self.waiting.is_empty()
        {
            batch.transmit(queue, witness);
        }
    }

    /// Passes on as many frames as the exit takes.
    pub(crate) fn flush(&mut self, witness: &Witness) {
        match &mut self.exit {
            Exit::Queue(queue) => self.waiting.transmit(queue, witness),
            Exit::Through(owner) => {
                for next in self.waiting.take() {
                    let left = match self.waiting.is_empty() {
                        true => owner.to_send.push(next).err(),
                        false => Some(next),
                    };
                    if let Some((port, frame)) = left {
                        let length = frame.size();
                        self.waiting.push(port, frame, length);
                    }
                }
                owner.wake();
            }
        }
    }

    pub(crate) fn drop_all(&mut self, witness: &Witness) {
        let reason =
            if self.is_through_worker() { DropReason::WorkerBusy } else { DropReason::TxFull };
        self.waiting.drop_all(reason, witness);
    }
}
