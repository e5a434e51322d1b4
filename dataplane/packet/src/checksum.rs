//! The Internet checksum (RFC 1071).

/// Adds `bytes` as big-endian words, without folding the carries. Partial sums may be added
/// together if only the last has an odd length.
#[inline]
pub fn sum(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<4>();
    let whole: u64 = words.iter().map(|word| u64::from(u32::from_be_bytes(*word))).sum();
    let tail = rest.iter().zip([24, 16, 8]).map(|(byte, shift)| u64::from(*byte) << shift);
    whole + tail.sum::<u64>()
}

/// Folds the carries of a sum into 16 bits.
#[inline]
pub fn fold(sum: u64) -> u16 {
    let (low, carry) = (sum as u32).overflowing_add((sum >> 32) as u32);
    let half = low + u32::from(carry);
    (half.wrapping_add(half.rotate_left(16)) >> 16) as u16
}

/// The checksum of `bytes`, whose own checksum field must hold zero.
#[inline]
pub fn compute(bytes: &[u8]) -> u16 {
    !fold(sum(bytes))
}

/// Whether `bytes`, checksum field included, add up.
#[inline]
pub fn is_valid(bytes: &[u8]) -> bool {
    compute(bytes) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_1071() {
        assert_eq!(fold(sum(&[0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7])), 0xddf2);
    }

    #[test]
    fn every_length_agrees_with_word_by_word_addition() {
        let bytes: Vec<u8> = (0..40u8).map(|n| n.wrapping_mul(97) | 0x80).collect();
        for length in 0..bytes.len() {
            let mut expected = 0u32;
            for pair in bytes[..length].chunks(2) {
                expected += u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0));
                expected = (expected & 0xffff) + (expected >> 16);
            }
            assert_eq!(u32::from(fold(sum(&bytes[..length]))), expected);
        }
    }
}
