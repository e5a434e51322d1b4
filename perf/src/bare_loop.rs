//! The limit that the workers are held against: receive, write a fixed header, copy, transmit.
//! It parses nothing, looks nothing up and counts nothing.

use std::time::{Duration, Instant};

use arrayvec::ArrayVec;
use dpdk::{Mbuf, Mempool, Outgoing, RxQueue, Stock, TxQueue};
use fanwire_packet::copy_bytes;
use fanwire_pipeline::BURST;

const BATCH: usize = 128;
const BURSTS_BETWEEN_CLOCK_READS: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Payloads {
    /// And the last copy in place.
    Copied,
    Shared,
}

pub(crate) struct BareLoop<'a> {
    pub rx: RxQueue,
    pub tx: TxQueue,
    pub pool: Mempool,
    /// Where the payload begins in a received frame.
    pub payload_start: usize,
    pub header: &'a [u8],
    pub fan_out: u16,
}

struct Batches {
    stock: Stock,
    outgoing: ArrayVec<Outgoing, BATCH>,
    spent: ArrayVec<Outgoing, BURST>,
    sent: u64,
}

impl BareLoop<'_> {
    /// Returns copies a second.
    pub(crate) fn run(&mut self, payloads: Payloads, time: Duration) -> f64 {
        let mut burst = ArrayVec::<Mbuf, BURST>::new();
        let (stock, outgoing, spent) = (Stock::new(self.pool), ArrayVec::new(), ArrayVec::new());
        let mut batches = Batches { stock, outgoing, spent, sent: 0 };
        let start = Instant::now();
        while start.elapsed() < time {
            for _ in 0..BURSTS_BETWEEN_CLOCK_READS {
                self.rx.receive(&mut burst);
                for frame in burst.drain(..) {
                    // A copy that gets no buffer is not counted.
                    let _ = match payloads {
                        Payloads::Copied => self.copy(frame, &mut batches),
                        Payloads::Shared => self.share(frame, &mut batches),
                    };
                }
                self.flush(&mut batches);
                dpdk::free_all(&mut batches.spent);
            }
        }
        batches.sent as f64 / start.elapsed().as_secs_f64()
    }

    #[inline(always)]
    fn copy(&mut self, mut frame: Mbuf, batches: &mut Batches) -> Option<()> {
        let fits_in_place = self.header.len() <= dpdk::HEADROOM + self.payload_start;
        for _ in u16::from(fits_in_place)..self.fan_out {
            let copy = self.build(frame.get(self.payload_start..)?, batches)?;
            self.send(copy.into(), batches);
        }
        match frame.rewrap(self.header.len(), self.payload_start..frame.len()) {
            Some(front) => {
                copy_bytes(front, self.header);
                self.send(frame.into(), batches);
            }
            None => batches.spent.push(frame.into()),
        }
        Some(())
    }

    #[inline(always)]
    fn share(&mut self, mut frame: Mbuf, batches: &mut Batches) -> Option<()> {
        frame.narrow(self.payload_start..frame.len());
        let mut payload = frame.share_with(usize::from(self.fan_out) - 1).ok()?;
        for _ in 1..self.fan_out {
            let header = self.build(&[], batches)?;
            self.send(payload.chain(header).ok()?, batches);
        }
        let header = self.build(&[], batches)?;
        self.send(payload.chain_last(header).ok()?, batches);
        Some(())
    }

    #[inline(always)]
    fn build(&self, payload: &[u8], batches: &mut Batches) -> Option<Mbuf> {
        let mut mbuf = batches.stock.take(self.header.len() + payload.len())?;
        let (front, back) = mbuf.split_at_mut(self.header.len());
        copy_bytes(front, self.header);
        copy_bytes(back, payload);
        Some(mbuf)
    }

    #[inline(always)]
    fn send(&mut self, frame: Outgoing, batches: &mut Batches) {
        batches.outgoing.push(frame);
        if batches.outgoing.is_full() {
            self.flush(batches);
        }
    }

    fn flush(&mut self, batches: &mut Batches) {
        let offered = batches.outgoing.len();
        if offered > 0 {
            self.tx.transmit(&mut batches.outgoing);
            batches.sent += (offered - batches.outgoing.len()) as u64;
            dpdk::free_all(&mut batches.outgoing);
        }
    }
}
