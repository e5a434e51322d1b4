//! A token bucket that holds one second's worth.

use std::time::{Duration, Instant};

/// Credit is kept in billionths of a token, so that every rate is exact.
const TOKEN: u64 = 1_000_000_000;

pub(crate) struct Bucket {
    per_second: u64,
    credit: u64,
    filled: Option<Instant>,
}

impl Bucket {
    pub fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), credit: 0, filled: None }
    }

    pub fn take(&mut self, now: Instant) -> bool {
        let second = Duration::from_secs(1);
        let elapsed = self.filled.map_or(second, |filled| now.duration_since(filled).min(second));
        let earned = elapsed.as_nanos() as u64 * self.per_second;
        self.credit = (self.credit + earned).min(self.per_second * TOKEN);
        self.filled = self.filled.max(Some(now));
        let enough = self.credit >= TOKEN;
        if enough {
            self.credit -= TOKEN;
        }
        enough
    }
}
