//! BitStrings, and where a router's bit lies in one (RFC 8279 §3).

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BfrId, InvalidValue};

/// A power of two from 64 to 4096 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct BitStringLength(u16);

impl BitStringLength {
    /// The length that every BIER router supports.
    pub const DEFAULT: Self = Self(256);

    pub fn new(bits: u16) -> Option<Self> {
        (bits.is_power_of_two() && (64..=4096).contains(&bits)).then_some(Self(bits))
    }

    /// RFC 8296 §2.1.2: 1 is 64 bits, 7 is 4096.
    pub fn from_code(code: u8) -> Option<Self> {
        (1..=7).contains(&code).then(|| Self(32 << code))
    }

    #[inline]
    pub fn code(self) -> u8 {
        self.0.trailing_zeros() as u8 - 5
    }

    #[inline]
    pub fn bits(self) -> u16 {
        self.0
    }

    #[inline]
    pub fn bytes(self) -> usize {
        usize::from(self.0 / 8)
    }

    #[inline]
    pub fn words(self) -> usize {
        usize::from(self.0 / 64)
    }

    /// The router's set, and its bit in that set, counted from 1.
    pub fn locate(self, id: BfrId) -> (u16, u16) {
        ((id.get() - 1) / self.0, (id.get() - 1) % self.0 + 1)
    }

    /// The inverse of [`Self::locate`].
    pub fn bfr_id(self, set: u16, bit: u16) -> Option<BfrId> {
        set.checked_mul(self.0)?.checked_add(bit).and_then(BfrId::new)
    }

    /// Where a bit lies in [`BitString::words`], as 64 × word + bit in the word.
    pub fn position(self, bit: u16) -> usize {
        let index = usize::from(bit - 1);
        (self.bytes() - 1 - index / 8) * 8 + index % 8
    }
}

impl TryFrom<i64> for BitStringLength {
    type Error = InvalidValue;

    fn try_from(bits: i64) -> Result<Self, InvalidValue> {
        u16::try_from(bits).ok().and_then(Self::new).ok_or_else(|| {
            InvalidValue::new(bits, "a BitString length; use 64, 128, 256, 512, 1024, 2048 or 4096")
        })
    }
}

impl fmt::Display for BitStringLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The wire's bytes, read eight at a time as little-endian words, so that forwarding swaps nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BitString(Box<[u64]>);

impl BitString {
    pub fn empty(length: BitStringLength) -> Self {
        Self(vec![0; length.words()].into())
    }

    /// `None` unless `bytes` has one of the legal lengths.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        BitStringLength::new(u16::try_from(bytes.len() * 8).ok()?)?;
        Some(Self(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect()))
    }

    /// `words` are those of another BitString.
    pub fn from_words(words: &[u64]) -> Self {
        Self(words.into())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn length(&self) -> BitStringLength {
        BitStringLength(self.0.len() as u16 * 64)
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    /// Sets a bit, counted from 1 up to the length.
    pub fn set(&mut self, bit: u16) {
        let position = self.length().position(bit);
        self.0[position / 64] |= 1 << (position % 64);
    }

    pub fn contains(&self, bit: u16) -> bool {
        let position = self.length().position(bit);
        self.0[position / 64] >> (position % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// The bits that are set, in rising order.
    pub fn ones(&self) -> impl Iterator<Item = u16> {
        (1..=self.length().bits()).filter(|bit| self.contains(*bit))
    }

    /// The routers that the bits stand for in `set`.
    pub fn bfr_ids(&self, set: u16) -> impl Iterator<Item = BfrId> {
        self.ones().filter_map(move |bit| self.length().bfr_id(set, bit))
    }
}

/// Binary with bit 1 on the right, in whole groups of four and without leading zero groups.
impl fmt::Display for BitString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits: String = self.to_bytes().iter().map(|byte| format!("{byte:08b}")).collect();
        let first_one = digits.find('1').unwrap_or(digits.len() - 1);
        f.write_str(&digits[first_one / 4 * 4..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_map_to_sets_and_bits() {
        let length = BitStringLength::DEFAULT;
        for (id, place) in [(256, (0, 256)), (257, (1, 1)), (497, (1, 241)), (65535, (255, 255))] {
            assert_eq!(length.locate(BfrId::new(id).unwrap()), place);
            assert_eq!(length.bfr_id(place.0, place.1), BfrId::new(id));
        }
        assert_eq!(length.code(), 3);
        assert_eq!(BitStringLength::from_code(3), Some(length));
    }

    #[test]
    fn bit_one_is_the_low_bit_of_the_last_byte() {
        let mut bits = BitString::empty(BitStringLength::new(128).unwrap());
        bits.set(1);
        bits.set(3);
        assert_eq!(bits.to_string(), "0101");
        bits.set(128);
        assert_eq!(bits.to_bytes(), [0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 5]);
        assert_eq!(bits.ones().collect::<Vec<_>>(), [1, 3, 128]);
        assert_eq!(BitString::from_bytes(&bits.to_bytes()), Some(bits));
    }
}
