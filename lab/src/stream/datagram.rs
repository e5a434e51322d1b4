//! What a test datagram holds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use zerocopy::network_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const MAGIC: [u8; 4] = *b"FWs1";
const CRC_LEN: usize = 4;

pub const MIN_SIZE: usize = size_of::<Header>() + CRC_LEN;
/// The most that UDP over IPv4 carries.
pub const MAX_SIZE: usize = 65_507;

/// Filler follows, and then a CRC-32 of everything before it.
#[derive(FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    sequence: U64,
    sent_microseconds: U64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub sequence: u64,
    pub sent_microseconds: u64,
}

/// The wall clock, since sender and receiver may be different machines.
pub fn now_microseconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO).as_micros() as u64
}

/// Fills `datagram`, which has at least [`MIN_SIZE`] bytes.
pub fn write(datagram: &mut [u8], stamp: Stamp) {
    let (body, crc) = datagram.split_at_mut(datagram.len() - CRC_LEN);
    let (header, filler) = body.split_at_mut(size_of::<Header>());
    let Stamp { sequence, sent_microseconds } = stamp;
    let fields = Header {
        magic: MAGIC,
        sequence: sequence.into(),
        sent_microseconds: sent_microseconds.into(),
    };
    header.copy_from_slice(fields.as_bytes());
    // No two datagrams share their filler, so one put together from the wrong fragments shows.
    fastrand::Rng::with_seed(sequence).fill(filler);
    crc.copy_from_slice(&crc32fast::hash(body).to_be_bytes());
}

/// `None` for a damaged datagram, or one that is not ours.
pub fn read(datagram: &[u8]) -> Option<Stamp> {
    let (body, crc) = datagram.split_last_chunk::<CRC_LEN>()?;
    let (header, _) = Header::ref_from_prefix(body).ok()?;
    (header.magic == MAGIC && crc32fast::hash(body) == u32::from_be_bytes(*crc)).then(|| Stamp {
        sequence: header.sequence.get(),
        sent_microseconds: header.sent_microseconds.get(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAMP: Stamp = Stamp { sequence: 7, sent_microseconds: 1 << 50 };

    #[test]
    fn the_smallest_and_the_largest_read_back() {
        for size in [MIN_SIZE, MAX_SIZE] {
            let mut datagram = vec![0; size];
            write(&mut datagram, STAMP);
            assert_eq!(read(&datagram), Some(STAMP));
        }
    }

    #[test]
    fn any_flipped_bit_or_missing_tail_is_noticed() {
        let mut datagram = [0; 64];
        write(&mut datagram, STAMP);
        for index in 0..datagram.len() {
            let mut damaged = datagram;
            damaged[index] ^= 0x10;
            assert_eq!(read(&damaged), None);
            assert_eq!(read(&datagram[..index]), None);
        }
    }
}
