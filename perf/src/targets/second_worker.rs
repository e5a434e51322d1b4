//! The gain from a second worker, against the gain from a second bare loop.

use super::{Finding, Pair, Target};
use crate::bare_loop::Payloads;
use crate::null_ports::{NullPorts, lock};
use crate::slices::Contender;
use crate::statistics::median;
use crate::{Case, Effort, Error, Rig, Workload};

const SLICES_TO_CHOOSE: usize = 3;

impl Rig {
    /// The rig has to be open for two workers.
    pub fn compare_gains(&self, case: Case, effort: Effort) -> Result<Finding, Error> {
        let (ports, time) = (&mut *lock(&self.0), effort.slice);
        let mut one = Contender::with_lightest_feed(case.into())?;
        let mut two = Contender::with_lightest_feed(Workload { workers: 2, ..case.into() })?;
        let payloads = faster_way(&one, ports, effort)?;
        let mut pairs = Vec::new();
        for _ in 0..effort.slices {
            let value = two.run_workers(ports, time)? / one.run_workers(ports, time)?;
            let baseline = two.run_bare_loop(ports, payloads, time)?
                / one.run_bare_loop(ports, payloads, time)?;
            pairs.push(Pair { value, baseline });
        }
        one.frames_checked().and(two.frames_checked())?;
        Ok(Finding::new(Target::SecondWorker, two.workload, &pairs))
    }
}

fn faster_way(one: &Contender, ports: &mut NullPorts, effort: Effort) -> Result<Payloads, Error> {
    let mut ratios = Vec::new();
    for _ in 0..SLICES_TO_CHOOSE {
        let mut run = |payloads| one.run_bare_loop(ports, payloads, effort.slice / 4);
        ratios.push(run(Payloads::Shared)? / run(Payloads::Copied)?);
    }
    Ok(if median(ratios) > 1.0 { Payloads::Shared } else { Payloads::Copied })
}
