//! Copying packets' bytes.

/// As `copy_from_slice`, but a short copy is two overlapping moves in line, since a call to `memcpy`
/// would cost more than the copy.
#[inline(always)]
pub fn copy_bytes(to: &mut [u8], from: &[u8]) {
    let to = &mut to[..from.len()];
    match from.len() {
        0 => {}
        8..=16 => copy_both_ends::<8, 8>(to, from),
        17..=31 => copy_both_ends::<16, 16>(to, from),
        32..=64 => copy_both_ends::<32, 32>(to, from),
        65..=96 => copy_both_ends::<64, 32>(to, from),
        97..=128 => copy_both_ends::<64, 64>(to, from),
        _ => to.copy_from_slice(from),
    }
}

#[inline(always)]
fn copy_both_ends<const FRONT: usize, const BACK: usize>(to: &mut [u8], from: &[u8]) {
    if let Some((to, from)) = to.first_chunk_mut::<FRONT>().zip(from.first_chunk()) {
        *to = *from;
    }
    if let Some((to, from)) = to.last_chunk_mut::<BACK>().zip(from.last_chunk()) {
        *to = *from;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_whole() {
        let bytes: Vec<u8> = (1..=255).collect();
        for length in 0..bytes.len() {
            let mut copy = vec![0; length];
            copy_bytes(&mut copy, &bytes[..length]);
            assert_eq!(copy, bytes[..length]);
        }
    }
}
