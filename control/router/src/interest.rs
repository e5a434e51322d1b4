//! What the access ports want: their hosts' joins, and their static members.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use fanwire_config::Gateway;
use fanwire_listeners::{Filter, Igmp, LinkConfig, Querier};
use fanwire_packet::{Channel, PortId};

use crate::layout;

/// Between one port's first query and the next's, so that many ports do not fill a queue.
const STAGGER: Duration = Duration::from_micros(200);

type ByGroup = BTreeMap<(IpAddr, PortId), Filter<IpAddr>>;

pub(crate) struct Interest {
    pub querier: Querier<Igmp, PortId>,
    pub ports: Vec<PortId>,
    pub fixed: ByGroup,
    /// The querier's filters merged with the static ones. None is empty.
    merged: ByGroup,
}

impl Interest {
    pub(crate) fn new(config: &Gateway, now: Instant) -> Self {
        let (mut querier, mut ports, mut fixed) = (Querier::new(), Vec::new(), ByGroup::new());
        for (id, access) in layout::access_ports(config) {
            let port = &config.ports[id.index()];
            let link = LinkConfig {
                address: port.addresses.first().map_or(Ipv4Addr::UNSPECIFIED, |it| it.addr()),
                elect: true,
                mtu: port.mtu,
                interval: access.querier.interval,
                response: access.querier.response,
                last_member: access.querier.last_member,
                max_groups: access.limits.groups as usize,
                new_per_second: access.limits.new_per_second,
            };
            querier.add_link(id, link, now + STAGGER * ports.len() as u32);
            ports.push(id);
            for channel in access.members.iter().flat_map(|member| member.channels()) {
                fixed.entry((channel.group, id)).or_default().merge(&match channel.source {
                    Some(source) => Filter::Include([source].into()),
                    None => Filter::Exclude(BTreeSet::new()),
                });
            }
        }
        Self { querier, ports, merged: fixed.clone(), fixed }
    }

    /// Takes up a change that the querier has reported.
    pub(crate) fn refresh(&mut self, port: PortId, group: Ipv4Addr) {
        let key = (group.into(), port);
        let mut filter = self.querier.filter(port, group).map(IpAddr::V4);
        if let Some(fixed) = self.fixed.get(&key) {
            filter.merge(fixed);
        }
        if filter.is_empty() {
            self.merged.remove(&key);
        } else {
            self.merged.insert(key, filter);
        }
    }

    /// Queries every access port about a group. Returns when the last answer is due.
    pub(crate) fn ask(&mut self, now: Instant, group: IpAddr) -> Instant {
        let IpAddr::V4(group) = group else { return now };
        self.ports.iter().map(|port| self.querier.ask(now, *port, group)).max().unwrap_or(now)
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = IpAddr> {
        self.merged.keys().map(|(group, _)| *group)
    }

    /// The ports that get a channel. For "any source" that is those which get unlisted sources.
    pub(crate) fn ports_wanting(&self, channel: Channel) -> impl Iterator<Item = PortId> {
        let wants = move |filter: &Filter<IpAddr>| match channel.source {
            Some(source) => filter.admits(source),
            None => matches!(filter, Filter::Exclude(_)),
        };
        self.filters(channel.group).filter(move |(_, filter)| wants(filter)).map(|(port, _)| port)
    }

    /// The sources that some filter lists, whether to have them or to block them.
    pub(crate) fn listed_sources(&self, group: IpAddr) -> impl Iterator<Item = IpAddr> {
        self.filters(group).flat_map(|(_, filter)| filter.sources().iter().copied())
    }

    pub(crate) fn lists(&self, channel: Channel) -> bool {
        let lists =
            |source| self.filters(channel.group).any(|(_, it)| it.sources().contains(&source));
        channel.source.is_some_and(lists)
    }

    /// What to ask the fabric for: the whole group if any port takes unlisted sources, which the
    /// egress then filters, and otherwise each source.
    pub(crate) fn channels_wanted(&self, group: IpAddr) -> BTreeSet<Channel> {
        let whole = Channel::any_source(group);
        if self.ports_wanting(whole).next().is_some() {
            return [whole].into();
        }
        self.listed_sources(group).map(|source| Channel::from_source(source, group)).collect()
    }

    fn filters(&self, group: IpAddr) -> impl Iterator<Item = (PortId, &Filter<IpAddr>)> {
        let all_ports = (group, PortId(0))..=(group, PortId(u16::MAX));
        self.merged.range(all_ports).map(|((_, port), filter)| (*port, filter))
    }
}
