//! IGMP on the wire (RFC 1112 appendix I, RFC 2236 §2, RFC 3376 §4).

use std::net::Ipv4Addr;
use std::time::Duration;

use fanwire_packet::ipv4::{self, Ipv4Header, Ipv4Packet};
use fanwire_packet::{DropReason, checksum};

use crate::{Family, Message, Query, Record, Version};

const QUERY: u8 = 0x11;
const V1_REPORT: u8 = 0x12;
const V2_REPORT: u8 = 0x16;
const LEAVE: u8 = 0x17;
const V3_REPORT: u8 = 0x22;

const ALL_SYSTEMS: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 1);
const ALL_ROUTERS: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 2);
const ALL_V3_ROUTERS: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 22);

const INTERNETWORK_CONTROL: u8 = 0xc0;
const SUPPRESS: u8 = 0x08;
const ROBUSTNESS: u8 = 0x07;
const TENTH: Duration = Duration::from_millis(100);

/// The IPv4 family.
#[derive(Clone, Copy, Debug)]
pub struct Igmp;

impl Family for Igmp {
    type Address = Ipv4Addr;

    const MALFORMED: DropReason = DropReason::IgmpMalformed;
    const IGNORED: DropReason = DropReason::IgmpIgnored;
    const QUERY_LEN: usize = ipv4::HEADER_LEN + ipv4::ROUTER_ALERT.len() + 12;

    /// Router Alert is not required, since real routers leave it out.
    fn decode(packet: &[u8]) -> Result<(Ipv4Addr, Message<Ipv4Addr>), DropReason> {
        let (header, payload) = Ipv4Header::split(packet)?;
        if header.protocol != ipv4::IGMP {
            return Err(DropReason::UnsupportedProtocol);
        }
        if header.is_fragment() {
            return Err(Self::MALFORMED);
        }
        let mut reader = Reader(payload);
        let [kind, code, _, _, word @ ..] = reader.array::<8>()?;
        if !checksum::is_valid(payload) {
            return Err(DropReason::IgmpChecksum);
        }
        let message = match kind {
            QUERY => Message::Query(reader.query(code, word.into())?),
            V1_REPORT => Message::V1Report(word.into()),
            V2_REPORT => Message::V2Report(word.into()),
            LEAVE => Message::Leave(word.into()),
            V3_REPORT => {
                let count = u16::from_be_bytes([word[2], word[3]]);
                Message::Report((0..count).map(|_| reader.record()).collect::<Result<_, _>>()?)
            }
            _ => return Err(Self::IGNORED),
        };
        Ok((header.source(), message))
    }

    fn encode(source: Ipv4Addr, message: &Message<Ipv4Addr>) -> Vec<u8> {
        let mut payload = match message {
            Message::Query(query) => encode_query(query),
            Message::V1Report(group) => header(V1_REPORT, 0, group.octets()),
            Message::V2Report(group) => header(V2_REPORT, 0, group.octets()),
            Message::Leave(group) => header(LEAVE, 0, group.octets()),
            Message::Report(records) => encode_report(records),
        };
        let checksum = checksum::compute(&payload);
        payload[2..4].copy_from_slice(&checksum.to_be_bytes());
        let packet = Ipv4Packet {
            source,
            destination: Self::destination(message),
            protocol: ipv4::IGMP,
            ttl: 1,
            tos: INTERNETWORK_CONTROL,
            dont_fragment: true,
            options: &ipv4::ROUTER_ALERT,
            payload: &payload,
        };
        packet.to_bytes()
    }

    fn destination(message: &Message<Ipv4Addr>) -> Ipv4Addr {
        match message {
            Message::Query(query) => query.group.unwrap_or(ALL_SYSTEMS),
            Message::V1Report(group) | Message::V2Report(group) => *group,
            Message::Leave(_) => ALL_ROUTERS,
            Message::Report(_) => ALL_V3_ROUTERS,
        }
    }

    fn is_host(address: Ipv4Addr) -> bool {
        ipv4::is_host_address(address)
    }
}

/// The part of a message that is still unread.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], DropReason> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Igmp::MALFORMED)?;
        self.0 = rest;
        Ok(*array)
    }

    fn words(&mut self, count: u16) -> Result<&[[u8; 4]], DropReason> {
        let words = self.0.split_off(..usize::from(count) * 4).ok_or(Igmp::MALFORMED)?;
        Ok(words.as_chunks().0)
    }

    fn addresses(&mut self, count: u16) -> Result<Vec<Ipv4Addr>, DropReason> {
        Ok(self.words(count)?.iter().copied().map(Ipv4Addr::from).collect())
    }

    /// Length and code tell the versions apart (RFC 3376 §7.1).
    fn query(&mut self, code: u8, group: Ipv4Addr) -> Result<Query<Ipv4Addr>, DropReason> {
        let mut query = Query {
            version: Version::V2,
            group: Some(group).filter(|group| !group.is_unspecified()),
            sources: Vec::new(),
            max_response: TENTH * code.into(),
            suppress: false,
            robustness: 0,
            interval: Duration::ZERO,
        };
        if !self.0.is_empty() {
            let [flags, interval, count @ ..] = self.array::<4>()?;
            query.version = Version::V3;
            query.sources = self.addresses(u16::from_be_bytes(count))?;
            query.max_response = TENTH * expand(code);
            query.suppress = flags & SUPPRESS != 0;
            query.robustness = flags & ROBUSTNESS;
            query.interval = Duration::from_secs(expand(interval).into());
        } else if code == 0 {
            query.version = Version::V1;
            query.group = None;
        }
        let possible = query.group.map_or(query.sources.is_empty(), |group| group.is_multicast());
        if possible { Ok(query) } else { Err(Igmp::MALFORMED) }
    }

    fn record(&mut self) -> Result<Record<Ipv4Addr>, DropReason> {
        let [kind, auxiliary_words, high, low, group @ ..] = self.array::<8>()?;
        let sources = self.addresses(u16::from_be_bytes([high, low]))?;
        self.words(auxiliary_words.into())?;
        Ok(Record { kind: kind.into(), group: group.into(), sources })
    }
}

fn header(kind: u8, code: u8, word: [u8; 4]) -> Vec<u8> {
    [[kind, code, 0, 0], word].concat()
}

fn encode_query(query: &Query<Ipv4Addr>) -> Vec<u8> {
    let group = query.group.unwrap_or(Ipv4Addr::UNSPECIFIED).octets();
    let tenths = query.max_response.as_millis() / TENTH.as_millis();
    match query.version {
        Version::V1 => header(QUERY, 0, group),
        Version::V2 => header(QUERY, tenths.clamp(1, 255) as u8, group),
        Version::V3 => {
            // Each time is rounded to its safe side: hosts answer sooner, and routers wait longer.
            let response = (0..=u8::MAX).rfind(|code| u128::from(expand(*code)) <= tenths);
            let interval = (0..=u8::MAX)
                .find(|code| Duration::from_secs(expand(*code).into()) >= query.interval);
            let robustness = if query.robustness > ROBUSTNESS { 0 } else { query.robustness };
            let suppress = if query.suppress { SUPPRESS } else { 0 };
            let mut bytes = header(QUERY, response.unwrap_or(0), group);
            bytes.extend([suppress | robustness, interval.unwrap_or(u8::MAX)]);
            bytes.extend((query.sources.len() as u16).to_be_bytes());
            bytes.extend(query.sources.iter().flat_map(Ipv4Addr::octets));
            bytes
        }
    }
}

fn encode_report(records: &[Record<Ipv4Addr>]) -> Vec<u8> {
    let mut bytes = header(V3_REPORT, 0, (records.len() as u32).to_be_bytes());
    for record in records {
        bytes.extend([record.kind.into(), 0]);
        bytes.extend((record.sources.len() as u16).to_be_bytes());
        bytes.extend(record.group.octets());
        bytes.extend(record.sources.iter().flat_map(Ipv4Addr::octets));
    }
    bytes
}

/// The value of a time code, which is floating-point from 128 up (RFC 3376 §4.1.1, §4.1.7).
fn expand(code: u8) -> u32 {
    let code = u32::from(code);
    if code < 128 { code } else { (0x10 | code & 0x0f) << ((code >> 4 & 0x07) + 3) }
}
