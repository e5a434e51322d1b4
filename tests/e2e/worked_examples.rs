//! The two topologies of `lab demo`, checked on the wire.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use anyhow::Result;
use fanwire_api::views::{BiftEntry, MembershipKind};
use fanwire_isis::pdu::Pdu;
use fanwire_lab::demo::{TREE, TRIANGLE};
use fanwire_lab::{Frame, Gateway, Lab};
use fanwire_listeners::{Family, Igmp, Message};
use fanwire_packet::{BitStringLength, DropReason, ethernet};

use crate::frames;
use crate::support::{
    FANWIRE, bier_packets, data_frames, start_fabric, wait_for_deliveries, wait_for_egresses,
};

const GROUP: Ipv4Addr = Ipv4Addr::new(225, 10, 0, 12);
const JOIN: u8 = 100;
const LEAVE: u8 = 101;
const QUERY: u8 = 102;

/// Each entry as "BFR-ids mask neighbour".
fn forwarding_table(gateway: &Gateway) -> Result<Vec<String>> {
    let describe = |entry: BiftEntry| {
        let ids = Vec::from_iter(entry.bfr_ids.iter().map(|id| id.get()));
        format!("{ids:?} {} {}", entry.mask, entry.neighbor.as_deref().unwrap_or("itself"))
    };
    let mut table = Vec::from_iter(gateway.show()?.into_iter().map(describe));
    table.sort();
    Ok(table)
}

#[test]
fn the_tree_gets_its_tables_from_isis_and_splits_the_bitstring_at_each_branch() -> Result<()> {
    let lab = start_fabric(TREE.topology)?;
    let table = |name| forwarding_table(lab.gateway(name));
    assert_eq!(table("a")?, ["[1, 2, 3] 0111 b", "[4] 1000 itself"]);
    assert_eq!(table("b")?, ["[1, 2] 0011 c", "[3] 0100 e", "[4] 1000 a"]);
    assert_eq!(table("c")?, ["[1] 0001 d", "[2] 0010 f", "[3, 4] 1100 b"]);

    let mut wires = Vec::new();
    for gateway in lab.gateways() {
        for port in gateway.config().ports.iter().filter(|port| port.is_core()) {
            wires.push((format!("{}.{}", gateway.name(), port.name), gateway.wire(&port.name)?));
        }
    }
    let idle = lab.host("idle").wire()?;
    let (mut d, mut e) = (lab.host("viewer-d").join(GROUP)?, lab.host("viewer-e").join(GROUP)?);
    let mut sender = lab.host("sender").sender(GROUP)?;
    sender.send_one()?;
    wait_for_egresses(&lab, "a", GROUP, &[1, 3])?;
    lab.expect_datagrams(&mut d, 1)?;
    lab.expect_datagrams(&mut e, 1)?;
    // The first datagram went to each router as its join came, so its BitStrings vary.
    wires.iter().try_for_each(|(_, wire)| wire.frames().map(drop))?;

    lab.stream(&mut sender, 100, &mut [&mut d, &mut e])?;
    for (port, wire) in &wires {
        let expected = match port.as_str() {
            "a.to-b" => vec![(2000, "0101".to_owned()); 100],
            "b.to-c" => vec![(3000, "0001".to_owned()); 100],
            "b.to-e" => vec![(5000, "0100".to_owned()); 100],
            "c.to-d" => vec![(4000, "0001".to_owned()); 100],
            _ => Vec::new(),
        };
        assert_eq!(bier_packets(wire, BitStringLength::DEFAULT)?, expected, "{port}");
    }
    assert_eq!(data_frames(&idle, GROUP)?, []);
    assert_eq!(lab.gateway("f").drops(DropReason::NoListeners)?, 0);
    Ok(())
}

/// The router and the code of each entry about [`GROUP`] in these frames' LSPs.
fn entries(frames: &[Frame]) -> BTreeSet<(String, u8)> {
    let mut found = BTreeSet::new();
    for pdu in frames.iter().filter_map(frames::isis) {
        let Pdu::Lsp(lsp) = pdu else { continue };
        // The system ID of r21 is 0000.0000.0021.
        let router = format!("r{}", &lsp.summary.id.to_string()[12..14]);
        for code in [JOIN, LEAVE, QUERY] {
            if lsp.bytes.windows(6).any(|bytes| bytes == [code, 4, 0xe1, 0x0a, 0x00, 0x0c]) {
                found.insert((router.clone(), code));
            }
        }
    }
    found
}

fn expected<const N: usize>(entries: [(&str, u8); N]) -> BTreeSet<(String, u8)> {
    entries.into_iter().map(|(router, code)| (router.to_owned(), code)).collect()
}

fn asks_about_the_group(frame: &Frame) -> bool {
    let message = Igmp::decode(&frame.bytes[ethernet::HEADER_LEN..]);
    matches!(message, Ok((_, Message::Query(query))) if query.group == Some(GROUP))
}

#[test]
fn the_triangle_asks_joins_refuses_and_leaves_on_the_wire() -> Result<()> {
    let lab = start_fabric(TRIANGLE.topology)?;
    let r22 = lab.gateway("r22");
    let (to_r21, to_r23, idle) =
        (r22.wire("to-r21")?, r22.wire("to-r23")?, lab.host("idle").wire()?);
    let mut viewer = lab.host("viewer").join(GROUP)?;
    wait_for_deliveries(&lab, "r21", GROUP, &["lan"])?;
    assert_eq!(entries(&to_r21.frames()?), expected([]), "a join waits for a query");

    let mut sender = lab.host("sender").sender(GROUP)?;
    sender.send_one()?;
    lab.wait_for("r23 refuses", || r22.heard("r23", MembershipKind::Leave, GROUP))?;
    wait_for_egresses(&lab, "r22", GROUP, &[21])?;
    lab.expect_datagrams(&mut viewer, 1)?;
    lab.stream(&mut sender, 500, &mut [&mut viewer])?;
    let (near, far) = (to_r21.frames()?, to_r23.frames()?);
    assert!(far.iter().all(|frame| frame.bier(BitStringLength::DEFAULT).is_none()));
    let answers = expected([("r22", QUERY), ("r21", JOIN), ("r23", LEAVE)]);
    assert_eq!(entries(&[near, far].concat()), answers);
    let at_idle = idle.arrivals()?;
    assert!(at_idle.iter().any(asks_about_the_group));
    assert!(!at_idle.iter().any(|frame| frame.is_udp_to(GROUP)));

    drop(viewer);
    wait_for_egresses(&lab, "r22", GROUP, &[])?;
    lab.expect_drops(&mut sender, 100, r22, DropReason::NoListeners)?;
    let after = [to_r21.frames()?, to_r23.frames()?].concat();
    assert!(entries(&after).is_superset(&expected([("r21", LEAVE)])));
    assert!(after.iter().all(|frame| frame.bier(BitStringLength::DEFAULT).is_none()));
    Ok(())
}

#[test]
fn with_eager_joins_a_flow_of_one_datagram_arrives() -> Result<()> {
    let lab = start_fabric(&TRIANGLE.topology.replace("on-query", "eager"))?;
    let idle = lab.host("idle").wire()?;
    let mut viewer = lab.host("viewer").join(GROUP)?;
    wait_for_deliveries(&lab, "r21", GROUP, &["lan"])?;
    wait_for_egresses(&lab, "r22", GROUP, &[21])?;
    lab.stream(&mut lab.host("sender").sender(GROUP)?, 1, &mut [&mut viewer])?;

    let r23 = lab.gateway("r23");
    lab.wait_for("r23 hears the query", || r23.heard("r22", MembershipKind::Query, GROUP))?;
    assert_eq!(r23.heard("r23", MembershipKind::Leave, GROUP)?, None);
    assert!(!idle.arrivals()?.iter().any(|it| it.is_udp_to(GROUP) || asks_about_the_group(it)));
    Ok(())
}

#[test]
fn tshark_reads_a_live_link_without_warnings() -> Result<()> {
    let lab = Lab::build(FANWIRE, TRIANGLE.topology)?;
    let r22 = lab.gateway("r22");
    let wires = [r22.wire("to-r21")?, r22.wire("to-r23")?, lab.gateway("r23").wire("lan")?];
    lab.start_gateways()?;
    lab.wait_for_fabric()?;
    let _viewer = lab.host("viewer").join(GROUP)?;
    lab.host("sender").sender(GROUP)?.send_one()?;
    wait_for_egresses(&lab, "r22", GROUP, &[21])?;
    lab.wait_for("r23 refuses", || r22.heard("r23", MembershipKind::Leave, GROUP))?;

    let frames = wires.iter().map(|wire| wire.frames()).collect::<Result<Vec<_>>>()?.concat();
    // Not every tshark knows BIER's data packets.
    let control = frames.iter().filter(|frame| frame.bier(BitStringLength::DEFAULT).is_none());
    let path = lab.directory().path().join("control.pcap");
    fanwire_captures::write(&path, control.map(|frame| &frame.bytes));
    assert_eq!(fanwire_captures::tshark_warnings(&path), Vec::<String>::new());
    let values = |filter, field| {
        let rows = fanwire_captures::tshark_fields(&path, filter, &[field]).concat();
        Vec::from_iter(BTreeSet::from_iter(rows))
    };
    // Point-to-point hello, LSP, CSNP and PSNP.
    assert_eq!(values("isis", "isis.type"), ["17", "20", "25", "27"]);
    assert_eq!(values("isis.lsp.hostname", "isis.lsp.hostname"), ["r21", "r22", "r23"]);
    assert_eq!(values("igmp.type == 0x11", "igmp.version"), ["3"]);
    Ok(())
}
