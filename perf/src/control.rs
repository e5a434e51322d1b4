//! A turn of the control thread, with the steps and the constants of a gateway's.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use fanwire_packet::{Channel, PortId};
use fanwire_router::{Output, Router};
use fanwire_workers::Workers;

const DELIVERIES_PER_TURN: usize = 128;
const RECLAIM_EVERY: Duration = Duration::from_millis(5);

/// Returns how many frames the workers had handed over.
pub(crate) fn turn(router: &mut Router, workers: &mut Workers, now: Instant) -> usize {
    let mut deliveries = 0;
    for delivery in workers.deliveries(DELIVERIES_PER_TURN) {
        router.handle_frame(now, delivery.port, delivery.subject, &delivery.frame);
        deliveries += 1;
    }
    router.advance(now, &|counter| workers.flow_traffic(counter));
    while let Some(output) = router.poll_output() {
        match output {
            Output::Send(port, frame) => workers.send(port, &frame),
            Output::Drop(port, reason) => workers.count_drop(port, reason),
            Output::Publish { tables, unnamed } => workers.publish(tables, unnamed),
        }
    }
    for counter in workers.reclaim() {
        router.reuse_counter(counter, workers.flow_traffic(counter));
    }
    deliveries
}

/// How long the thread may sleep after a turn without deliveries.
pub(crate) fn rest(router: &Router, workers: &Workers, now: Instant) -> Duration {
    let reclaim = workers.has_retired_snapshots().then(|| now + RECLAIM_EVERY);
    let due = [router.next_deadline(now), reclaim].into_iter().flatten().min();
    due.map_or(Duration::MAX, |due| due.saturating_duration_since(now))
}

/// Whether the latest snapshot sends a group to a port.
pub(crate) fn delivers(router: &Router, group: Ipv4Addr, port: PortId) -> bool {
    let flow = router.tables().flows.get(&Channel::any_source(group).into());
    flow.is_some_and(|flow| flow.receivers.ports().contains(&port))
}
