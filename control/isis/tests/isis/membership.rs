use std::net::{Ipv4Addr, Ipv6Addr};

use fanwire_isis::{Action, Codes, Entry, EntryKind, SpaceFull};
use fanwire_packet::Channel;

use crate::network::{Network, alarm_names, entry, join, leave, ms, route, secs, system};
use crate::peer::{Peer, bier_info, bier_part, good_bier, link, lsp, node, prefix, tlv};

/// An entry of each of the eight lengths.
pub fn every_form(kind: EntryKind, group: u16) -> Vec<Entry> {
    let v4 = Ipv4Addr::from_bits(0xe800_0000 + u32::from(group));
    let v6 = Ipv6Addr::new(0xff3e, 0, 0, 0, 0, 0, 0, group);
    let channels = [
        Channel::any_source(v4),
        Channel::from_source([198, 51, 100, 1], v4),
        Channel::any_source(v6),
        Channel::from_source([0x2001, 0xdb8, 0, 0, 0, 0, 0, 1], v6),
    ];
    let with_vnis = |channel| [None, Some(0xab_cdef)].map(|vni| Entry { channel, vni, kind });
    channels.into_iter().flat_map(with_vnis).collect()
}

fn change(router: usize, entry: Entry, present: bool) -> Action {
    Action::Entry { router: system(router), entry, present }
}

/// Fills router 0 with joins, and returns how many it took.
fn fill(network: &mut Network) -> u32 {
    let isis = &mut network.routers[0].isis;
    (0..).take_while(|&group| isis.advertise(network.now, join(group)).is_ok()).count() as u32
}

#[test]
fn every_form_crosses_the_network_under_the_configured_codes() {
    let codes = Codes { join: 200, leave: 201, query: 202, ..Codes::default() };
    let mut network = Network::new(&[(0, 1), (1, 2)], |router, config| {
        if router != 1 {
            config.bier.codes = codes;
        }
    });
    let kinds = [(EntryKind::Query, 1), (EntryKind::Join, 1), (EntryKind::Leave, 2)];
    let mut entries = kinds.map(|(kind, group)| every_form(kind, group)).concat();
    entries.sort();
    network.advertise(0, entries.clone());
    network.run_for(secs(1));
    assert_eq!(network.heard(2, 0), entries);
    assert_eq!(network.heard(1, 0), []);
}

#[test]
fn one_change_refloods_one_lsp_and_runs_no_spf() {
    let mut network = Network::converged(&[(0, 1), (1, 2)]);
    let spf_runs = |network: &Network| [0, 1, 2].map(|router| network.isis(router).spf_runs());
    let before = spf_runs(&network);
    network.advertise(0, (0..5000).map(join));
    network.run_for(secs(1));
    let steps = [
        (join(5000), 22, vec![change(0, join(5000), true)]),
        (leave(300), 1, vec![change(0, leave(300), true), change(0, join(300), false)]),
        (join(300), 1, vec![change(0, join(300), true), change(0, leave(300), false)]),
        (leave(0), 0, vec![change(0, leave(0), true), change(0, join(0), false)]),
    ];
    for (entry, fragment, actions) in steps {
        network.forget_history();
        network.advertise(0, [entry]);
        network.run_for(secs(15));
        network.advertise(0, [entry]);
        network.withdraw(0, join(77_777));
        network.run_for(secs(1));
        for router in [0, 1] {
            let ids = network.lsps_sent(router).into_iter().map(|(_, lsp)| lsp.summary.id);
            assert_eq!(ids.collect::<Vec<_>>(), [node(0).lsp(fragment)]);
        }
        assert_eq!(network.routers[2].log, actions);
    }
    assert_eq!(spf_runs(&network), before);
}

#[test]
fn the_first_change_goes_at_once_and_the_next_share_an_lsp_5_ms_later() {
    let mut network = Network::converged(&[(0, 1)]);
    network.forget_history();
    let start = network.now;
    for group in 0..4 {
        network.advertise(0, [join(group)]);
        network.run_for(ms(1));
    }
    network.run_for(secs(1));
    let lsps = network.lsps_sent(0).into_iter();
    let lsps = lsps.map(|(at, lsp)| (at - start, lsp.membership(Codes::default()).count()));
    assert_eq!(lsps.collect::<Vec<_>>(), [(ms(0), 1), (ms(5), 4)]);
}

#[test]
fn full_fragments_refuse_new_joins_and_still_take_a_new_adjacency() {
    let mut network = Network::new(&[(0, 1), (0, 2)], |_, _| {});
    network.links[1].loss = 1.0;
    network.run_for(secs(1));
    let capacity = fill(&mut network);
    assert!((57_500..57_600).contains(&capacity), "{capacity}");
    let query = entry(EntryKind::Query, 0);
    assert_eq!(network.routers[0].isis.advertise(network.now, query), Err(SpaceFull));
    assert_eq!(alarm_names(network.isis(0)), ["lsp_space_full"]);
    network.links[1].loss = 0.0;
    network.run_for(secs(61));
    network.assert_synchronized();
    assert_eq!(network.heard(2, 0).len(), capacity as usize);
    let own = network.isis(2).database(network.now).into_iter();
    let own: Vec<_> = own.filter(|lsp| lsp.id.system == system(0)).collect();
    assert_eq!(own.len(), 256);
    assert!(own.iter().all(|lsp| lsp.bytes <= 1492));
    assert!(own[1..].iter().all(|lsp| lsp.membership_entries == 225));
    assert_eq!(network.isis(0).alarms(), []);
}

#[test]
fn leaves_make_way_and_standing_entries_do_not() {
    let mut network = Network::converged(&[(0, 1)]);
    let capacity = fill(&mut network);
    network.advertise(0, [leave(40_000), leave(50_000), leave(50_001)]);
    let (now, isis) = (network.now, &mut network.routers[0].isis);
    let [.., longest] = every_form(EntryKind::Join, 1)[..] else { panic!("no forms") };
    let with_source = every_form(EntryKind::Join, 1)[2];
    assert_eq!(isis.advertise(now, longest), Err(SpaceFull));
    assert_eq!(isis.advertise(now, leave(99_999)), Err(SpaceFull));
    assert_eq!(isis.entries().filter(|(_, entry)| entry.kind == EntryKind::Leave).count(), 3);
    assert_eq!(isis.advertise(now, join(capacity)), Ok(()));
    assert_eq!(isis.advertise(now, with_source), Ok(()));
    assert_eq!(isis.advertise(now, join(capacity + 1)), Err(SpaceFull));
    isis.withdraw(now, leave(40_000));
    network.run_for(secs(1));
    let standing = (0..=capacity).filter(|group| ![40_000, 50_000, 50_001].contains(group));
    assert!(
        network.heard(1, 0).into_iter().eq([with_source].into_iter().chain(standing.map(join)))
    );
}

#[test]
fn churn_of_mixed_lengths_never_overfills_a_fragment_or_repeats_an_entry() {
    let mut network = Network::converged(&[(0, 1)]);
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        for _ in 0..30 {
            let kind = [EntryKind::Query, EntryKind::Join, EntryKind::Leave][rng.usize(..3)];
            let entry = every_form(kind, rng.u16(..40))[rng.usize(..8)];
            if rng.bool() {
                network.advertise(0, [entry])
            } else {
                network.withdraw(0, entry)
            }
            network.run_for(ms(1));
        }
        assert!(network.lsps_sent(0).iter().all(|(_, lsp)| lsp.bytes.len() <= 1492));
        network.forget_history();
    }
    network.run_for(secs(1));
    network.assert_synchronized();
    let held: usize =
        network.isis(1).database(network.now).iter().map(|l| l.membership_entries).sum();
    assert_eq!(held, network.heard(1, 0).len());
}

#[test]
fn hundreds_of_neighbors_spill_over_fragments_beside_the_entries() {
    let mut network = Network::new(&[(0, 1); 200], |_, _| {});
    network.advertise(0, (0..500).map(join));
    network.run_for(secs(1));
    network.assert_synchronized();
    let lsps = network.lsps_sent(0);
    assert!(lsps.iter().all(|(_, lsp)| lsp.bytes.len() <= 1492));
    let newest = |n| lsps.iter().rfind(|(_, lsp)| lsp.summary.id == node(0).lsp(n)).unwrap();
    assert_eq!(newest(0).1.neighbors().count() + newest(1).1.neighbors().count(), 200);
}

#[test]
fn entries_come_and_go_with_the_route() {
    let mut network = Network::converged(&[(0, 1), (1, 2)]);
    network.advertise(0, [join(1), join(2)]);
    network.run_for(secs(1));
    network.links[0].loss = 1.0;
    network.run_for(secs(10));
    assert_eq!((route(network.isis(2), 0), network.heard(2, 0)), (None, vec![]));
    network.forget_history();
    network.links[0].loss = 0.0;
    network.run_for(secs(5));
    let expected = [Action::RoutesChanged, change(0, join(1), true), change(0, join(2), true)];
    assert_eq!(network.routers[2].log, expected);
}

#[test]
fn an_entry_counts_once_while_any_live_fragment_holds_it() {
    let mut peer = Peer::adjacent();
    let (joins, leaves) = (tlv(100, &[&[239, 0, 0, 1]]), tlv(101, &[&[239, 0, 0, 1]]));
    let fragment = |number| node(1).lsp(number);
    let part = [bier_part(1, &[tlv(100, &[&[239, 0, 0, 2, 0]]), joins])];
    assert_eq!(peer.flood(fragment(1), &part), [], "without fragment 0");
    let arrival = peer.flood(fragment(0), &[link(node(0), 10), good_bier(1)]);
    assert_eq!(arrival, [Action::RoutesChanged, change(1, join(1), true)]);
    assert_eq!(peer.flood(fragment(2), &part), []);
    assert_eq!(peer.flood(fragment(1), &[bier_part(1, &[leaves])]), [change(1, leave(1), true)]);
    peer.send(&lsp(fragment(2), 99, 0, &part)).unwrap();
    assert!(peer.wait(ms(1)).contains(&change(1, join(1), false)));
    let unusable = peer.flood(fragment(3), &[good_bier(1)]);
    assert_eq!(unusable, [Action::RoutesChanged, change(1, leave(1), false)]);
}

#[test]
fn entries_of_another_sub_domain_are_not_ours() {
    let mut peer = Peer::adjacent();
    let other = prefix(1, 32, &[bier_info([0, 0, 9], 2, &[tlv(100, &[&[239, 0, 0, 1]])])]);
    let actions = peer.flood(node(1).lsp(0), &[link(node(0), 10), good_bier(1), other]);
    assert_eq!(actions, [Action::RoutesChanged]);
    assert!(route(&peer.isis, 1).is_some());
}
