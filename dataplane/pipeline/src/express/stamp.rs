//! Headers that are put together once, for all the packets of a train.

use fanwire_packet::PortId;

use crate::Header;

/// A finished header, in three pieces of fixed sizes. The first two overlap. It has 16 to 32 bytes,
/// and `WORDS` words.
#[derive(Clone, Copy)]
pub(super) struct Stamp<const WORDS: usize> {
    front: [u8; 16],
    middle: [u8; 16],
    back: [[u8; 8]; WORDS],
    /// Where `middle` begins.
    gap: u8,
    pub port: PortId,
}

impl<const WORDS: usize> Stamp<WORDS> {
    #[inline(always)]
    pub(super) fn new((port, source): (PortId, impl Header)) -> Self {
        let mut scratch = [[0; 40]; WORDS];
        let header = &mut scratch.as_flattened_mut()[..source.size()];
        source.write(header);
        let gap = header.len() - 16 - WORDS * 8;
        let mut this =
            Self { front: [0; 16], middle: [0; 16], back: [[0; 8]; WORDS], gap: gap as u8, port };
        this.front.copy_from_slice(&header[..16]);
        this.middle.copy_from_slice(&header[gap..][..16]);
        this.back.as_flattened_mut().copy_from_slice(&header[gap + 16..]);
        this
    }
}

impl<const WORDS: usize> Header for Stamp<WORDS> {
    #[inline(always)]
    fn size(&self) -> usize {
        usize::from(self.gap) + 16 + WORDS * 8
    }

    #[inline(always)]
    fn write(&self, out: &mut [u8]) {
        out[..16].copy_from_slice(&self.front);
        let (middle, back) = out[self.gap.into()..].split_at_mut(16);
        middle.copy_from_slice(&self.middle);
        back.copy_from_slice(self.back.as_flattened());
    }
}
