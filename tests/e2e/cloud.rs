//! Four VPCs in three regions, programmed by a controller.

use anyhow::Result;
use fanwire_api::views::Entry;
use fanwire_lab::demo::CLOUD;
use fanwire_lab::stream::{MAX_SIZE, Receiver, SendOptions};
use fanwire_lab::{Hops, Lab};

use crate::region::{assert_hops, run, start_overlay};
use crate::support::{GROUP, assert_contains, sized_sender, words};

const WITHIN_VPC1: &str = "vm1>mgw1:101 mgw1>vm2:101 mgw1>vm3:101";
const BEYOND_VPC1: &str = "mgw1>xgw1:101
    xgw1>xgw2:101 xgw2>mgw2:101 mgw2>vm4:102
    xgw1>xgw3:101 xgw3>mgw3:101 mgw3>vm5:103 mgw3>vm6:103
    xgw1>mgw4:101 mgw4>vm7:104";

fn request(lab: &Lab, arguments: &str) -> Result<()> {
    run(lab.controller().node(), &format!("request {arguments}"))?.success();
    lab.wait_for_overlay()
}

fn listeners<const N: usize>(lab: &Lab, hosts: [&str; N]) -> Result<Vec<Receiver>> {
    hosts.iter().map(|host| lab.listen(host, GROUP)).collect()
}

#[test]
fn one_request_carries_a_stream_to_three_vpcs_in_one_copy_a_hop() -> Result<()> {
    let lab = start_overlay(CLOUD.topology)?;
    let (vm1, vm4) = (lab.host("vm1"), lab.host("vm4"));
    run(vm4, "attach --vni 102 --undo")?.success();
    for interface in ["all", "default", "eth0"] {
        vm4.namespace().sysctl(&format!("net/ipv4/conf/{interface}/rp_filter"), "1")?;
    }
    run(vm4, "attach --gateway 198.51.100.12 --vni 102 --address 198.18.2.4/24")?.success();

    // The sender is a member too, and hears itself through its own kernel.
    let mut all = listeners(&lab, ["vm1", "vm2", "vm3", "vm5", "vm6", "vm7", "vm4"])?;
    let mut all = Vec::from_iter(&mut all);
    let (hops, mut sender) = (Hops::open(&lab)?, vm1.sender(GROUP)?);
    lab.stream(&mut sender, 100, &mut all[..3])?;
    assert_hops(&lab, &hops, 100, WITHIN_VPC1)?;

    request(
        &lab,
        "add prices --source 198.18.1.1 --group 239.1.1.1 --from vpc1 --to vpc2,vpc3,vpc4",
    )?;
    let uplink = lab.gateway("mgw3").wire("uplink")?;
    let every_hop = format!("{WITHIN_VPC1} {BEYOND_VPC1}");
    lab.stream(&mut sender, 500, &mut all)?;
    assert_hops(&lab, &hops, 500, &every_hop)?;
    lab.stream(&mut vm1.sender(SendOptions { ttl: 1, ..GROUP.into() })?, 50, &mut all)?;
    assert_hops(&lab, &hops, 50, &every_hop)?;
    let mut ttls = uplink.arrivals()?.into_iter().filter_map(|frame| frame.vxlan());
    assert!(ttls.any(|it| it.inner.is_udp_to(GROUP) && it.inner.ipv4().unwrap().0.ttl == 1));
    lab.stream(&mut sized_sender(vm1, MAX_SIZE)?, 5, &mut all)?;
    // Each is 43 fragments within an MTU of 1550.
    assert_hops(&lab, &hops, 5 * 43, &every_hop)?;
    tables_tell_the_same(&lab)?;

    // Had `attach` left the filter on, vm4 would have had nothing.
    vm4.namespace().sysctl("net/ipv4/conf/all/rp_filter", "1")?;
    let before = all[6].received();
    lab.stream(&mut sender, 10, &mut all[..6])?;
    assert_hops(&lab, &hops, 10, &every_hop)?;
    lab.expect_datagrams(all[6], before)?;
    // The filter's record would outlive the lab.
    run(vm4, "attach --vni 102 --undo")?.success();

    request(&lab, "delete prices")?;
    lab.wait_until("mgw1 has dropped the request", || {
        Ok(lab.gateway("mgw1").show::<Entry>()?.is_empty())
    })?;
    lab.stream(&mut sender, 100, &mut all[..3])?;
    assert_hops(&lab, &hops, 100, WITHIN_VPC1)
}

fn tables_tell_the_same(lab: &Lab) -> Result<()> {
    let cases = [
        ("mgw1", "overlay", "multicast north 198.51.100.11 http://198.19.255.1:7400 yes"),
        ("mgw1", "vpcs", "vpc1 101 0.0.0.0 3 198.51.100.128/28"),
        ("mgw1", "vteps", "vpc1 101 198.51.100.130 yes"),
        ("mgw1", "groups", "VPC VTEP GROUP MODE"),
        ("mgw1", "groups", "vpc1 198.51.100.131 239.1.1.1 exclude IGMPv3"),
        ("mgw1", "arp", "uplink 198.51.100.21"),
        ("xgw1", "entries", "qm 101 198.18.1.1 239.1.1.1 qc 198.51.100.22 acme/prices"),
        ("mgw3", "entries", "deliver 101 198.18.1.1 239.1.1.1 103 acme/prices"),
        ("mgw3", "flows", "103: 198.51.100.161,198.51.100.162"),
    ];
    for (gateway, topic, row) in cases {
        let table = run(lab.gateway(gateway).node(), &format!("show {topic}"))?.success();
        assert_contains(&words(&table), &[row]);
    }
    Ok(())
}

#[test]
fn deleting_one_of_two_overlapping_requests_leaves_the_others_stream_clean() -> Result<()> {
    let lab = start_overlay(CLOUD.topology)?;
    request(&lab, "add kept --source any --group 239.1.1.0/24 --from vpc1 --to vpc3")?;
    request(&lab, "add gone --source 198.18.1.1 --group 239.1.1.1 --from vpc1 --to vpc2,vpc3")?;
    let (mut vm4, mut vm5) = (lab.listen("vm4", GROUP)?, lab.listen("vm5", GROUP)?);
    let mut sender = lab.host("vm1").sender(GROUP)?;
    lab.stream(&mut sender, 100, &mut [&mut vm4, &mut vm5])?;

    lab.stream_during(&mut sender, &mut vm5, || {
        request(&lab, "delete gone")?;
        lab.gateways().iter().try_for_each(|gateway| {
            lab.wait_until(&format!("{} has dropped the request", gateway.name()), || {
                Ok(gateway.show::<Entry>()?.iter().all(|entry| entry.requests == ["acme/kept"]))
            })
        })
    })?;

    vm4.drain()?;
    let (hops, total) = (Hops::open(&lab)?, vm4.received());
    lab.stream(&mut sender, 100, &mut [&mut vm5])?;
    let to_vm5 = "vm1>mgw1:101 mgw1>xgw1:101 xgw1>xgw3:101 xgw3>mgw3:101 mgw3>vm5:103";
    assert_hops(&lab, &hops, 100, to_vm5)?;
    vm4.drain()?;
    assert_eq!(vm4.received(), total);
    Ok(())
}

#[test]
fn requests_in_a_cycle_neither_loop_nor_chain() -> Result<()> {
    let lab = start_overlay(CLOUD.topology)?;
    for (from, to) in [("vpc1", "vpc2"), ("vpc2", "vpc3"), ("vpc3", "vpc1"), ("vpc2", "vpc1")] {
        let ends = format!("--from {from} --to {to}");
        request(&lab, &format!("add {from}-{to} --source any --group 239.1.1.1 {ends}"))?;
    }
    let mut all = listeners(&lab, ["vm1", "vm4", "vm5"])?;
    let hops = Hops::open(&lab)?;
    let to_vpc1 = "xgw1>mgw1:VNI mgw1>vm1:101";
    let cases = [
        (
            "vm1",
            [0, 1].as_slice(),
            "101",
            "vm1>mgw1:VNI mgw1>xgw1:VNI xgw1>xgw2:VNI xgw2>mgw2:VNI mgw2>vm4:102".to_owned(),
        ),
        ("vm5", &[0, 2], "103", format!("vm5>mgw3:VNI mgw3>xgw3:VNI xgw3>xgw1:VNI {to_vpc1}")),
        (
            "vm4",
            &[0, 1, 2],
            "102",
            format!(
                "vm4>mgw2:VNI mgw2>xgw2:VNI xgw2>xgw1:VNI {to_vpc1} \
            xgw2>xgw3:VNI xgw3>mgw3:VNI mgw3>vm5:103"
            ),
        ),
    ];
    for (host, reached, vni, path) in cases {
        let listeners = all.iter_mut().enumerate().filter(|(index, _)| reached.contains(index));
        let mut listeners = Vec::from_iter(listeners.map(|(_, listener)| listener));
        lab.stream(&mut lab.host(host).sender(GROUP)?, 100, &mut listeners)?;
        assert_hops(&lab, &hops, 100, &path.replace("VNI", vni))?;
    }
    Ok(())
}
