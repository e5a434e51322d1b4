//! UDP (RFC 768).

use std::net::{Ipv4Addr, SocketAddrV4};

use crate::checksum;
use crate::ipv4::{self, Ipv4Header, Ipv4Packet};

pub const HEADER_LEN: usize = 8;

#[inline]
fn pseudo_header_sum(source: Ipv4Addr, destination: Ipv4Addr, length: usize) -> u64 {
    let addresses = u64::from(source.to_bits()) + u64::from(destination.to_bits());
    addresses + u64::from(ipv4::UDP) + length as u64
}

fn fill_checksum(datagram: &mut [u8], pseudo_header: u64) {
    datagram[6..8].fill(0);
    let checksum = match !checksum::fold(pseudo_header + checksum::sum(datagram)) {
        0 => u16::MAX, // zero would mean "none"
        checksum => checksum,
    };
    datagram[6..8].copy_from_slice(&checksum.to_be_bytes());
}

/// What the field holds, in a datagram of this length, while the checksum is left to a NIC.
#[inline]
pub fn unfinished_checksum(source: Ipv4Addr, destination: Ipv4Addr, length: usize) -> u16 {
    checksum::fold(pseudo_header_sum(source, destination, length))
}

/// Finishes a checksum that the sender left to its NIC, as senders behind veth and virtio do.
///
/// Not every driver reports that, but such a field holds exactly the pseudo-header's sum. A finished
/// checksum that happens to equal it is recomputed to the same value.
#[inline]
pub fn finish_checksum(header: &Ipv4Header, packet: &mut [u8]) {
    if header.protocol != ipv4::UDP || header.is_fragment() {
        return;
    }
    let Some(datagram) = packet.get_mut(header.header_len()..header.total_len()) else { return };
    let Some(&[.., high, low]) = datagram.first_chunk::<HEADER_LEN>() else { return };
    let pseudo_header = pseudo_header_sum(header.source(), header.destination(), datagram.len());
    if u16::from_be_bytes([high, low]) == checksum::fold(pseudo_header) {
        fill_checksum(datagram, pseudo_header);
    }
}

/// A whole IPv4 packet that may be fragmented, for generators and tests.
pub fn packet(from: SocketAddrV4, to: SocketAddrV4, ttl: u8, data: &[u8]) -> Vec<u8> {
    let length = HEADER_LEN + data.len();
    let header = [from.port(), to.port(), length as u16, 0].map(u16::to_be_bytes);
    let mut datagram = [header.as_flattened(), data].concat();
    fill_checksum(&mut datagram, pseudo_header_sum(*from.ip(), *to.ip(), length));
    Ipv4Packet {
        source: *from.ip(),
        destination: *to.ip(),
        protocol: ipv4::UDP,
        ttl,
        tos: 0,
        dont_fragment: false,
        options: &[],
        payload: &datagram,
    }
    .to_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unfinished_checksum_is_rewritten() {
        let (from, to) = ("198.18.0.1:1".parse().unwrap(), "239.1.1.1:2".parse().unwrap());
        let good = packet(from, to, 8, b"odd");
        let header = *Ipv4Header::parse(&good).unwrap();
        let finished = |field: u16| {
            let mut packet = good.clone();
            packet[26..28].copy_from_slice(&field.to_be_bytes());
            finish_checksum(&header, &mut packet);
            u16::from_be_bytes([packet[26], packet[27]])
        };
        // c612 + 0001 + ef01 + 0101 + 0011 + 000b, with the carry folded in.
        assert_eq!(finished(0xb632).to_be_bytes(), good[26..28]);
        assert_eq!(finished(0), 0);
        assert_eq!(finished(0xbad), 0xbad);
    }
}
