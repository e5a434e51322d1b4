//! What a forwarding entry takes of the heap, found by freeing one part after another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use fanwire_pipeline::{CounterIndex, Tables};
use fanwire_workers::Workers;

use crate::null_ports::lock;
use crate::{Error, Rig, Workload};

/// In bytes an entry.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub entries: usize,
    /// With its empty slots, and without the lists of outputs.
    pub table: f64,
    /// Of one worker.
    pub counters: f64,
    /// The router's own records: memberships, timers, routes and indexes.
    pub control_plane: f64,
}

impl Footprint {
    pub const MOST_BYTES: f64 = 256.0;

    /// What the data plane needs for an entry, with one worker.
    pub fn forwarding(&self) -> f64 {
        self.table + self.counters
    }
}

impl Rig {
    /// `heap` gives the bytes that the process has allocated and not freed.
    pub fn footprint(
        &self,
        workload: Workload,
        heap: impl Fn() -> usize,
    ) -> Result<Footprint, Error> {
        let (ports, router) = (lock(&self.0), workload.router(Instant::now())?);
        let tables = router.tables().clone();
        let control_plane = freed_with(router, &heap);

        let mut workers = Workers::start(&ports.hardware, tables.clone())?;
        workers.stop();
        // A worker reserves every counter, and the kernel backs only those that are in use.
        let each_counter =
            freed_with(workers, &heap) / (CounterIndex::COUNT * ports.hardware.cores.len()) as f64;

        let Tables { flows, .. } = tables;
        let counters = flows.iter().map(|flow| flow.counter.0 + 1).max();
        let counters = counters.ok_or_else(|| workload.impossible("it has no entries".into()))?;
        let lists = flows.iter().map(|it| (Arc::as_ptr(&it.receivers), Arc::clone(&it.receivers)));
        let _lists_are_kept: HashMap<_, _> = lists.collect();
        let entries = flows.len();
        Ok(Footprint {
            entries,
            table: freed_with(flows, &heap) / entries as f64,
            counters: each_counter * f64::from(counters) / entries as f64,
            control_plane: control_plane / entries as f64,
        })
    }
}

fn freed_with<T>(owner: T, heap: impl Fn() -> usize) -> f64 {
    let before = heap();
    drop(owner);
    before as f64 - heap() as f64
}
