//! The flow table: a seeded hash with linear probing, at most half full.
//!
//! A slot is one cache line. Slots lie in pages and pages in chapters, each behind an `Arc` and
//! copied on write, so that a snapshot is a pointer copy and a change copies one page's path. A
//! chapter also has a byte for each slot. Those fit the processor's cache when the slots do not, and
//! tell which one slot to fetch.

use std::sync::Arc;

use crate::{CounterIndex, FlowKey, Receivers, Sink};

const PAGE_SLOTS: usize = 64;
const CHAPTER_PAGES: usize = 64;
const CHAPTER_SLOTS: usize = PAGE_SLOTS * CHAPTER_PAGES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flow {
    pub key: FlowKey,
    pub receivers: Arc<Receivers>,
    pub counter: CounterIndex,
    /// Whether the control thread knows of this sender on an access port.
    pub source_is_known: bool,
}

#[derive(Clone, Default)]
#[repr(align(64))]
pub(crate) struct Slot(Option<Flow>);

const _: () = assert!(size_of::<Slot>() == 64);

impl Slot {
    #[inline(always)]
    pub(crate) fn holding(&self, key: &FlowKey) -> Option<&Flow> {
        self.0.as_ref().filter(|flow| flow.key == *key)
    }
}

type Page = [Slot; PAGE_SLOTS];

/// Each half is copied only if it changes, since workers then have to fetch it anew.
#[derive(Clone)]
struct Chapter {
    pages: Arc<Apart<[Arc<Page>; CHAPTER_PAGES]>>,
    /// [`VACANT`], or the [`tag`] of a slot's flow. Eight more follow that are never vacant, so that
    /// a word can be read at any slot.
    tags: Arc<Apart<[u8; CHAPTER_SLOTS + 8]>>,
}

/// Out of the cache line of its `Arc`'s count, which every snapshot writes.
#[derive(Clone)]
#[repr(align(128))]
struct Apart<T>(T);

const VACANT: u8 = 0;
const OCCUPIED: u8 = 0x80;

/// From bits that choose neither the slot nor the entropy.
#[inline(always)]
fn tag(hash: u64) -> u8 {
    (hash >> 24) as u8 | OCCUPIED
}

/// Where a key is likely to be, found without reading any slot.
#[derive(Clone, Copy)]
pub(crate) struct Guess<'t> {
    pub slot: &'t Slot,
    /// The key is certainly not in the table.
    pub is_absent: bool,
}

#[derive(Clone)]
pub struct FlowTable {
    /// A power of two in number.
    chapters: Arc<[Chapter]>,
    seeds: [u64; 4],
    len: usize,
    with_source: usize,
}

impl FlowTable {
    /// A secret seed keeps senders from choosing addresses that collide.
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let seeds = std::array::from_fn(|_| random.u64(..));
        Self { chapters: empty_chapters(1), seeds, len: 0, with_source: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = &Flow> {
        flows_of(&self.chapters)
    }

    /// The same for a flow for as long as the table lives, so it also serves as entropy.
    #[inline(always)]
    pub fn hash(&self, key: &FlowKey) -> u64 {
        key.hash(&self.seeds)
    }

    #[inline(always)]
    pub fn get(&self, key: &FlowKey) -> Option<&Flow> {
        self.probe(key, self.hash(key)).1
    }

    /// The most specific entry for a packet.
    #[inline(always)]
    pub(crate) fn lookup(&self, key: &FlowKey) -> Option<&Flow> {
        if self.names_sources()
            && let Some(flow) = self.get(key)
        {
            return Some(flow);
        }
        self.get(&key.any_source())
    }

    /// Whether any entry is for one source.
    #[inline(always)]
    pub(crate) fn names_sources(&self) -> bool {
        self.with_source > 0
    }

    /// Whether any entry is for any source.
    #[inline(always)]
    pub(crate) fn has_wildcards(&self) -> bool {
        self.with_source < self.len
    }

    /// Starts loading what [`Self::guess`] reads, and the slot that it most often gives.
    #[inline(always)]
    pub(crate) fn prepare_guess(&self, hash: u64, sink: &impl Sink) {
        let (chapter, home) = self.home(hash);
        sink.prefetch(&chapter.tags.0[home]);
        sink.prefetch(&chapter.pages.0[home / PAGE_SLOTS][home % PAGE_SLOTS]);
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> (&Chapter, usize) {
        let chapter = (hash as usize / CHAPTER_SLOTS) & (self.chapters.len() - 1);
        (&self.chapters[chapter], hash as usize % CHAPTER_SLOTS)
    }

    /// The first of eight slots that is vacant or has the hash's tag.
    #[inline(always)]
    pub(crate) fn guess(&self, hash: u64) -> Guess<'_> {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        const TOP_BITS: u64 = EACH_BYTE * OCCUPIED as u64;
        let (chapter, home) = self.home(hash);
        let tags =
            chapter.tags.0[home..].first_chunk().copied().map_or(TOP_BITS, u64::from_le_bytes);
        // A borrow can mark a byte wrongly only after one that is marked rightly.
        let differences = tags ^ (EACH_BYTE * u64::from(tag(hash)));
        let same = differences.wrapping_sub(EACH_BYTE) & !differences;
        let stop = ((same | !tags) & TOP_BITS | 1 << 63).trailing_zeros();
        let index = home + stop as usize / 8;
        Guess {
            slot: &chapter.pages.0[index / PAGE_SLOTS % CHAPTER_PAGES][index % PAGE_SLOTS],
            is_absent: tags >> stop & 1 == 0,
        }
    }

    pub fn insert(&mut self, flow: Flow) -> Option<Flow> {
        let (index, old) = self.probe(&flow.key, self.hash(&flow.key));
        if old.is_none() {
            self.len += 1;
            self.with_source += usize::from(flow.key.has_source());
        }
        let old = self.replace(index, Some(flow));
        if self.len * 2 > self.mask() + 1 {
            self.resize(self.chapters.len() * 2);
        }
        old
    }

    pub fn remove(&mut self, key: &FlowKey) -> Option<Flow> {
        let (mut hole, found) = self.probe(key, self.hash(key));
        found?;
        let removed = self.replace(hole, None);
        self.len -= 1;
        self.with_source -= usize::from(key.has_source());

        // Later flows move back into the hole where they may, so that no tombstone is needed.
        let mask = self.mask();
        let mut next = (hole + 1) & mask;
        while let Some(flow) = &self.slot(next).0 {
            let from_home = next.wrapping_sub(self.hash(&flow.key) as usize) & mask;
            if from_home >= next.wrapping_sub(hole) & mask {
                let moved = self.replace(next, None);
                self.replace(hole, moved);
                hole = next;
            }
            next = (next + 1) & mask;
        }
        if self.chapters.len() > 1 && self.len * 16 < mask {
            self.resize(self.chapters.len() / 2);
        }
        removed
    }

    /// The slot where `key` is or would go. It ends because some slot is always empty.
    #[inline(always)]
    fn probe(&self, key: &FlowKey, hash: u64) -> (usize, Option<&Flow>) {
        let mut index = hash as usize;
        loop {
            index &= self.mask();
            match &self.slot(index).0 {
                Some(flow) if flow.key != *key => index += 1,
                found => return (index, found.as_ref()),
            }
        }
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.chapters.len() * CHAPTER_SLOTS - 1
    }

    #[inline(always)]
    fn slot(&self, index: usize) -> &Slot {
        &self.chapters[index / CHAPTER_SLOTS].pages.0[index / PAGE_SLOTS % CHAPTER_PAGES]
            [index % PAGE_SLOTS]
    }

    fn replace(&mut self, index: usize, flow: Option<Flow>) -> Option<Flow> {
        let tag = flow.as_ref().map_or(VACANT, |flow| tag(self.hash(&flow.key)));
        let chapter = &mut Arc::make_mut(&mut self.chapters)[index / CHAPTER_SLOTS];
        if chapter.tags.0[index % CHAPTER_SLOTS] != tag {
            Arc::make_mut(&mut chapter.tags).0[index % CHAPTER_SLOTS] = tag;
        }
        let pages = &mut Arc::make_mut(&mut chapter.pages).0;
        let page = Arc::make_mut(&mut pages[index / PAGE_SLOTS % CHAPTER_PAGES]);
        std::mem::replace(&mut page[index % PAGE_SLOTS].0, flow)
    }

    fn resize(&mut self, chapters: usize) {
        let old = std::mem::replace(&mut self.chapters, empty_chapters(chapters));
        for flow in flows_of(&old) {
            let (index, _) = self.probe(&flow.key, self.hash(&flow.key));
            self.replace(index, Some(flow.clone()));
        }
    }
}

/// All share one empty page until they are written to.
fn empty_chapters(count: usize) -> Arc<[Chapter]> {
    let page = Arc::new(std::array::from_fn(|_| Slot::default()));
    let pages = std::array::from_fn(|_| Arc::clone(&page));
    let mut tags = [VACANT; CHAPTER_SLOTS + 8];
    tags[CHAPTER_SLOTS..].fill(OCCUPIED);
    let chapter = Chapter { pages: Apart(pages).into(), tags: Apart(tags).into() };
    vec![chapter; count].into()
}

fn flows_of(chapters: &[Chapter]) -> impl Iterator<Item = &Flow> {
    let pages = chapters.iter().flat_map(|chapter| &chapter.pages.0);
    pages.flat_map(|page| page.iter()).filter_map(|slot| slot.0.as_ref())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::net::{IpAddr, Ipv4Addr};

    use fanwire_packet::Channel;

    use super::*;

    fn flow(channel: Channel, counter: u32) -> Flow {
        let (receivers, counter) = (Arc::default(), CounterIndex(counter));
        Flow { key: channel.into(), receivers, counter, source_is_known: false }
    }

    fn contents(table: &FlowTable) -> HashMap<Channel, u32> {
        table.iter().map(|flow| (flow.key.channel(), flow.counter.0)).collect()
    }

    #[test]
    fn it_agrees_with_a_map_as_it_grows_and_shrinks_and_snapshots_stand_still() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (FlowTable::new(2), HashMap::new());
        let mut snapshots = Vec::new();
        for step in 0..80_000 {
            let group = Ipv4Addr::from_bits(0xef00_0000 + random.u32(..4_000));
            let source = random.bool().then(|| IpAddr::from([198, 18, 0, 1]));
            let channel = Channel { group: group.into(), source };
            if step < 30_000 && random.u8(..4) > 0 {
                let old = table.insert(flow(channel, step)).map(|flow| flow.counter.0);
                assert_eq!(old, model.insert(channel, step));
            } else {
                let old = table.remove(&channel.into()).map(|flow| flow.counter.0);
                assert_eq!(old, model.remove(&channel));
            }
            if step % 10_000 == 0 {
                snapshots.push((table.clone(), model.clone()));
            }
        }
        assert!(snapshots.iter().any(|(table, _)| table.chapters.len() == 4));
        assert_eq!(table.chapters.len(), 1);
        for (table, model) in snapshots {
            assert_eq!((table.len(), contents(&table)), (model.len(), model));
        }
    }

    #[test]
    fn a_guess_is_nearly_always_right_and_never_denies_a_flow() {
        let channel = |n| Channel::any_source(Ipv4Addr::from_bits(0xef00_0000 + n));
        let mut table = FlowTable::new(4);
        for n in 0..8_000 {
            table.insert(flow(channel(n), n));
        }
        for n in (0..8_000).step_by(8) {
            table.remove(&channel(n).into());
        }
        let is_right = |n: &u32| {
            let key = FlowKey::from(channel(*n));
            let guess = table.guess(table.hash(&key));
            if n.is_multiple_of(8) {
                return guess.is_absent;
            }
            assert!(!guess.is_absent, "{n}");
            guess.slot.holding(&key).is_some()
        };
        let right = (0..8_000).filter(is_right).count();
        assert!(right > 7_800, "{right}");
    }

    #[test]
    fn a_lookup_takes_the_most_specific_entry() {
        let from = |source: u8| Channel::from_source([198, 18, 0, source], [239, 1, 1, 1]);
        let mut table = FlowTable::new(3);
        table.insert(flow(Channel::any_source([239, 1, 1, 1]), 1));
        table.insert(flow(from(1), 2));
        let counter = |key: FlowKey| table.lookup(&key).map(|flow| flow.counter.0);
        assert_eq!(counter(from(1).into()), Some(2));
        assert_eq!(counter(from(2).into()), Some(1));
        assert_eq!(counter(Channel::from_source([198, 18, 0, 1], [239, 1, 1, 2]).into()), None);
    }
}
