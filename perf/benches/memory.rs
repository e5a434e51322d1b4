//! Bytes per forwarding entry, by a counting allocator, which the gateway's binary does without.
//!
//! `cargo bench -p fanwire-perf --bench memory`. `cargo test` runs it for one role.

use std::alloc::System;
use std::error::Error;

use fanwire_perf::targets::Footprint;
use fanwire_perf::{Case, Rig, Role, Workload};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ENTRIES: u32 = 100_000;
/// Transit has no entries.
const ROLES: [Role; 4] = [Role::Egress, Role::Ingress, Role::Vxlan, Role::CrossDomain];

fn main() -> Result<(), Box<dyn Error>> {
    let is_bench = std::env::args().any(|argument| argument == "--bench");
    let (rig, most) = (Rig::open(None)?, Footprint::MOST_BYTES);
    let mut all_met = true;
    println!("ROLE          ENTRIES  TABLE  COUNTERS  TOTAL  TARGET  RESULT  CONTROL PLANE");
    for &role in if is_bench { &ROLES[..] } else { &ROLES[..1] } {
        // An ingress has the group's entry beside the source's.
        let flows = if role == Role::Ingress { ENTRIES / 2 } else { ENTRIES };
        let it = rig.footprint(Workload { flows, ..Case::new(role, 1, 64).into() }, in_use)?;
        if it.table <= 0.0 || it.counters <= 0.0 {
            return Err(format!("something else holds the memory to be measured: {it:?}").into());
        }
        let met = it.forwarding() <= most;
        all_met &= met;
        println!(
            "{:<14}{:<9}{:<7.0}{:<10.0}{:<7.0}<= {most:<5}{:<8}{:.0}",
            role.name(),
            it.entries,
            it.table,
            it.counters,
            it.forwarding(),
            if met { "met" } else { "missed" },
            it.control_plane,
        );
    }
    if all_met { Ok(()) } else { Err(format!("an entry takes more than {most} bytes").into()) }
}

fn in_use() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}
