//! A querier with one link, and a record of all that it does. Times are milliseconds from the start.

use std::mem::take;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use fanwire_listeners::{
    Action, Family, Filter, Igmp, LinkConfig, Message, Querier, Query, Record, RecordKind, Version,
};
use fanwire_packet::DropReason;

pub const LINK: u32 = 0;
pub const US: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 10);
pub const HOST: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 100);
pub const GROUP: Ipv4Addr = group(0);
pub const MEMBERSHIP: u64 = 260_000;

pub const CONFIG: LinkConfig<Ipv4Addr> = LinkConfig {
    address: US,
    elect: true,
    mtu: 1500,
    interval: Duration::from_secs(125),
    response: Duration::from_secs(10),
    last_member: Duration::from_secs(1),
    fast_leave: false,
    max_groups: 1000,
    new_per_second: 1000,
};

pub const fn group(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(239, 1, 0, 0).to_bits() + number)
}

pub fn source(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + number)
}

pub fn sources<C: FromIterator<Ipv4Addr>>(numbers: &[u32]) -> C {
    numbers.iter().copied().map(source).collect()
}

pub fn include(numbers: &[u32]) -> Filter<Ipv4Addr> {
    Filter::Include(sources(numbers))
}

pub fn exclude(numbers: &[u32]) -> Filter<Ipv4Addr> {
    Filter::Exclude(sources(numbers))
}

pub fn record(kind: RecordKind, group: Ipv4Addr, numbers: &[u32]) -> Record<Ipv4Addr> {
    Record { kind, group, sources: sources(numbers) }
}

pub fn general_query() -> Query<Ipv4Addr> {
    Query {
        version: Version::V3,
        group: None,
        sources: Vec::new(),
        max_response: CONFIG.response,
        suppress: false,
        robustness: 2,
        interval: CONFIG.interval,
    }
}

pub fn specific_query(numbers: &[u32], suppress: bool) -> Query<Ipv4Addr> {
    let (group, sources, max_response) = (Some(GROUP), sources(numbers), CONFIG.last_member);
    Query { group, sources, max_response, suppress, ..general_query() }
}

pub struct Rig {
    pub querier: Querier<Igmp, u32>,
    pub now: Instant,
    start: Instant,
    pub packets: Vec<Vec<u8>>,
    pub queries: Vec<(u64, Query<Ipv4Addr>)>,
    pub changes: Vec<(u64, Ipv4Addr)>,
    pub refusals: Vec<DropReason>,
}

impl Rig {
    pub fn new(config: LinkConfig<Ipv4Addr>) -> Self {
        let (mut querier, now) = (Querier::new(), Instant::now());
        querier.add_link(LINK, config, now);
        let (packets, queries, changes, refusals) = Default::default();
        Self { querier, now, start: now, packets, queries, changes, refusals }
    }

    pub fn millis(&self) -> u64 {
        (self.now - self.start).as_millis() as u64
    }

    pub fn run_to(&mut self, millis: u64) {
        let end = self.start + Duration::from_millis(millis);
        while let Some(deadline) = self.querier.next_deadline().filter(|due| *due <= end) {
            self.now = deadline;
            self.querier.handle_timeout(deadline);
            self.drain();
        }
        self.now = end;
    }

    pub fn drain(&mut self) {
        while let Some(action) = self.querier.poll_action() {
            match action {
                Action::Send { destination, packet, .. } => {
                    assert_eq!(packet[16..20], destination.octets());
                    let Ok((_, Message::Query(query))) = Igmp::decode(&packet) else {
                        panic!("not a query: {packet:02x?}");
                    };
                    self.queries.push((self.millis(), query));
                    self.packets.push(packet);
                }
                Action::Changed { group, .. } => self.changes.push((self.millis(), group)),
                Action::Refused { reason, .. } => self.refusals.push(reason),
            }
        }
    }

    pub fn hear(&mut self, from: Ipv4Addr, message: Message<Ipv4Addr>) {
        let packet = Igmp::encode(from, &message);
        assert_eq!(self.querier.handle_packet(self.now, LINK, &packet), Ok(()));
        self.drain();
    }

    pub fn report_all(&mut self, records: impl IntoIterator<Item = Record<Ipv4Addr>>) {
        self.hear(HOST, Message::Report(records.into_iter().collect()));
    }

    pub fn report(&mut self, kind: RecordKind, numbers: &[u32]) {
        self.report_all([record(kind, GROUP, numbers)]);
    }

    pub fn filter(&self) -> Filter<Ipv4Addr> {
        self.querier.filter(LINK, GROUP)
    }

    pub fn group_count(&self) -> usize {
        self.querier.groups(self.now).count()
    }

    /// Takes the queries sent so far, and gives the time and the response time of the general ones.
    pub fn take_general(&mut self) -> Vec<(u64, u128)> {
        let general = take(&mut self.queries).into_iter().filter(|sent| sent.1.group.is_none());
        general.map(|(at, query)| (at, query.max_response.as_millis())).collect()
    }

    /// Takes the queries sent so far, and gives the specific ones.
    pub fn take_specific(&mut self) -> Vec<(u64, Query<Ipv4Addr>)> {
        take(&mut self.queries).into_iter().filter(|sent| sent.1.group.is_some()).collect()
    }

    /// Lets every timer run out, and gives each filter that `GROUP` has on the way.
    pub fn decay(&mut self) -> Vec<(u64, Filter<Ipv4Addr>)> {
        let mut filters = Vec::new();
        let end = self.millis() + 2 * MEMBERSHIP;
        while let Some(deadline) = self.querier.next_deadline().filter(|_| self.millis() < end) {
            self.changes.clear();
            self.run_to((deadline - self.start).as_millis() as u64);
            filters.extend(self.changes.iter().map(|(at, _)| (*at, self.filter())));
        }
        filters
    }
}
