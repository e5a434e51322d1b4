//! Who the querier is (RFC 3376 §6.6.2).

use std::net::IpAddr;
use std::time::Instant;

use crate::config::Timing;
use crate::{LinkConfig, Query};

/// A router whose address beats ours.
#[derive(Clone, Copy)]
pub(crate) struct Rival<A> {
    pub address: A,
    pub until: Instant,
    pub timing: Timing,
}

pub(crate) struct Election<A> {
    winner: Option<Rival<A>>,
    /// The winner's successor, whose first query may come just before we miss the winner.
    runner_up: Option<Rival<A>>,
}

impl<A: Copy + Ord + Into<IpAddr>> Election<A> {
    pub fn new() -> Self {
        Self { winner: None, runner_up: None }
    }

    /// The querier, unless we are it.
    pub fn winner(&self) -> Option<&Rival<A>> {
        self.winner.as_ref()
    }

    /// Returns whether the query's sender beats us.
    pub fn hear(&mut self, now: Instant, ours: &LinkConfig<A>, from: A, query: &Query<A>) -> bool {
        // Snooping switches query from the unspecified address, which never wins (RFC 4541 §2.1.1).
        let is_real = |address: A| !address.into().is_unspecified();
        if !is_real(from) || (is_real(ours.address) && from >= ours.address) {
            return false;
        }
        // RFC 3376 §4.1.6, §4.1.7.
        let mut timing = ours.timing();
        if query.robustness != 0 {
            timing.robustness = query.robustness;
        }
        if !query.interval.is_zero() {
            timing.interval = query.interval;
        }
        let rival = Some(Rival { address: from, until: now + timing.other_querier(), timing });
        if self.winner.is_none_or(|winner| from <= winner.address) {
            self.winner = rival;
        } else if query.group.is_none() {
            self.runner_up = rival;
        }
        true
    }

    /// Forgets a silent querier. Returns whether that leaves the role to us.
    pub fn expire(&mut self, now: Instant) -> bool {
        if self.winner.is_none_or(|winner| winner.until > now) {
            return false;
        }
        self.winner = self.runner_up.take().filter(|rival| rival.until > now);
        self.winner.is_none()
    }
}
