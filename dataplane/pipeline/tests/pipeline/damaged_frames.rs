//! No frame causes a panic, and none vanishes uncounted.

use fanwire_packet::ethernet::{self, LinkHeader};
use fanwire_packet::ipv4::{self, Ipv4Packet};
use fanwire_packet::{VlanId, checksum};
use fanwire_pipeline::flow_hash;

use crate::support::*;

fn samples() -> Vec<Vec<u8>> {
    let small = packet(SOURCE, GROUP, 8, b"data");
    let options = [7, 3, 4, 1, 0x94, 4, 0, 0];
    let with_options = Ipv4Packet {
        source: SOURCE,
        destination: GROUP,
        protocol: ipv4::UDP,
        ttl: 8,
        tos: 0,
        dont_fragment: false,
        options: &options,
        payload: &[0; 1600],
    };
    let link = |vlan, ethertype| LinkHeader::new(OWN_MAC, PEER_MAC, VlanId::new(vlan), ethertype);
    vec![
        from_host(&small),
        from_host(&with_options.to_bytes()),
        from_fabric(8, &[1, 3, 9], &small),
        from_fabric(8, &[9], &with_options.to_bytes()),
        link(7, ethernet::IPV4).frame(&small),
        link(0, ethernet::ARP).frame(&[0; 28]),
        link(0, 4).frame(&[0xfe, 0xfe, 3, 0x83]),
    ]
}

fn assert_accounted_for(frame: Vec<u8>) {
    thread_local! {
        static TABLES: fanwire_pipeline::Tables = router_with_flow(&[LAN, OTHER_LAN], &[1, 257]);
    }
    TABLES.with(|tables| {
        flow_hash(tables, &frame);
        for port in [LAN, WEST] {
            let outcome = run(tables, port, frame.clone());
            let fates = outcome.sent.len() + outcome.drops.len() + outcome.control.len();
            assert!(fates > 0, "{frame:02x?} vanished on {port:?}");
        }
    });
}

#[test]
fn every_truncation_is_accounted_for() {
    for sample in samples() {
        (0..sample.len()).for_each(|length| assert_accounted_for(sample[..length].to_vec()));
    }
}

#[test]
fn corruption_is_accounted_for_even_behind_a_good_checksum() {
    let mut random = fastrand::Rng::with_seed(8296);
    for sample in samples() {
        let ip = if sample[12..14] == ethernet::MPLS.to_be_bytes() { 58 } else { 14 };
        for _ in 0..5_000 {
            let mut frame = sample.clone();
            for _ in 0..random.usize(1..4) {
                let index = random.usize(..frame.len().min(ip + 30));
                frame[index] = if random.bool() { random.u8(..) } else { random.u8(..2) };
            }
            let header_len = frame.get(ip).map_or(0, |byte| usize::from(byte & 15) * 4).max(20);
            if let Some(header) = frame.get_mut(ip..ip + header_len).filter(|_| random.bool()) {
                header[10..12].fill(0);
                let sum = checksum::compute(header);
                header[10..12].copy_from_slice(&sum.to_be_bytes());
            }
            assert_accounted_for(frame);
        }
    }
}
