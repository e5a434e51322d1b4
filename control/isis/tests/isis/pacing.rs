//! Back-off after changes of topology, and the pace of flooding.

use fanwire_isis::pdu::code;

use crate::network::{Network, config, join, ms, route, secs};
use crate::peer::{Peer, hello, node, tlv};

fn set_metric(network: &mut Network, metric: u32) {
    let mut circuits = config(0, 1).circuits;
    circuits[0].metric = metric;
    network.routers[0].isis.reconfigure(network.now, secs(3), circuits);
}

#[test]
fn a_flapping_link_is_damped_and_joins_are_not() {
    let mut network = Network::converged(&[(0, 1)]);
    let flap = |network: &mut Network, times| {
        for round in 0..times {
            set_metric(network, 20 + round % 2);
            network.run_for(ms(10));
        }
    };
    flap(&mut network, 100);
    network.forget_history();
    let spf_runs = network.isis(0).spf_runs();
    flap(&mut network, 510);
    assert_eq!((network.lsps_sent(0).len(), network.isis(0).spf_runs() - spf_runs), (10, 10));
    network.advertise(0, [join(1)]);
    network.run_for(ms(6));
    assert_eq!(network.heard(1, 0), [join(1)]);

    network.run_for(secs(3));
    network.forget_history();
    set_metric(&mut network, 77);
    assert_eq!(route(network.isis(0), 1).unwrap().metric, 77, "no wait after a quiet spell");
    network.run_for(ms(0));
    assert_eq!(network.lsps_sent(0).len(), 1);
}

#[test]
fn a_neighbor_gets_lsps_at_its_own_pace_or_else_at_the_classic_one() {
    let says = |burst: u32, micros: u32| {
        let parameters = [tlv(1, &[&burst.to_be_bytes()]), tlv(2, &[&micros.to_be_bytes()])];
        tlv(code::FLOODING_PARAMETERS, &[&parameters.concat()])
    };
    for (tlvs, in_half_a_second) in
        [(Vec::new(), 25), (says(20, 10_000), 70), (says(0, u32::MAX), 1)]
    {
        let mut peer = Peer::silent();
        (0..30_000).for_each(|group| peer.isis.advertise(peer.now, join(group)).unwrap());
        peer.send(&hello(1, 2, &tlvs)).unwrap();
        assert_eq!(peer.listen(ms(501)).0.len(), in_half_a_second);
    }
}

#[test]
fn behind_a_slow_neighbor_topology_goes_first_and_churn_starves_nothing() {
    let mut peer = Peer::adjacent();
    (0..10_000).for_each(|group| peer.isis.advertise(peer.now, join(group)).unwrap());
    let mut sent = Vec::new();
    for round in 0..200 {
        match round % 2 {
            0 => peer.isis.withdraw(peer.now, join(0)),
            _ => peer.isis.advertise(peer.now, join(0)).unwrap(),
        }
        sent.extend(peer.listen(ms(10)).0);
    }
    assert!((0..45).all(|number| sent.iter().any(|lsp| lsp.id == node(0).lsp(number))));

    (10_000..20_000).for_each(|group| peer.isis.advertise(peer.now, join(group)).unwrap());
    peer.wait(ms(100));
    let mut circuits = config(0, 1).circuits;
    circuits[0].metric = 5;
    peer.isis.reconfigure(peer.now, secs(3), circuits);
    assert_eq!(peer.listen(ms(100)).0[0].id, node(0).lsp(0));
}
