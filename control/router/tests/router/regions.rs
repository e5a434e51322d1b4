//! A network of two regions, for the overlay's tests.
//!
//! VPCs a (VNI 1) and b (2) share gateway .11 in the north, where c (3) has .12. d (4) has .13 in
//! the south. The regions' cross-domain gateways are .21 and .22. VPC n has the VTEPs from 32n + 64.

use std::net::Ipv4Addr;

use crate::cloud::{Cloud, datagram, underlay};

pub const SOURCE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);
pub const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 1, 1);

/// `a` is further keys for that VPC.
pub fn network(a: &str, requests: &str) -> String {
    let gateways =
        [11, 12, 13, 21, 22].map(|n| format!("{{name: g{n}, address: {}}}", underlay(n)));
    format!(
        "gateways: [{}]
regions: [{{name: north, gateways: g21}}, {{name: south, gateways: g22}}]
vpcs:
  - {{name: a, vni: 1, region: north, gateways: g11, vteps: [198.51.100.96/27, 198.51.100.8/29, 198.19.0.0/16], {a}}}
  - {{name: b, vni: 2, region: north, gateways: g11, vteps: 198.51.100.128/27}}
  - {{name: c, vni: 3, region: north, gateways: g12, vteps: 198.51.100.160/27}}
  - {{name: d, vni: 4, region: south, gateways: g13, vteps: 198.51.100.192/27, tenant: other, accept-from: default}}
requests: [{requests}]",
        gateways.join(", ")
    )
}

pub fn gateway(vni: u32) -> Ipv4Addr {
    underlay(9 + vni.max(2) as u8)
}

/// A VPC's nth VTEP, and its VNI.
pub fn vtep(vni: u32, n: u8) -> (Ipv4Addr, u32) {
    (underlay(32 * vni as u8 + 64 + n), vni)
}

/// The first VTEP of each VPC listens.
pub fn start(a: &str, requests: &str) -> Cloud {
    let mut cloud = Cloud::start(&network(a, requests));
    (1..=4).for_each(|vni| cloud.join(vtep(vni, 1).0, gateway(vni), vni, GROUP));
    cloud.take_drops();
    cloud
}

/// From the second VTEP of VPC a. Returns who got it.
pub fn send(cloud: &mut Cloud, source: Ipv4Addr, group: Ipv4Addr) -> Vec<(Ipv4Addr, u32)> {
    cloud.inject(vtep(1, 2).0, gateway(1), 1, &datagram(source, group, &[0; 58]));
    cloud.take_deliveries()
}
