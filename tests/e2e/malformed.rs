//! Truncated and corrupted frames: each is counted, and none stops the gateway.

use std::net::Ipv4Addr;
use std::ops::Range;

use anyhow::{Context, Result};
use fanwire_api::views;
use fanwire_isis::pdu::Pdu;
use fanwire_lab::{Frame, Lab, Wire};
use fanwire_listeners::{Message, Record, RecordKind};
use fanwire_packet::DropReason::{self, *};
use fanwire_packet::arp::Arp;
use fanwire_packet::ethernet::{self, HEADER_LEN};
use fanwire_packet::ipv4::{self, Ipv4Packet};
use fanwire_packet::{MacAddr, checksum};

use crate::frames::{self, Bier, STATION};
use crate::support::{FANWIRE, GROUP, Pair, SENDER, VIEWER, ping};

const EAST: Ipv4Addr = Ipv4Addr::new(198, 18, 2, 1);
const EAST_LABEL: u32 = 1000;
const EAST_BIT: u16 = 2;
const PDU: usize = HEADER_LEN + ethernet::OSI_LLC.len();
const INNER_PACKET: usize = HEADER_LEN + 44;
/// Few enough for any queue between the tap and the control thread.
const BATCH: usize = 16;

/// A good frame of one kind.
struct Sample {
    name: &'static str,
    port: &'static str,
    frame: Vec<u8>,
    /// The bytes that a checksum or a fixed value protects.
    protected: Range<usize>,
}

impl Sample {
    fn flipped(&self, index: usize) -> Vec<u8> {
        let mut frame = self.frame.clone();
        frame[index] ^= 0x40;
        frame
    }
}

/// The gateway `east` of a [`Pair`], and the frames to damage for it.
struct Target {
    lab: Lab,
    /// The taps themselves, since a bridge would drop some of these frames.
    lan: Wire,
    core: Wire,
    samples: Vec<Sample>,
}

impl Target {
    fn start() -> Result<Self> {
        let lab = Lab::build(FANWIRE, &Pair::DEFAULT.yaml())?;
        let from_west = lab.gateway("west").wire("core")?;
        lab.start_gateways()?;
        lab.wait_for_fabric()?;
        let east = lab.gateway("east");
        let mut samples = built_samples(east.port("lan")?.mac, east.port("core")?.mac);
        let mut heard = Vec::new();
        samples.extend(lab.wait_for("west has sent each kind of IS-IS PDU", || {
            heard.extend(from_west.arrivals()?);
            Ok(isis_samples(&heard))
        })?);
        let taps = east.node().namespace();
        Ok(Self { lan: taps.wire("lan0")?, core: taps.wire("core0")?, samples, lab })
    }

    fn sample(&self, name: &str) -> Result<&Sample> {
        self.samples.iter().find(|sample| sample.name == name).context("no such sample")
    }

    fn inject(&self, port: &str, frame: &[u8]) -> Result<()> {
        if port == "lan" { self.lan.inject(frame) } else { self.core.inject(frame) }
    }

    fn expect_counted(&self, sample: &Sample, damaged: &[Vec<u8>]) -> Result<()> {
        let drops = || Ok::<_, anyhow::Error>(self.lab.gateway("east").port(sample.port)?.drops);
        let mut total = drops()?;
        for (number, batch) in damaged.chunks(BATCH).enumerate() {
            batch.iter().try_for_each(|frame| self.inject(sample.port, frame))?;
            total += batch.len() as u64;
            let what = format!("batch {number} of {} brings the drops to {total}", sample.name);
            self.lab.wait_until(&what, || Ok(drops()? == total))?;
        }
        Ok(())
    }

    /// Damage can leave a valid PDU that upsets the adjacency, so the first tries may be lost.
    fn expect_recovery(&self) -> Result<()> {
        let lab = &self.lab;
        lab.wait_until("east answers a ping", || ping(lab.host("viewer"), "198.18.2.1", 56))?;
        let group = Ipv4Addr::new(239, 9, 9, 9);
        let (mut sender, mut viewer) =
            (lab.host("sender").sender(group)?, lab.host("viewer").join(group)?);
        lab.wait_until("a datagram crosses the fabric", || {
            sender.send_one()?;
            viewer.drain()?;
            Ok(viewer.received() > 0)
        })?;
        lab.gateway("east").stop()
    }
}

fn echo_request() -> Vec<u8> {
    let mut message = [8, 0, 0, 0, 0, 1, 0, 1, b'p', b'i', b'n', b'g'];
    let sum = checksum::compute(&message);
    message[2..4].copy_from_slice(&sum.to_be_bytes());
    let packet = Ipv4Packet {
        source: VIEWER,
        destination: EAST,
        protocol: ipv4::ICMP,
        ttl: 64,
        tos: 0,
        dont_fragment: false,
        options: &[],
        payload: &message,
    };
    packet.to_bytes()
}

fn built_samples(lan_mac: MacAddr, core_mac: MacAddr) -> Vec<Sample> {
    let record = Record { kind: RecordKind::Allow, group: GROUP, sources: vec![SENDER] };
    let report = frames::igmp(VIEWER, 0, &Message::Report(vec![record]));
    let old_report = frames::igmp(VIEWER, 0, &Message::V2Report(GROUP));
    let data = frames::to_group(GROUP, 0, &frames::datagram(VIEWER, GROUP, b"payload"));
    let tagged = frames::to_group(GROUP, 7, &frames::datagram(VIEWER, GROUP, b"payload"));
    let arp = frames::frame(lan_mac, ethernet::ARP, Arp::request(STATION, VIEWER, EAST).bytes());
    let ping = frames::frame(lan_mac, ethernet::IPV4, &echo_request());
    let inner = frames::datagram(SENDER, GROUP, b"payload");
    let bier = Bier::new(core_mac, EAST_LABEL, &[EAST_BIT], &inner).frame();
    let whole = |frame: &[u8]| HEADER_LEN..frame.len();
    let sample = |name, port, protected, frame| Sample { name, port, frame, protected };
    vec![
        sample("report", "lan", whole(&report), report),
        sample("old report", "lan", whole(&old_report), old_report),
        sample("ping", "lan", whole(&ping), ping),
        sample("data", "lan", HEADER_LEN..HEADER_LEN + ipv4::HEADER_LEN, data),
        sample("tagged", "lan", whole(&tagged), tagged),
        sample("arp", "lan", HEADER_LEN..HEADER_LEN + 8, arp),
        sample("bier", "core", INNER_PACKET..INNER_PACKET + ipv4::HEADER_LEN, bier),
    ]
}

/// The latest PDU of each kind, without any padding of its frame.
fn isis_samples(heard: &[Frame]) -> Option<[Sample; 4]> {
    let [hello, lsp, csnp, psnp] =
        [("hello", 17), ("lsp", 20), ("csnp", 25), ("psnp", 27)].map(|(name, pdu_type)| {
            let mut pdus = heard.iter().rev().filter_map(|it| Some((it, frames::isis(it)?)));
            let (frame, pdu) = pdus.find(|(frame, _)| frame.bytes[PDU + 4] == pdu_type)?;
            let length = u16::from_be_bytes([frame.bytes[12], frame.bytes[13]]);
            let frame = frame.bytes.get(..HEADER_LEN + usize::from(length))?.to_vec();
            // An LSP's checksum begins at its LSP ID. The others have only fixed first bytes.
            let is_lsp = matches!(pdu, Pdu::Lsp(_));
            let protected = if is_lsp { PDU + 12..frame.len() } else { PDU..PDU + 4 };
            Some(Sample { name, port: "core", frame, protected })
        });
    Some([hello?, lsp?, csnp?, psnp?])
}

#[test]
fn every_truncation_and_every_protected_byte_is_counted() -> Result<()> {
    let target = Target::start()?;
    for sample in &target.samples {
        // The kernel sends nothing shorter than an Ethernet header.
        let cut = (HEADER_LEN..sample.frame.len()).map(|length| sample.frame[..length].to_vec());
        target.expect_counted(sample, &Vec::from_iter(cut))?;
        let flipped = sample.protected.clone().map(|index| sample.flipped(index));
        target.expect_counted(sample, &Vec::from_iter(flipped))?;
    }
    assert_eq!(target.lab.gateway("east").show::<views::Group>()?, []);
    target.expect_recovery()
}

fn faults(target: &Target) -> Result<Vec<(&'static str, Vec<u8>, DropReason)>> {
    let good = |name| target.sample(name).map(|sample| sample.frame.clone());
    let cut = |name, length| good(name).map(|frame| frame[..length].to_vec());
    let flip = |name, index| target.sample(name).map(|sample| sample.flipped(index));
    let last = |name| flip(name, good(name)?.len() - 1);
    let east = target.lab.gateway("east");
    let inner = frames::datagram(SENDER, GROUP, b"payload");
    let bier = Bier::new(east.port("core")?.mac, EAST_LABEL, &[EAST_BIT], &inner);
    let (lan_mac, link_local) = (east.port("lan")?.mac, Ipv4Addr::new(224, 0, 0, 251));
    let mdns = frames::to_group(link_local, 0, &frames::datagram(VIEWER, link_local, b"local"));
    let unicast = frames::frame(lan_mac, ethernet::IPV4, &frames::datagram(VIEWER, SENDER, b""));
    Ok(vec![
        ("lan", cut("tagged", 16)?, FrameTruncated),
        ("lan", good("tagged")?, UnknownVlan),
        ("lan", flip("ping", 5)?, OtherMac),
        ("lan", flip("data", 12)?, UnsupportedProtocol),
        ("lan", good("hello")?, WrongPortRole),
        ("core", good("data")?, WrongPortRole),
        ("lan", cut("data", 30)?, Ipv4Malformed),
        ("lan", flip("data", HEADER_LEN + 8)?, Ipv4Checksum),
        ("lan", unicast, Unicast),
        ("lan", mdns, LinkLocalGroup),
        ("lan", cut("arp", 30)?, ArpMalformed),
        ("lan", last("arp")?, ArpNotForUs),
        ("lan", last("ping")?, IcmpMalformed),
        ("lan", last("report")?, IgmpChecksum),
        ("lan", frames::igmp(VIEWER, 0, &Message::Leave(SENDER)), IgmpMalformed),
        ("core", cut("bier", 40)?, BierTruncated),
        ("core", flip("bier", HEADER_LEN + 4)?, BierMalformed),
        ("core", Bier { label: 999, ..bier }.frame(), UnknownBift),
        ("core", Bier { ttl: 0, ..bier }.frame(), BierTtlExpired),
        ("core", Bier { bits: &[], ..bier }.frame(), BierNoBits),
        ("core", Bier { bits: &[200], ..bier }.frame(), BierUnreachable),
        ("core", Bier { proto: 63, ..bier }.frame(), BierUnknownProto),
        ("core", bier.frame(), NoListeners),
        ("core", cut("hello", PDU + 10)?, IsisMalformed),
        ("core", flip("lsp", PDU + 20)?, IsisChecksum),
    ])
}

#[test]
fn each_fault_is_counted_under_its_own_name() -> Result<()> {
    let target = Target::start()?;
    let east = target.lab.gateway("east");
    for (port, frame, reason) in faults(&target)? {
        let before = east.drops(reason)?;
        target.inject(port, &frame)?;
        let what = format!("one more frame is counted as {reason}");
        target.lab.wait_until(&what, || Ok(east.drops(reason)? == before + 1))?;
    }
    target.expect_recovery()
}

#[test]
fn random_damage_does_not_stop_the_gateway() -> Result<()> {
    let target = Target::start()?;
    let east = target.lab.gateway("east");
    let mut random = fastrand::Rng::with_seed(8);
    for sample in &target.samples {
        for _ in 0..5 {
            let before = east.port(sample.port)?.rx_packets;
            for _ in 0..100 {
                let mut frame = sample.frame.clone();
                frame.resize_with(frame.len() + random.usize(..8), || random.u8(..));
                for _ in 0..random.usize(1..5) {
                    let index = random.usize(12..frame.len());
                    frame[index] = random.u8(..);
                }
                target.inject(sample.port, &frame)?;
            }
            let what = format!("east has read the damaged copies of {}", sample.name);
            target
                .lab
                .wait_until(&what, || Ok(east.port(sample.port)?.rx_packets >= before + 100))?;
        }
    }
    target.expect_recovery()
}
