//! The simulator's gateways, on a clock that jumps between their deadlines.

use std::time::{Duration, Instant};

pub use fanwire_simulator::Node;

/// Nodes joined by links that take no time and lose nothing.
pub trait Simulation {
    fn now(&mut self) -> &mut Instant;
    fn nodes(&mut self) -> impl Iterator<Item = &mut Node>;
    /// Carries frames until none is left.
    fn settle(&mut self);

    /// Runs every timer in the next so many seconds.
    fn pass(&mut self, seconds: f64) {
        let end = *self.now() + Duration::from_secs_f64(seconds);
        loop {
            let now = *self.now();
            self.nodes().for_each(|node| node.advance(now));
            self.settle();
            if now == end {
                return;
            }
            let deadlines = self.nodes().filter_map(|node| node.router.next_deadline(now));
            let next = deadlines.fold(end, Instant::min);
            assert!(
                next > now,
                "a deadline that has passed would keep the control thread spinning"
            );
            *self.now() = next;
        }
    }
}
