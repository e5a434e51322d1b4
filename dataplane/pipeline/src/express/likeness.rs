//! Comparing headers sixteen bytes at a time, with some fields left out.

use wide::u8x16;

use super::field;

/// Which of the first `LENGTH` bytes, 16 or more, have to be the same.
pub(super) struct Likeness<const LENGTH: usize>([u8; LENGTH]);

impl<const LENGTH: usize> Likeness<LENGTH> {
    pub(super) const WHOLE: Self = Self([0xff; LENGTH]);

    /// Leaves out the two bytes at `at`.
    pub(super) const fn but_for(mut self, at: usize) -> Self {
        (self.0[at], self.0[at + 1]) = (0, 0);
        self
    }

    /// And the checksum that changes with it, of the IP header at `at`.
    pub(super) const fn but_for_identification(self, at: usize) -> Self {
        self.but_for(at + 4).but_for(at + 10)
    }

    #[inline(always)]
    pub(super) fn holds(&self, a: &[u8], b: &[u8]) -> bool {
        let mut differences = u8x16::ZERO;
        for piece in 0..LENGTH.div_ceil(16) {
            let of = |bytes| u8x16::from_array(field(bytes, (16 * piece).min(LENGTH - 16)));
            differences |= (of(a) ^ of(b)) & of(&self.0);
        }
        differences == u8x16::ZERO
    }
}
