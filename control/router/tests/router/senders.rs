//! Active sources, their counters and their limits.

use std::net::Ipv4Addr;

use fanwire_packet::DropReason;

use crate::network::*;

fn sources(network: &Network) -> Vec<u64> {
    let node = &network.nodes[A];
    node.router.sources(network.now, &node.reader()).iter().map(|row| row.packets).collect()
}

#[test]
fn a_query_lasts_until_every_sender_has_been_silent_for_the_timeout() {
    let mut network = Network::start("", "");
    network.send(A, host(A, 2), GROUP, b"");
    network.send(A, host(A, 3), GROUP, b"");
    network.pass(100.0);
    network.send(A, host(A, 3), GROUP, b"");
    network.pass(209.0);
    assert_eq!((sources(&network).len(), network.advertised()), (1, vec!["a query".to_owned()]));
    network.pass(3.0);
    assert_eq!((sources(&network).len(), network.advertised().len()), (0, 0));
}

#[test]
fn a_reused_counter_starts_afresh() {
    let mut network = Network::start("", "source-timeout: 1s");
    (0..4).for_each(|_| network.send(A, host(A, 2), GROUP, b""));
    assert_eq!(sources(&network), [4]);
    network.pass(2.0);
    network.send(A, host(A, 3), GROUP, b"");
    assert_eq!(sources(&network), [1]);
}

#[test]
fn a_full_port_refuses_new_senders_until_one_falls_silent() {
    let mut network = Network::start("limits: {sources: 2}", "source-timeout: 5s");
    network.join(C);
    for sender in [2, 3, 4, 2] {
        network.send(A, host(A, sender), GROUP, &[sender]);
    }
    assert_eq!(network.nodes[A].drops, [DropReason::SourceLimit]);
    network.pass(7.0);
    network.send(A, host(A, 4), GROUP, &[4]);
    assert_eq!(network.data_at(C), [[2], [3], [2], [4]]);
}

#[test]
fn a_scanning_host_raises_queries_no_faster_than_the_limit() {
    let mut network = Network::start("limits: {new-per-second: 10}", "");
    for group in 0..=255 {
        network.send(A, host(A, 2), Ipv4Addr::new(239, 2, 0, group), b"");
        network.pass(2.0 / 256.0);
    }
    let queries = network.advertised().len();
    assert!((25..=30).contains(&queries), "{queries}");
    let refused = network.nodes[A].drops.iter().filter(|it| **it == DropReason::NewPerSecondLimit);
    assert_eq!(refused.count(), 256 - queries);
}
