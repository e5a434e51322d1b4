//! Encapsulations, sets, BitString lengths and hand-written tables.

use anyhow::{Context, Result};
use fanwire_api::views::{Neighbor, NeighborState};
use fanwire_lab::Lab;
use fanwire_lab::demo::TRIANGLE;
use fanwire_packet::ethernet::{self, Ethernet};
use fanwire_packet::{BitStringLength, DropReason};

use crate::frames::{self, Bier};
use crate::support::{
    FANWIRE, GROUP, Pair, SENDER, bier_packets, join_across, sized_sender, start_fabric,
    wait_for_deliveries, wait_for_egresses,
};

fn bits(length: u16) -> Result<BitStringLength> {
    BitStringLength::new(length).context("not a BitString length")
}

#[test]
fn ethernet_encapsulation_carries_a_copy_for_each_set_of_4096_bits() -> Result<()> {
    let settings = "encapsulation: ethernet, bitstring-length: 4096, max-bfr-id: 16384";
    let yaml = (TRIANGLE.topology.replace("on-query", "eager").replace("1600", "2100"))
        .replace("bfr-id: 21", &format!("bfr-id: 4096, {settings}"))
        .replace("bfr-id: 22", &format!("bfr-id: 22, {settings}"))
        .replace("bfr-id: 23", &format!("bfr-id: 12289, {settings}"));
    let lab = start_fabric(&yaml)?;
    let (mut one, mut other) = (lab.host("viewer").join(GROUP)?, lab.host("idle").join(GROUP)?);
    wait_for_deliveries(&lab, "r21", GROUP, &["lan"])?;
    wait_for_deliveries(&lab, "r23", GROUP, &["lan"])?;
    wait_for_egresses(&lab, "r22", GROUP, &[4096, 12289])?;
    let wires = [lab.gateway("r22").wire("to-r21")?, lab.gateway("r22").wire("to-r23")?];
    lab.stream(&mut lab.host("sender").sender(GROUP)?, 300, &mut [&mut one, &mut other])?;

    // Length code 7, sub-domain 0, and the set: the last bit of set 0 and the first of set 3.
    for (wire, expected) in wires.iter().zip([(0x7_0000, 4096), (0x7_0003, 1)]) {
        let mut seen = Vec::new();
        for frame in wire.arrivals()? {
            let Some((header, bits, _)) = frame.bier(bits(4096)?) else { continue };
            assert_eq!(Ethernet::parse(&frame.bytes)?.ethertype, ethernet::BIER);
            seen.extend(bits.ones().map(|bit| (header.bift_id(), bit)));
        }
        assert_eq!(seen, [expected; 300]);
    }
    Ok(())
}

#[test]
fn under_mpls_a_set_adds_to_the_neighbours_first_label() -> Result<()> {
    let yaml = Pair { bier: "bitstring-length: 64", ..Pair::DEFAULT }.yaml();
    let lab = start_fabric(&yaml.replace("bfr-id: 2", "bfr-id: 130, first-label: 7000"))?;
    let mut viewer = lab.host("viewer").join(GROUP)?;
    wait_for_deliveries(&lab, "east", GROUP, &["lan"])?;
    wait_for_egresses(&lab, "west", GROUP, &[130])?;
    let core = lab.gateway("west").wire("core")?;
    lab.stream(&mut lab.host("sender").sender(GROUP)?, 100, &mut [&mut viewer])?;
    assert_eq!(bier_packets(&core, bits(64)?)?, vec![(7002, "0010".to_owned()); 100]);
    Ok(())
}

#[test]
fn a_flow_keeps_one_entropy_and_names_its_ingress() -> Result<()> {
    let lab = Pair::DEFAULT.start()?;
    let mut viewer = join_across(&lab, GROUP)?;
    let core = lab.gateway("west").wire("core")?;
    // Two source ports, and fragments that have no ports at all.
    for size in [100, 4000] {
        let mut sender = sized_sender(lab.host("sender"), size)?;
        lab.stream(&mut sender, 10, &mut [&mut viewer])?;
    }
    let frames = core.arrivals()?;
    let headers = frames.iter().filter_map(|frame| frame.bier(BitStringLength::DEFAULT));
    let headers = Vec::from_iter(headers.map(|(header, ..)| *header));
    assert_eq!(headers, [headers[0]; 40]);
    assert_eq!(headers[0].ingress().map(|id| id.get()), Some(1));
    Ok(())
}

/// ```text
/// sender --- a --- b --- d --- viewer
///                  |
///                  (BFR-id 3, absent)
/// ```
pub const STATIC_TABLES: &str = r#"
version: 1
kind: lab
name: static
gateways:
  - name: a
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.1.1/24}
      - {name: to-b, role: core, device: "tap:core0", mac: "02:00:00:00:0a:0b", mtu: 1600}
    bier:
      bfr-id: 4
      static:
        neighbors: [{port: to-b, mac: "02:00:00:00:0b:0a", first-label: 2000, bfr-ids: [1-3]}]
        flows: [{group: 239.1.1.1, bfr-ids: [1, 3]}]
  - name: b
    ports:
      - {name: to-a, role: core, device: "tap:core0", mac: "02:00:00:00:0b:0a", mtu: 1600}
      - {name: to-d, role: core, device: "tap:core1", mac: "02:00:00:00:0b:0d", mtu: 1600}
      - {name: to-e, role: core, device: "tap:core2", mac: "02:00:00:00:0b:0e", mtu: 1600}
    bier:
      first-label: 2000
      static:
        neighbors:
          - {port: to-d, mac: "02:00:00:00:0d:0b", first-label: 4000, bfr-ids: [1-2]}
          - {port: to-e, mac: "02:00:00:00:0e:0b", first-label: 5000, bfr-ids: [3]}
  - name: d
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.2.1/24}
      - {name: to-b, role: core, device: "tap:core0", mac: "02:00:00:00:0d:0b", mtu: 1600}
    bier:
      bfr-id: 1
      first-label: 4000
      static:
        neighbors: [{port: to-b, mac: "02:00:00:00:0b:0d", first-label: 2000, bfr-ids: [3-4]}]
hosts: [{name: sender, address: 198.18.1.2/24}, {name: viewer, address: 198.18.2.2/24}]
links: [[a.lan, sender], [a.to-b, b.to-a], [b.to-d, d.to-b], [d.lan, viewer]]
"#;

#[test]
fn static_tables_carry_a_stream_without_isis() -> Result<()> {
    let lab = Lab::start(FANWIRE, STATIC_TABLES)?;
    let b = lab.gateway("b");
    let (to_a, to_e) = (b.wire("to-a")?, b.wire("to-e")?);
    let mut viewer = lab.host("viewer").join(GROUP)?;
    wait_for_deliveries(&lab, "d", GROUP, &["lan"])?;
    lab.stream(&mut lab.host("sender").sender(GROUP)?, 500, &mut [&mut viewer])?;

    lab.wait_until("b has sent every copy", || Ok(b.port("to-e")?.tx_packets == 500))?;
    let length = BitStringLength::DEFAULT;
    assert_eq!(bier_packets(&to_e, length)?, vec![(5000, "0100".to_owned()); 500]);
    assert!(to_a.frames()?.iter().all(|frame| frame.bier(length).is_some()), "nothing but BIER");
    let states = Vec::from_iter(b.show::<Neighbor>()?.iter().map(|neighbor| neighbor.state));
    assert_eq!(states, [NeighborState::Static; 2]);
    Ok(())
}

#[test]
fn the_bier_ttl_falls_at_each_hop_and_1_is_only_delivered() -> Result<()> {
    let lab = Lab::start(FANWIRE, STATIC_TABLES)?;
    let (b, d) = (lab.gateway("b"), lab.gateway("d"));
    let (_membership, exit) = (lab.host("viewer").join(GROUP)?, lab.host("viewer").wire()?);
    wait_for_deliveries(&lab, "d", GROUP, &["lan"])?;
    let (to_a, to_d) = (b.wire("to-a")?, b.wire("to-d")?);
    let packet = frames::datagram(SENDER, GROUP, b"last hop");
    let bier = Bier::new(b.port("to-a")?.mac, 2000, &[1], &packet);

    to_a.inject(&Bier { ttl: 1, ..bier }.frame())?;
    lab.wait_until("b drops TTL 1", || Ok(b.drops(DropReason::BierTtlExpired)? == 1))?;
    to_a.inject(&Bier { ttl: 2, ..bier }.frame())?;
    let delivered = lab.wait_for("d delivers TTL 1", || {
        Ok(exit.arrivals()?.into_iter().find(|frame| frame.is_udp_to(GROUP)))
    })?;
    assert!(delivered.bytes[ethernet::HEADER_LEN..].starts_with(&packet));
    let sent = to_d.arrivals()?;
    let sent = sent.iter().filter_map(|frame| frame.bier(BitStringLength::DEFAULT));
    assert_eq!(Vec::from_iter(sent.map(|(header, ..)| header.ttl())), [1]);
    assert_eq!(d.drops(DropReason::BierTtlExpired)?, 0);
    Ok(())
}
