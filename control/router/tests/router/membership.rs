//! Queries, joins and leaves.

use fanwire_listeners::RecordKind;
use fanwire_packet::DropReason;

use crate::network::*;

const NOTHING: [&str; 0] = [];

#[test]
fn an_eager_join_delivers_the_very_first_packet_and_a_query_draws_nothing() {
    let mut network = Network::start("", "");
    network.join(C);
    assert_eq!(network.advertised(), ["c join"]);
    network.send(A, host(A, 2), GROUP, b"first");
    network.pass(3.0);
    assert_eq!(network.advertised(), ["a query", "c join"]);
    assert_eq!((network.data_at(B), network.data_at(C)), (vec![], vec![&b"first"[..]]));
    assert_eq!(network.asked[B], 0);
}

#[test]
fn a_leave_takes_the_joins_place_for_the_hold_time() {
    let mut network = Network::start("", "");
    network.join(C);
    network.leave(C);
    network.pass(2.1);
    assert_eq!(network.advertised(), ["c leave"]);
    network.send(A, host(A, 2), GROUP, b"late");
    assert_eq!(network.nodes[A].drops, [DropReason::NoListeners]);
    network.pass(9.8);
    assert_eq!(network.advertised(), ["a query", "c leave"]);
    network.pass(0.3);
    assert_eq!(network.advertised(), ["a query"]);
}

#[test]
fn a_join_during_the_hold_outlives_it() {
    let mut network = Network::start("", "");
    network.join(C);
    network.leave(C);
    network.pass(3.0);
    network.join(C);
    network.pass(20.0);
    assert_eq!(network.advertised(), ["c join"]);
}

#[test]
fn on_query_a_router_speaks_only_while_it_is_asked() {
    let mut network = Network::start("", "joins: on-query, source-timeout: 30s");
    network.join(C);
    assert_eq!(network.advertised(), NOTHING);
    network.send(A, host(A, 2), GROUP, b"first");
    network.pass(0.05);
    assert_eq!(network.advertised(), ["a query", "c join"]);
    assert_eq!([B, C].map(|router| network.asked[router]), [2, 0]);
    network.pass(1.3);
    assert_eq!(network.advertised(), ["a query", "c join", "b leave"]);
    network.pass(28.0);
    assert_eq!(network.advertised(), ["a query", "c join"]);
    network.pass(2.0);
    assert_eq!(network.advertised(), NOTHING);
    assert!(network.nodes[A].router.flows(&network.nodes[A].reader()).is_empty());
}

#[test]
fn the_packet_that_raised_the_query_reaches_each_router_that_joins_once() {
    let mut network = Network::start("", "joins: on-query");
    network.join(C);
    network.send(A, host(A, 2), GROUP, b"first");
    network.pass(0.5);
    network.join(B);
    network.pass(10.0);
    assert_eq!([B, C].map(|router| network.data_at(router)), [[b"first"], [b"first"]]);
    assert_eq!(network.nodes[A].drops, []);
}

#[test]
fn the_kept_packet_is_dropped_once_a_later_one_has_come() {
    let mut network = Network::start("", "joins: on-query");
    network.send(A, host(A, 2), GROUP, b"first");
    network.send(A, host(A, 2), GROUP, b"second");
    network.join(C);
    network.send(A, host(A, 2), GROUP, b"third");
    network.pass(2.0);
    assert_eq!(network.data_at(C), [b"third"]);
    assert_eq!(network.nodes[A].drops, [DropReason::NoListeners; 2]);
}

#[test]
fn a_static_member_answers_without_any_host() {
    let mut network = Network::start("members: [239.1.1.1]", "joins: on-query");
    network.send(A, host(A, 2), GROUP, b"first");
    network.pass(2.0);
    assert_eq!(network.advertised(), ["a query", "b join", "c join"]);
    assert_eq!([A, B, C].map(|router| network.data_at(router).len()), [0, 1, 1]);
}

#[test]
fn included_sources_are_signalled_and_excluded_ones_are_filtered_at_the_egress() {
    let (wanted, other) = (host(A, 2), host(A, 3));
    let mut network = Network::start("", "");
    network.report(B, LAN, RecordKind::Allow, &[wanted]);
    network.report(C, LAN, RecordKind::IsExclude, &[wanted]);
    network.report(C, SECOND_LAN, RecordKind::Allow, &[wanted]);
    assert_eq!(network.advertised(), ["c join", "b join 198.18.0.2"]);
    network.send(A, wanted, GROUP, b"");
    network.send(A, other, GROUP, b"");
    let got =
        |router: usize| Vec::from_iter(network.delivered[router].iter().map(|it| (it.0, it.1)));
    assert_eq!(got(B), [(LAN, wanted)]);
    assert_eq!(got(C), [(SECOND_LAN, wanted), (LAN, other)]);
    assert_eq!(network.nodes[B].drops, []);
}

#[test]
fn a_bit_is_set_only_while_its_router_is_reachable() {
    let mut network = Network::start("members: [239.1.1.1]", "");
    let bits = |network: &Network| {
        let flows = network.nodes[A].router.flows(&network.nodes[A].reader());
        Vec::from_iter(flows[0].bfr_ids.iter().map(|id| id.get()))
    };
    assert_eq!(bits(&network), [2, 3]);
    network.is_cut_off[C] = true;
    network.pass(40.0);
    assert_eq!(bits(&network), [2]);
    network.is_cut_off[C] = false;
    network.pass(10.0);
    assert_eq!(bits(&network), [2, 3]);
}
