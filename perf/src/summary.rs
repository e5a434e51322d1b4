//! One workload's figures over repeated starts.

use serde::Serialize;

use crate::statistics::median;
use crate::{BurstTimes, Forwarding, Measurement, Spread};

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Each figure is the median of the starts', so the ratio is always one within a start.
    #[serde(flatten)]
    pub median: Forwarding,
    pub starts: usize,
    pub copies_per_second_spread: Spread,
    pub ratio_spread: Spread,
}

impl Summary {
    /// `None` if there were no starts.
    pub fn of(starts: &[Forwarding]) -> Option<Self> {
        let first = starts.first()?;
        let all = || starts.iter().map(|start| &start.measurement);
        let time = |of: fn(&BurstTimes) -> u64| median(all().map(|it| of(&it.burst_ns) as f64));
        let measurement = Measurement {
            copies_per_second: median(all().map(|it| it.copies_per_second)),
            bare_loop_copies_per_second: median(all().map(|it| it.bare_loop_copies_per_second)),
            ratio: median(all().map(|it| it.ratio)),
            burst_ns: BurstTimes {
                p50: time(|it| it.p50) as u64,
                p99: time(|it| it.p99) as u64,
                p999: time(|it| it.p999) as u64,
                max: all().map(|it| it.burst_ns.max).max()?,
            },
            frames_checked: all().map(|it| it.frames_checked).sum(),
            ..first.measurement.clone()
        };
        Some(Self {
            median: Forwarding { measurement, ..*first },
            starts: starts.len(),
            copies_per_second_spread: all().map(|it| it.copies_per_second).collect(),
            ratio_spread: all().map(|it| it.ratio).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Case, Role};

    fn start(ours: f64, bare: f64) -> Forwarding {
        let measurement = Measurement {
            name: String::new(),
            case: Case::new(Role::Transit, 1, 64),
            copies_per_second: ours,
            bare_loop_copies_per_second: bare,
            ratio: ours / bare,
            burst_ns: BurstTimes { p50: 1, p99: 2, p999: 3, max: ours as u64 },
            frames_checked: 2,
        };
        Forwarding { measurement, flows: 1, workers: 1 }
    }

    #[test]
    fn ratios_are_never_taken_across_starts() {
        let summary = Summary::of(&[start(30., 40.), start(10., 10.), start(20., 80.)]).unwrap();
        let it = summary.median.measurement;
        assert_eq!((it.copies_per_second, it.bare_loop_copies_per_second), (20.0, 40.0));
        assert_eq!((it.ratio, it.burst_ns.max, it.frames_checked), (0.75, 30, 6));
        assert_eq!(summary.ratio_spread, Spread { min: 0.25, max: 1.0 });
        assert_eq!(summary.copies_per_second_spread, Spread { min: 10.0, max: 30.0 });
    }
}
