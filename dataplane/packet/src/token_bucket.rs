//! A limit on how often something may happen.

use std::time::{Duration, Instant};

/// Kept as the time at which the bucket will be full again, so that nothing has to refill it.
#[derive(Clone, Debug)]
pub struct TokenBucket {
    /// The time in which one token is earned.
    gap: Duration,
    /// The time in which all are.
    depth: Duration,
    full_at: Option<Instant>,
}

impl TokenBucket {
    /// Starts full. With a `burst` of zero it admits nothing.
    pub fn new(per_second: u32, burst: u32) -> Self {
        let gap = Duration::from_secs(1) / per_second.clamp(1, 1_000_000_000);
        Self { gap, depth: gap * burst, full_at: None }
    }

    pub fn take(&mut self, now: Instant) -> bool {
        let has_token = self.next_token(now) == now;
        if has_token {
            self.full_at = Some(self.full_at(now) + self.gap);
        }
        has_token
    }

    /// When a token can be taken, which is `now` if there is one.
    pub fn next_token(&self, now: Instant) -> Instant {
        now + (self.full_at(now) - now + self.gap).saturating_sub(self.depth)
    }

    fn full_at(&self, now: Instant) -> Instant {
        self.full_at.map_or(now, |full_at| full_at.max(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_admits_a_burst_and_then_the_rate() {
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let mut bucket = TokenBucket::new(100, 5);
        let mut admitted = |now| (0..50).filter(|_| bucket.take(now)).count();
        assert_eq!([0, 9, 10, 40, 9_000].map(|now| admitted(at(now))), [5, 0, 1, 3, 5]);
        assert_eq!(bucket.next_token(at(9_001)), at(9_010));
        assert!(!TokenBucket::new(0, 0).take(start));
    }
}
