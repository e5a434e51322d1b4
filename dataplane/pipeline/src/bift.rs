//! The BIER forwarding table (RFC 8279 §6.4), with each neighbour's header prebuilt.

use fanwire_packet::bier::{self, BierHeader, Encapsulation, Format};
use fanwire_packet::ethernet::LinkHeader;
use fanwire_packet::{BfrId, BitString, BitStringLength, MacAddr, PortId};

use crate::Ports;
use crate::bits::Bits;
use crate::classify::Multicast;

/// Of packets that this router sends into the domain.
const INITIAL_TTL: u8 = 64;

#[derive(Clone, Copy, Debug)]
pub struct BiftSettings {
    pub encapsulation: Encapsulation,
    pub length: BitStringLength,
    pub max_set: u8,
    /// This router's own label or BIFT-id for set 0.
    pub first_bift_id: u32,
    pub bfr_id: Option<BfrId>,
    /// Of the domain: what follows the Ethernet header on its narrowest link.
    pub mtu: u16,
}

/// A next hop, and the routers behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbor {
    pub port: PortId,
    pub mac: MacAddr,
    pub first_bift_id: u32,
    pub bfr_ids: Vec<BfrId>,
}

/// A neighbour, as one set sees it.
#[derive(Debug)]
pub(crate) struct Hop {
    pub link: LinkHeader,
    pub port: PortId,
    pub bift_id: u32,
    /// The longest payload that the link carries behind a BIER header.
    pub payload_mtu: u16,
}

#[derive(Debug)]
pub(crate) struct Set {
    /// Where this router's bit lies, if it is in this set.
    pub own: Option<u16>,
    /// The bits that have a hop.
    reachable: BitString,
    /// For each bit's position, its index in `hops`, or one past any if it has none.
    hop_at: Box<[u16]>,
    pub hops: Vec<Hop>,
    /// Each hop's forwarding bit mask, one after another.
    masks: Vec<u64>,
}

#[derive(Debug)]
pub struct Bift {
    pub(crate) settings: BiftSettings,
    pub(crate) format: Format,
    pub(crate) sets: Vec<Set>,
    /// What an ingress starts from.
    template: BierHeader,
    /// The longest payload that an ingress may send.
    pub(crate) payload_mtu: u16,
}

impl Bift {
    /// A BFR-id belongs to the first neighbour that names it. Ids past the last set, and this
    /// router's own, are left out.
    pub fn new(settings: BiftSettings, neighbors: &[Neighbor], ports: &Ports) -> Self {
        let BiftSettings { encapsulation, length, bfr_id, .. } = settings;
        let overhead = (bier::HEADER_LEN + length.bytes()) as u16;
        let mut sets: Vec<Set> = (0..=settings.max_set).map(|_| Set::new(length)).collect();
        if let Some((set, bit)) = bfr_id.map(|id| length.locate(id))
            && let Some(set) = sets.get_mut(usize::from(set))
        {
            set.own = Some(length.position(bit) as u16);
        }
        for neighbor in neighbors {
            let port = &ports[neighbor.port];
            let others = neighbor.bfr_ids.iter().filter(|id| Some(**id) != bfr_id);
            let mut places: Vec<(u16, u16)> = others.map(|id| length.locate(*id)).collect();
            places.sort_unstable();
            for places in places.chunk_by(|a, b| a.0 == b.0) {
                let number = places[0].0;
                let Some(set) = sets.get_mut(usize::from(number)) else { break };
                let hop = Hop {
                    link: port.link_header(neighbor.mac, encapsulation.ethertype()),
                    port: neighbor.port,
                    bift_id: neighbor.first_bift_id + u32::from(number),
                    payload_mtu: port.mtu.saturating_sub(overhead),
                };
                set.add(hop, places.iter().map(|(_, bit)| *bit));
            }
        }
        let template = BierHeader::new(encapsulation, length, bier::PROTO_IPV4, bfr_id);
        let payload_mtu = settings.mtu.saturating_sub(overhead);
        Self {
            settings,
            format: Format::new(encapsulation, length),
            sets,
            template: template.with_ttl(INITIAL_TTL),
            payload_mtu,
        }
    }

    /// The set that a header's BIFT-id stands for, and its number.
    #[inline(always)]
    pub(crate) fn set_of(&self, header: &BierHeader) -> Option<(u8, &Set)> {
        let number = header.bift_id().wrapping_sub(self.settings.first_bift_id);
        Some((number as u8, self.sets.get(number as usize)?))
    }

    /// This router's set, and a BitString with its bit alone.
    #[inline(always)]
    pub(crate) fn own_bit<const WORDS: usize>(&self) -> Option<(u8, Bits<WORDS>)> {
        let (number, _) = self.settings.length.locate(self.settings.bfr_id?);
        Some((number as u8, Bits::only(self.sets.get(usize::from(number))?.own?)))
    }

    /// What an ingress sends a packet with, but for the next hop's BIFT-id.
    #[inline(always)]
    pub(crate) fn header_for(&self, packet: &Multicast) -> BierHeader {
        let header = self.template.with_entropy(packet.entropy);
        header.with_dscp(self.settings.encapsulation, packet.dscp)
    }

    pub fn settings(&self) -> &BiftSettings {
        &self.settings
    }

    pub fn entries(&self) -> impl Iterator<Item = BiftEntry> {
        let length = self.settings.length;
        (0..).zip(&self.sets).flat_map(move |(number, set)| {
            let own = set.own.and(self.settings.bfr_id).map(|id| {
                let mut mask = BitString::empty(length);
                mask.set(length.locate(id).1);
                BiftEntry { set: number, mask, next_hop: None }
            });
            let hops =
                set.hops.iter().zip(set.masks.chunks(length.words())).map(move |(hop, mask)| {
                    BiftEntry {
                        set: number,
                        mask: BitString::from_words(mask),
                        next_hop: Some((hop.port, hop.link.destination(), hop.bift_id)),
                    }
                });
            hops.chain(own)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BiftEntry {
    pub set: u16,
    pub mask: BitString,
    /// The port, the MAC and the BIFT-id that copies go with. Absent for this router's own bit.
    pub next_hop: Option<(PortId, MacAddr, u32)>,
}

impl Set {
    fn new(length: BitStringLength) -> Self {
        Self {
            own: None,
            reachable: BitString::empty(length),
            hop_at: vec![u16::MAX; length.bits().into()].into(),
            hops: Vec::new(),
            masks: Vec::new(),
        }
    }

    /// Whether a BitString, as it is on the wire, addresses this router.
    #[inline(always)]
    pub(crate) fn has_own_bit(&self, bits: &[u8]) -> bool {
        self.own.is_some_and(|position| {
            bits.get(usize::from(position / 8)).is_some_and(|byte| byte >> (position % 8) & 1 == 1)
        })
    }

    /// Calls `each` with the index of every hop that a bit leads to (RFC 8279 §6.5). Returns whether
    /// every bit has one.
    #[inline(always)]
    pub(crate) fn find_hops<const WORDS: usize>(
        &self,
        mut left: Bits<WORDS>,
        mut each: impl FnMut(u16),
    ) -> bool {
        let mut all_reachable = true;
        for word in 0..WORDS {
            while left.0[word] != 0 {
                let index = self.hop_at[word * 64 + left.0[word].trailing_zeros() as usize];
                if let Some(mask) = self.masks::<WORDS>().get(usize::from(index)) {
                    left.keep(|word| !mask[word]);
                    each(index);
                } else {
                    left.keep(|word| self.reachable.words()[word]);
                    all_reachable = false;
                }
            }
        }
        all_reachable
    }

    /// The hop that all of some bits lead to, if there is one, and its mask.
    #[inline(always)]
    pub(crate) fn only_hop<const WORDS: usize>(
        &self,
        bits: &Bits<WORDS>,
    ) -> Option<(&Hop, &[u64; WORDS])> {
        let index = usize::from(*self.hop_at.get(bits.any_position())?);
        let mask = self.masks().get(index).filter(|mask| bits.is_within(mask))?;
        Some((self.hops.get(index)?, mask))
    }

    /// In the order of the hops.
    #[inline(always)]
    pub(crate) fn masks<const WORDS: usize>(&self) -> &[[u64; WORDS]] {
        self.masks.as_chunks().0
    }

    fn add(&mut self, hop: Hop, bits: impl Iterator<Item = u16>) {
        let length = self.reachable.length();
        let mut mask = BitString::empty(length);
        for bit in bits {
            if !self.reachable.contains(bit) {
                self.reachable.set(bit);
                self.hop_at[length.position(bit)] = self.hops.len() as u16;
                mask.set(bit);
            }
        }
        if !mask.is_empty() {
            self.hops.push(hop);
            self.masks.extend_from_slice(mask.words());
        }
    }
}
