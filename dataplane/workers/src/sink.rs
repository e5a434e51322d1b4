//! The pipeline's sink in a worker: the only one that knows mbufs.

use std::ops::{Deref, Range};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use arrayvec::ArrayVec;
use crossbeam::queue::ArrayQueue;
use dpdk::{Mbuf, Mempool, Outgoing, SharedMbuf};
use fanwire_packet::{DropReason, PortId, copy_bytes};
use fanwire_pipeline::{CounterIndex, DeviceId, Header, Sink, Subject};

use crate::Delivery;
use crate::counters::Counters;
use crate::lane::{Lane, TX_BATCH};
use crate::mailboxes::{Mailbox, Mailboxes};
use crate::policer::Policer;

/// Buffers are allocated and freed this many at a time.
const BULK: usize = 64;
/// A shorter payload is quicker to copy than to count references to.
const SHARE_FROM_BYTES: usize = 256;
/// Longer than a worker that shares its core waits for it.
const WAIT_FOR_WORKER: Duration = Duration::from_millis(200);

/// One for the process, since buckets outlive workers.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) enum Payload {
    Unique(Mbuf),
    Shared(SharedMbuf),
    /// Its buffer left with the last copy.
    Gone,
}

impl Deref for Payload {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Unique(mbuf) => mbuf,
            Self::Shared(shared) => shared,
            Self::Gone => &[],
        }
    }
}

pub(crate) struct BufferSink<'a> {
    mailboxes: &'a Mailboxes,
    mailbox: &'a Mailbox,
    counters: &'a Counters,
    /// By device.
    lanes: Vec<Lane<'a>>,
    /// By port.
    devices: Vec<DeviceId>,
    pool: Mempool,
    fresh: ArrayVec<Mbuf, BULK>,
    spent: ArrayVec<Outgoing, BULK>,
    policer: Policer,
    has_mail_for_control: bool,
    turn: usize,
    epoch: Instant,
}

impl<'a> BufferSink<'a> {
    pub(crate) fn new(
        mailboxes: &'a Mailboxes,
        mailbox: &'a Mailbox,
        lanes: Vec<Lane<'a>>,
        pool: Mempool,
    ) -> Self {
        let devices = Vec::from_iter(mailboxes.tables.load().ports.iter().map(|(_, it)| it.device));
        Self {
            mailboxes,
            mailbox,
            counters: &mailbox.counters,
            lanes,
            policer: Policer::new(devices.len()),
            devices,
            pool,
            fresh: ArrayVec::new(),
            spent: ArrayVec::new(),
            has_mail_for_control: false,
            turn: 0,
            epoch: *EPOCH,
        }
    }

    #[inline(always)]
    fn send(&mut self, port: PortId, frame: Outgoing) {
        let device = self.devices[port.index()].index();
        if self.lanes[device].push(port, frame) {
            self.flush_lane(device);
        }
    }

    /// Takes finished frames from another thread. Returns whether there were any.
    pub(crate) fn send_from(&mut self, queue: &ArrayQueue<(PortId, Outgoing)>) -> bool {
        let mut any = false;
        for (port, frame) in std::iter::from_fn(|| queue.pop()).take(4 * TX_BATCH) {
            self.send(port, frame);
            any = true;
        }
        any
    }

    #[inline]
    fn flush_lane(&mut self, device: usize) {
        self.lanes[device].flush(self.counters);
        if !self.lanes[device].is_empty() {
            self.wait_or_drop(device);
        }
    }

    /// A full device is not waited for, since that would hold up the other ports. A worker is:
    /// it empties its queue as soon as it runs.
    #[cold]
    fn wait_or_drop(&mut self, device: usize) {
        let give_up = Instant::now() + WAIT_FOR_WORKER;
        while self.lanes[device].is_through_worker() && Instant::now() < give_up {
            // That worker may be waiting for this one. These frames are all for our own queues.
            self.send_from(&self.mailbox.to_send);
            thread::yield_now();
            self.lanes[device].flush(self.counters);
            if self.lanes[device].is_empty() {
                return;
            }
        }
        self.lanes[device].drop_all(self.counters);
        self.turn = self.turn.wrapping_add(1);
    }

    /// Ends a burst: sends what waits, and frees what is spent.
    pub(crate) fn flush(&mut self) {
        // Waiting on one lane may put frames in another that has had its turn.
        while let Some(device) = self.lanes.iter().position(|lane| !lane.is_empty()) {
            self.flush_lane(device);
        }
        dpdk::free_all(&mut self.spent);
        if std::mem::take(&mut self.has_mail_for_control) {
            self.mailboxes.control_thread.unpark();
        }
    }

    /// An idle worker holds no buffers, so that a pool's level shows any leak.
    pub(crate) fn return_buffers(&mut self) {
        dpdk::free_all(&mut self.fresh);
    }

    /// A new buffer with `header` and then `bytes`.
    #[inline(always)]
    fn build(&mut self, header: &impl Header, bytes: &[u8]) -> Option<Mbuf> {
        if self.fresh.is_empty() {
            self.pool.fill(&mut self.fresh);
        }
        let mut mbuf = self.fresh.pop()?;
        let (front, back) = mbuf.resize(header.size() + bytes.len())?.split_at_mut(header.size());
        header.write(front);
        copy_bytes(back, bytes);
        Some(mbuf)
    }

    #[inline(always)]
    fn free(&mut self, spent: Outgoing) {
        self.spent.push(spent);
        if self.spent.is_full() {
            dpdk::free_all(&mut self.spent);
        }
    }

    /// A private header, and a reference to the payload.
    #[inline(always)]
    fn chain(&mut self, header: &impl Header, payload: &mut Payload) -> Option<Outgoing> {
        if let Payload::Unique(_) = payload
            && let Payload::Unique(mbuf) = std::mem::replace(payload, Payload::Gone)
        {
            *payload = mbuf.share().map_or_else(Payload::Unique, Payload::Shared);
        }
        let Payload::Shared(shared) = payload else { return None };
        shared.chain(self.build(header, &[])?).ok()
    }

    fn deliver(&mut self, port: PortId, subject: Subject, frame: Mbuf) -> bool {
        self.has_mail_for_control = true;
        self.mailboxes.to_control[subject.kind()].push(Delivery { port, subject, frame }).is_ok()
    }
}

/// The received buffer itself, if there is room before the payload.
#[inline(always)]
fn in_place(header: &impl Header, payload: &mut Payload) -> Option<Outgoing> {
    let Payload::Unique(mbuf) = payload else { return None };
    header.write(mbuf.prepend(header.size())?);
    match std::mem::replace(payload, Payload::Gone) {
        Payload::Unique(mbuf) => Some(mbuf.into()),
        _ => None,
    }
}

impl Sink for BufferSink<'_> {
    type Frame = Mbuf;
    type Payload = Payload;

    #[inline(always)]
    fn payload(&mut self, mut frame: Mbuf, part: Range<usize>) -> Payload {
        frame.narrow(part);
        Payload::Unique(frame)
    }

    #[inline(always)]
    fn emit(&mut self, port: PortId, header: &impl Header, payload: &mut Payload, last: bool) {
        let mut frame = if last { in_place(header, payload) } else { None };
        if frame.is_none()
            && payload.len() >= SHARE_FROM_BYTES
            && self.lanes[self.devices[port.index()].index()].sends_chains
        {
            frame = self.chain(header, payload);
        }
        if frame.is_none() {
            frame = self.build(header, payload).map(Outgoing::from);
        }
        match frame {
            Some(frame) => self.send(port, frame),
            None => self.count_drop(port, DropReason::NoBuffer),
        }
    }

    fn emit_bytes(&mut self, port: PortId, header: &impl Header, bytes: &[u8]) {
        match self.build(header, bytes) {
            Some(frame) => self.send(port, frame.into()),
            None => self.count_drop(port, DropReason::NoBuffer),
        }
    }

    #[inline(always)]
    fn release(&mut self, payload: Payload) {
        match payload {
            Payload::Unique(mbuf) => self.free(mbuf.into()),
            Payload::Shared(shared) => self.free(shared.into_outgoing()),
            Payload::Gone => {}
        }
    }

    #[inline(always)]
    fn discard(&mut self, frame: Mbuf) {
        self.free(frame.into());
    }

    fn to_control(&mut self, port: PortId, subject: Subject, frame: Mbuf) {
        if !self.policer.admits(port, subject, Instant::now()) {
            self.count_drop(port, DropReason::ControlPoliced);
            self.discard(frame);
        } else if !self.deliver(port, subject, frame) {
            self.count_drop(port, DropReason::ControlQueueFull);
        }
    }

    /// A report that is not made is no drop: the packet itself is forwarded or counted, and the
    /// flow's next one is reported again.
    fn report(&mut self, port: PortId, subject: Subject, hash: u64, packet: &[u8]) -> bool {
        let now = Instant::now();
        if !self.policer.is_news(hash, now) || !self.policer.admits(port, subject, now) {
            return false;
        }
        self.build(&(), packet).is_some_and(|copy| self.deliver(port, subject, copy))
    }

    #[inline(always)]
    fn count_received(&mut self, port: PortId, bytes: usize) {
        self.counters.port(port).received.add(1, bytes);
    }

    #[inline(always)]
    fn count_flow(&mut self, counter: CounterIndex, bytes: usize) {
        if let Some(flow) = self.counters.flow(counter) {
            flow.add(1, bytes);
        }
    }

    #[inline(always)]
    fn count_drop(&mut self, port: PortId, reason: DropReason) {
        self.counters.count_drop(port, reason);
    }

    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    #[inline(always)]
    fn prefetch<T>(&self, soon_read: &T) {
        dpdk::prefetch(soon_read);
    }

    #[inline(always)]
    fn turn(&self) -> usize {
        self.turn
    }
}
