//! Many flows in random order, against one.

use super::{Finding, Pair, Target};
use crate::null_ports::lock;
use crate::slices::Contender;
use crate::{Effort, Error, Rig, Workload};

impl Rig {
    pub fn compare_with_one_flow(
        &self,
        workload: Workload,
        effort: Effort,
    ) -> Result<Finding, Error> {
        let ports = &mut *lock(&self.0);
        let mut one = Contender::new(Workload { flows: 1, ..workload })?;
        let mut many = Contender::new(workload)?;
        let mut pairs = Vec::new();
        for _ in 0..effort.slices {
            let baseline = one.run_workers(ports, effort.slice)?;
            pairs.push(Pair { value: many.run_workers(ports, effort.slice)?, baseline });
        }
        one.frames_checked().and(many.frames_checked())?;
        Ok(Finding::new(Target::Flows, workload, &pairs))
    }
}
