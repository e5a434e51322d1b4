//! `fanwire perf latency`.

use anyhow::{Result, ensure};
use fanwire_perf::latency::{Latency, LatencyRig, Limit, Load, Percentiles, Trials};
use fanwire_perf::{Workload, suites};

use super::progress::Progress;
use super::selection::Selection;
use super::{Common, microseconds};
use crate::{output, table};

#[derive(clap::Args)]
#[command(
    after_help = "With no option that chooses cases, it runs those of `fanwire perf --quick`."
)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    common: Common,
}

pub fn main(Args { selection, common }: Args) -> Result<()> {
    let Common { core, quick, json } = common;
    let workloads = if selection.is_empty() { suites::quick() } else { selection.workloads(quick) };
    workloads.iter().try_for_each(Workload::check)?;
    let has_two_cores = fanwire_perf::cores_allowed() >= 2;
    ensure!(has_two_cores, "latency needs two cores: the worker's and the generator's");
    let trials = if quick { Trials::QUICK } else { Trials::FULL };
    let (mut rig, mut cases) = (LatencyRig::open(core)?, Vec::new());
    let mut progress = Progress::new(workloads.len(), !quick);
    for workload in workloads {
        progress.begin(workload);
        cases.push(rig.measure(workload, trials)?);
    }
    if json {
        return Ok(output::json(&serde_json::json!({ "cases": cases }))?);
    }
    print_tables(&cases)
}

fn print_tables(cases: &[Latency]) -> Result<()> {
    output::line("The highest rate with no loss")?;
    table::print(&["CASE", "MPACKETS/S", "MCOPIES/S", "LIMITED BY"], cases.iter().map(rate_row))?;

    output::line("\nLatency, from when a packet was due until its last copy")?;
    let mut headers = vec!["CASE", "LOAD", "LOST", "P50", "P99", "P99.9", "MAX"];
    headers.extend(["COPY SPREAD P50", "P99", "GENERATOR LAG P99", "MAX"]);
    let rows = cases.iter().flat_map(|case| case.loads.iter().map(|it| load_row(&case.name, it)));
    table::print(&headers, rows)?;

    output::line("\nThe first packet after silence")?;
    let rows = cases.iter().flat_map(|case| {
        let ways = [("sleep", case.first_packet_ns.sleep), ("poll", case.first_packet_ns.poll)];
        ways.map(|(idle, Percentiles { p50, p99, max, .. })| {
            let labels = [case.name.clone(), idle.to_owned()];
            labels.into_iter().chain([p50, p99, max].map(microseconds)).collect()
        })
    });
    Ok(table::print(&["CASE", "IDLE", "P50", "P99", "MAX"], rows)?)
}

fn rate_row(Latency { name, no_loss, .. }: &Latency) -> Vec<String> {
    let limit = match no_loss.limited_by {
        Limit::Gateway => "the gateway",
        Limit::Generator => "the generator, so the gateway may do more",
    };
    let [packets, copies] = [no_loss.packets_per_second, no_loss.copies_per_second]
        .map(|rate| format!("{:.2}", rate / 1e6));
    vec![name.clone(), packets, copies, limit.to_owned()]
}

fn load_row(name: &str, load: &Load) -> Vec<String> {
    let Percentiles { p50, p99, p999, max } = load.latency_ns;
    let (spread, lag) = (load.copy_spread_ns, load.generator_lag_ns);
    let times = [p50, p99, p999, max, spread.p50, spread.p99, lag.p99, lag.max];
    let lost = format!("{}/{}", load.lost, load.packets);
    let labels = [name.to_owned(), format!("{}%", load.percent), lost];
    labels.into_iter().chain(times.map(microseconds)).collect()
}
