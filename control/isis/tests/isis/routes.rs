use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use fanwire_isis::pdu::{code, set_lsp_checksum};
use fanwire_isis::{Config, Isis, NextHop, NodeId, SystemId};
use fanwire_packet::bier::Encapsulation;
use fanwire_packet::{BfrId, BitStringLength, PortId};

use crate::network::{Network, alarm_names, mac, ms, route, secs, system};
use crate::peer::{
    FLAGS_OFFSET, Peer, bier_info, bier_part, good_bier, labels, link, lsp, node, prefix, tlv,
};

fn settled(links: &[(usize, usize)], adjust: impl FnMut(usize, &mut Config)) -> Network {
    let mut network = Network::new(links, adjust);
    network.run_for(secs(1));
    network
}

fn next_hop(isis: &Isis, to: usize) -> Option<NextHop> {
    route(isis, to).expect("a route").next_hop
}

/// The forwarding mask of each neighbour, and under `None` the router's own bit.
fn masks(isis: &Isis) -> BTreeMap<Option<SystemId>, u8> {
    let mut masks = BTreeMap::new();
    for route in isis.routes() {
        if let Some(id) = route.bfr_id {
            *masks.entry(route.next_hop.map(|hop| hop.system_id)).or_default() |=
                1 << (id.get() - 1);
        }
    }
    masks
}

#[test]
fn six_routers_get_the_forwarding_masks_of_rfc_8279() {
    let [a, b, c, d, e, f] = [0, 1, 2, 3, 4, 5];
    let network = settled(&[(a, b), (b, c), (b, e), (c, d), (c, f)], |router, config| {
        config.bier.bfr_id = BfrId::new([4, 0, 0, 1, 3, 2][router]);
    });
    network.assert_synchronized();
    let via = |router| Some(system(router));
    assert_eq!(masks(network.isis(a)), [(via(b), 0b0111), (None, 0b1000)].into());
    assert_eq!(
        masks(network.isis(b)),
        [(via(c), 0b0011), (via(e), 0b0100), (via(a), 0b1000)].into()
    );
    assert_eq!(
        masks(network.isis(c)),
        [(via(d), 0b0001), (via(f), 0b0010), (via(b), 0b1100)].into()
    );

    let to_d = route(network.isis(b), d).unwrap();
    let (port, mac) = (PortId(1), mac(c, PortId(0)));
    let hop = NextHop { port, mac, system_id: system(c), first_bift_id: 300, max_set: 3 };
    assert_eq!((to_d.prefix, to_d.metric, to_d.next_hop), ([192, 0, 2, 4].into(), 20, Some(hop)));
    assert_eq!(network.isis(a).hostname(system(f)), Some("r5"));
    assert_eq!(network.isis(a).alarms(), []);
}

#[test]
fn a_tie_goes_to_the_lowest_neighbor_and_a_failure_to_the_other() {
    let mut network = Network::converged(&[(0, 2), (0, 1), (1, 3), (2, 3)]);
    let via = |network: &Network| next_hop(network.isis(0), 3).unwrap().system_id;
    assert_eq!(via(&network), system(1));
    network.links[2].loss = 1.0;
    network.run_for(secs(10));
    assert_eq!(via(&network), system(2));
    network.links[2].loss = 0.0;
    network.run_for(secs(5));
    assert_eq!(via(&network), system(1));
}

#[test]
fn any_router_draws_the_paths_that_packets_take_hop_by_hop() {
    const ROUTERS: usize = 9;
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut links = Vec::from_iter((1..ROUTERS).map(|it| (rng.usize(..it), it)));
        links.extend((1..ROUTERS).map(|it| (rng.usize(..it), it)));
        // Few metrics make many ties.
        let mut network = Network::new(&links, |_, config| {
            config.circuits.iter_mut().for_each(|circuit| circuit.metric = rng.u32(1..=2));
        });
        network.run_for(secs(10));
        for (root, leaf) in (0..ROUTERS * ROUTERS).map(|it| (it / ROUTERS, it % ROUTERS)) {
            let (tree, mut at) = (network.isis(4).tree_from(system(root).node()), root);
            while let Some(hop) = next_hop(network.isis(at), leaf) {
                assert_eq!(tree[&hop.system_id.node()], system(at).node(), "seed {seed}");
                at = (0..ROUTERS).find(|it| system(*it) == hop.system_id).unwrap();
            }
        }
    }
}

#[test]
fn of_parallel_links_the_cheapest_and_then_the_lowest_is_used() {
    let mut network = settled(&[(0, 1); 3], |_, config| config.circuits[0].metric = 20);
    for (port, metric) in [(1, 10), (2, 10), (0, 20)] {
        let route = route(network.isis(0), 1).unwrap();
        assert_eq!((route.next_hop.unwrap().port, route.metric), (PortId(port), metric));
        network.links[usize::from(port)].loss = 1.0;
        network.run_for(secs(10));
    }
    assert_eq!(route(network.isis(0), 1), None);
}

#[test]
fn a_shared_bfr_id_is_nobodys_while_both_are_reachable() {
    let mut network = settled(&[(0, 1), (1, 2)], |router, config| {
        config.bier.bfr_id = BfrId::new([7, 2, 7][router]);
    });
    let ids = |isis: &Isis| isis.routes().iter().map(|route| route.bfr_id).collect::<Vec<_>>();
    for router in 0..3 {
        assert_eq!(ids(network.isis(router)), [None, BfrId::new(2), None]);
        assert_eq!(alarm_names(network.isis(router)), ["duplicate_bfr_id"]);
    }
    let detail = "r0 (0000.0000.0001) and r2 (0000.0000.0003) share BFR-id 7; give each its own";
    assert_eq!(network.isis(1).alarms()[0].detail, detail);
    network.links[1].loss = 1.0;
    network.run_for(secs(10));
    assert_eq!(ids(network.isis(0)), [BfrId::new(7), BfrId::new(2)]);
    assert_eq!(network.isis(0).alarms(), []);
}

#[test]
fn a_first_hop_with_other_bier_settings_is_no_next_hop() {
    let mismatches: [fn(&mut Config); 3] = [
        |config| config.bier.length = BitStringLength::new(512).unwrap(),
        |config| config.bier.encapsulation = Encapsulation::Ethernet,
        |config| config.bier.sub_domain = 1,
    ];
    for mismatch in mismatches {
        let adjust = |router, config: &mut Config| {
            if router == 1 {
                mismatch(config);
            }
        };
        let line = settled(&[(0, 1), (1, 2)], adjust);
        assert_eq!(next_hop(line.isis(0), 2), None);
        let alarms = alarm_names(line.isis(0));
        assert!(alarms.contains(&"no_bier_next_hop"));
        assert!(alarms.iter().any(|name| name.ends_with("_mismatch")));
        let square = settled(&[(0, 1), (1, 2), (0, 3), (3, 2)], adjust);
        assert_eq!(next_hop(square.isis(0), 2).unwrap().system_id, system(3));
    }
}

#[test]
fn the_ethernet_encapsulation_gives_next_hops_too() {
    let network = settled(&[(0, 1)], |_, config| {
        (config.bier.encapsulation, config.bier.first_bift_id) = (Encapsulation::Ethernet, 0x30000);
    });
    assert_eq!(next_hop(network.isis(0), 1).unwrap().first_bift_id, 0x30000);
}

#[test]
fn the_rules_for_ignoring_bier_info_are_kept() {
    let good = || labels(0, 3, 500);
    let info = |fixed| bier_info(fixed, 2, &[good()]);
    let flags = |flags| tlv(code::PREFIX_FLAGS, &[&[flags]]);
    let invalid = &["bier_info_invalid"][..];
    let no_labels = &["bier_encapsulation_mismatch", "no_bier_next_hop"][..];
    let cases = [
        (vec![good_bier(1)], true, &[][..]),
        (vec![prefix(1, 32, &[flags(0x20), info([0; 3])])], true, &[]),
        (vec![bier_part(1, &[]), bier_part(1, &[labels(0, 4, 501), good()])], true, &[]),
        (vec![prefix(1, 32, &[])], false, &[]),
        (vec![prefix(1, 31, &[info([0; 3])])], false, invalid),
        (vec![prefix(1, 32, &[flags(0), info([0; 3])])], false, invalid),
        (vec![good_bier(1), prefix(1, 32, &[flags(0x60)])], false, invalid),
        (vec![prefix(1, 32, &[info([0, 0, 1])])], false, &["bier_sub_domain_mismatch"]),
        (vec![prefix(1, 32, &[info([1, 0, 0])])], false, &["bier_algorithm_mismatch"]),
        (vec![prefix(1, 32, &[info([0, 1, 0])])], false, &["bier_algorithm_mismatch"]),
        (vec![bier_part(1, &[good(), labels(0, 3, 600)])], false, invalid),
        (vec![bier_part(1, &[good(), labels(1, 4, 499)])], false, invalid),
        (vec![prefix(1, 32, &[info([0; 3]), info([0, 0, 1])])], false, invalid),
        (vec![bier_part(1, &[labels(1, 3, 0xf_ffff)])], true, no_labels),
        (vec![bier_part(1, &[labels(0, 3, 15)])], true, no_labels),
        (vec![bier_part(1, &[])], true, no_labels),
        (
            vec![prefix(1, 32, &[bier_info([0; 3], 1025, &[good()])])],
            true,
            &["bfr_id_out_of_range"],
        ),
    ];
    for (case, (tlvs, has_route, alarms)) in cases.into_iter().enumerate() {
        let mut peer = Peer::adjacent();
        peer.flood(node(1).lsp(0), &[link(node(0), 10), tlvs.concat()]);
        assert_eq!(route(&peer.isis, 1).is_some(), has_route, "case {case}");
        assert_eq!(alarm_names(&peer.isis), alarms, "case {case}");
    }
}

#[test]
fn bier_info_is_read_under_an_ipv6_prefix() {
    let mut peer = Peer::adjacent();
    let address = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 2);
    let info = bier_info([0; 3], 2, &[labels(0, 3, 500)]);
    let fixed = [0, 0, 0, 5, 0x20, 128];
    let prefix = tlv(code::IPV6_PREFIXES, &[&fixed, &address.octets(), &[info.len() as u8], &info]);
    peer.flood(node(1).lsp(0), &[link(node(0), 10), prefix]);
    let route = route(&peer.isis, 1).unwrap();
    assert_eq!((route.prefix, route.metric), (IpAddr::V6(address), 15));
}

#[test]
fn a_link_needs_both_ends_and_a_usable_metric() {
    let mut peer = Peer::adjacent();
    for (there, back, metric) in [(7, 1, Some(17)), (7, 9, None), (0xff_ffff, 1, None)] {
        peer.flood(node(1).lsp(0), &[link(node(0), 10), link(node(2), there), good_bier(1)]);
        peer.flood(node(2).lsp(0), &[link(node(back), 10), good_bier(2)]);
        assert_eq!(route(&peer.isis, 2).map(|route| route.metric), metric);
    }
    peer.flood(node(1).lsp(0), &[good_bier(1)]);
    assert_eq!(route(&peer.isis, 1), None);
}

#[test]
fn overload_stops_transit_through_a_router_and_not_through_a_lan() {
    let mut peer = Peer::adjacent();
    let lan = NodeId { system: system(2), pseudonode: 5 };
    let overloaded = |node: NodeId, tlvs: &[Vec<u8>]| {
        let mut pdu = lsp(node.lsp(0), 99, 1200, tlvs);
        pdu[FLAGS_OFFSET] |= 0x04;
        set_lsp_checksum(&mut pdu);
        pdu
    };
    let neighbor = [link(node(0), 10), link(lan, 3), good_bier(1)];
    peer.send(&overloaded(lan, &[link(node(1), 0), link(node(2), 0)])).unwrap();
    peer.flood(node(1).lsp(0), &neighbor);
    peer.flood(node(2).lsp(0), &[link(lan, 4), good_bier(2)]);
    assert_eq!(route(&peer.isis, 2).unwrap().metric, 13);
    assert_eq!(peer.isis.routes().len(), 3);
    peer.send(&overloaded(node(1), &neighbor)).unwrap();
    peer.wait(ms(100));
    assert_eq!((route(&peer.isis, 1).is_some(), route(&peer.isis, 2)), (true, None));
}

#[test]
fn a_hostname_cannot_carry_control_characters() {
    let mut peer = Peer::adjacent();
    peer.flood(node(1).lsp(0), &[]);
    peer.flood(node(1).lsp(4), &[tlv(code::HOSTNAME, &[b"a\x1b[2J\n"])]);
    assert_eq!(peer.isis.hostname(system(1)), Some("a\u{fffd}[2J\u{fffd}"));
}
