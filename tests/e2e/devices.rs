//! `vhost:`, `virtio-user:`, `xdp:` and `vdev:`.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Result;
use fanwire_lab::stream::MAX_SIZE;
use fanwire_lab::{Lab, Process};
use fanwire_packet::arp::Arp;
use fanwire_packet::{DropReason, MacAddr, ethernet};

use crate::frames;
use crate::support::{
    FANWIRE, GROUP, Pair, SENDER, allowed_cores, join_across, ping, sized_sender,
    wait_for_deliveries,
};

/// The gateway's port `virtual` leads to the host `far`, once testpmd runs in `switch`.
///
/// ```text
/// near --- gateway === testpmd --- far
/// ```
fn build_with(device: &str) -> Result<Lab> {
    let yaml = format!(
        r#"
version: 1
kind: lab
name: virtio
gateways:
  - name: gateway
    ports:
      - {{name: lan, role: access, device: "tap:lan0", address: 198.18.2.1/24}}
      - {{name: virtual, role: access, device: "{device}", address: 198.18.1.1/24}}
hosts:
  - {{name: near, address: 198.18.2.2/24}}
  - {{name: far, address: 198.18.1.2/24}}
  - {{name: switch}}
links: [[gateway.lan, near], [switch, far]]
"#
    );
    Lab::build(FANWIRE, &yaml)
}

fn start_testpmd(lab: &Lab, device: &str) -> Result<Process> {
    // It polls without a pause, so it stays off the gateways' core.
    let cores = format!("--lcores=0@{core},1@{core}", core = allowed_cores()?[0]);
    let memory = ["--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry", &cores];
    let devices = ["--vdev", "net_af_packet0,iface=eth0", "--vdev", device];
    // With a statistics period it does not end when its standard input does.
    let forwarding = ["--", "--forward-mode=io", "--total-num-mbufs=8192", "--stats-period=600"];
    lab.host("switch").spawn("dpdk-testpmd", &[&memory[..], &devices, &forwarding].concat())
}

fn streams_pass_both_ways(lab: &Lab, testpmd: &mut Process) -> Result<()> {
    lab.wait_until("a ping passes through testpmd", || {
        testpmd.check_running()?;
        ping(lab.host("far"), "198.18.1.1", 56)
    })?;
    let other_group = Ipv4Addr::new(239, 1, 1, 2);
    let ways = [("near", "far", "virtual", GROUP), ("far", "near", "lan", other_group)];
    for (from, to, port, group) in ways {
        let mut receiver = lab.host(to).join(group)?;
        wait_for_deliveries(lab, "gateway", group, &[port])?;
        lab.stream(&mut lab.host(from).sender(group)?, 2000, &mut [&mut receiver])?;
    }
    Ok(())
}

#[test]
fn testpmd_connects_to_a_vhost_port() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let socket = directory.path().join("vhost.sock");
    let lab = build_with(&format!("vhost:{}", socket.display()))?;
    lab.start_gateways()?;
    let mut testpmd = start_testpmd(&lab, &format!("net_virtio_user0,path={}", socket.display()))?;
    streams_pass_both_ways(&lab, &mut testpmd)?;
    assert!(lab.gateway("gateway").port("virtual")?.link_up);
    Ok(())
}

#[test]
fn a_virtio_user_port_connects_to_testpmd() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let socket = directory.path().join("vhost.sock");
    let lab = build_with(&format!("virtio-user:{}", socket.display()))?;
    let mut testpmd = start_testpmd(&lab, &format!("net_vhost0,iface={}", socket.display()))?;
    lab.wait_until("testpmd forwards", || {
        testpmd.check_running()?;
        Ok(socket.exists() && testpmd.log().contains("packet forwarding"))
    })?;
    lab.start_gateways()?;
    streams_pass_both_ways(&lab, &mut testpmd)
}

#[test]
fn streams_cross_xdp_ports() -> Result<()> {
    let lab = Pair { driver: "xdp", ..Pair::DEFAULT }.start()?;
    let (host, mut viewer) = (lab.host("sender"), join_across(&lab, GROUP)?);
    lab.stream(&mut host.sender(GROUP)?, 10_000, &mut [&mut viewer])?;
    lab.stream(&mut sized_sender(host, MAX_SIZE)?, 20, &mut [&mut viewer])
}

fn capture_of(path: &Path) -> Vec<Vec<u8>> {
    fanwire_captures::read(path).into_iter().map(|record| record.frame).collect()
}

#[test]
fn a_vdev_gets_its_arguments() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let [input, output] = ["in.pcap", "out.pcap"].map(|name| directory.path().join(name));
    let arp = Arp::request(frames::STATION, SENDER, [198, 18, 1, 1].into());
    fanwire_captures::write(
        &input,
        [frames::frame(MacAddr::BROADCAST, ethernet::ARP, arp.bytes())],
    );
    let files = format!("rx_pcap={},tx_pcap={}", input.display(), output.display());
    let lab = build_with(&format!("vdev:net_pcap0,{files}"))?;
    lab.start_gateways()?;

    let gateway = lab.gateway("gateway");
    // The first general query, and the answer to the request.
    lab.wait_until("two frames are sent", || Ok(gateway.port("virtual")?.tx_packets >= 2))?;
    let reply = arp.reply(gateway.port("virtual")?.mac);
    gateway.stop()?;
    assert!(
        capture_of(&output)
            .iter()
            .any(|frame| frame[ethernet::HEADER_LEN..].starts_with(reply.bytes()))
    );
    Ok(())
}

#[test]
fn a_frame_that_a_veths_peer_refuses_is_counted_and_blocks_nothing() -> Result<()> {
    let lab = Pair { driver: "interface", ..Pair::DEFAULT }.start()?;
    let (east, mut viewer) = (lab.gateway("east"), join_across(&lab, GROUP)?);
    east.set_peer_mtu("lan", 1400)?;
    let too_long = frames::datagram(SENDER, GROUP, &[0; 1472]);
    lab.host("sender").wire()?.inject(&frames::to_group(GROUP, 0, &too_long))?;
    lab.wait_until("the refusal is counted", || Ok(east.drops(DropReason::LinkRefused)? == 1))?;
    lab.stream(&mut sized_sender(lab.host("sender"), 100)?, 100, &mut [&mut viewer])
}
