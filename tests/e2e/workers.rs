//! Two workers, with the tables changing under traffic.

use std::net::Ipv4Addr;

use anyhow::Result;
use fanwire_api::views::{Pool, Port, Worker};
use fanwire_lab::stream::{Receiver, Sender};
use fanwire_lab::{Gateway, Lab};
use fanwire_packet::DropReason;

use crate::frames;
use crate::support::{
    FANWIRE, GROUP, SENDER, allowed_cores, skip, start_fabric, wait_for_deliveries,
    wait_for_egresses,
};

/// So many that each worker is all but certain to get some, whatever the hash's seed.
const GROUPS: u8 = 24;
const ROUNDS: usize = 3;

/// ```text
/// sender --- west --- east --- north --- fickle-far
///                     |  |
///                steady  fickle-near
/// ```
fn topology(cores: &[usize]) -> String {
    format!(
        r#"
version: 1
kind: lab
name: workers
gateways:
  - name: west
    dataplane: {{cores: {cores:?}}}
    ports:
      - {{name: lan, role: access, device: "tap:lan0", address: 198.18.1.1/24}}
      - {{name: to-east, role: core, device: "tap:core0", mtu: 1600}}
    isis: {{net: 49.0001.0000.0000.0001.00, hello: 1s}}
    bier: {{bfr-id: 1, prefix: 203.0.113.1}}
  - name: east
    dataplane: {{cores: {cores:?}}}
    ports:
      - {{name: lan, role: access, device: "tap:lan0", address: 198.18.2.1/24}}
      - {{name: other, role: access, device: "interface:lan1", address: 198.18.3.1/24, querier: &quick {{last-member: 100ms}}}}
      - {{name: to-west, role: core, device: "interface:core0", mtu: 1600}}
      - {{name: to-north, role: core, device: "tap:core1", mtu: 1600}}
    isis: {{net: 49.0001.0000.0000.0002.00, hello: 1s}}
    bier: {{bfr-id: 2, prefix: 203.0.113.2}}
  - name: north
    ports:
      - {{name: lan, role: access, device: "tap:lan0", address: 198.18.4.1/24, querier: *quick}}
      - {{name: to-east, role: core, device: "tap:core0", mtu: 1600}}
    isis: {{net: 49.0001.0000.0000.0003.00, hello: 1s}}
    bier: {{bfr-id: 3, prefix: 203.0.113.3}}
hosts:
  - {{name: sender, address: 198.18.1.2/24}}
  - {{name: steady, address: 198.18.2.2/24}}
  - {{name: fickle-near, address: 198.18.3.2/24}}
  - {{name: fickle-far, address: 198.18.4.2/24}}
links:
  - [west.to-east, east.to-west]
  - [east.to-north, north.to-east]
  - [west.lan, sender]
  - [east.lan, steady]
  - [east.other, fickle-near]
  - [north.lan, fickle-far]
"#
    )
}

fn groups() -> impl Iterator<Item = Ipv4Addr> {
    (1..=GROUPS).map(|number| Ipv4Addr::new(239, 2, 0, number))
}

fn buffers_in_use(gateway: &Gateway) -> Result<u32> {
    Ok(gateway.show::<Pool>()?.iter().map(|pool| pool.in_use).sum())
}

/// Keeps every group's stream going until the tables have these outputs for all of them.
fn stream_until(
    lab: &Lab,
    streams: &mut [(Sender, Receiver)],
    egresses: &[u16],
    ports: &[&str],
) -> Result<()> {
    let (west, east) = (lab.gateway("west"), lab.gateway("east"));
    lab.wait_until(&format!("the groups go to {egresses:?} and {ports:?}"), || {
        lab.stream_together(streams, 50)?;
        groups().try_fold(true, |all, group| {
            Ok(all && west.egresses(group)? == egresses && east.deliveries(group)? == ports)
        })
    })
}

#[test]
fn a_steady_listener_loses_nothing_while_others_come_and_go() -> Result<()> {
    let allowed = allowed_cores()?;
    let Some(cores) = allowed.get(..2) else { return skip("two workers need two cores") };
    let lab = start_fabric(&topology(cores))?;
    let starting_levels = lab.gateways().iter().map(buffers_in_use).collect::<Result<Vec<_>>>()?;
    let mut streams = Vec::new();
    for group in groups() {
        streams.push((lab.host("sender").sender(group)?, lab.host("steady").join(group)?));
    }
    for group in groups() {
        wait_for_deliveries(&lab, "east", group, &["lan"])?;
        wait_for_egresses(&lab, "west", group, &[2])?;
    }

    for _ in 0..ROUNDS {
        let mut fickle = Vec::new();
        for group in groups() {
            fickle.push(lab.host("fickle-near").join(group)?);
            fickle.push(lab.host("fickle-far").join(group)?);
            // A report follows its join by a few milliseconds, so it comes amid this traffic.
            lab.stream_together(&mut streams, 10)?;
        }
        stream_until(&lab, &mut streams, &[2, 3], &["lan", "other"])?;
        for leaver in fickle {
            drop(leaver);
            lab.stream_together(&mut streams, 10)?;
        }
        stream_until(&lab, &mut streams, &[2], &["lan"])?;
    }
    for (_, receiver) in &mut streams {
        lab.expect_datagrams(receiver, receiver.received())?;
    }

    let total: u64 = streams.iter().map(|(_, receiver)| receiver.received()).sum();
    for name in ["west", "east"] {
        let workers = lab.gateway(name).show::<Worker>()?;
        assert_eq!(Vec::from_iter(workers.iter().map(|worker| worker.core)), cores);
        let one_stream = total / u64::from(GROUPS);
        assert!(workers.iter().all(|worker| worker.packets >= one_stream), "{name}: {workers:?}");
    }
    for (gateway, level) in lab.gateways().iter().zip(starting_levels) {
        // A hello may have been under way when the level was read.
        let what = format!("{} has no more than {level} buffers in use", gateway.name());
        lab.wait_until(&what, || Ok(buffers_in_use(gateway)? <= level))?;
    }
    Ok(())
}

#[test]
fn a_fan_out_wider_than_the_queue_between_workers_loses_nothing() -> Result<()> {
    const PORTS: u64 = 100;
    const FLOWS: u8 = 64;
    let allowed = allowed_cores()?;
    let Some(cores) = allowed.get(..2) else { return skip("two workers need two cores") };
    let listeners = String::from_iter((1..=PORTS).map(|vlan| {
        format!("{{name: v{vlan}, role: access, device: 'tap:out0', vlan: {vlan}, members: 239.2.0.0/24}}, ")
    }));
    let yaml = format!(
        "{{version: 1, kind: lab, name: wide, hosts: [{{name: sender}}], links: [[wide.lan, sender]],
          gateways: [{{name: wide, dataplane: {{cores: {cores:?}}}, ports: [{listeners}
            {{name: lan, role: access, device: 'tap:lan0', address: 198.18.1.1/24}}]}}]}}"
    );
    let lab = Lab::start(FANWIRE, &yaml)?;
    let (gateway, wire) = (lab.gateway("wide"), lab.host("sender").wire()?);
    // Far longer than any query, so that the bytes sent count the copies.
    let data = [0; 1400];
    let copy_bytes =
        frames::to_group(GROUP, 1, &frames::datagram(SENDER, GROUP, &data)).len() as u64;
    for group in (1..=FLOWS).map(|number| Ipv4Addr::new(239, 2, 0, number)) {
        wire.inject(&frames::to_group(group, 0, &frames::datagram(SENDER, group, &data)))?;
    }
    lab.wait_until("every port has sent every flow's packet", || {
        let ports = gateway.show::<Port>()?;
        Ok(ports.iter().filter(|port| port.tx_bytes / copy_bytes == u64::from(FLOWS)).count()
            as u64
            == PORTS)
    })?;
    assert_eq!(gateway.drops(DropReason::WorkerBusy)?, 0);
    Ok(())
}
