//! Rate limits. A bucket is shared by all workers and outlives snapshots; each worker reads it
//! and charges it once a burst.

use std::hash::{Hash, Hasher};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use arrayvec::ArrayVec;
use fanwire_packet::RateLimit;

use crate::receivers::Limits;
use crate::{MAX_BUCKETS, Traffic};

/// More buckets than this in one burst are charged in several goes.
const LEASES: usize = 8;
/// A long burst takes long enough to earn tokens. After this many packets, a refusal looks again.
const PACKETS_PER_LEASE: u64 = 32;

/// Equal only to its own clones.
#[derive(Clone, Debug)]
pub struct Bucket(Arc<Shared>);

/// Tokens are kept as the time that it takes to earn them, in nanoseconds.
#[derive(Debug)]
#[repr(align(64))]
struct Shared {
    /// When it will be full again.
    full_at: AtomicU64,
    admitted: AtomicU64,
    refused: AtomicU64,
    per_packet: f64,
    per_byte: f64,
    depth: f64,
}

impl Bucket {
    /// Starts full.
    pub fn new(limit: RateLimit) -> Self {
        let each = |per_second: u64| 1e9 / per_second.max(1) as f64;
        let (per_packet, per_byte, depth) = match limit {
            RateLimit::Packets { per_second, burst_packets } => {
                (each(per_second), 0.0, each(per_second) * burst_packets as f64)
            }
            RateLimit::Bits { per_second, burst_bytes } => {
                (0.0, 8.0 * each(per_second), 8.0 * each(per_second) * burst_bytes as f64)
            }
        };
        let [full_at, admitted, refused] = Default::default();
        Self(Arc::new(Shared { full_at, admitted, refused, per_packet, per_byte, depth }))
    }

    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn admitted_packets(&self) -> u64 {
        self.0.admitted.load(Relaxed)
    }

    pub fn refused_packets(&self) -> u64 {
        self.0.refused.load(Relaxed)
    }
}

impl PartialEq for Bucket {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Bucket {}

impl Hash for Bucket {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// One burst's use of a bucket. Two workers may spend the same tokens at once; the bucket then
/// owes them, so the rate holds.
struct Lease<'t> {
    bucket: &'t Shared,
    now: u64,
    /// What the bucket lacked when it was read.
    missing: f64,
    spent: f64,
    admitted: u64,
    refused: u64,
}

impl<'t> Lease<'t> {
    fn new(bucket: &'t Shared, clock: impl Fn() -> u64) -> Self {
        // In this order. A worker that stalls between the two would otherwise take another's later
        // time for a debt.
        let (full_at, now) = (bucket.full_at.load(Acquire), clock());
        let missing = full_at.saturating_sub(now) as f64;
        Self { bucket, now, missing, spent: 0.0, admitted: 0, refused: 0 }
    }

    /// Charges the bucket, once.
    fn settle(&mut self) {
        if self.admitted > 0 {
            let cost = (self.spent + 0.5) as u64;
            let charge = |full_at: u64| Some(full_at.max(self.now).saturating_add(cost));
            // It cannot fail, since `charge` always has an answer.
            let _ = self.bucket.full_at.fetch_update(Release, Relaxed, charge);
            self.bucket.admitted.fetch_add(take(&mut self.admitted), Relaxed);
        }
        if self.refused > 0 {
            self.bucket.refused.fetch_add(take(&mut self.refused), Relaxed);
        }
    }

    #[inline]
    fn cost(&self, traffic: Traffic) -> f64 {
        self.bucket.per_packet * traffic.packets as f64
            + self.bucket.per_byte * traffic.bytes as f64
    }

    /// Times are rounded to 1 ns.
    #[inline]
    fn covers(&self, traffic: Traffic) -> bool {
        self.missing + self.spent + self.cost(traffic) <= self.bucket.depth + 1.0
    }

    #[inline]
    fn spend(&mut self, traffic: Traffic) {
        self.spent += self.cost(traffic);
        self.admitted += traffic.packets;
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}

/// Lives for one burst, and charges the buckets when it is dropped.
#[derive(Default)]
pub(crate) struct Meter<'t>(ArrayVec<Lease<'t>, LEASES>);

impl<'t> Meter<'t> {
    #[inline]
    pub(crate) fn admit(
        &mut self,
        bucket: &'t Bucket,
        bytes: usize,
        now: impl Fn() -> u64,
    ) -> bool {
        let packet = Traffic { packets: 1, bytes: bytes as u64 };
        let lease = self.lease(bucket, &now);
        if lease.admitted + lease.refused >= PACKETS_PER_LEASE && !lease.covers(packet) {
            lease.settle();
            *lease = Lease::new(&bucket.0, &now);
        }
        // A full bucket admits any packet, however small its burst.
        let admits = lease.missing + lease.spent == 0.0 || lease.covers(packet);
        if admits {
            lease.spend(packet);
        } else {
            lease.refused += 1;
        }
        admits
    }

    /// Charges several packets at once if every bucket admits them all, and otherwise none.
    #[inline]
    pub(crate) fn admit_all(
        &mut self,
        limits: &'t Limits,
        packets: Traffic,
        now: impl Fn() -> u64,
    ) -> bool {
        let buckets = || limits.buckets.iter().chain(&limits.cap);
        let admits = limits.buckets.len() <= MAX_BUCKETS
            && buckets().all(|bucket| self.lease(bucket, &now).covers(packets));
        if admits {
            buckets().for_each(|bucket| self.lease(bucket, &now).spend(packets));
        }
        admits
    }

    #[inline]
    fn lease(&mut self, bucket: &'t Bucket, now: impl Fn() -> u64) -> &mut Lease<'t> {
        let bucket = &*bucket.0;
        let held = self.0.iter().position(|lease| std::ptr::eq(lease.bucket, bucket));
        let index = held.unwrap_or_else(|| self.take_lease(bucket, now));
        &mut self.0[index]
    }

    fn take_lease(&mut self, bucket: &'t Shared, now: impl Fn() -> u64) -> usize {
        if self.0.is_full() {
            self.0.clear();
        }
        self.0.push(Lease::new(bucket, now));
        self.0.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_that_stalls_on_reading_the_clock_refuses_nothing() {
        let bucket = Bucket::new(RateLimit::Packets { per_second: 100_000, burst_packets: 32 });
        let stalling_clock = || {
            assert!(Meter::default().admit(&bucket, 100, || 1_000_000_000));
            0
        };
        assert!(Meter::default().admit(&bucket, 100, stalling_clock));
    }

    #[test]
    fn a_long_burst_gets_the_tokens_that_it_earns_meanwhile() {
        let bucket = Bucket::new(RateLimit::Packets { per_second: 100_000, burst_packets: 32 });
        let mut meter = Meter::default();
        let admitted = (0..128).filter(|packet| meter.admit(&bucket, 100, || packet * 10_000));
        assert_eq!(admitted.count(), 128);
        drop(meter);
        assert_eq!((bucket.admitted_packets(), bucket.refused_packets()), (128, 0));
    }
}
