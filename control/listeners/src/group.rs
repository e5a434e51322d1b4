//! One group's state on one link (RFC 3376 §6.2 to §6.6, §7.3.2).

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::config::Timing;
use crate::{Filter, RecordKind, Version};

/// The moment of an event, and the link's circumstances then.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub now: Instant,
    pub timing: Timing,
    pub is_querier: bool,
    pub fast_leave: bool,
}

/// A running group or source timer, with the specific queries still to be sent about its subject.
#[derive(Clone, Copy)]
struct Lease {
    until: Instant,
    queries_left: u8,
    next_query: Instant,
}

impl Lease {
    fn new(until: Instant) -> Self {
        Self { until, queries_left: 0, next_query: until }
    }

    /// Pending queries survive, and then carry the S flag.
    fn renew(lease: &mut Option<Self>, until: Instant) {
        lease.get_or_insert(Self::new(until)).until = until;
    }

    fn outlasts_queries(&self, context: &Context) -> bool {
        self.until > context.now + context.timing.last_member_time()
    }

    fn start_queries(&mut self, context: &Context) {
        self.until = self.until.min(context.now + context.timing.last_member_time());
        self.queries_left = context.timing.robustness;
        self.next_query = context.now;
    }

    /// If a query is due, counts it as sent and gives its S flag.
    fn take_query(&mut self, context: &Context) -> Option<bool> {
        if self.queries_left == 0 || self.next_query > context.now {
            return None;
        }
        self.queries_left -= 1;
        self.next_query = context.now + context.timing.last_member;
        Some(self.outlasts_queries(context))
    }

    fn deadline(&self) -> Instant {
        if self.queries_left > 0 { self.until.min(self.next_query) } else { self.until }
    }
}

/// A query about the group, or about some of its sources.
pub(crate) struct SpecificQuery<A> {
    pub sources: Vec<A>,
    pub suppress: bool,
}

/// A new one is in state INCLUDE({}).
pub(crate) struct Group<A> {
    /// The group timer, which runs only in EXCLUDE mode.
    exclude: Option<Lease>,
    /// A source without a timer is blocked, which happens only in EXCLUDE mode.
    sources: BTreeMap<A, Option<Lease>>,
    v1_host_until: Option<Instant>,
    v2_host_until: Option<Instant>,
}

impl<A: Copy + Ord> Group<A> {
    pub fn new() -> Self {
        Self { exclude: None, sources: BTreeMap::new(), v1_host_until: None, v2_host_until: None }
    }

    pub fn filter(&self) -> Filter<A> {
        if self.exclude.is_none() {
            return Filter::Include(self.sources.keys().copied().collect());
        }
        let blocked = self.sources.iter().filter(|(_, lease)| lease.is_none());
        Filter::Exclude(blocked.map(|(source, _)| *source).collect())
    }

    /// The version of the oldest host present.
    pub fn version(&self, now: Instant) -> Version {
        if self.v1_host_until > Some(now) {
            Version::V1
        } else if self.v2_host_until > Some(now) {
            Version::V2
        } else {
            Version::V3
        }
    }

    pub fn has_source(&self, source: &A) -> bool {
        self.sources.contains_key(source)
    }

    pub fn source_count(&self) -> usize {
        self.sources.len()
    }

    /// When the next timer or query is due. `None` means that nothing is left of the group.
    pub fn deadline(&self) -> Option<Instant> {
        self.leases().map(Lease::deadline).min()
    }

    /// When the group ends, unless it is reported again.
    pub fn expiry(&self) -> Option<Instant> {
        self.leases().map(|lease| lease.until).max()
    }

    fn leases(&self) -> impl Iterator<Item = &Lease> {
        self.exclude.iter().chain(self.sources.values().flatten())
    }

    pub fn note_host(&mut self, version: Version, context: &Context) {
        let until = Some(context.now + context.timing.membership());
        match version {
            Version::V1 => self.v1_host_until = until,
            Version::V2 => self.v2_host_until = until,
            Version::V3 => {}
        }
    }

    /// Strips a record of what would cut off an older host, which cannot speak up for a source or,
    /// in version 1, answer in time. Returns whether the record still applies.
    pub fn spare_old_hosts(&self, now: Instant, kind: RecordKind, named: &mut BTreeSet<A>) -> bool {
        match (self.version(now), kind) {
            (Version::V3, _) => {}
            (_, RecordKind::Block) | (Version::V1, RecordKind::ToInclude) => return false,
            (_, RecordKind::ToExclude) => named.clear(),
            _ => {}
        }
        true
    }

    /// Drops from a record the new sources that would take the group past `limit`, and returns
    /// whether all fitted. Known sources stay, so that a full group is still refreshed.
    pub fn fit(&self, kind: RecordKind, named: &mut BTreeSet<A>, limit: usize) -> bool {
        if kind == RecordKind::Block && self.exclude.is_none() {
            return true;
        }
        let is_known = |source: &A| self.sources.contains_key(source);
        let kept = match kind.is_exclude() {
            true => named.iter().filter(|source| is_known(source)).count(),
            false => self.sources.len(),
        };
        let (mut room, offered) = (kept..limit, named.len());
        named.retain(|source| is_known(source) || room.next().is_some());
        named.len() == offered
    }

    /// The tables of §6.4.1 and §6.4.2. Returns whether the filter changed.
    pub fn apply(&mut self, kind: RecordKind, named: &BTreeSet<A>, context: &Context) -> bool {
        let renewed = context.now + context.timing.membership();
        let group_timer = self.exclude.map(|lease| lease.until);
        let changed = match kind {
            RecordKind::IsInclude | RecordKind::Allow | RecordKind::ToInclude => {
                self.allow(named, renewed)
            }
            RecordKind::IsExclude => self.exclude(named, group_timer.and(Some(renewed)), renewed),
            RecordKind::ToExclude => self.exclude(named, group_timer, renewed),
            RecordKind::Block if group_timer.is_some() => {
                self.add_new(named, group_timer);
                false
            }
            RecordKind::Block | RecordKind::Unknown(_) => false,
        };
        if context.fast_leave {
            return self.leave_fast(kind, named, context.now) || changed;
        }
        if context.is_querier {
            self.start_queries(kind, named, context);
        }
        changed
    }

    fn allow(&mut self, named: &BTreeSet<A>, until: Instant) -> bool {
        let mut changed = false;
        for source in named {
            changed |= self.sources.get(source).map_or(self.exclude.is_none(), Option::is_none);
            Lease::renew(self.sources.entry(*source).or_default(), until);
        }
        changed
    }

    fn exclude(&mut self, named: &BTreeSet<A>, new_until: Option<Instant>, until: Instant) -> bool {
        let mut changed = self.exclude.is_none();
        self.sources.retain(|source, lease| {
            let keep = named.contains(source);
            changed |= !keep && lease.is_none();
            keep
        });
        self.add_new(named, new_until);
        Lease::renew(&mut self.exclude, until);
        changed
    }

    fn add_new(&mut self, named: &BTreeSet<A>, until: Option<Instant>) {
        for source in named {
            self.sources.entry(*source).or_insert(until.map(Lease::new));
        }
    }

    /// The table's "Send Q(G)" and "Send Q(G,S)", as §6.6.3 spells them out.
    fn start_queries(&mut self, kind: RecordKind, named: &BTreeSet<A>, context: &Context) {
        let sources = self.doubted_sources(kind, named).filter(|it| it.outlasts_queries(context));
        sources.for_each(|lease| lease.start_queries(context));
        if let (RecordKind::ToInclude, Some(lease)) = (kind, &mut self.exclude) {
            lease.start_queries(context);
        }
    }

    /// Ends at once whatever those queries would be about. Returns whether the filter changed.
    fn leave_fast(&mut self, kind: RecordKind, named: &BTreeSet<A>, now: Instant) -> bool {
        self.doubted_sources(kind, named).for_each(|lease| lease.until = now);
        if let (RecordKind::ToInclude, Some(lease)) = (kind, &mut self.exclude) {
            lease.until = now;
        }
        self.expire(now)
    }

    /// The timers of the sources that a record gives up.
    fn doubted_sources(
        &mut self,
        kind: RecordKind,
        named: &BTreeSet<A>,
    ) -> impl Iterator<Item = &mut Lease> {
        let doubted = self.sources.iter_mut().filter(move |(source, _)| match kind {
            RecordKind::Block | RecordKind::ToExclude => named.contains(source),
            RecordKind::ToInclude => !named.contains(source),
            _ => false,
        });
        doubted.filter_map(|(_, lease)| lease.as_mut())
    }

    /// Follows another router's specific query: about the group, if `sources` is empty (§6.6.1).
    pub fn lower_timers(&mut self, sources: &[A], until: Instant) {
        let lower = |lease: &mut Lease| lease.until = lease.until.min(until);
        if sources.is_empty() {
            self.exclude.iter_mut().for_each(lower);
        }
        for source in sources {
            self.sources.get_mut(source).into_iter().flatten().for_each(lower);
        }
    }

    /// §6.3 and §6.5. Returns whether the filter changed.
    pub fn expire(&mut self, now: Instant) -> bool {
        let mut changed = false;
        for lease in self.sources.values_mut().chain([&mut self.exclude]) {
            changed |= lease.take_if(|lease| lease.until <= now).is_some();
        }
        if self.exclude.is_none() {
            self.sources.retain(|_, lease| lease.is_some());
        }
        changed
    }

    /// Counts the queries that are due as sent. Sources go in two, by their S flag (§6.6.3.2).
    pub fn take_queries(&mut self, context: &Context) -> Vec<SpecificQuery<A>> {
        let mut by_flag =
            [false, true].map(|suppress| SpecificQuery { sources: Vec::new(), suppress });
        for (source, lease) in &mut self.sources {
            if let Some(suppress) = lease.as_mut().and_then(|lease| lease.take_query(context)) {
                by_flag[usize::from(suppress)].sources.push(*source);
            }
        }
        let about_sources = by_flag.into_iter().filter(|query| !query.sources.is_empty());
        let about_group = self.exclude.as_mut().and_then(|lease| lease.take_query(context));
        about_sources
            .chain(about_group.map(|suppress| SpecificQuery { sources: Vec::new(), suppress }))
            .collect()
    }
}
