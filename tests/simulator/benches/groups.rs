//! What one more join costs, when a router has very many groups.

use std::alloc::System;
use std::time::{Duration, Instant};

use fanwire_simulator::Crowd;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const JOINS: u32 = 500;

fn main() {
    println!("GROUPS  MEDIAN  P99     LSPS  SPF  KEPT   EGRESS    TRANSIT   INGRESS");
    [5_000, 50_000].into_iter().for_each(measure);
}

fn measure(groups: u32) {
    let mut crowd = Crowd::start(groups);
    let mut times = Vec::with_capacity(JOINS as usize);
    let (versions, spf_runs) = (crowd.versions(), crowd.spf_runs());
    let heap = in_use();
    for group in groups..groups + JOINS {
        let started = Instant::now();
        crowd.join(group..group + 1);
        crowd.network.pass(Duration::from_millis(100));
        times.push(started.elapsed());
        let flows = crowd.network.node(Crowd::INGRESS).router.tables().flows.len();
        assert_eq!(flows, group as usize + 1, "the join has not reached the ingress");
    }
    let kept = (in_use() - heap) / f64::from(JOINS);
    let lsps = f64::from(crowd.issued_since(&versions)) / f64::from(JOINS);
    let spf_runs = crowd.spf_runs() - spf_runs;
    times.sort();
    let [median, p99] =
        [50, 99].map(|it| format!("{} µs", times[times.len() * it / 100].as_micros()));
    let [ingress, transit, egress] = [0, 1, 2].map(|router| {
        let before = in_use();
        crowd.network.stop(router);
        format!("{:.1} MB", (before - in_use()) / 1e6)
    });
    let kept = format!("{kept:.0} B");
    println!(
        "{groups:<8}{median:<8}{p99:<8}{lsps:<6.2}{spf_runs:<5}{kept:<7}{egress:<10}{transit:<10}{ingress}"
    );
}

fn in_use() -> f64 {
    let stats = HEAP.stats();
    (stats.bytes_allocated - stats.bytes_deallocated) as f64
}
