//! Forwarding while membership changes, against forwarding while it does not.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use fanwire_gateway::turn;
use fanwire_packet::PortId;
use fanwire_pipeline::BURST;
use fanwire_router::Router;
use fanwire_workers::Workers;

use super::viewer::{REPORTS_PER_SECOND, Viewer};
use super::{Finding, Pair, Target};
use crate::case::settle;
use crate::null_ports::{NullPorts, lock};
use crate::slices::{Contender, PATIENCE};
use crate::{Effort, Error, Rig, Workload};

/// They are skipped, since they would be counted among the copies.
const SECONDS_OF_FIRST_QUERIES: usize = 10;
/// Longer than a leave takes.
const SETTLING: Duration = Duration::from_millis(300);
/// So that the viewer never comes back to a group before it has lost it.
const FEWEST_GROUPS: u32 = 2_000;
/// A run with fewer changes than this share of those offered misses the target.
const LEAST_SHARE_OF_CHANGES: f64 = 0.95;

impl Rig {
    /// `workload` is an egress's, with one worker.
    pub fn compare_with_no_changes(
        &self,
        workload: Workload,
        effort: Effort,
    ) -> Result<Finding, Error> {
        let (ports, mut membership) = (&mut *lock(&self.0), Membership::new(workload)?);
        let mut contender = Contender::with_tables(workload, membership.router.tables().clone())?;
        contender.take_over(ports)?;
        ports.set_input(0, Arc::clone(&membership.viewer).among(contender.feed.clone()));
        let mut workers = Workers::start(&ports.hardware, contender.tables.clone())?;

        membership.change(&contender, &mut workers, SETTLING)?;
        let (changes_before, clock_before) = (membership.changes(), membership.clock);
        let mut pairs = Vec::new();
        for _ in 0..effort.slices {
            let baseline =
                contender.time_workers(&mut workers, effort.slice, |_, left| thread::sleep(left));
            let value = membership.change(&contender, &mut workers, effort.slice)?;
            pairs.push(Pair { value, baseline });
            contender.check_output(&ports.take_samples())?;
        }
        let seconds = (membership.clock - clock_before).as_secs_f64();
        let achieved = (membership.changes() - changes_before) as f64 / seconds;

        membership.check_workers(&contender, ports, &workers)?;
        membership.let_leaves_end(&mut workers)?;
        membership.check_workers(&contender, ports, &workers)?;
        workers.stop();
        contender.check_counters(&workers)?;
        contender.frames_checked()?;
        let finding = Finding::new(Target::Churn, workload, &pairs);
        Ok(Finding {
            met: finding.met && achieved >= REPORTS_PER_SECOND * LEAST_SHARE_OF_CHANGES,
            changes_per_second: Some(achieved.round()),
            ..finding
        })
    }
}

/// The control thread's side, and how far the viewer's changes have come.
struct Membership {
    workload: Workload,
    router: Router,
    viewer: Arc<Viewer>,
    port: PortId,
    /// The router's. It stands still between changing slices, so both sides have as many members.
    clock: Instant,
    /// How many of each a published snapshot has shown.
    joins: usize,
    leaves: usize,
}

impl Membership {
    fn new(workload: Workload) -> Result<Self, Error> {
        if workload.flows < FEWEST_GROUPS || workload.workers != 1 {
            let cause = format!("changes need one worker, and {FEWEST_GROUPS} flows or more");
            return Err(workload.impossible(cause));
        }
        let mut clock = Instant::now();
        let (mut router, port) = workload.router_with_viewer(clock)?;
        for _ in 0..SECONDS_OF_FIRST_QUERIES {
            clock += Duration::from_secs(1);
            settle(&mut router, clock).map_err(|cause| workload.impossible(cause))?;
        }
        let viewer = Viewer::new(&workload).into();
        Ok(Self { workload, router, viewer, port, clock, joins: 0, leaves: 0 })
    }

    fn changes(&self) -> usize {
        self.joins + self.leaves
    }

    /// Is the control thread for a slice. Returns copies a second.
    fn change(
        &mut self,
        contender: &Contender,
        workers: &mut Workers,
        time: Duration,
    ) -> Result<f64, Error> {
        let (clock, start, mut fault) = (self.clock, Instant::now(), None);
        self.viewer.is_active.store(true, Relaxed);
        let rate = contender.time_workers(workers, time, |workers, left| {
            self.clock = clock + start.elapsed();
            match self.turn(workers) {
                Ok(0) => {
                    let rest = turn::rest(&self.router, workers, clock + start.elapsed());
                    thread::park_timeout(rest.min(left));
                }
                Ok(_) => workers.let_deliveries_gather(),
                Err(error) => fault = Some(error),
            }
        });
        self.viewer.is_active.store(false, Relaxed);
        self.clock = clock + start.elapsed();
        fault.map_or(Ok(rate), Err)
    }

    /// Returns how many reports it took. Fails if a join among them has not been published.
    fn turn(&mut self, workers: &mut Workers) -> Result<usize, Error> {
        let reports = turn::take(&mut self.router, workers, self.clock);
        let handled = self.viewer.handled.fetch_add(reports, Relaxed) + reports;
        while self.joins < handled.div_ceil(2) {
            if !self.has_group(self.joins) {
                return Err(self.workload.wrong(format!("join {} had no effect", self.joins)));
            }
            self.joins += 1;
        }
        while self.leaves < handled / 2 && !self.has_group(self.leaves) {
            self.leaves += 1;
        }
        Ok(reports)
    }

    fn has_group(&self, n: usize) -> bool {
        super::delivers(&self.router, self.workload.group(self.viewer.flow(n)), self.port)
    }

    fn let_leaves_end(&mut self, workers: &mut Workers) -> Result<(), Error> {
        while self.turn(workers)? > 0 {}
        self.clock += SETTLING;
        self.turn(workers)?;
        match self.viewer.handled.load(Relaxed) / 2 {
            0 => Err(self.workload.wrong("no report reached the control thread".into())),
            heard if heard > self.leaves => {
                Err(self.workload.wrong(format!("leave {} had no effect", self.leaves)))
            }
            _ => Ok(()),
        }
    }

    /// Of a packet of every group, the running worker has to send the viewer exactly its own.
    fn check_workers(
        &self,
        contender: &Contender,
        ports: &NullPorts,
        workers: &Workers,
    ) -> Result<(), Error> {
        // The burst in hand may be on an earlier snapshot, and is counted before it is sent.
        let margin = 4 * BURST;
        wait_for_packets(workers, margin);
        let frames =
            ports.record_sent_back(|| wait_for_packets(workers, contender.feed.period() + margin));
        let packets = frames.iter().filter_map(|frame| self.workload.packet_in(frame));
        let sent = BTreeSet::from_iter(packets.map(|packet| packet.flow));
        let joined = BTreeSet::from_iter((self.leaves..self.joins).map(|n| self.viewer.flow(n)));
        match sent.symmetric_difference(&joined).count() {
            0 => Ok(()),
            count => Err(self.workload.wrong(format!("the worker missed {count} changes"))),
        }
    }
}

/// Gives up if none arrives for a long time.
fn wait_for_packets(workers: &Workers, count: usize) {
    let received = || workers.port_traffic(PortId(0)).received.packets;
    let (mut seen, mut seen_at) = (received(), Instant::now());
    let goal = seen + count as u64;
    while seen < goal && seen_at.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
        if received() > seen {
            (seen, seen_at) = (received(), Instant::now());
        }
    }
}
