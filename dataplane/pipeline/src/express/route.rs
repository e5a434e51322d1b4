//! The neighbours that one BitString leads to, kept for the next packet that has it.

use std::ptr;

use fanwire_packet::PortId;
use fanwire_packet::bier::BierHeader;

use super::Targets;
use crate::bift::{Hop, Set};
use crate::bits::{BierHeaders, Bits};

pub(super) struct Route<'t, const WORDS: usize> {
    /// Absent until a BitString has been followed.
    set: Option<&'t Set>,
    bits: Bits<WORDS>,
    pub hops: Targets<(&'t Hop, &'t [u64; WORDS])>,
    /// The longest payload that all of them take.
    pub mtu: usize,
}

impl<'t, const WORDS: usize> Route<'t, WORDS> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { set: None, bits: Bits::EMPTY, hops: Targets::new(), mtu: 0 }
    }

    /// Returns whether there are bits, and each leads to a neighbour.
    #[inline(always)]
    pub(super) fn follow(&mut self, set: &'t Set, bits: Bits<WORDS>, turn: usize) -> bool {
        if self.set.is_some_and(|known| ptr::eq(known, set)) && self.bits.equals(&bits) {
            return true;
        }
        self.bits = bits;
        self.hops.clear();
        let Some(only) = set.only_hop(&bits) else { return self.find_hops(set, turn) };
        self.hops.push(only);
        (self.set, self.mtu) = (Some(set), only.0.payload_mtu.into());
        true
    }

    #[inline(never)]
    fn find_hops(&mut self, set: &'t Set, turn: usize) -> bool {
        let (mut mtu, mut all_fit) = (u16::MAX, true);
        let all_reachable = set.find_hops(self.bits, |index| {
            let hop = &set.hops[usize::from(index)];
            mtu = mtu.min(hop.payload_mtu);
            all_fit &= self.hops.try_push((hop, &set.masks()[usize::from(index)])).is_ok();
        });
        if turn > 0 && self.hops.len() > 1 {
            let first = turn % self.hops.len();
            self.hops.rotate_left(first);
        }
        let is_plain = all_reachable && all_fit && !self.hops.is_empty();
        (self.set, self.mtu) = (is_plain.then_some(set), mtu.into());
        is_plain
    }

    #[inline(always)]
    pub(super) fn address(
        &self,
        fixed: BierHeader,
        &(hop, mask): &(&'t Hop, &'t [u64; WORDS]),
    ) -> (PortId, BierHeaders<'_, WORDS>) {
        (hop.port, BierHeaders { hop, fixed, bits: &self.bits, mask })
    }
}
