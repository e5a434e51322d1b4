//! The rules on access ports.

use anyhow::Result;
use fanwire_lab::Lab;
use fanwire_lab::stream::{DEFAULT_TTL, SendOptions};
use fanwire_packet::{BitStringLength, DropReason};

use crate::support::{
    FANWIRE, GROUP, Outcome, Pair, assert_contains, data_frames, join_across, ping, sized_sender,
    start_fabric, wait_for_deliveries,
};

#[test]
fn ports_answer_arp_and_ping_for_their_own_addresses_only() -> Result<()> {
    let yaml = Pair::DEFAULT.yaml().replace("198.18.1.1/24", "[198.18.1.1/24, 198.18.9.1/24]");
    let lab = Lab::start(FANWIRE, &yaml)?;
    let (host, west) = (lab.host("sender"), lab.gateway("west"));
    for (address, size) in [("198.18.1.1", 56), ("198.18.1.1", 1472), ("198.18.9.1", 57)] {
        lab.wait_until(&format!("{address} answers"), || ping(host, address, size))?;
    }
    let neighbors = Outcome::of(host.command("ip").arg("neighbor"))?.success();
    assert_contains(
        &neighbors,
        &[&format!("198.18.1.1 dev eth0 lladdr {}", west.port("lan")?.mac)],
    );
    assert!(!ping(host, "198.18.1.77", 56)?);
    lab.wait_until("west counts the request", || Ok(west.drops(DropReason::ArpNotForUs)? > 0))
}

/// The TTLs with which one datagram for each of `sent` reaches the viewer.
fn ttls_on_arrival(lab: &Lab, sent: &[u8]) -> Result<Vec<u8>> {
    let (mut viewer, exit) = (join_across(lab, GROUP)?, lab.host("viewer").wire()?);
    for &ttl in sent {
        let mut sender = lab.host("sender").sender(SendOptions { ttl, ..GROUP.into() })?;
        lab.stream(&mut sender, 1, &mut [&mut viewer])?;
    }
    Ok(data_frames(&exit, GROUP)?.iter().filter_map(|it| Some(it.ipv4()?.0.ttl)).collect())
}

#[test]
fn the_fabric_takes_one_from_the_ttl_and_drops_ttl_1() -> Result<()> {
    let lab = Pair::DEFAULT.start()?;
    assert_eq!(ttls_on_arrival(&lab, &[2, DEFAULT_TTL, 255])?, [1, DEFAULT_TTL - 1, 254]);
    let mut sender = lab.host("sender").sender(SendOptions { ttl: 1, ..GROUP.into() })?;
    lab.expect_drops(&mut sender, 10, lab.gateway("west"), DropReason::TtlExpired)
}

#[test]
fn a_port_may_preserve_the_ttl() -> Result<()> {
    let lab = Pair { west_lan: "ttl: preserve", ..Pair::DEFAULT }.start()?;
    assert_eq!(ttls_on_arrival(&lab, &[1, 9])?, [1, 9]);
    Ok(())
}

#[test]
fn a_sender_must_lie_in_the_ports_subnet() -> Result<()> {
    let lab = start_fabric(&Pair::DEFAULT.yaml().replace("198.18.1.3/24", "198.51.100.3/24"))?;
    let mut viewer = join_across(&lab, GROUP)?;
    let mut stranger = lab.host("second").sender(GROUP)?;
    lab.expect_drops(&mut stranger, 10, lab.gateway("west"), DropReason::SourceCheck)?;
    lab.stream(&mut lab.host("sender").sender(GROUP)?, 10, &mut [&mut viewer])?;
    assert_eq!(viewer.report().senders.len(), 1);
    Ok(())
}

#[test]
fn sources_admits_a_sender_from_elsewhere() -> Result<()> {
    let yaml = Pair { west_lan: "sources: 198.51.100.0/24", ..Pair::DEFAULT }.yaml();
    let lab = start_fabric(&yaml.replace("198.18.1.3/24", "198.51.100.3/24"))?;
    let mut viewer = join_across(&lab, GROUP)?;
    lab.stream(&mut lab.host("second").sender(GROUP)?, 10, &mut [&mut viewer])
}

#[test]
fn a_packet_too_big_for_the_domain_is_fragmented_if_it_may_be() -> Result<()> {
    let lab = Pair { core_mtu: 1500, ..Pair::DEFAULT }.start()?;
    let (host, west) = (lab.host("sender"), lab.gateway("west"));
    let mut viewer = join_across(&lab, GROUP)?;
    // Linux forbids fragmenting a datagram that fits its own link.
    lab.stream(&mut sized_sender(host, 1500 - 44 - 28)?, 10, &mut [&mut viewer])?;
    let mut one_byte_more = sized_sender(host, 1500 - 44 - 28 + 1)?;
    lab.expect_drops(&mut one_byte_more, 10, west, DropReason::TooBig)?;

    host.namespace().sysctl("net/ipv4/ip_no_pmtu_disc", "1")?;
    let core = west.wire("core")?;
    lab.stream(&mut sized_sender(host, 1472)?, 100, &mut [&mut viewer])?;
    let sent = core.arrivals()?;
    assert_eq!(sent.iter().filter_map(|frame| frame.bier(BitStringLength::DEFAULT)).count(), 200);
    Ok(())
}

#[test]
fn a_packet_too_big_for_the_listeners_lan_is_fragmented_if_it_may_be() -> Result<()> {
    let lab = Pair { east_lan: "mtu: 1280", ..Pair::DEFAULT }.start()?;
    let (host, mut viewer) = (lab.host("sender"), join_across(&lab, GROUP)?);
    lab.expect_drops(&mut sized_sender(host, 1472)?, 10, lab.gateway("east"), DropReason::TooBig)?;
    host.namespace().sysctl("net/ipv4/ip_no_pmtu_disc", "1")?;
    lab.stream(&mut sized_sender(host, 1472)?, 100, &mut [&mut viewer])
}

const ONE_GATEWAY: &str = r#"
version: 1
kind: lab
name: alone
gateways:
  - name: gateway
    ports:
      - {name: a, role: access, device: "tap:a0", address: 198.18.1.1/24, mtu: 9000}
      - {name: b, role: access, device: "tap:b0", address: 198.18.2.1/24, mtu: 9000}
      - {name: c, role: access, device: "interface:c0", address: 198.18.3.1/24, mtu: 9000}
      - {name: d, role: access, device: "tap:d0", address: 198.18.4.1/24}
hosts:
  - {name: sender, address: 198.18.1.2/24}
  - {name: beside, address: 198.18.1.3/24}
  - {name: on-b, address: 198.18.2.2/24}
  - {name: on-c, address: 198.18.3.2/24}
  - {name: idle, address: 198.18.4.2/24}
links: [[gateway.a, sender, beside], [gateway.b, on-b], [gateway.c, on-c], [gateway.d, idle]]
"#;

#[test]
fn a_gateway_forwards_between_its_own_lans_but_never_back() -> Result<()> {
    let lab = Lab::start(FANWIRE, ONE_GATEWAY)?;
    let join = |host| lab.host(host).join(GROUP);
    let (mut beside, mut on_b, mut on_c) = (join("beside")?, join("on-b")?, join("on-c")?);
    wait_for_deliveries(&lab, "gateway", GROUP, &["a", "b", "c"])?;
    let (back, idle) = (lab.gateway("gateway").wire("a")?, lab.host("idle").wire()?);
    // The second size fills an MTU of 9000.
    for size in [100, 8972] {
        let mut sender = sized_sender(lab.host("sender"), size)?;
        lab.stream(&mut sender, 300, &mut [&mut beside, &mut on_b, &mut on_c])?;
    }
    assert_eq!(data_frames(&back, GROUP)?, []);
    assert_eq!(data_frames(&idle, GROUP)?, []);
    Ok(())
}
