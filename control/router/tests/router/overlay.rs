//! Replication within and between VPCs.

use std::net::Ipv4Addr;

use fanwire_api::state::GatewayState;
use fanwire_listeners::{Record, RecordKind};
use fanwire_packet::DropReason::*;
use fanwire_packet::ipv4::Ipv4Header;
use fanwire_packet::{Vni, checksum};

use crate::cloud::*;
use crate::node::Simulation;
use crate::regions::*;

const TO_ALL: &str = "{name: all, groups: 239.1.1.1, from: a, to: [b, c, d]}";
const OTHER: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 3);

#[test]
fn one_copy_crosses_each_hop_and_the_inner_packet_is_left_as_it_is() {
    let mut cloud = start("", "");
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [vtep(1, 1)]);
    cloud.apply_network(&network("", TO_ALL));
    cloud.join(vtep(1, 2).0, gateway(1), 1, GROUP);
    let packet = datagram(SOURCE, GROUP, b"data");
    cloud.inject(vtep(1, 2).0, gateway(1), 1, &packet);
    assert!(cloud.hops.iter().all(|hop| hop.packet == packet));
    let mut hops = Vec::from_iter(
        cloud.hops.iter().map(|it| (it.from.octets()[3], it.to.octets()[3], it.vni)),
    );
    hops.sort();
    let between_gateways = [(11, 21, 1), (21, 11, 1), (21, 12, 1), (21, 22, 1), (22, 13, 1)];
    let mut expected =
        [&between_gateways[..], &[(11, 97, 1), (11, 129, 2), (12, 161, 3), (13, 193, 4)]].concat();
    expected.sort();
    assert_eq!((hops, cloud.take_drops()), (expected, vec![]));
}

#[test]
fn requests_never_chain() {
    let cycle = ["a, to: c", "c, to: d", "c, to: a"].iter().zip(1..);
    let cycle = cycle.map(|(way, n)| format!("{{name: r{n}, groups: {GROUP}, from: {way}}}"));
    let mut cloud = start("", &Vec::from_iter(cycle).join(", "));
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [vtep(1, 1), vtep(3, 1)]);
}

#[test]
fn a_sources_entry_includes_its_groups_and_a_deletion_removes_only_its_own() {
    let one = format!("{{name: one, sources: {SOURCE}, groups: {GROUP}, from: a, to: [c, d]}}");
    let any = "{name: any, groups: 239.1.1.0/24, from: a, to: [b, c]}";
    let mut cloud = start("", &format!("{one}, {any}"));
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [1, 2, 3, 4].map(|vni| vtep(vni, 1)));
    assert_eq!(send(&mut cloud, OTHER, GROUP), [1, 2, 3].map(|vni| vtep(vni, 1)));
    cloud.apply_network(&network("", &one));
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [1, 3, 4].map(|vni| vtep(vni, 1)));
    assert_eq!(send(&mut cloud, OTHER, GROUP), [vtep(1, 1)]);
    cloud.apply_network(&network("", ""));
    assert_eq!(cloud.gateways[&underlay(21)].router.tables().flows.len(), 0);
    assert_eq!(cloud.gateways[&underlay(21)].router.arp(), []);
}

#[test]
fn source_filters_hold_in_the_source_vpc_and_in_a_target() {
    let mut cloud = start("", TO_ALL);
    for (vni, kind) in [(1, RecordKind::Allow), (3, RecordKind::Allow), (4, RecordKind::IsExclude)]
    {
        cloud.report(
            vtep(vni, 3).0,
            gateway(vni),
            vni,
            Record { kind, group: GROUP, sources: vec![SOURCE] },
        );
    }
    let mut filtered = |source| {
        let all = send(&mut cloud, source, GROUP).into_iter();
        Vec::from_iter(all.filter(|copy| *copy != vtep(copy.1, 1)))
    };
    assert_eq!(filtered(SOURCE), [vtep(1, 3), vtep(3, 3)]);
    assert_eq!(filtered(OTHER), [vtep(4, 3)]);
}

#[test]
fn a_change_is_one_swap_and_keeps_the_members_that_it_does_not_concern() {
    let mut cloud = start("", "");
    let before = cloud.gateways[&gateway(1)].snapshots;
    let text = format!(
        "version: 1\nkind: network\n{}",
        network("", "{name: r, groups: 239.1.0.0/20, from: a, to: b}")
    );
    let state = fanwire_plan::plan(&fanwire_config::parse_network("", &text).unwrap())
        .gateways
        .remove("g11");
    let node = cloud.gateways.get_mut(&gateway(1)).unwrap();
    node.router.apply(cloud.now, (*state.unwrap()).clone());
    node.advance(cloud.now);
    assert_eq!((node.snapshots, node.router.entries().len()), (before + 1, 2 * 4096));

    let fixed =
        format!("querier-address: 198.18.0.1, members: {{group: {GROUP}, vtep: {}}}", vtep(1, 9).0);
    cloud.apply_network(&network(&fixed, ""));
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [vtep(1, 1), vtep(1, 9)]);
    cloud.apply_network(&network("", "").replace("198.51.100.96/27", "198.51.100.98/32"));
    assert_eq!(send(&mut cloud, SOURCE, GROUP), []);
}

#[test]
fn strangers_are_named_drops_and_a_gateway_is_never_a_vtep() {
    let mut cloud = start("", "{name: r, groups: 239.1.1.1, from: a, to: b}");
    let packet = datagram(SOURCE, GROUP, b"");
    for (from, to, vni, reason) in [
        (vtep(2, 1).0, gateway(1), 1, UnknownVtep),
        (vtep(1, 2).0, gateway(1), 3, UnknownVni),
        (vtep(1, 2).0, underlay(21), 1, UnknownGateway),
        // Inside VPC a's `vteps`.
        (underlay(12), gateway(1), 1, UnknownGateway),
        (underlay(21), gateway(1), 2, NoRequest),
        (gateway(1), underlay(21), 2, NoRequest),
    ] {
        cloud.inject(from, to, vni, &packet);
        assert_eq!((cloud.take_drops(), cloud.take_deliveries()), (vec![reason], vec![]));
    }
}

#[test]
fn link_local_groups_reach_the_known_vteps_of_their_own_vpc() {
    let mut cloud = start("", TO_ALL);
    cloud.inject(vtep(1, 5).0, gateway(1), 1, &datagram(SOURCE, Ipv4Addr::new(239, 9, 9, 9), b""));
    assert_eq!(send(&mut cloud, SOURCE, Ipv4Addr::new(224, 0, 0, 251)), [vtep(1, 1), vtep(1, 5)]);
}

#[test]
fn a_packet_too_big_for_the_underlay_is_cut_inside_or_dropped_by_name() {
    let mut cloud = start("", "");
    let mut packet = datagram(SOURCE, GROUP, &[7; 1472]);
    cloud.inject(vtep(1, 2).0, gateway(1), 1, &packet);
    let parts = Vec::from_iter(cloud.hops.drain(..).map(|hop| hop.packet));
    assert_eq!(Vec::from_iter(parts.iter().map(Vec::len)), [1444, 76]);
    assert_eq!([&parts[0][20..], &parts[1][20..]].concat(), packet[20..]);

    packet[6] = 0x40;
    packet[10..12].fill(0);
    let sum = checksum::compute(&packet[..20]);
    packet[10..12].copy_from_slice(&sum.to_be_bytes());
    cloud.inject(vtep(1, 2).0, gateway(1), 1, &packet);
    assert_eq!(cloud.take_drops(), [TooBig]);
}

#[test]
fn a_vtep_that_stops_answering_arp_is_a_named_drop_until_it_answers() {
    let mut cloud = start("", "");
    cloud.silent.insert(vtep(1, 1).0);
    cloud.pass(30.0);
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [vtep(1, 1)]);
    cloud.pass(10.0);
    assert_eq!(
        (send(&mut cloud, SOURCE, GROUP), cloud.take_drops()),
        (vec![], vec![UnresolvedNextHop])
    );
    cloud.silent.clear();
    cloud.pass(1.0);
    assert_eq!(send(&mut cloud, SOURCE, GROUP), [vtep(1, 1)]);
}

#[test]
fn remembered_vteps_and_single_addresses_are_queried_at_once_with_pacing() {
    let mut first = start("", "");
    let learnt = first.gateways.get_mut(&gateway(1)).unwrap().router.take_learnt_vteps().unwrap();
    assert_eq!(learnt.len(), 2);
    let mut cloud = Cloud::start(&network("", "").replace("198.19.0.0/16", "198.19.0.7"));
    let stranger = (Vni::new(1).unwrap(), vtep(4, 1).0);
    let node = cloud.gateways.get_mut(&gateway(1)).unwrap();
    node.router.remember_vteps(cloud.now, &[&learnt[..], &[stranger]].concat());
    let queried = |cloud: &Cloud| Vec::from_iter(cloud.queries.iter().map(|hop| (hop.to, hop.vni)));
    cloud.pass(0.0);
    assert_eq!(queried(&cloud), [(Ipv4Addr::new(198, 19, 0, 7), 1), vtep(1, 1)]);
    cloud.pass(0.01);
    assert_eq!(queried(&cloud)[2..], [vtep(2, 1)]);
    assert!(Ipv4Header::parse(&cloud.queries[0].packet).unwrap().source().is_unspecified());
}

#[test]
fn a_group_may_have_two_thousand_member_vteps() {
    let mut cloud = start("", "");
    let members = Vec::from_iter((1..=2_000).map(|n| Ipv4Addr::from_bits(0xc613_0000 + n)));
    let list =
        Vec::from_iter(members.iter().map(|vtep| format!("{{group: 239.2.2.2, vtep: {vtep}}}")));
    cloud.apply_network(&network(&format!("members: [{}]", list.join(", ")), ""));
    let copies = send(&mut cloud, SOURCE, Ipv4Addr::new(239, 2, 2, 2));
    assert_eq!(copies, Vec::from_iter(members.into_iter().map(|vtep| (vtep, 1))));
}

#[test]
fn no_damaged_frame_panics_or_vanishes() {
    let (mut cloud, mut random) = (start("", TO_ALL), fastrand::Rng::with_seed(7348));
    let whole = encapsulate(vtep(1, 2).0, gateway(1), 1, &datagram(SOURCE, GROUP, b"data"));
    let truncated = (0..whole.len()).map(|length| whole[..length].to_vec());
    let corrupted = (0..3_000).map(|_| {
        let mut frame = whole.clone();
        // From the UDP header on, no checksum hides the damage.
        frame[random.usize(34..whole.len())] = random.u8(..);
        frame
    });
    for frame in truncated.chain(corrupted) {
        cloud.inject_frame(gateway(1), frame.clone());
        assert!(cloud.take_drops().len() + cloud.take_deliveries().len() > 0, "{frame:02x?}");
    }
}

#[test]
fn vteps_are_queried_again_when_their_vpc_comes_back() {
    let mut cloud = start("", "");
    cloud.apply(gateway(1), GatewayState::default());
    let node = cloud.gateways.get_mut(&gateway(1)).unwrap();
    assert_eq!((node.router.vteps().len(), node.router.take_learnt_vteps().unwrap().len()), (0, 2));
    cloud.queries.clear();
    cloud.apply_network(&network("", ""));
    let asked = cloud.queries.iter().filter(|query| query.from == gateway(1));
    assert_eq!(Vec::from_iter(asked.map(|query| (query.to, query.vni))), [vtep(1, 1), vtep(2, 1)]);
}

#[test]
fn a_vpc_that_lists_too_many_sources_stops_only_its_own_new_joins() {
    let (mut cloud, other_group) = (start("", ""), Ipv4Addr::new(239, 2, 2, 2));
    for n in 0..4 {
        let sources =
            Vec::from_iter((0..300).map(|it| Ipv4Addr::from_bits(0xc612_0001 + 300 * n + it)));
        let record = Record { kind: RecordKind::Allow, group: GROUP, sources };
        cloud.report(vtep(1, 10 + n as u8).0, gateway(1), 1, record);
    }
    cloud.join(vtep(1, 1).0, gateway(1), 1, GROUP);
    cloud.join(vtep(2, 1).0, gateway(2), 2, other_group);
    assert_eq!(cloud.take_drops(), []);
    cloud.join(vtep(1, 1).0, gateway(1), 1, other_group);
    assert_eq!(cloud.take_drops(), [GroupLimit]);
}
