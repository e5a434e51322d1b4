//! `fanwire perf`.

use std::io::{self, IsTerminal, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fanwire_perf::{BitStringLength, Case, Effort, Measurement, Rig, Role};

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
    /// The BitString's length
    #[arg(long, value_name = "BITS,...", value_delimiter = ',', default_value = "256", value_parser = clap::value_parser!(i64).try_map(BitStringLength::try_from))]
    bits: Vec<BitStringLength>,
    /// The worker's core [default: the last one allowed]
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

impl Args {
    fn cases(&self) -> Vec<Case> {
        let or_default = |given: &[u16], quick: &[u16], full: &[u16]| match given {
            [] => if self.quick { quick } else { full }.to_vec(),
            given => given.to_vec(),
        };
        let mut cases = Vec::new();
        for role in self.role.map_or(Role::ALL.to_vec(), |role| vec![role]) {
            let lengths = Vec::from_iter(self.bits.iter().copied().map(Some));
            for bits in if role.uses_bier() { lengths } else { vec![None] } {
                for packet_bytes in or_default(&self.size, &[64], &[64, 1344]) {
                    let fan_outs = or_default(&self.fan_out, &[1, 4], &[1, 4, 16]).into_iter();
                    cases.extend(fan_outs.map(|fan_out| Case {
                        role,
                        fan_out,
                        packet_bytes,
                        bits,
                    }));
                }
            }
        }
        cases
    }
}

pub fn main(args: Args) -> anyhow::Result<()> {
    let (rig, cases) = (Rig::open(args.core)?, args.cases());
    let effort = if args.quick { Effort::QUICK } else { Effort::FULL };
    let mut measured = Vec::new();
    for case in &cases {
        if io::stderr().is_terminal() {
            writeln!(io::stderr(), "[{}/{}] {case}", measured.len() + 1, cases.len())?;
        }
        measured.push(rig.measure(*case, effort)?);
    }
    if args.json {
        return Ok(output::json(&serde_json::json!({ "cases": measured }))?);
    }
    let headers = [
        "ROLE",
        "FAN-OUT",
        "BYTES",
        "BITS",
        "MCOPIES/S",
        "BARE LOOP",
        "RATIO",
        "BURST P50",
        "P99",
        "P99.9",
    ];
    Ok(table::print(&headers, measured.iter().map(row))?)
}

fn row(it: &Measurement) -> Vec<String> {
    let millions = |rate: f64| format!("{:.1}", rate / 1e6);
    let time = |nanoseconds: u64| format!("{:.1}us", nanoseconds as f64 / 1e3);
    vec![
        it.case.role.name().to_owned(),
        it.case.fan_out.to_string(),
        it.case.packet_bytes.to_string(),
        table::optional(it.case.bits),
        millions(it.copies_per_second),
        millions(it.bare_loop_copies_per_second),
        format!("{:.2}", it.ratio),
        time(it.burst_ns.p50),
        time(it.burst_ns.p99),
        time(it.burst_ns.p999),
    ]
}
