//! How much one worker may send to the control thread.

use std::time::{Duration, Instant};

use fanwire_packet::{PortId, TokenBucket};
use fanwire_pipeline::Subject;

const RECENT_SOURCES: usize = 1024;
/// The control thread has long installed a source by then, unless it refused it.
const REPORT_AGAIN_AFTER: Duration = Duration::from_millis(100);
/// The second report tells the control thread that the packet it keeps is no longer the latest.
const REPORTS_PER_SOURCE: u8 = 2;

#[derive(Clone, Copy)]
struct Reported {
    hash: u64,
    first: Instant,
    times: u8,
}

pub(crate) struct Policer {
    /// For each port, a bucket for each kind of subject.
    buckets: Vec<[TokenBucket; Subject::KINDS]>,
    recent_sources: Box<[Option<Reported>]>,
}

impl Policer {
    pub(crate) fn new(ports: usize) -> Self {
        // In the order of `Subject::kind`: IS-IS, IGMP, ARP and ping, new sources and VTEPs.
        let buckets = [(20_000, 2_000), (10_000, 2_000), (2_000, 200), (50_000, 10_000)]
            .map(|(per_second, burst)| TokenBucket::new(per_second, burst));
        Self { buckets: vec![buckets; ports], recent_sources: vec![None; RECENT_SOURCES].into() }
    }

    pub(crate) fn admits(&mut self, port: PortId, subject: Subject, now: Instant) -> bool {
        self.buckets[port.index()][subject.kind()].take(now)
    }

    /// Keeps a fast new flow from filling the queue while its entry is on the way.
    pub(crate) fn is_news(&mut self, hash: u64, now: Instant) -> bool {
        match &mut self.recent_sources[hash as usize % RECENT_SOURCES] {
            Some(seen) if seen.hash == hash && now - seen.first < REPORT_AGAIN_AFTER => {
                seen.times = seen.times.saturating_add(1);
                seen.times <= REPORTS_PER_SOURCE
            }
            slot => {
                *slot = Some(Reported { hash, first: now, times: 1 });
                true
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_reported_twice_and_then_after_a_pause() {
        let (mut policer, now) = (Policer::new(1), Instant::now());
        assert_eq!([7, 7, 7, 8].map(|hash| policer.is_news(hash, now)), [true, true, false, true]);
        assert!(policer.is_news(7, now + REPORT_AGAIN_AFTER));
    }

    #[test]
    fn a_flood_costs_only_its_own_class_on_its_own_port() {
        let (mut policer, now) = (Policer::new(2), Instant::now());
        let admitted = (0..5_000).filter(|_| policer.admits(PortId(0), Subject::Host, now));
        assert_eq!(admitted.count(), 200);
        assert!(policer.admits(PortId(0), Subject::Isis, now));
        assert!(policer.admits(PortId(1), Subject::Host, now));
    }
}
