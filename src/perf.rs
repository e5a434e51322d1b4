//! `fanwire perf`.

use std::io::{self, IsTerminal, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fanwire_perf::{BitStringLength, Case, Effort, Forwarding, Rig, Role, Workload};

use crate::{output, table};

#[derive(clap::Args)]
pub struct Args {
    /// Only this role
    #[arg(long, value_parser = PossibleValuesParser::new(Role::ALL.map(Role::name)).try_map(role))]
    role: Option<Role>,
    /// Copies of each packet [default: 1,4,16; with --quick 1,4]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..=64))]
    fan_out: Vec<u16>,
    /// Bytes in the IP packet [default: 64,1344; with --quick 64]
    #[arg(long, value_name = "BYTES,...", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(28..=1500))]
    size: Vec<u16>,
    /// The BitString's length [default: 256]
    #[arg(long, value_name = "BITS,...", value_delimiter = ',', value_parser = clap::value_parser!(i64).try_map(BitStringLength::try_from))]
    bits: Vec<BitStringLength>,
    /// Flows, which arrive in random order [default: 1]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=i64::from(Workload::MAX_FLOWS)))]
    flows: Vec<u32>,
    /// Workers, each on a core of its own [default: 1]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..=64))]
    workers: Vec<u16>,
    /// The first worker's core [default: the last one allowed]
    #[arg(long)]
    core: Option<usize>,
    /// Fewer cases, and shorter slices
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn role(name: String) -> Result<Role, &'static str> {
    Role::ALL.into_iter().find(|role| role.name() == name).ok_or("no such role")
}

fn or_default<T: Copy>(given: &[T], default: &[T]) -> Vec<T> {
    if given.is_empty() { default } else { given }.to_vec()
}

impl Args {
    fn is_plain_quick(&self) -> bool {
        let lists = [&self.fan_out, &self.size, &self.workers];
        self.quick
            && self.role.is_none()
            && lists.iter().all(|list| list.is_empty())
            && self.bits.is_empty()
            && self.flows.is_empty()
    }

    fn workloads(&self) -> Vec<Workload> {
        let case = |role: Role, fan_out, packet_bytes, bits| Case {
            role,
            fan_out,
            packet_bytes,
            bits: role.uses_bier().then_some(bits),
        };
        if self.is_plain_quick() {
            let wide = [(Role::Transit, 16, 64), (Role::Vxlan, 16, 64), (Role::Transit, 4, 1344)];
            let all = Role::ALL.map(|role| (role, 1, 64)).into_iter().chain(wide);
            return all.map(|it| case(it.0, it.1, it.2, BitStringLength::DEFAULT).into()).collect();
        }
        let sizes = or_default(&self.size, if self.quick { &[64] } else { &[64, 1344] });
        let fan_outs =
            or_default(&self.fan_out, if self.quick { &[1, 4] } else { &[1, 4, 16, 64] });
        let mut workloads = Vec::new();
        for role in self.role.map_or(Role::ALL.to_vec(), |role| vec![role]) {
            let lengths = if role.uses_bier() { &self.bits[..] } else { &[] };
            for bits in or_default(lengths, &[BitStringLength::DEFAULT]) {
                for (size, fan_out) in sizes.iter().flat_map(|a| fan_outs.iter().map(|b| (*a, *b)))
                {
                    for flows in or_default(&self.flows, &[1]) {
                        let case = case(role, fan_out, size, bits);
                        let workers = or_default(&self.workers, &[1]).into_iter().map(usize::from);
                        workloads.extend(workers.map(|workers| Workload { case, flows, workers }));
                    }
                }
            }
        }
        workloads
    }
}

pub fn main(args: Args) -> anyhow::Result<()> {
    let workloads = args.workloads();
    let workers = workloads.iter().map(|it| it.workers).max().unwrap_or(1);
    let rig = Rig::open_for_workers(args.core, workers)?;
    let effort = if args.quick { Effort::QUICK } else { Effort::FULL };
    let mut measured = Vec::new();
    for workload in &workloads {
        if io::stderr().is_terminal() {
            writeln!(io::stderr(), "[{}/{}] {workload}", measured.len() + 1, workloads.len())?;
        }
        measured.push(rig.measure_workload(*workload, effort)?);
    }
    if args.json {
        return Ok(output::json(&serde_json::json!({ "cases": measured }))?);
    }
    let headers = [
        "ROLE",
        "FAN-OUT",
        "BYTES",
        "BITS",
        "FLOWS",
        "WORKERS",
        "MCOPIES/S",
        "BARE LOOP",
        "RATIO",
        "BURST P50",
        "P99",
        "P99.9",
    ];
    table::print(&headers, measured.iter().map(row))?;
    if args.is_plain_quick() {
        let ratios = Vec::from_iter(measured.iter().map(|it| it.measurement.ratio));
        let mean = fanwire_perf::geometric_mean(&ratios);
        let least = ratios.into_iter().fold(f64::INFINITY, f64::min);
        output::line(format!(
            "\nAgainst the bare loop: geometric mean {mean:.2}, least {least:.2}"
        ))?;
    }
    Ok(())
}

fn row(Forwarding { measurement: it, flows, workers }: &Forwarding) -> Vec<String> {
    let millions = |rate: f64| format!("{:.1}", rate / 1e6);
    let time = |nanoseconds: u64| format!("{:.1}us", nanoseconds as f64 / 1e3);
    vec![
        it.case.role.name().to_owned(),
        it.case.fan_out.to_string(),
        it.case.packet_bytes.to_string(),
        table::optional(it.case.bits),
        flows.to_string(),
        workers.to_string(),
        millions(it.copies_per_second),
        millions(it.bare_loop_copies_per_second),
        format!("{:.2}", it.ratio),
        time(it.burst_ns.p50),
        time(it.burst_ns.p99),
        time(it.burst_ns.p999),
    ]
}
