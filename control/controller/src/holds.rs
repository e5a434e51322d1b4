//! The planner's holds, as the gateways' confirmations wear them down.

use std::collections::{BTreeSet, HashMap};

use fanwire_plan::{Hold, Plan};
use serde::{Deserialize, Serialize};

use crate::links::Links;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holds(pub Vec<Hold>);

impl Holds {
    /// Strikes out the gateways that have confirmed, and drops the holds that then wait for none.
    pub fn confirm(&mut self, links: &Links) {
        let awaited: BTreeSet<_> = self.0.iter().flat_map(|it| &it.waiting_for).cloned().collect();
        for gateway in awaited {
            if let Some(revision) = links.confirmed(&gateway) {
                fanwire_plan::confirm(&mut self.0, &gateway, revision);
            }
        }
    }

    /// Whether a gateway has confirmed a hold that keeps something out of the plan. Only that is
    /// worth a write: the other holds are tidied up by the next change to the network.
    pub fn are_due(&self, plan: &Plan, links: &Links) -> bool {
        self.0.iter().filter(|hold| plan.depends_on(hold)).any(|hold| {
            hold.waiting_for.iter().any(|gateway| links.confirmed(gateway) >= Some(hold.revision))
        })
    }

    /// For each gateway that is waited for, the revision that would satisfy every hold.
    pub fn owed(&self) -> HashMap<&str, u64> {
        let mut owed = HashMap::new();
        for hold in &self.0 {
            for gateway in &hold.waiting_for {
                let revision = owed.entry(gateway.as_str()).or_default();
                *revision = hold.revision.max(*revision);
            }
        }
        owed
    }
}
