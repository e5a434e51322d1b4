//! The listeners on the access ports, which are all in the public network.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Instant;

use fanwire_config::{Access, Gateway, Member};
use fanwire_listeners::LinkConfig;
use fanwire_packet::{Channel, PortId};

use crate::interest::Interest;
use crate::layout;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Public;

pub(crate) struct AccessPorts {
    pub interest: Interest<Public, PortId>,
    pub ports: Vec<PortId>,
}

impl AccessPorts {
    /// Also returns the groups that have static members.
    pub(crate) fn new(config: &Gateway, now: Instant) -> (Self, BTreeSet<IpAddr>) {
        let (mut interest, mut ports) = (Interest::new(), Vec::new());
        for (id, access) in layout::access_ports(config) {
            interest.add_link(now, (Public, id), link(config, id, access));
            ports.push(id);
        }
        let groups = interest.set_static(Public, members(config));
        (Self { interest, ports }, groups)
    }

    /// Returns the groups whose static members may have changed.
    pub(crate) fn reconfigure(
        &mut self,
        now: Instant,
        old: &Gateway,
        new: &Gateway,
        moved: &[PortId],
    ) -> BTreeSet<IpAddr> {
        let mut members_changed = false;
        for ((id, before), (_, after)) in layout::access_ports(old).zip(layout::access_ports(new)) {
            let (querier, settings) = (&mut self.interest.querier, link(new, id, after));
            if moved.contains(&id) {
                // Its listeners are on the LAN that it has left.
                querier.add_link((Public, id), settings, now);
            } else if settings != link(old, id, before) {
                querier.reconfigure(now, (Public, id), settings);
            }
            members_changed |= before.members != after.members;
        }
        match members_changed {
            true => self.interest.set_static(Public, members(new)),
            false => BTreeSet::new(),
        }
    }

    /// Queries every access port about a group. Returns when the last answer is due.
    pub(crate) fn ask(&mut self, now: Instant, group: IpAddr) -> Instant {
        let (IpAddr::V4(group), querier) = (group, &mut self.interest.querier) else { return now };
        self.ports.iter().map(|port| querier.ask(now, (Public, *port), group)).max().unwrap_or(now)
    }

    /// What to ask the fabric for: the whole group if any port takes unlisted sources, which the
    /// egress then filters, and otherwise each source.
    pub(crate) fn channels_wanted(&self, group: IpAddr) -> BTreeSet<Channel> {
        let whole = Channel::any_source(group);
        if self.interest.links_wanting(Public, whole).next().is_some() {
            return [whole].into();
        }
        self.interest.listed(Public, group).collect()
    }
}

fn link(config: &Gateway, id: PortId, access: &Access) -> LinkConfig<Ipv4Addr> {
    let port = &config.ports[id.index()];
    LinkConfig {
        address: port.addresses.first().map_or(Ipv4Addr::UNSPECIFIED, |it| it.addr()),
        elect: true,
        mtu: port.mtu,
        interval: access.querier.interval,
        response: access.querier.response,
        last_member: access.querier.last_member,
        fast_leave: access.querier.fast_leave,
        max_groups: access.limits.groups as usize,
        new_per_second: access.limits.new_per_second,
    }
}

fn members(config: &Gateway) -> impl Iterator<Item = (PortId, Channel)> {
    layout::access_ports(config).flat_map(|(id, access)| {
        access.members.iter().flat_map(Member::channels).map(move |channel| (id, channel))
    })
}
