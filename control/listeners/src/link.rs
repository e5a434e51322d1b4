//! One link: its groups, its limits and its queries.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use fanwire_packet::{DropReason, TokenBucket};

use crate::agenda::{Agenda, Timer};
use crate::config::Timing;
use crate::election::Election;
use crate::family::GroupKind;
use crate::group::{Context, Group, SpecificQuery};
use crate::schedule::Schedule;
use crate::{
    Action, Family, LinkConfig, MAX_SOURCES_PER_GROUP, Message, Query, Record, RecordKind, Version,
};

/// Allows for a host's coarse timers, and for its answer's way to us.
const ANSWER_MARGIN: Duration = Duration::from_millis(100);

pub(crate) struct Link<F: Family, L> {
    id: L,
    config: LinkConfig<F::Address>,
    election: Election<F::Address>,
    schedule: Schedule,
    new_groups: TokenBucket,
    groups: BTreeMap<F::Address, Group<F::Address>>,
    /// The sum over `groups`.
    source_count: usize,
}

impl<F: Family<Address = A>, L: Copy + Ord, A: Copy + Ord + Into<IpAddr>> Link<F, L> {
    pub fn open(
        id: L,
        config: LinkConfig<A>,
        first_query: Instant,
        agenda: &mut Agenda<L, A>,
    ) -> Self {
        let link = Self {
            id,
            config: config.clamped(),
            election: Election::new(),
            schedule: Schedule::new(first_query),
            new_groups: TokenBucket::new(config.new_per_second, config.new_per_second),
            groups: BTreeMap::new(),
            source_count: 0,
        };
        agenda.reschedule(Timer::Link(id), None, link.deadline());
        link
    }

    pub fn reconfigure(&mut self, now: Instant, config: LinkConfig<A>, agenda: &mut Agenda<L, A>) {
        let (deadline, LinkConfig { max_groups, new_per_second, .. }) = (self.deadline(), config);
        if config.clamped() == (LinkConfig { max_groups, new_per_second, ..self.config }) {
            self.schedule.catch_up(now);
        } else {
            (self.election, self.schedule) = (Election::new(), Schedule::new(now));
        }
        self.config = config.clamped();
        self.new_groups = TokenBucket::new(new_per_second, new_per_second);
        agenda.reschedule(Timer::Link(self.id), deadline, self.deadline());
    }

    pub fn close(self, agenda: &mut Agenda<L, A>) {
        agenda.reschedule(Timer::Link(self.id), self.deadline(), None);
        for (address, group) in self.groups {
            agenda.reschedule(Timer::Group(self.id, address), group.deadline(), None);
            agenda.actions.push_back(Action::Changed { link: self.id, group: address });
        }
    }

    pub fn groups(&self) -> &BTreeMap<A, Group<A>> {
        &self.groups
    }

    pub fn set_address(&mut self, address: A) {
        self.config.address = address;
    }

    pub fn querier(&self) -> A {
        self.election.winner().map_or(self.config.address, |winner| winner.address)
    }

    fn timing(&self) -> Timing {
        self.election.winner().map_or(self.config.timing(), |winner| winner.timing)
    }

    fn deadline(&self) -> Option<Instant> {
        let querier_missed = self.election.winner().map(|winner| winner.until);
        self.schedule.deadline().into_iter().chain(querier_missed).min()
    }

    pub fn handle_link_timer(&mut self, now: Instant, agenda: &mut Agenda<L, A>) {
        if self.election.expire(now) {
            self.schedule.take_over(now);
        }
        if let Some(max_response) = self.schedule.take_due(now, &self.timing()) {
            self.send(Query { max_response, ..self.query(None) }, agenda);
        }
        agenda.reschedule(Timer::Link(self.id), None, self.deadline());
    }

    pub fn handle_group_timer(&mut self, now: Instant, address: A, agenda: &mut Agenda<L, A>) {
        self.update_group(now, address, agenda, |group, _| group.expire(now));
    }

    pub fn handle_message(
        &mut self,
        now: Instant,
        from: A,
        message: Message<A>,
        agenda: &mut Agenda<L, A>,
    ) {
        let deadline = self.deadline();
        let mut hear = |version, record| {
            if let Err(reason) = self.hear_record(now, version, record, agenda) {
                agenda.actions.push_back(Action::Refused { link: self.id, reason });
            }
        };
        // Older messages stand for records without sources (RFC 3376 §7.3.2).
        let bare = |kind, group| Record { kind, group, sources: Vec::new() };
        match message {
            Message::V1Report(group) => hear(Version::V1, bare(RecordKind::IsExclude, group)),
            Message::V2Report(group) => hear(Version::V2, bare(RecordKind::IsExclude, group)),
            Message::Leave(group) => hear(Version::V2, bare(RecordKind::ToInclude, group)),
            Message::Report(all) => all.into_iter().for_each(|record| hear(Version::V3, record)),
            Message::Query(query) if self.config.elect => {
                self.hear_query(now, from, &query, agenda);
            }
            Message::Query(_) => {}
        }
        agenda.reschedule(Timer::Link(self.id), deadline, self.deadline());
    }

    fn hear_query(&mut self, now: Instant, from: A, query: &Query<A>, agenda: &mut Agenda<L, A>) {
        if self.election.hear(now, &self.config, from, query) {
            self.schedule.stand_down(query.group.is_none());
        }
        if let (Some(address), false) = (query.group, query.suppress) {
            self.update_group(now, address, agenda, |group, context| {
                // The sender may give hosts longer to answer than we would.
                let last_member = query.max_response.max(context.timing.last_member);
                let wait = Timing { last_member, ..context.timing }.last_member_time();
                group.lower_timers(&query.sources, now + wait);
                false
            });
        }
    }

    fn hear_record(
        &mut self,
        now: Instant,
        version: Version,
        record: Record<A>,
        agenda: &mut Agenda<L, A>,
    ) -> Result<(), DropReason> {
        if !needs_state::<F>(version, &record)? {
            return Ok(());
        }
        let (kind, mut named) = (record.kind, BTreeSet::from_iter(record.sources));
        let room = if agenda.is_full() {
            0
        } else {
            self.config.max_sources().saturating_sub(self.source_count)
        };
        let is_new = !self.groups.contains_key(&record.group);
        if is_new {
            if !kind.is_exclude() && (kind == RecordKind::Block || named.is_empty()) {
                return Ok(());
            }
            self.admit_group(now, (kind.is_exclude() || room > 0) && !agenda.is_full())?;
            self.groups.insert(record.group, Group::new());
        }
        let in_time = self.meter_sources(now, record.group, kind, &mut named, is_new, room);
        let mut fitted = true;
        self.update_group(now, record.group, agenda, |group, context| {
            if kind == RecordKind::IsExclude {
                group.note_host(version, context);
            }
            if !group.spare_old_hosts(now, kind, &mut named) {
                return false;
            }
            let limit = group.source_count().saturating_add(room).min(MAX_SOURCES_PER_GROUP);
            fitted = group.fit(kind, &mut named, limit);
            group.apply(kind, &named, context)
        });
        if fitted { in_time } else { Err(DropReason::GroupLimit) }
    }

    /// Each source that is asked for becomes a join of its own upstream, so it costs what a group
    /// does. A new group has paid for its first. Those past `room` are left for `Group::fit`.
    fn meter_sources(
        &mut self,
        now: Instant,
        group: A,
        kind: RecordKind,
        named: &mut BTreeSet<A>,
        is_new: bool,
        room: usize,
    ) -> Result<(), DropReason> {
        let Some(group) = self.groups.get(&group) else { return Ok(()) };
        if kind.is_exclude() || kind == RecordKind::Block {
            return Ok(());
        }
        let room = room.min(MAX_SOURCES_PER_GROUP.saturating_sub(group.source_count()));
        let unknown = named.iter().filter(|source| !group.has_source(source));
        let unpaid = Vec::from_iter(unknown.take(room).skip(is_new.into()).copied());
        let Some(first_refused) = unpaid.into_iter().find(|_| !self.new_groups.take(now)) else {
            return Ok(());
        };
        named.retain(|source| *source < first_refused || group.has_source(source));
        Err(self.refuse_for_rate(now))
    }

    /// Room is checked before rate, so that a full link draws no catch-up queries.
    fn admit_group(&mut self, now: Instant, fits: bool) -> Result<(), DropReason> {
        if self.groups.len() >= self.config.max_groups || !fits {
            return Err(DropReason::GroupLimit);
        }
        if self.new_groups.take(now) { Ok(()) } else { Err(self.refuse_for_rate(now)) }
    }

    fn refuse_for_rate(&mut self, now: Instant) -> DropReason {
        if self.config.new_per_second > 0 {
            self.schedule.catch_up(now);
        }
        DropReason::NewPerSecondLimit
    }

    /// Runs `change` on a known group, and sees to all that follows. `change` returns whether it
    /// altered the filter.
    fn update_group(
        &mut self,
        now: Instant,
        address: A,
        agenda: &mut Agenda<L, A>,
        change: impl FnOnce(&mut Group<A>, &Context) -> bool,
    ) {
        let is_querier = self.election.winner().is_none();
        let fast_leave = self.config.fast_leave;
        let context = Context { now, timing: self.timing(), is_querier, fast_leave };
        let Some(group) = self.groups.get_mut(&address) else { return };
        let (old_deadline, old_count) = (group.deadline(), group.source_count());
        if change(group, &context) {
            agenda.actions.push_back(Action::Changed { link: self.id, group: address });
        }
        let queries = group.take_queries(&context);
        let deadline = group.deadline();
        self.source_count = self.source_count - old_count + group.source_count();
        agenda.reschedule(Timer::Group(self.id, address), old_deadline, deadline);
        if deadline.is_none() {
            self.groups.remove(&address);
        }
        for query in queries {
            self.send_specific(address, query, agenda);
        }
    }

    /// Returns how long the answers may take.
    pub fn ask(&self, group: A, agenda: &mut Agenda<L, A>) -> Duration {
        self.send(Query { suppress: true, ..self.query(Some(group)) }, agenda);
        self.config.last_member + ANSWER_MARGIN
    }

    fn send_specific(&self, group: A, specific: SpecificQuery<A>, agenda: &mut Agenda<L, A>) {
        let query = Query { suppress: specific.suppress, ..self.query(Some(group)) };
        if specific.sources.is_empty() {
            return self.send(query, agenda);
        }
        let room = usize::from(self.config.mtu).saturating_sub(F::QUERY_LEN);
        for part in specific.sources.chunks((room / size_of::<A>()).max(1)) {
            self.send(Query { sources: part.to_vec(), ..query }, agenda);
        }
    }

    /// It repeats the elected querier's robustness and interval, since other routers adopt them.
    fn query(&self, group: Option<A>) -> Query<A> {
        let Timing { robustness, interval, last_member, .. } = self.timing();
        Query {
            version: Version::V3,
            group,
            sources: Vec::new(),
            max_response: last_member,
            suppress: false,
            robustness,
            interval,
        }
    }

    fn send(&self, query: Query<A>, agenda: &mut Agenda<L, A>) {
        let message = Message::Query(query);
        agenda.actions.push_back(Action::Send {
            link: self.id,
            destination: F::destination(&message),
            packet: F::encode(self.config.address, &message),
        });
    }
}

/// Checks a record, and tells whether its group is one for which a router keeps state.
fn needs_state<F: Family>(
    version: Version,
    record: &Record<F::Address>,
) -> Result<bool, DropReason> {
    if matches!(record.kind, RecordKind::Unknown(_)) {
        return Err(F::IGNORED);
    }
    match GroupKind::of(record.group.into()).ok_or(F::MALFORMED)? {
        GroupKind::LinkLocal => Ok(false),
        _ if !record.sources.iter().copied().all(F::is_host) => Err(F::MALFORMED),
        // RFC 4604 §3.
        GroupKind::SourceSpecific if version != Version::V3 || record.kind.is_exclude() => {
            Err(F::IGNORED)
        }
        GroupKind::SourceSpecific | GroupKind::AnySource => Ok(true),
    }
}
