//! Membership entries, and their form as sub-sub-TLVs of BIER Info.
//!
//! The value is the group, then the source if there is one, then a 3-byte VNI if there is one.

use std::net::IpAddr;

use fanwire_packet::Channel;

use crate::Codes;
use crate::pdu::{TLV_HEADER_LEN, Tlv, put_tlv};

const VNI_LEN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EntryKind {
    Query,
    Join,
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    /// The source and the group are of one address family.
    pub channel: Channel,
    /// 24 bits. `None` is the public network.
    pub vni: Option<u32>,
    pub kind: EntryKind,
}

impl Entry {
    /// `None` for another code, a length that no form has, or a group that is not multicast.
    pub fn decode(tlv: Tlv<'_>, codes: Codes) -> Option<Self> {
        let kind = codes.kind(tlv.code)?;
        let (addresses, vni) = match *tlv.value {
            [ref addresses @ .., a, b, c] if tlv.value.len() % 4 == VNI_LEN => {
                (addresses, Some(u32::from_be_bytes([0, a, b, c])))
            }
            _ => (tlv.value, None),
        };
        let channel = channel::<4>(addresses).or_else(|| channel::<16>(addresses))?;
        channel.group.is_multicast().then_some(Self { channel, vni, kind })
    }

    pub(crate) fn encode(self, codes: Codes, out: &mut Vec<u8>) {
        put_tlv(out, codes.of_kind(self.kind), |out| {
            for address in self.addresses() {
                match address {
                    IpAddr::V4(address) => out.extend(address.octets()),
                    IpAddr::V6(address) => out.extend(address.octets()),
                }
            }
            if let Some(vni) = self.vni {
                out.extend(&vni.to_be_bytes()[1..]);
            }
        });
    }

    pub(crate) fn encoded_len(self) -> usize {
        let addresses: usize = self.addresses().map(|ip| if ip.is_ipv4() { 4 } else { 16 }).sum();
        TLV_HEADER_LEN + addresses + self.vni.map_or(0, |_| VNI_LEN)
    }

    /// The leave that would take this join's place, or the reverse.
    pub(crate) fn opposite(self) -> Option<Self> {
        match self.kind {
            EntryKind::Query => None,
            EntryKind::Join => Some(Self { kind: EntryKind::Leave, ..self }),
            EntryKind::Leave => Some(Self { kind: EntryKind::Join, ..self }),
        }
    }

    fn addresses(self) -> impl Iterator<Item = IpAddr> {
        std::iter::once(self.channel.group).chain(self.channel.source)
    }
}

fn channel<const N: usize>(addresses: &[u8]) -> Option<Channel>
where
    IpAddr: From<[u8; N]>,
{
    match addresses.as_chunks::<N>() {
        (&[group], []) => Some(Channel::any_source(group)),
        (&[group, source], []) => Some(Channel::from_source(source, group)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_its_code_its_length_and_the_group() {
        let channel = Channel::any_source([225, 10, 0, 12]);
        let mut bytes = Vec::new();
        Entry { channel, vni: None, kind: EntryKind::Query }.encode(Codes::default(), &mut bytes);
        assert_eq!(bytes, [0x66, 0x04, 0xe1, 0x0a, 0x00, 0x0c]);
    }

    #[test]
    fn the_group_comes_first_and_the_vni_last() {
        let tlv = Tlv { code: 100, value: &[232, 1, 2, 3, 192, 0, 2, 9, 0x01, 0x02, 0x03] };
        let channel = Channel::from_source([192, 0, 2, 9], [232, 1, 2, 3]);
        let expected = Entry { channel, vni: Some(0x01_0203), kind: EntryKind::Join };
        assert_eq!(Entry::decode(tlv, Codes::default()), Some(expected));
    }

    #[test]
    fn eight_lengths_decode_and_encode_and_others_are_skipped() {
        let codes = Codes::default();
        let mut decoded = Vec::new();
        for len in 0..=255 {
            let first = if len < 16 { 0xe8 } else { 0xff };
            let value: Vec<u8> = (0..len).map(|at| if at == 0 { first } else { at }).collect();
            if let Some(entry) = Entry::decode(Tlv { code: 101, value: &value }, codes) {
                let mut bytes = Vec::new();
                entry.encode(codes, &mut bytes);
                assert_eq!(bytes, [&[101, len], &value[..]].concat());
                assert_eq!(entry.encoded_len(), bytes.len());
                decoded.push(len);
            }
        }
        assert_eq!(decoded, [4, 7, 8, 11, 16, 19, 32, 35]);
    }

    #[test]
    fn a_unicast_group_is_skipped() {
        let tlv = Tlv { code: 100, value: &[192, 0, 2, 1] };
        assert_eq!(Entry::decode(tlv, Codes::default()), None);
    }
}
