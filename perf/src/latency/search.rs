//! The search for the highest rate with no loss (RFC 2544 §26.1).

use serde::Serialize;

use super::trial::{Limit, Outcome};
use crate::Error;

/// Together they narrow the rate down to 1.6% or less.
const BISECTIONS: usize = 6;
/// One bad spell can fail all of a rate's trials, so the lowest that failed is tried again.
const ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct NoLoss {
    pub packets_per_second: f64,
    pub copies_per_second: f64,
    /// What held back most of the trials at the lowest rate that failed.
    pub limited_by: Limit,
}

/// Doubles `first_rate`, in copies a second, until it fails, and then bisects. A stall of the
/// machine can only spoil a trial, so a rate passes if any of `attempts` does. `None` if every
/// trial lost packets.
pub(super) fn no_loss(
    first_rate: f64,
    fan_out: u16,
    attempts: usize,
    mut trial: impl FnMut(f64) -> Result<Outcome, Error>,
) -> Result<Option<NoLoss>, Error> {
    // A trial that lost nothing but fell behind counts only if none kept up.
    let (mut best, mut best_behind) = (None::<f64>, None);
    let mut limit_at = |rate| -> Result<Option<Limit>, Error> {
        let mut by_generator = 0;
        for _ in 0..attempts {
            let outcome = trial(rate)?;
            let record = if outcome.held_back_by.is_none() { &mut best } else { &mut best_behind };
            *record = record.iter().copied().chain(outcome.packets_per_second).reduce(f64::max);
            let Some(limit) = outcome.held_back_by else { return Ok(None) };
            by_generator += usize::from(limit == Limit::Generator);
        }
        Ok(Some(if 2 * by_generator > attempts { Limit::Generator } else { Limit::Gateway }))
    };
    let (mut passed, mut failed) = (0.0, first_rate / f64::from(fan_out));
    let mut limited_by = Limit::Gateway;
    for round in 0..ROUNDS {
        let passed_before = passed;
        limited_by = loop {
            match limit_at(failed)? {
                Some(limit) => break limit,
                None => (passed, failed) = (failed, 2.0 * failed),
            }
        };
        if round > 0 && passed == passed_before {
            break;
        }
        for _ in 0..BISECTIONS {
            let rate = f64::midpoint(passed, failed);
            match limit_at(rate)? {
                Some(limit) => (failed, limited_by) = (rate, limit),
                None => passed = rate,
            }
        }
    }
    Ok(best.or(best_behind).map(f64::ceil).map(|packets_per_second| NoLoss {
        packets_per_second,
        copies_per_second: packets_per_second * f64::from(fan_out),
        limited_by,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_capacity_though_stalls_spoil_most_trials() {
        for (capacity, limit) in [(3.3e6, Limit::Gateway), (9e3, Limit::Generator)] {
            let mut trials = 0;
            let trial = |rate| {
                trials += 1;
                let fault = match (rate > capacity, trials % 3 != 0) {
                    (true, _) => Some(limit),
                    (false, has_stalled) => has_stalled.then_some(Limit::Generator),
                };
                let packets_per_second = fault.is_none().then_some(rate);
                Ok(Outcome { packets_per_second, held_back_by: fault })
            };
            let found = no_loss(50e3, 4, 3, trial).unwrap().unwrap();
            assert!((0.97 * capacity..=capacity).contains(&found.packets_per_second), "{found:?}");
            assert_eq!(found.limited_by, limit);
        }
    }

    #[test]
    fn one_bad_spell_does_not_end_it_and_a_trial_that_fell_behind_sets_no_record() {
        let mut trials = 0;
        let trial = |rate: f64| {
            trials += 1;
            let held_back_by = (rate > 1e6 || (2..5).contains(&trials)).then_some(Limit::Gateway);
            Ok(Outcome { packets_per_second: Some(rate), held_back_by })
        };
        let found = no_loss(50e3, 1, 3, trial).unwrap().unwrap();
        assert!((0.97e6..=1e6).contains(&found.packets_per_second), "{found:?}");
    }

    #[test]
    fn there_is_no_rate_if_every_trial_loses() {
        let lost = Outcome { packets_per_second: None, held_back_by: Some(Limit::Gateway) };
        assert!(no_loss(50e3, 1, 3, |_| Ok(lost)).unwrap().is_none());
    }
}
