//! Where in our 256 fragments each of our membership entries lies. An entry never moves.

use std::collections::BTreeMap;

use crate::pdu::{BIER_PART_LEN, FIRST_PART_EXTRA_LEN, MAX_TLV_LEN, put_bier_part};
use crate::{BierConfig, Entry, EntryKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this router's LSPs have no room for another membership entry")]
pub struct SpaceFull;

/// Of the bytes that this router's LSPs have for membership entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpaceUsed {
    pub used: usize,
    pub capacity: usize,
}

pub struct Space {
    capacity: usize,
    fragments: Vec<Fragment>,
    placed: BTreeMap<Entry, u8>,
}

struct Fragment {
    free: usize,
    parts: Vec<Part>,
}

/// One TLV's worth of entries, under a repeat of the prefix.
struct Part {
    /// The part with the encapsulation, which stays even when it is empty.
    is_first: bool,
    entries: Vec<Entry>,
    len: usize,
    /// How much of `len` is leaves.
    evictable: usize,
}

impl Space {
    /// Takes the bytes that each fragment has to spare, after the first part in fragment 0.
    pub fn new(free: impl Iterator<Item = usize>) -> Self {
        let mut fragments: Vec<_> = free.map(|free| Fragment { free, parts: Vec::new() }).collect();
        let len = BIER_PART_LEN + FIRST_PART_EXTRA_LEN;
        fragments[0].parts.push(Part { is_first: true, entries: Vec::new(), len, evictable: 0 });
        let capacity = fragments.iter().map(|fragment| fragment.free).sum();
        Self { capacity, fragments, placed: BTreeMap::new() }
    }

    pub fn used(&self) -> SpaceUsed {
        let free: usize = self.fragments.iter().map(|fragment| fragment.free).sum();
        SpaceUsed { used: self.capacity - free, capacity: self.capacity }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.placed.keys().copied()
    }

    /// Returns the fragment that changed, if any. A new entry goes to the first open one with room.
    pub fn insert(
        &mut self,
        entry: Entry,
        is_open: impl Fn(u8) -> bool,
    ) -> Result<Option<u8>, SpaceFull> {
        if self.placed.contains_key(&entry) {
            return Ok(None);
        }
        let number = match entry.opposite().and_then(|old| self.placed.remove_entry(&old)) {
            Some((old, number)) => {
                self.fragments[usize::from(number)].replace(old, entry);
                number
            }
            None => self.place(entry, is_open).ok_or(SpaceFull)?,
        };
        self.placed.insert(entry, number);
        Ok(Some(number))
    }

    fn place(&mut self, entry: Entry, is_open: impl Fn(u8) -> bool) -> Option<u8> {
        let len = entry.encoded_len();
        let first_where = |fits: fn(&Fragment, usize) -> bool| {
            let mut fragments = (0..=u8::MAX).zip(&self.fragments);
            fragments.find(|&(number, fragment)| fits(fragment, len) && is_open(number))
        };
        let may_evict = entry.kind != EntryKind::Leave;
        let (number, _) = first_where(Fragment::fits)
            .or_else(|| first_where(Fragment::fits_without_leaves).filter(|_| may_evict))?;
        while !self.fragments[usize::from(number)].fits(len) {
            self.remove(self.fragments[usize::from(number)].first_leave()?);
        }
        self.fragments[usize::from(number)].add(entry);
        Some(number)
    }

    /// Returns the fragment that changed, if any.
    pub fn remove(&mut self, entry: Entry) -> Option<u8> {
        let number = self.placed.remove(&entry)?;
        self.fragments[usize::from(number)].remove(entry);
        Some(number)
    }

    pub fn encode(&self, fragment: u8, bier: &BierConfig, out: &mut Vec<u8>) {
        for part in &self.fragments[usize::from(fragment)].parts {
            put_bier_part(out, bier, part.is_first, &part.entries);
        }
    }
}

impl Fragment {
    fn fits(&self, len: usize) -> bool {
        self.free >= len && has_room(self.free, self.parts.iter().map(|part| part.len), len)
    }

    fn fits_without_leaves(&self, len: usize) -> bool {
        let free = self.free + self.parts.iter().map(|part| part.evictable).sum::<usize>();
        free >= len && has_room(free, self.parts.iter().map(|part| part.len - part.evictable), len)
    }

    fn first_leave(&self) -> Option<Entry> {
        let mut entries = self.parts.iter().flat_map(|part| &part.entries);
        entries.find(|entry| entry.kind == EntryKind::Leave).copied()
    }

    fn add(&mut self, entry: Entry) {
        let len = entry.encoded_len();
        let index = self.parts.iter().position(|part| part.len + len <= MAX_TLV_LEN);
        let index = index.unwrap_or_else(|| {
            self.free -= BIER_PART_LEN;
            let entries = Vec::new();
            self.parts.push(Part { is_first: false, entries, len: BIER_PART_LEN, evictable: 0 });
            self.parts.len() - 1
        });
        let part = &mut self.parts[index];
        part.entries.push(entry);
        part.len += len;
        part.evictable += evictable_len(entry);
        self.free -= len;
    }

    fn replace(&mut self, old: Entry, new: Entry) {
        let Some((index, at)) = self.locate(old) else { return };
        let part = &mut self.parts[index];
        part.entries[at] = new;
        part.evictable = part.evictable + evictable_len(new) - evictable_len(old);
    }

    fn remove(&mut self, entry: Entry) {
        let Some((index, at)) = self.locate(entry) else { return };
        let part = &mut self.parts[index];
        part.entries.remove(at);
        part.len -= entry.encoded_len();
        part.evictable -= evictable_len(entry);
        self.free += entry.encoded_len();
        if part.entries.is_empty() && !part.is_first {
            self.free += self.parts.remove(index).len;
        }
    }

    /// The part, and the place within it.
    fn locate(&self, entry: Entry) -> Option<(usize, usize)> {
        self.parts.iter().enumerate().find_map(|(index, part)| {
            part.entries.iter().position(|&held| held == entry).map(|at| (index, at))
        })
    }
}

/// Whether `len` bytes, no more than are free, can go in a new part or in one of these lengths.
fn has_room(free: usize, mut parts: impl Iterator<Item = usize>, len: usize) -> bool {
    free >= BIER_PART_LEN + len || parts.any(|part| part + len <= MAX_TLV_LEN)
}

fn evictable_len(entry: Entry) -> usize {
    if entry.kind == EntryKind::Leave { entry.encoded_len() } else { 0 }
}
