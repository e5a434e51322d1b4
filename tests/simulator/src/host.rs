//! The host side of IGMPv3 (RFC 3376 §5). It says everything once, so that any loss tells.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use fanwire_listeners::{Filter, Query, Record, RecordKind};

use crate::Lan;

pub struct Host {
    pub lan: Lan,
    pub address: Ipv4Addr,
    /// None is empty.
    filters: BTreeMap<Ipv4Addr, Filter<Ipv4Addr>>,
}

impl Host {
    pub(crate) fn new(lan: Lan, address: Ipv4Addr) -> Self {
        Self { lan, address, filters: BTreeMap::new() }
    }

    pub fn filter(&self, group: Ipv4Addr) -> Filter<Ipv4Addr> {
        self.filters.get(&group).cloned().unwrap_or_default()
    }

    /// Returns the records that tell of the change (§5.1).
    pub(crate) fn listen(
        &mut self,
        group: Ipv4Addr,
        filter: Filter<Ipv4Addr>,
    ) -> Vec<Record<Ipv4Addr>> {
        use Filter::{Exclude, Include};
        let records = match (&self.filter(group), &filter) {
            (Include(_), Exclude(new)) => vec![record(RecordKind::ToExclude, group, new)],
            (Exclude(_), Include(new)) => vec![record(RecordKind::ToInclude, group, new)],
            (Include(from), Include(to)) | (Exclude(to), Exclude(from)) => {
                let changes = [(RecordKind::Allow, to - from), (RecordKind::Block, from - to)];
                let changes = changes.iter().filter(|(_, sources)| !sources.is_empty());
                changes.map(|(kind, sources)| record(*kind, group, sources)).collect()
            }
        };
        if filter.is_empty() {
            self.filters.remove(&group);
        } else {
            self.filters.insert(group, filter);
        }
        records
    }

    /// As after a crash, which sends no leave.
    pub(crate) fn forget(&mut self) {
        self.filters.clear();
    }

    /// §5.2.
    pub(crate) fn answer(&self, query: &Query<Ipv4Addr>) -> Vec<Record<Ipv4Addr>> {
        let asked = match query.group {
            Some(group) => self.filters.range(group..=group),
            None => self.filters.range(..),
        };
        let records = asked.filter_map(|(&group, filter)| match filter {
            _ if !query.sources.is_empty() => {
                let wanted = query.sources.iter().copied().filter(|it| filter.admits(*it));
                let wanted = BTreeSet::from_iter(wanted);
                (!wanted.is_empty()).then(|| record(RecordKind::IsInclude, group, &wanted))
            }
            Filter::Include(sources) => Some(record(RecordKind::IsInclude, group, sources)),
            Filter::Exclude(sources) => Some(record(RecordKind::IsExclude, group, sources)),
        });
        records.collect()
    }
}

fn record(kind: RecordKind, group: Ipv4Addr, sources: &BTreeSet<Ipv4Addr>) -> Record<Ipv4Addr> {
    Record { kind, group, sources: sources.iter().copied().collect() }
}
