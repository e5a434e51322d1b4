//! The Ethernet header that the frames of a run have in common.

use fanwire_packet::ethernet::{self, Ethernet};
use fanwire_packet::{MacAddr, PortId};

use super::word;

/// Where the word begins that ends with a tagged frame's type.
const TYPES_AT: usize = ethernet::TAGGED_HEADER_LEN - 8;

/// The bits of a word that matter, and what they have to be.
#[derive(Clone, Copy)]
struct Pattern {
    mask: u64,
    value: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Door {
    pub port: PortId,
    is_tagged: bool,
    destination: Pattern,
    /// The VLAN and the Ethertype.
    types: Pattern,
}

impl Door {
    /// For frames like `first` that are sent to any group.
    #[inline(always)]
    pub(super) fn for_groups(port: PortId, first: &Ethernet) -> Self {
        Self::new(port, Pattern { mask: 1, value: 1 }, first)
    }

    /// For frames like `first` that are sent to `mac`.
    #[inline(always)]
    pub(super) fn for_mac(
        port: PortId,
        MacAddr([a, b, c, d, e, f]): MacAddr,
        first: &Ethernet,
    ) -> Self {
        let value = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]);
        Self::new(port, Pattern { mask: u64::MAX >> 16, value }, first)
    }

    #[inline(always)]
    fn new(port: PortId, destination: Pattern, first: &Ethernet) -> Self {
        let is_tagged = first.header_len != ethernet::HEADER_LEN;
        let on_the_wire = |[a, b, c]: [u16; 3]| {
            (u64::from(a) << 32 | u64::from(b) << 16 | u64::from(c)).swap_bytes()
        };
        let (mask, value) = match is_tagged {
            true => ([0xffff, 0x0fff, 0xffff], [ethernet::VLAN, first.vlan, first.ethertype]),
            false => ([0xffff, 0, 0], [first.ethertype, 0, 0]),
        };
        let types = Pattern { mask: on_the_wire(mask), value: on_the_wire(value) };
        Self { port, is_tagged, destination, types }
    }

    /// Where what follows the Ethernet header begins.
    #[inline(always)]
    pub(super) fn start(&self) -> usize {
        if self.is_tagged { ethernet::TAGGED_HEADER_LEN } else { ethernet::HEADER_LEN }
    }

    /// What follows the Ethernet header, if the frame is one of the run's.
    #[inline(always)]
    pub(super) fn open<'f>(&self, frame: &'f [u8]) -> Option<&'f [u8]> {
        let head = frame.first_chunk::<{ ethernet::TAGGED_HEADER_LEN }>()?;
        let fits = |pattern: Pattern, at| word(head, at) & pattern.mask == pattern.value;
        (fits(self.destination, 0) && fits(self.types, TYPES_AT)).then(|| &frame[self.start()..])
    }
}
