//! What an underlay port accepts, and how its copies find their way.

use std::net::Ipv4Addr;

use anyhow::Result;
use fanwire_api::views::{ArpEntry, Group, Vtep};
use fanwire_lab::{Lab, Wire};
use fanwire_listeners::Message;
use fanwire_packet::DropReason::{self, *};
use fanwire_packet::ethernet::HEADER_LEN;
use fanwire_packet::{ipv4, vxlan};

use crate::frames;
use crate::region::{FIRST, MGW, RED_TO_BLUE, RED1, Region, XGW, drops, run, start_overlay};
use crate::support::{GROUP, sized_sender};

const UDP: usize = HEADER_LEN + ipv4::HEADER_LEN;
const FLAGS: usize = UDP + 8;
const INNER: usize = HEADER_LEN + vxlan::OUTER_LEN;
/// Few enough for any queue between the tap and the control thread.
const BATCH: usize = 16;

struct Target {
    lab: Lab,
    /// The tap itself, since a bridge would drop some of these frames.
    tap: Wire,
}

impl Target {
    fn start() -> Result<Self> {
        let lab = Region { driver: "tap", requests: RED_TO_BLUE, ..Region::DEFAULT }.start()?;
        Ok(Self { tap: lab.gateway("mgw").node().namespace().wire("up0")?, lab })
    }

    fn frame(&self, from: Ipv4Addr, vni: u32, inner: &[u8]) -> Result<Vec<u8>> {
        frames::vxlan(self.lab.gateway("mgw").port("uplink")?.mac, (from, MGW), vni, inner)
    }

    fn expect_counted(&self, what: &str, frames: &[Vec<u8>]) -> Result<()> {
        let dropped = || Ok::<u64, anyhow::Error>(drops(self.lab.gateway("mgw"))?.values().sum());
        let mut total = dropped()?;
        for batch in frames.chunks(BATCH) {
            batch.iter().try_for_each(|frame| self.tap.inject(frame))?;
            total += batch.len() as u64;
            let what = format!("{what} bring the drops to {total}");
            self.lab.wait_until(&what, || Ok(dropped()? == total))?;
        }
        Ok(())
    }
}

fn flipped(frame: &[u8], index: usize, bits: u8) -> Vec<u8> {
    let mut frame = frame.to_vec();
    frame[index] ^= bits;
    frame
}

fn data(group: Ipv4Addr) -> Vec<u8> {
    frames::to_group(group, 0, &frames::datagram(FIRST, group, b"payload"))
}

#[test]
fn each_fault_in_a_tunnel_is_counted_under_its_own_name() -> Result<()> {
    let target = Target::start()?;
    let (lab, mgw) = (&target.lab, target.lab.gateway("mgw"));
    let mut listener = lab.listen("red2", GROUP)?;
    let (stranger, blue1) = (Ipv4Addr::new(198, 51, 100, 99), Ipv4Addr::new(198, 51, 100, 145));
    let join = frames::igmp(FIRST, 0, &Message::V2Report(GROUP));
    let good = target.frame(RED1, 101, &data(GROUP))?;
    let tagged = frames::to_group(GROUP, 7, &frames::datagram(FIRST, GROUP, b"payload"));
    let not_ip = flipped(&data(GROUP), 12, 0x40);
    let cases: [(Vec<u8>, DropReason); _] = [
        (target.frame(RED1, 999, &data(GROUP))?, UnknownVni),
        (target.frame(stranger, 101, &data(GROUP))?, UnknownVtep),
        (target.frame(stranger, 101, &join)?, UnknownVtep),
        (target.frame(blue1, 101, &data(GROUP))?, UnknownVtep),
        (target.frame(XGW, 101, &data(Ipv4Addr::new(239, 9, 9, 9)))?, NoRequest),
        (target.frame(XGW, 102, &data(GROUP))?, NoRequest),
        (target.frame(XGW, 101, &data(Ipv4Addr::new(224, 0, 0, 251)))?, LinkLocalGroup),
        (flipped(&good, FLAGS, 0x08), VxlanMalformed),
        (flipped(&good, UDP + 4, 0x40), VxlanMalformed),
        (target.frame(RED1, 101, &tagged)?, VxlanMalformed),
        (target.frame(RED1, 101, &data(GROUP)[..10])?, FrameTruncated),
        (target.frame(RED1, 101, &not_ip)?, UnsupportedProtocol),
        (flipped(&good, INNER + HEADER_LEN + 8, 0x40), Ipv4Checksum),
        (target.frame(RED1, 101, &flipped(&join, join.len() - 1, 0x40))?, IgmpChecksum),
        (flipped(&good, UDP + 2, 0x40), Unicast),
    ];
    for (number, (frame, reason)) in cases.into_iter().enumerate() {
        let before = mgw.drops(reason)?;
        target.tap.inject(&frame)?;
        let what = format!("frame {number} is counted as {reason}");
        lab.wait_until(&what, || Ok(mgw.drops(reason)? == before + 1))?;
    }
    assert!(mgw.show::<Vtep>()?.iter().all(|it| it.address != stranger && it.address != blue1));
    assert_eq!(mgw.show::<Group>()?.len(), 1);

    // A cross-domain gateway has no VTEPs.
    let xgw = lab.gateway("xgw");
    let bypass = frames::vxlan(xgw.port("uplink")?.mac, (RED1, XGW), 101, &data(GROUP))?;
    lab.host("red1").wire()?.inject(&bypass)?;
    lab.wait_until("xgw refuses a host", || Ok(xgw.drops(UnknownGateway)? == 1))?;
    lab.stream(&mut lab.host("red1").sender(GROUP)?, 10, &mut [&mut listener])
}

#[test]
fn every_truncation_and_every_protected_byte_of_vxlan_is_counted() -> Result<()> {
    let target = Target::start()?;
    let lab = &target.lab;
    // With a listener, an undamaged frame would be no drop.
    let mut listener = lab.listen("red2", GROUP)?;
    let join = frames::igmp(FIRST, 0, &Message::V2Report(GROUP));
    for (inner, protected) in
        [(data(GROUP), HEADER_LEN + ipv4::HEADER_LEN), (join.clone(), join.len())]
    {
        let good = target.frame(RED1, 101, &inner)?;
        let cut = (HEADER_LEN..good.len()).map(|length| good[..length].to_vec());
        target.expect_counted("frames cut short", &Vec::from_iter(cut))?;
        let cut = (0..inner.len()).map(|length| target.frame(RED1, 101, &inner[..length]));
        target.expect_counted("inner frames cut short", &cut.collect::<Result<Vec<_>>>()?)?;
        let (outer, vni) = (HEADER_LEN..UDP, FLAGS + 4..FLAGS + 7);
        let bytes = outer.chain(vni).chain(INNER + 12..INNER + protected);
        let damaged = bytes.map(|index| flipped(&good, index, 0x40));
        target.expect_counted("damaged frames", &Vec::from_iter(damaged))?;
    }
    assert_eq!(lab.gateway("mgw").show::<Group>()?.len(), 1);
    lab.stream(&mut lab.host("red1").sender(GROUP)?, 10, &mut [&mut listener])
}

#[test]
fn a_vtep_in_another_subnet_is_reached_through_the_next_hop() -> Result<()> {
    let yaml = Region::DEFAULT.yaml().replacen("mtu: 1600", "mtu: 1600, next-hop: 198.51.100.1", 1);
    let more = "hosts:\n  - {name: router, address: 198.51.100.1/24}\n  - {name: far}";
    let lab = start_overlay(&yaml.replace("hosts:", more).replace("blue2]", "blue2, router]"))?;
    let (router, far) = (lab.host("router").namespace(), lab.host("far"));
    router.sysctl("net/ipv4/ip_forward", "1")?;
    let cable =
        format!("link add eth1 up type veth peer name eth1 netns {}", far.namespace().name());
    for (namespace, command) in [
        (router, cable.as_str()),
        (router, "address add 203.0.113.1/24 dev eth1"),
        (far.namespace(), "link set eth1 up"),
        (far.namespace(), "address add 203.0.113.2/24 dev eth1"),
        (far.namespace(), "route replace default via 203.0.113.1"),
    ] {
        namespace.ip(&Vec::from_iter(command.split(' ')))?;
    }
    // With no address in the VPC, it still joins and sends.
    run(far, &format!("attach --gateway {MGW} --vni 101"))?.success();
    let (mgw, mut distant) = (lab.gateway("mgw"), far.join(GROUP)?);
    lab.wait_until("mgw can reach far", || {
        Ok(!mgw.tunnels(GROUP)?.is_empty() && mgw.show::<Vtep>()?.iter().all(|it| it.resolved))
    })?;
    let asked = Vec::from_iter(mgw.show::<ArpEntry>()?.iter().map(|it| it.address.to_string()));
    assert_eq!(asked, ["198.51.100.1"]);
    let mut near = lab.listen("red2", GROUP)?;
    lab.stream(&mut lab.host("red1").sender(GROUP)?, 100, &mut [&mut distant, &mut near])?;
    lab.stream(&mut far.sender(GROUP)?, 100, &mut [&mut near])
}

#[test]
fn a_packet_too_big_for_the_next_underlay_is_fragmented_if_it_may_be() -> Result<()> {
    let narrow = r#"      - {name: narrow, role: underlay, device: "tap:up1", address: 203.0.113.1/24, mtu: 1000}
  - name: xgw"#;
    let far = "hosts:\n  - {name: far, address: 203.0.113.2/24}";
    let yaml = Region::DEFAULT.yaml().replace("  - name: xgw", narrow).replace("hosts:", far);
    let lab = start_overlay(&(yaml + "  - [mgw.narrow, far]\n"))?;
    let (mgw, red1, far) = (lab.gateway("mgw"), lab.host("red1"), lab.host("far"));
    run(far, "attach --gateway 203.0.113.1 --vni 101 --address 198.18.1.9/24")?.success();
    let mut listener = far.join(GROUP)?;
    lab.wait_until("mgw can reach far", || {
        Ok(!mgw.tunnels(GROUP)?.is_empty() && mgw.show::<Vtep>()?.iter().all(|it| it.resolved))
    })?;

    // Linux forbids fragmenting a datagram that fits its own link. The first of these just fits.
    let largest = 1000 - vxlan::OVERHEAD - ipv4::HEADER_LEN - 8;
    lab.stream(&mut sized_sender(red1, largest)?, 10, &mut [&mut listener])?;
    lab.expect_drops(&mut sized_sender(red1, largest + 1)?, 10, mgw, TooBig)?;
    lab.stream(&mut sized_sender(red1, 5000)?, 10, &mut [&mut listener])?;
    red1.namespace().sysctl("net/ipv4/ip_no_pmtu_disc", "1")?;
    lab.stream(&mut sized_sender(red1, 1400)?, 10, &mut [&mut listener])?;

    // A VXLAN device whose MTU is too high makes its host fragment the outer packet.
    red1.namespace().ip(&["link", "set", "dev", "fanwire101", "mtu", "1600"])?;
    sized_sender(red1, 1570)?.send_one()?;
    lab.wait_until("both fragments are counted", || Ok(mgw.drops(VxlanFragment)? == 2))
}
