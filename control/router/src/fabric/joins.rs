//! What other routers have joined.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use fanwire_config::Bier;
use fanwire_isis::{self as isis, SystemId};
use fanwire_packet::{BfrId, Channel};

use super::in_group;

/// A router that wants a channel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Joiner {
    Static(BfrId),
    Advertised(SystemId),
}

#[derive(Default)]
pub(crate) struct RemoteJoins {
    joiners: BTreeMap<Channel, BTreeSet<Joiner>>,
    /// Of the routers that are reachable and have one.
    bfr_ids: HashMap<SystemId, BfrId>,
}

impl RemoteJoins {
    /// Replaces the flows of `bier.static`. Returns the channels of the old and the new.
    pub(crate) fn set_static(&mut self, bier: &Bier) -> BTreeSet<Channel> {
        let mut channels = BTreeSet::new();
        self.joiners.retain(|channel, joiners| {
            joiners.retain(|joiner| matches!(joiner, Joiner::Advertised(_)));
            channels.extend(joiners.is_empty().then_some(*channel));
            !joiners.is_empty()
        });
        for flow in bier.static_table.iter().flat_map(|table| &table.flows) {
            let others =
                || flow.bfr_ids.iter().filter(|id| Some(*id) != bier.bfr_id).map(Joiner::Static);
            for channel in flow.channels() {
                self.joiners.entry(channel).or_default().extend(others());
                channels.insert(channel);
            }
        }
        channels
    }

    pub(crate) fn set(&mut self, channel: Channel, router: SystemId, present: bool) {
        let joiners = self.joiners.entry(channel).or_default();
        if present {
            joiners.insert(Joiner::Advertised(router));
        } else {
            joiners.remove(&Joiner::Advertised(router));
        }
        if joiners.is_empty() {
            self.joiners.remove(&channel);
        }
    }

    /// Takes up new routes. Returns the channels whose routers they change, which a mere change of
    /// path leaves empty.
    pub(crate) fn renumber(&mut self, routes: &[isis::Route]) -> Vec<Channel> {
        let numbered = routes.iter().filter_map(|route| Some((route.system_id, route.bfr_id?)));
        let before = std::mem::replace(&mut self.bfr_ids, numbered.collect());
        if before == self.bfr_ids {
            return Vec::new();
        }
        let has_changed = |joiner: &Joiner| matches!(joiner, Joiner::Advertised(it) if before.get(it) != self.bfr_ids.get(it));
        let changed = self.joiners.iter().filter(|(_, joiners)| joiners.iter().any(has_changed));
        changed.map(|(channel, _)| *channel).collect()
    }

    /// Those that joined the channel itself, and those that joined its whole group.
    pub(crate) fn routers_wanting(&self, channel: Channel) -> impl Iterator<Item = BfrId> {
        let joined = channel.and_its_group();
        joined.filter_map(|it| self.joiners.get(&it)).flatten().filter_map(|joiner| match joiner {
            Joiner::Static(id) => Some(*id),
            Joiner::Advertised(router) => self.bfr_ids.get(router).copied(),
        })
    }

    pub(crate) fn contains(&self, channel: Channel) -> bool {
        self.joiners.contains_key(&channel)
    }

    pub(crate) fn channels_of(&self, group: IpAddr) -> impl Iterator<Item = Channel> {
        in_group(&self.joiners, group).map(|(channel, _)| *channel)
    }
}
