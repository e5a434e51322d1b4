//! A host that joins one group after another and leaves each at once. Its reports arrive among the
//! data.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use crossbeam::utils::CachePadded;
use dpdk::Mbuf;
use fanwire_packet::VlanId;

use crate::Workload;
use crate::case::{VIEWER_VLAN, report};
use crate::feed::Feed;

pub(super) const REPORTS_PER_SECOND: f64 = 10_000.0;
/// The most reports that may be overdue, or on their way to the control thread. A stall then lowers
/// the rate, where it would overflow a queue.
const WINDOW: usize = 256;
const BURSTS_BETWEEN_CLOCK_READS: usize = 8;

pub(super) struct Viewer {
    /// The flows whose groups it joins, round and round.
    order: Vec<u32>,
    /// A join and a leave for each.
    reports: Vec<Vec<u8>>,
    pub is_active: AtomicBool,
    /// Reports that the control thread has taken.
    pub handled: CachePadded<AtomicUsize>,
}

impl Viewer {
    pub(super) fn new(workload: &Workload) -> Self {
        let mut order = Vec::from_iter(0..workload.flows);
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let visit = |flow: &u32| {
            [true, false].map(|it| report(workload.group(*flow), it, VlanId::new(VIEWER_VLAN)))
        };
        let reports = order.iter().flat_map(visit).collect();
        Self { order, reports, is_active: false.into(), handled: CachePadded::default() }
    }

    /// That of its `n`th join, and of its `n`th leave.
    pub(super) fn flow(&self, n: usize) -> u32 {
        self.order[n % self.order.len()]
    }

    /// Fills bursts with the reports that are due, and the rest from `feed`. It reads the clock as
    /// often while the viewer rests.
    pub(super) fn among(self: Arc<Self>, mut feed: Feed) -> impl FnMut(&mut [Mbuf]) + Send {
        let (mut bursts, mut sent, mut overdue, mut last_read) = (0, 0, 0.0, Instant::now());
        move |burst| {
            bursts += 1;
            let mut count = 0;
            if bursts % BURSTS_BETWEEN_CLOCK_READS == 0 {
                let before = std::mem::replace(&mut last_read, Instant::now());
                if self.is_active.load(Relaxed) {
                    let more = (last_read - before).as_secs_f64() * REPORTS_PER_SECOND;
                    overdue = f64::min(overdue + more, WINDOW as f64);
                    let room = (self.handled.load(Relaxed) + WINDOW).saturating_sub(sent);
                    count = (overdue as usize).min(room).min(burst.len());
                    overdue -= count as f64;
                }
            }
            let (reports, data) = burst.split_at_mut(count);
            for mbuf in reports {
                let report = &self.reports[sent % self.reports.len()];
                if let Some(frame) = mbuf.resize(report.len()) {
                    frame.copy_from_slice(report);
                }
                sent += 1;
            }
            feed.fill(data);
        }
    }
}
