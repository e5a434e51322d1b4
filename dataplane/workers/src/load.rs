//! A worker's real load. To the kernel, one that polls is always busy.

use std::time::{Duration, Instant};

use crate::counters::Counter;

/// Reading the clock for every turn would cost a few per cent.
const TURNS_BETWEEN_CLOCK_READS: u32 = 16;

pub(crate) struct Load<'a> {
    busy_nanoseconds: &'a Counter,
    /// Up to here the time is accounted for.
    settled: Instant,
    busy_turns: u32,
    idle_since: Option<Instant>,
}

impl<'a> Load<'a> {
    pub(crate) fn new(busy_nanoseconds: &'a Counter) -> Self {
        Self { busy_nanoseconds, settled: Instant::now(), busy_turns: 0, idle_since: None }
    }

    #[inline(always)]
    pub(crate) fn worked(&mut self) {
        self.idle_since = None;
        self.busy_turns += 1;
        if self.busy_turns == TURNS_BETWEEN_CLOCK_READS {
            self.settle();
        }
    }

    /// Returns how long it has found nothing.
    pub(crate) fn found_nothing(&mut self) -> Duration {
        self.settle();
        self.settled - *self.idle_since.get_or_insert(self.settled)
    }

    /// Call it after a sleep too, so that the next work is not charged for it.
    pub(crate) fn settle(&mut self) {
        let before = std::mem::replace(&mut self.settled, Instant::now());
        if std::mem::take(&mut self.busy_turns) > 0 {
            self.busy_nanoseconds.add((self.settled - before).as_nanos() as u64);
        }
    }
}
