//! Our own LSPs: what each fragment holds, and when it is issued (ISO 10589 §7.3.4 to §7.3.7).

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::circuit::Circuit;
use crate::database::{MAX_AGE, MAX_AGE_SECONDS, ZERO_AGE};
use crate::pdu::{
    BIER_PART_LEN, FIRST_PART_EXTRA_LEN, LSP_HEADER_LEN, Neighbor, code, encode_lsp, encode_purge,
    neighbors_len, put_areas_and_protocols, put_neighbors, put_tlv,
};
use crate::space::Space;
use crate::timers::{Timers, jitter};
use crate::{BierConfig, CircuitConfig, Config, Entry, NodeId, SpaceFull, SpaceUsed};

/// RFC 3719 §5.
const MAX_LSP_LEN: usize = 1492;
/// Enough for all that fragment 0 must hold.
const MIN_LSP_LEN: usize = 512;
/// Changes that follow an issue this closely wait, and go out together.
const BATCH: Duration = Duration::from_millis(5);
const REFRESH: Duration = Duration::from_secs(900);
/// After a restart a fragment is outbid once or twice. So many times in a row, each within
/// `CONTEST_WINDOW` of the last, means a twin, and we answer more slowly to spare the network.
const CONTESTED_AFTER: u32 = 5;
const CONTEST_WINDOW: Duration = Duration::from_secs(10);
const CONTEST_PAUSE: Duration = Duration::from_secs(2);
/// Time for every copy with the last sequence number to go (ISO 10589 §7.3.16.1).
pub const EXHAUSTED_FOR: Duration = MAX_AGE.saturating_add(ZERO_AGE);

pub struct Origin {
    id: NodeId,
    bier: BierConfig,
    /// The TLVs with which fragment 0 begins.
    identity: Vec<u8>,
    space: Space,
    fragments: Vec<Fragment>,
    /// When each fragment that is in use is next issued.
    due: Timers<u8>,
    next_batch: Instant,
}

#[derive(Default)]
struct Fragment {
    /// The circuits whose neighbours it lists. Their room is kept whether they are up or not.
    circuits: Range<usize>,
    /// The highest that we have issued or seen.
    sequence: u32,
    is_changed: bool,
    is_exhausted: bool,
    silent_until: Option<Instant>,
    /// How many times in a row, and when last.
    outbid: Option<(u32, Instant)>,
}

pub enum Issue {
    Lsp(Vec<u8>),
    /// The purge of a fragment that has used its last sequence number.
    Exhausted(Vec<u8>),
}

/// What becomes of a fragment of ours when the network holds a newer version.
#[derive(PartialEq, Eq)]
pub enum Reclaim {
    Reissued,
    /// Reissued, but another router seems to be doing the same.
    Contested,
    NotInUse,
}

impl Origin {
    pub fn new(config: &Config, now: Instant) -> Self {
        let smallest = config.circuits.iter().map(CircuitConfig::max_pdu_len).min();
        let room = smallest.unwrap_or(MAX_LSP_LEN).clamp(MIN_LSP_LEN, MAX_LSP_LEN) - LSP_HEADER_LEN;
        let identity = identity(config);
        let mut free = [room; 256];
        free[0] -= identity.len() + BIER_PART_LEN + FIRST_PART_EXTRA_LEN;
        let mut unplaced = 0..config.circuits.len();
        let fragments = free.each_mut().map(|free| {
            let count = (1..=unplaced.len()).take_while(|&n| neighbors_len(n) <= *free).count();
            *free -= neighbors_len(count);
            unplaced.start += count;
            Fragment { circuits: unplaced.start - count..unplaced.start, ..Fragment::default() }
        });
        let mut origin = Self {
            id: config.system_id.node(),
            bier: config.bier,
            identity,
            space: Space::new(free.into_iter()),
            fragments: fragments.into(),
            due: Timers::default(),
            next_batch: now,
        };
        origin.mark_changed(now, 0);
        origin
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.space.entries()
    }

    pub fn space_used(&self) -> SpaceUsed {
        self.space.used()
    }

    pub fn advertise(&mut self, now: Instant, entry: Entry) -> Result<(), SpaceFull> {
        let is_open = |number| !self.fragments[usize::from(number)].is_exhausted;
        if let Some(number) = self.space.insert(entry, is_open)? {
            self.mark_changed(now, number);
        }
        Ok(())
    }

    pub fn withdraw(&mut self, now: Instant, entry: Entry) {
        if let Some(number) = self.space.remove(entry) {
            self.mark_changed(now, number);
        }
    }

    pub fn circuit_changed(&mut self, now: Instant, circuit: usize) {
        let lists_it = |fragment: &Fragment| fragment.circuits.contains(&circuit);
        if let Some(number) = self.fragments.iter().position(lists_it) {
            self.mark_changed(now, number as u8);
        }
    }

    /// Makes the fragment's next version follow `sequence` (ISO 10589 §7.3.16.1).
    pub fn reclaim(&mut self, now: Instant, number: u8, sequence: u32) -> Reclaim {
        let fragment = &mut self.fragments[usize::from(number)];
        if fragment.is_exhausted {
            return Reclaim::NotInUse;
        }
        fragment.sequence = fragment.sequence.max(sequence);
        if self.due.get(number).is_none() {
            return Reclaim::NotInUse;
        }
        if fragment.is_changed {
            return Reclaim::Reissued;
        }
        let recent = fragment.outbid.filter(|&(_, last)| now < last + CONTEST_WINDOW);
        let times = recent.map_or(1, |(times, _)| times.saturating_add(1));
        fragment.outbid = Some((times, now));
        let is_contested = times >= CONTESTED_AFTER;
        fragment.silent_until = is_contested.then(|| now + CONTEST_PAUSE);
        self.mark_changed(now, number);
        if is_contested { Reclaim::Contested } else { Reclaim::Reissued }
    }

    fn mark_changed(&mut self, now: Instant, number: u8) {
        let fragment = &mut self.fragments[usize::from(number)];
        if !std::mem::replace(&mut fragment.is_changed, true) {
            let at = now.max(self.next_batch).max(fragment.silent_until.unwrap_or(now));
            self.due.set(number, at);
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.due.next_deadline()
    }

    /// The next fragment that is due, for a change or a refresh.
    pub fn issue(
        &mut self,
        now: Instant,
        circuits: &[Circuit],
        rng: &mut fastrand::Rng,
    ) -> Option<Issue> {
        let number = self.due.pop_due(now)?;
        let (id, tlvs) = (self.id.lsp(number), self.tlvs(number, circuits));
        let fragment = &mut self.fragments[usize::from(number)];
        fragment.is_exhausted = false;
        if std::mem::take(&mut fragment.is_changed) {
            self.next_batch = now + BATCH;
        } else if tlvs.is_empty() {
            // Not purged as soon as it empties, since the next join would only bring it back.
            return Some(Issue::Lsp(encode_purge(id, fragment.sequence)));
        }
        let Some(sequence) = fragment.sequence.checked_add(1) else {
            (fragment.sequence, fragment.is_exhausted) = (0, true);
            fragment.silent_until = Some(now + EXHAUSTED_FOR);
            self.mark_changed(now, number);
            return Some(Issue::Exhausted(encode_purge(id, u32::MAX)));
        };
        fragment.sequence = sequence;
        self.due.set(number, now + jitter(REFRESH, rng));
        Some(Issue::Lsp(encode_lsp(id, sequence, MAX_AGE_SECONDS, &tlvs)))
    }

    fn tlvs(&self, number: u8, circuits: &[Circuit]) -> Vec<u8> {
        let mut tlvs = if number == 0 { self.identity.clone() } else { Vec::new() };
        let listed = &circuits[self.fragments[usize::from(number)].circuits.clone()];
        let neighbors: Vec<_> = (listed.iter().filter_map(Circuit::link))
            .map(|link| Neighbor { id: link.neighbor.node(), metric: link.metric })
            .collect();
        put_neighbors(&mut tlvs, &neighbors);
        self.space.encode(number, &self.bier, &mut tlvs);
        tlvs
    }
}

fn identity(config: &Config) -> Vec<u8> {
    let mut tlvs = Vec::new();
    put_areas_and_protocols(&mut tlvs, &config.area);
    if !config.hostname.is_empty() {
        put_tlv(&mut tlvs, code::HOSTNAME, |out| out.extend(config.hostname.bytes().take(255)));
    }
    put_tlv(&mut tlvs, code::IPV4_ADDRESSES, |out| out.extend(config.bier.prefix.octets()));
    tlvs
}
