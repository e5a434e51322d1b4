//! The control thread's loop: between the workers and the router.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::Receiver;
use fanwire_api::views;
use fanwire_router::{Output, Router};
use fanwire_workers::{Delivery, Hardware, Workers};

use crate::message::Message;
use crate::overlay::VtepWriter;

/// Of each kind, at a turn, so that a flood of one kind delays the others and the timers little.
const DELIVERIES_PER_TURN: usize = 128;
/// Workers do not say when they leave a snapshot, so while any is retired the thread looks again.
const RECLAIM_EVERY: Duration = Duration::from_millis(5);
const HOUSEKEEPING_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Control<'h> {
    pub router: Router,
    pub workers: Workers<'h>,
    pub hardware: &'h Hardware,
    pub vtep_writer: Option<VtepWriter>,
}

impl Control<'_> {
    pub(crate) fn run(mut self, messages: &Receiver<Message>) {
        let mut alarms = Vec::new();
        let mut next_housekeeping = Instant::now();
        loop {
            let had_deliveries = self.turn(Instant::now());
            match messages.try_recv() {
                Ok(Message::Run(question)) => {
                    question(&mut self);
                    continue;
                }
                Ok(Message::Apply { state, applied }) => {
                    self.router.apply(Instant::now(), *state);
                    self.turn(Instant::now());
                    // Its sender waits for exactly this.
                    let _ = applied.send(());
                    continue;
                }
                Ok(Message::Stop) => {
                    if let Some(writer) = self.vtep_writer {
                        writer.finish(self.router.take_learnt_vteps());
                    }
                    return;
                }
                Err(_) => {}
            }
            let now = Instant::now();
            if now >= next_housekeeping {
                next_housekeeping = now + HOUSEKEEPING_EVERY;
                self.workers.collect_burst_times();
                log_new_alarms(&mut alarms, self.router.alarms());
            }
            if had_deliveries {
                self.workers.let_deliveries_gather();
            } else {
                let reclaim = self.workers.has_retired_snapshots().then(|| now + RECLAIM_EVERY);
                let due = [self.router.next_deadline(now), reclaim].into_iter().flatten();
                thread::park_timeout(
                    due.fold(next_housekeeping, Instant::min).saturating_duration_since(now),
                );
            }
        }
    }

    /// Returns whether the workers had handed over anything.
    pub(crate) fn turn(&mut self, now: Instant) -> bool {
        let mut had_deliveries = false;
        for delivery in self.workers.deliveries(DELIVERIES_PER_TURN) {
            let Delivery { port, subject, frame } = &delivery;
            if let Err(reason) = self.router.take_frame(now, *port, *subject, frame) {
                self.workers.lose(&delivery, reason);
            }
            had_deliveries = true;
        }
        self.router.advance(now, &|counter| self.workers.flow_traffic(counter));
        while let Some(output) = self.router.poll_output() {
            match output {
                Output::Send(port, frame) => self.workers.send(port, &frame),
                Output::Drop(port, reason) => self.workers.count_drop(port, reason),
                Output::Publish { tables, unnamed } => self.workers.publish(tables, unnamed),
            }
        }
        for counter in self.workers.reclaim() {
            self.router.reuse_counter(counter, self.workers.flow_traffic(counter));
        }
        if let Some(writer) = &self.vtep_writer {
            writer.offer(|| self.router.take_learnt_vteps());
        }
        had_deliveries
    }
}

/// By name, since an alarm's detail may change from second to second.
fn log_new_alarms(standing: &mut Vec<views::Alarm>, current: Vec<views::Alarm>) {
    let lacks = |list: &[views::Alarm], name: &str| list.iter().all(|alarm| alarm.name != name);
    for alarm in current.iter().filter(|alarm| lacks(standing, &alarm.name)) {
        tracing::warn!(alarm = alarm.name, detail = alarm.detail, "alarm raised");
    }
    for alarm in standing.iter().filter(|alarm| lacks(&current, &alarm.name)) {
        tracing::info!(alarm = alarm.name, "alarm cleared");
    }
    *standing = current;
}
