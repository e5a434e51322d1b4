//! VXLAN over IPv4 (RFC 7348 §5).

use std::net::Ipv4Addr;
use std::ops::Range;

use crate::ethernet::{self, LinkHeader};
use crate::ipv4::{self, Ipv4Header, Ipv4Packet};
use crate::{DropReason, Vni, checksum, udp};

pub const PORT: u16 = 4789;
const HEADER_LEN: usize = 8;
/// IP, UDP and VXLAN.
pub const OUTER_LEN: usize = ipv4::HEADER_LEN + udp::HEADER_LEN + HEADER_LEN;
/// By which an inner IP packet must be shorter than the underlay's MTU.
pub const OVERHEAD: usize = OUTER_LEN + ethernet::HEADER_LEN;

pub const HAS_VNI: u8 = 0x08;
const TTL: u8 = 64;
/// The dynamic ports, which RFC 7348 §5 recommends, are the top quarter.
const FIRST_SOURCE_PORT: u16 = 0xc000;

/// The VNI, and where the inner frame lies in `packet`, whose checked header is `outer`.
///
/// Reserved bits are ignored, and so is the UDP checksum, whose check is optional.
#[inline(always)]
pub fn parse(
    outer: &Ipv4Header,
    packet: &[u8],
    port: u16,
) -> Result<(Vni, Range<usize>), DropReason> {
    if outer.protocol != ipv4::UDP {
        return Err(DropReason::Unicast);
    }
    if outer.is_fragment() {
        return Err(DropReason::VxlanFragment);
    }
    let start = outer.header_len();
    let datagram = packet.get(start..outer.total_len()).unwrap_or_default();
    let (&[_, _, p0, p1, l0, l1, _, _], rest) =
        datagram.split_first_chunk().ok_or(DropReason::VxlanMalformed)?;
    if u16::from_be_bytes([p0, p1]) != port {
        return Err(DropReason::Unicast);
    }
    let &[flags, _, _, _, v0, v1, v2, _] = rest.first_chunk().ok_or(DropReason::VxlanMalformed)?;
    let (headers, length) =
        (udp::HEADER_LEN + HEADER_LEN, usize::from(u16::from_be_bytes([l0, l1])));
    if flags & HAS_VNI == 0 || !(headers..=datagram.len()).contains(&length) {
        return Err(DropReason::VxlanMalformed);
    }
    let vni = Vni::new(u32::from_be_bytes([0, v0, v1, v2])).ok_or(DropReason::UnknownVni)?;
    Ok((vni, start + headers..start + length))
}

/// What differs between the packets that go to one endpoint.
#[derive(Clone, Copy, Debug)]
pub struct Varying {
    pub vni: Vni,
    pub inner_len: u16,
    /// Chooses the source port.
    pub entropy: u32,
    pub dscp: u8,
}

/// The outer headers to one endpoint, prebuilt.
#[derive(Clone, Copy, Debug)]
pub struct Encapsulation {
    link: LinkHeader,
    ip: [u8; ipv4::HEADER_LEN],
    /// Of `ip`, without its length and checksum.
    partial_sum: u16,
    port: u16,
}

impl Encapsulation {
    pub fn new(link: LinkHeader, source: Ipv4Addr, destination: Ipv4Addr, port: u16) -> Self {
        let (protocol, ttl, tos) = (ipv4::UDP, TTL, 0);
        // Endpoints may discard fragments (§4.3), so a router had better refuse than cut.
        let (dont_fragment, options, payload) = (true, &[][..], &[][..]);
        let packet =
            Ipv4Packet { source, destination, protocol, ttl, tos, dont_fragment, options, payload };
        let mut ip = [0; ipv4::HEADER_LEN];
        ip.copy_from_slice(&packet.to_bytes());
        ip[2..4].fill(0);
        ip[10..12].fill(0);
        Self { link, ip, partial_sum: checksum::fold(checksum::sum(&ip)), port }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.link.size() + OUTER_LEN
    }

    /// `out` is [`Self::size`] bytes long.
    #[inline(always)]
    pub fn write(&self, out: &mut [u8], Varying { vni, inner_len, entropy, dscp }: Varying) {
        let (total_len, tos) = (inner_len.wrapping_add(OUTER_LEN as u16), dscp << 2);
        let first = u32::from(tos) << 16 | u32::from(total_len);
        let sum = u32::from(self.partial_sum) + u32::from(total_len) + u32::from(tos);
        let checksum = !(sum.wrapping_add(sum.rotate_left(16)) >> 16) as u16;
        let udp_len = u64::from(total_len.wrapping_sub(ipv4::HEADER_LEN as u16));
        let udp = u64::from(FIRST_SOURCE_PORT | entropy as u16) << 48 | udp_len << 16;
        let udp = udp.to_be() | (u64::from(self.port) << 32).to_be();
        let vxlan = u64::from(HAS_VNI) << 56 | u64::from(vni.get()) << 8;

        let out = &mut self.link.write(out)[..OUTER_LEN];
        out[..4].copy_from_slice(&(u32::from(ipv4::WITHOUT_OPTIONS) << 24 | first).to_be_bytes());
        out[4..ipv4::HEADER_LEN].copy_from_slice(&self.ip[4..]);
        out[10..12].copy_from_slice(&checksum.to_be_bytes());
        out[20..28].copy_from_slice(&udp.to_ne_bytes());
        out[28..].copy_from_slice(&vxlan.to_be_bytes());
    }

    /// A whole frame, for the slow path.
    pub fn frame(&self, vni: Vni, entropy: u32, dscp: u8, inner: &[u8]) -> Vec<u8> {
        let mut frame = vec![0; self.size()];
        self.write(&mut frame, Varying { vni, inner_len: inner.len() as u16, entropy, dscp });
        frame.extend_from_slice(inner);
        frame
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MacAddr;

    #[test]
    fn fields_lie_where_rfc_7348_puts_them() {
        let link = LinkHeader::new(MacAddr([2; 6]), MacAddr([4; 6]), None, ethernet::IPV4);
        let outer = Encapsulation::new(link, [192, 0, 2, 1].into(), [192, 0, 2, 2].into(), PORT);
        let vni = Vni::new(0xabcdef).unwrap();
        let frame = outer.frame(vni, 0xf_0123, 46, b"inner");
        let packet = &frame[ethernet::HEADER_LEN..];
        let header = Ipv4Header::parse(packet).unwrap();
        assert_eq!((header.dscp(), header.total_len()), (46, 41));
        assert_eq!(packet[20..28], [0xc1, 0x23, 0x12, 0xb5, 0, 21, 0, 0]);
        assert_eq!(packet[28..36], [0x08, 0, 0, 0, 0xab, 0xcd, 0xef, 0]);
        assert_eq!(parse(header, packet, PORT), Ok((vni, 36..41)));
    }
}
