//! `fanwire perf targets`.

use anyhow::{Result, bail, ensure};
use fanwire_perf::suites::{MANY_FLOWS, SMALL_FAN_OUTS};
use fanwire_perf::targets::{Bound, Finding, Pair, Target};
use fanwire_perf::{Case, Effort, Rig, Role, Workload};

use super::progress::{self, Progress};
use super::selection::{self, one_of, or_default, roles};
use super::{Common, callgrind, millions};
use crate::{output, table};

const FEW_GROUPS: u32 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Only these [default: all that this machine can measure]
    #[arg(value_name = "TARGET", value_parser = one_of(Target::ALL, Target::name))]
    targets: Vec<Target>,
    /// Only this role; `churn` and `join` have only egress
    #[arg(long, value_parser = one_of(Role::ALL, Role::name))]
    role: Option<Role>,
    /// Copies of each packet [default: 1,4; with --quick 1]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = selection::fan_out())]
    fan_out: Vec<u16>,
    /// Flows or groups in the large table
    #[arg(long, value_name = "N", default_value_t = MANY_FLOWS, value_parser = selection::flows())]
    flows: u32,
    #[command(flatten)]
    common: Common,
}

impl Args {
    /// A target that was named is never skipped.
    fn steps(&self) -> Result<Vec<(Target, Workload)>> {
        let mut steps = Vec::new();
        for &target in or_default(&self.targets, &Target::ALL) {
            let (name, workloads) = (target.name(), self.workloads(target));
            let obstacle = obstacle(target).or(workloads.is_empty().then_some("`--role egress`"));
            match obstacle {
                None => steps.extend(workloads.into_iter().map(|workload| (target, workload))),
                Some(need) if self.targets.is_empty() => {
                    progress::note(format_args!("skipping {name}: it needs {need}"));
                }
                Some(need) => bail!("{name} needs {need}"),
            }
        }
        ensure!(!steps.is_empty(), "there is nothing to measure");
        steps.iter().try_for_each(|(_, workload)| workload.check())?;
        Ok(steps)
    }

    fn workloads(&self, target: Target) -> Vec<Workload> {
        let fan_outs = match target {
            Target::Join => &[1],
            _ => or_default(&self.fan_out, if self.common.quick { &[1] } else { &SMALL_FAN_OUTS }),
        };
        let flows = if target == Target::SecondWorker { 1 } else { self.flows };
        let has_every_role = matches!(target, Target::Flows | Target::SecondWorker);
        let roles = roles(self.role).filter(|role| has_every_role || *role == Role::Egress);
        let cases = roles.flat_map(|role| fan_outs.iter().map(move |it| Case::new(role, *it, 64)));
        cases.map(|case| Workload { case, flows, workers: 1 }).collect()
    }
}

/// What a target needs, and this machine lacks.
fn obstacle(target: Target) -> Option<&'static str> {
    if target.cores_needed() > fanwire_perf::cores_allowed() {
        return Some("two cores");
    }
    (target == Target::Join && !callgrind::is_installed()).then_some("valgrind")
}

pub fn main(args: Args) -> Result<()> {
    let (Common { core, quick, json }, steps) = (&args.common, args.steps()?);
    let effort = if *quick { Effort::QUICK } else { Effort::FULL };
    let has_second_worker = steps.iter().any(|(target, _)| *target == Target::SecondWorker);
    let rig = Rig::open_for_workers(*core, if has_second_worker { 2 } else { 1 })?;
    let (mut progress, mut findings) = (Progress::new(steps.len(), !quick), Vec::new());
    for (target, workload) in steps {
        progress.begin(format_args!("{} {workload}", target.name()));
        findings.push(match target {
            Target::Flows => rig.compare_with_one_flow(workload, effort)?,
            Target::Churn => rig.compare_with_no_changes(workload, effort)?,
            Target::SecondWorker => rig.compare_gains(workload.case, effort)?,
            Target::Join => {
                let baseline = callgrind::instructions_per_join(FEW_GROUPS)?;
                let value = callgrind::instructions_per_join(workload.flows)?;
                Finding::new(target, workload, &[Pair { value, baseline }])
            }
        });
    }
    if *json {
        return Ok(output::json(&serde_json::json!({ "targets": findings }))?);
    }
    let headers = ["TARGET", "CASE", "RATIO", "SPREAD", "WANTED", "RESULT", "FIGURES"];
    Ok(table::print(&headers, findings.iter().map(row))?)
}

fn row(it: &Finding) -> Vec<String> {
    let (value, baseline) = (it.value, it.baseline);
    let mut figures = match it.target {
        Target::Flows | Target::Churn => {
            format!("{} against {} Mcopies/s", millions(value), millions(baseline))
        }
        Target::SecondWorker => format!("{value:.2} against {baseline:.2} times"),
        Target::Join => format!("{value:.0} against {baseline:.0} instructions"),
    };
    figures.extend(it.changes_per_second.map(|rate| format!(", {rate} changes/s")));
    vec![
        it.target.name().to_owned(),
        it.name.clone(),
        format!("{:.2}", it.ratio),
        format!("{:.2}-{:.2}", it.ratio_spread.min, it.ratio_spread.max),
        match it.bound {
            Bound::AtLeast(least) => format!(">= {least:.2}"),
            Bound::AtMost(most) => format!("<= {most:.2}"),
        },
        if it.met { "met" } else { "missed" }.to_owned(),
        figures,
    ]
}
