//! Other routers' entries: for each usable router, the set that its live fragments hold.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Occupied;
use std::net::IpAddr;

use fanwire_packet::Channel;

use crate::database::{Database, StoredLsp};
use crate::pdu::Lsp;
use crate::{Action, BierConfig, Entry, EntryKind, Route, SystemId};

pub struct Membership {
    bier: BierConfig,
    routers: BTreeMap<SystemId, Router>,
}

struct Router {
    /// Only entries under this prefix count.
    prefix: IpAddr,
    /// How many times each occurs.
    entries: BTreeMap<Entry, u32>,
}

/// Additions come first, so that a flow is not taken down just to be put up again.
#[derive(Default)]
struct Changes {
    added: Vec<(SystemId, Entry)>,
    removed: Vec<(SystemId, Entry)>,
}

impl Membership {
    pub fn new(bier: BierConfig) -> Self {
        Self { bier, routers: BTreeMap::new() }
    }

    pub fn entries(&self) -> impl Iterator<Item = (SystemId, Entry)> {
        let routers = self.routers.iter();
        routers.flat_map(|(&id, router)| router.entries.keys().map(move |&entry| (id, entry)))
    }

    pub fn entries_about(&self, group: IpAddr) -> impl Iterator<Item = (SystemId, Entry)> {
        let first =
            Entry { channel: Channel::any_source(group), vni: None, kind: EntryKind::Query };
        self.routers.iter().flat_map(move |(&id, router)| {
            let from_first = router.entries.range(first..).map(move |(&entry, _)| (id, entry));
            from_first.take_while(move |(_, entry)| entry.channel.group == group)
        })
    }

    /// Follows one fragment to its next version, without looking at any other.
    pub fn replace_fragment(&mut self, old: Option<&StoredLsp>, new: &Lsp<'_>) -> Vec<Action> {
        let node = new.summary.id.node();
        let Some(router) = self.routers.get_mut(&node.system).filter(|_| node.is_router()) else {
            return Vec::new();
        };
        let read = |lsp: Option<&Lsp<'_>>| -> Vec<Entry> {
            lsp.into_iter().flat_map(|lsp| entries_in(lsp, router.prefix, self.bier)).collect()
        };
        let old = read(old.and_then(StoredLsp::live).as_ref());
        let new = read(Some(new).filter(|lsp| !lsp.summary.is_purge()));
        let (old, new) = without_common_ends(&old, &new);
        let of_router = |&entry| (node.system, entry);
        let added = new.iter().filter(|&&entry| router.add(entry)).map(of_router).collect();
        let removed = old.iter().filter(|&&entry| router.remove(entry)).map(of_router).collect();
        Changes { added, removed }.into_actions()
    }

    /// Takes in the routers that have come within reach, and drops those that have left it.
    pub fn follow_routes<'a>(
        &mut self,
        routes: impl Iterator<Item = &'a Route>,
        database: &Database,
    ) -> Vec<Action> {
        let mut before = std::mem::take(&mut self.routers);
        let mut changes = Changes::default();
        for &Route { system_id: id, prefix, .. } in routes {
            let router = match before.remove(&id) {
                Some(router) if router.prefix == prefix => router,
                old => {
                    let mut router = Router { prefix, entries: BTreeMap::new() };
                    for lsp in database.fragments(id.node()).filter_map(StoredLsp::live) {
                        entries_in(&lsp, prefix, self.bier).for_each(|entry| _ = router.add(entry));
                    }
                    changes.compare(
                        id,
                        &old.map(|old| old.entries).unwrap_or_default(),
                        &router.entries,
                    );
                    router
                }
            };
            self.routers.insert(id, router);
        }
        for (id, gone) in before {
            changes.compare(id, &gone.entries, &BTreeMap::new());
        }
        changes.into_actions()
    }
}

impl Router {
    /// Returns whether it is the first occurrence.
    fn add(&mut self, entry: Entry) -> bool {
        let count = self.entries.entry(entry).or_default();
        *count += 1;
        *count == 1
    }

    /// Returns whether it was the last occurrence.
    fn remove(&mut self, entry: Entry) -> bool {
        let Occupied(mut count) = self.entries.entry(entry) else { return false };
        *count.get_mut() -= 1;
        let was_last = *count.get() == 0;
        if was_last {
            count.remove();
        }
        was_last
    }
}

impl Changes {
    fn compare(&mut self, id: SystemId, old: &BTreeMap<Entry, u32>, new: &BTreeMap<Entry, u32>) {
        self.added.extend(new.keys().filter(|entry| !old.contains_key(entry)).map(|&e| (id, e)));
        self.removed.extend(old.keys().filter(|entry| !new.contains_key(entry)).map(|&e| (id, e)));
    }

    fn into_actions(self) -> Vec<Action> {
        let action = |present| move |(router, entry)| Action::Entry { router, entry, present };
        let added = self.added.into_iter().map(action(true));
        added.chain(self.removed.into_iter().map(action(false))).collect()
    }
}

fn entries_in(lsp: &Lsp<'_>, prefix: IpAddr, bier: BierConfig) -> impl Iterator<Item = Entry> {
    lsp.prefixes()
        .filter(move |part| part.topology == 0 && part.net == prefix.into())
        .flat_map(|part| part.bier_infos())
        .filter(move |info| info.sub_domain == bier.sub_domain)
        .flat_map(|info| info.tlvs)
        .filter_map(move |tlv| Entry::decode(tlv, bier.codes))
}

/// A new version mostly differs in one place, and this spares the rest a look-up each.
fn without_common_ends<'a>(old: &'a [Entry], new: &'a [Entry]) -> (&'a [Entry], &'a [Entry]) {
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    (&old[..old.len() - tail], &new[..new.len() - tail])
}
