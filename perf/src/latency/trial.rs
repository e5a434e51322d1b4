//! When each packet of a trial is due, and what became of it. Times are nanoseconds from its start.

use std::time::Duration;

use serde::Serialize;

use super::memif_ports::RING_FRAMES;

/// A trial that takes longer than its schedule by more than this share has not kept up.
const LEEWAY: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Schedule {
    pub packets: usize,
    first_due: u64,
    gap: f64,
}

impl Schedule {
    pub(super) fn steady(packets_per_second: f64, length: Duration) -> Self {
        let packets = (packets_per_second * length.as_secs_f64()).ceil() as usize;
        Self { packets, first_due: 0, gap: 1e9 / packets_per_second }
    }

    pub(super) fn one_after(silence: Duration) -> Self {
        Self { packets: 1, first_due: silence.as_nanos() as u64, gap: 1.0 }
    }

    #[inline]
    pub(super) fn due(&self, packet: usize) -> u64 {
        self.first_due + (packet as f64 * self.gap) as u64
    }

    /// How many packets are due by `now`.
    #[inline]
    pub(super) fn due_by(&self, now: u64) -> usize {
        let count = |since_first: u64| (since_first as f64 / self.gap) as usize + 1;
        now.checked_sub(self.first_due).map_or(0, count).min(self.packets)
    }
}

/// A packet that the gateway's input has taken.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Journey {
    pub due: u64,
    pub sent: u64,
    pub first_copy: u64,
    pub last_copy: u64,
    pub copies: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Gateway,
    /// It fell behind its schedule, or left the gateway's output full.
    Generator,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Outcome {
    /// Absent if anything was lost. The time runs until the last copy, so queues add nothing.
    pub packets_per_second: Option<f64>,
    /// Absent if the trial lost nothing and kept up.
    pub held_back_by: Option<Limit>,
}

#[derive(Default)]
pub(super) struct Trial {
    pub schedule: Schedule,
    pub fan_out: u16,
    /// In the order of their IP identifications, which start at 0.
    pub journeys: Vec<Journey>,
    /// Copies for which the output had no room.
    pub copies_refused: u64,
}

impl Trial {
    /// Returns `None` if no such packet was sent. Far fewer than 65,536 fit into the rings.
    #[inline]
    pub(super) fn note_copy(&mut self, id: u16, now: u64) -> Option<()> {
        let latest = self.journeys.len().checked_sub(1)?;
        let journey =
            &mut self.journeys[latest.checked_sub((latest as u16).wrapping_sub(id).into())?];
        if journey.copies == 0 {
            journey.first_copy = now;
        }
        journey.last_copy = now;
        journey.copies += 1;
        Some(())
    }

    /// The packets that have all their copies.
    pub(super) fn delivered(&self) -> impl Iterator<Item = &Journey> {
        self.journeys.iter().filter(|journey| journey.copies == u32::from(self.fan_out))
    }

    pub(super) fn outcome(&self) -> Outcome {
        let Schedule { packets, gap, .. } = self.schedule;
        let planned = self.schedule.due(packets) as f64;
        let taken = self.delivered().map(|it| it.last_copy as f64).fold(planned, f64::max);
        let is_whole = self.delivered().count() == packets;
        let kept_up = is_whole && taken <= planned * (1.0 + LEEWAY);

        // Catching up from further behind, the generator would overrun any gateway.
        let bearable_lag = f64::min(gap * (RING_FRAMES / 2) as f64, planned * LEEWAY);
        let lag = self.journeys.iter().map(|it| it.sent - it.due).max().unwrap_or(0);
        let is_to_blame = lag as f64 > bearable_lag || self.copies_refused > 0;
        let limit = if is_to_blame { Limit::Generator } else { Limit::Gateway };
        Outcome {
            packets_per_second: is_whole.then(|| packets as f64 * 1e9 / taken),
            held_back_by: (!kept_up).then_some(limit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A million packets a second for 100 ms. `times` gives from when one is due when it is sent,
    /// and when its copies arrive.
    fn trial(times: impl Fn(u64) -> (u64, u64)) -> Trial {
        let schedule = Schedule::steady(1e6, Duration::from_millis(100));
        let mut trial = Trial { schedule, fan_out: 2, ..Trial::default() };
        for packet in 0..schedule.packets {
            let (due, (sent, arrival)) = (schedule.due(packet), times(schedule.due(packet)));
            trial.journeys.push(Journey { due, sent, ..Journey::default() });
            (0..2).for_each(|_| trial.note_copy(packet as u16, arrival).unwrap());
        }
        trial
    }

    fn outcome(trial: &Trial) -> (Option<f64>, Option<Limit>) {
        let Outcome { packets_per_second, held_back_by } = trial.outcome();
        (packets_per_second.map(|rate| (rate / 1e3).round()), held_back_by)
    }

    #[test]
    fn a_packet_is_never_due_early_and_a_stall_skips_none() {
        let schedule = Schedule::steady(3e6, Duration::from_millis(1));
        assert_eq!([0, 333, 334, 5_000_000].map(|now| schedule.due_by(now)), [1, 1, 2, 3_000]);
        let one = Schedule::one_after(Duration::from_micros(1));
        assert_eq!([999, 1_000, 9_000].map(|now| one.due_by(now)), [0, 1, 1]);
    }

    #[test]
    fn a_queue_does_not_raise_the_rate_and_the_slow_side_is_named() {
        assert_eq!(outcome(&trial(|due| (due, due + 500))), (Some(1_000.0), None));
        assert_eq!(outcome(&trial(|due| (due, 2 * due))), (Some(500.0), Some(Limit::Gateway)));
        let slow_generator = trial(|due| (2 * due, 2 * due));
        assert_eq!(outcome(&slow_generator), (Some(500.0), Some(Limit::Generator)));
    }

    #[test]
    fn one_missing_copy_is_a_loss() {
        let mut trial = trial(|due| (due, due));
        trial.journeys[7].copies -= 1;
        assert_eq!(outcome(&trial), (None, Some(Limit::Gateway)));
        trial.copies_refused = 1;
        assert_eq!(outcome(&trial), (None, Some(Limit::Generator)));
    }
}
