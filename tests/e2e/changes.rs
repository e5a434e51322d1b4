//! Changing the network under running gateways.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use fanwire_api::http::ApplyOptions;
use fanwire_api::views::{Entry, Overlay};
use fanwire_lab::{Gateway, Lab};
use serde_json::{Value, json};

use crate::region::{RED_TO_BLUE, Region};
use crate::support::GROUP;

fn wait_for_gateways(lab: &Lab, what: &str, is_so: impl Fn(&Overlay) -> bool) -> Result<()> {
    lab.gateways().iter().try_for_each(|gateway| {
        let what = format!("{} {what}", gateway.name());
        lab.wait_until(&what, || Ok(gateway.show::<Overlay>()?.iter().any(&is_so)))
    })
}

fn add_request_and_reload(gateway: &Gateway, name: &str, group: &str, to: &str) -> Result<()> {
    let path = gateway.node().file("network.yaml");
    let mut network: Value = serde_json::from_slice(&fs::read(&path)?)?;
    let requests = network["requests"].as_array_mut().context("the file has no requests")?;
    requests
        .push(json!({"name": name, "sources": "any", "groups": group, "from": "red", "to": to}));
    fs::write(&path, network.to_string())?;
    gateway.reload()
}

#[test]
fn a_joined_socket_receives_again_after_its_region_is_renamed() -> Result<()> {
    let lab = Region { has_controller: true, requests: RED_TO_BLUE, ..Region::DEFAULT }.start()?;
    // A late repeat of the join would do the gateway's work for it.
    let interval = "net/ipv4/conf/fanwire102/igmpv3_unsolicited_report_interval";
    lab.host("blue2").namespace().sysctl(interval, "10")?;
    let (mut sender, mut receiver) = (lab.host("red1").sender(GROUP)?, lab.listen("blue2", GROUP)?);
    lab.stream(&mut sender, 200, &mut [&mut receiver])?;

    let renamed = serde_json::to_string(&lab.topology().network)?.replace("north", "south");
    let renamed: Value = serde_json::from_str(&renamed)?;
    lab.controller().call(|client| client.apply(&renamed, ApplyOptions::default()))?;
    let is_moved = |it: &Overlay| it.region.as_deref() == Some("south") && it.requests == 1;
    wait_for_gateways(&lab, "has the request in the new region", is_moved)?;
    lab.wait_for_overlay()?;
    lab.wait_for_member("blue2", GROUP)?;
    lab.stream(&mut sender, 200, &mut [&mut receiver])
}

#[test]
fn sighup_applies_an_edited_network_file_and_refuses_a_bad_one() -> Result<()> {
    let lab = Region { requests: RED_TO_BLUE, ..Region::DEFAULT }.start()?;
    let (red1, added) = (lab.host("red1"), Ipv4Addr::new(239, 2, 0, 1));
    let (mut sender, mut receiver) = (red1.sender(GROUP)?, lab.listen("blue2", GROUP)?);
    let (mut new_sender, mut new_receiver) = (red1.sender(added)?, lab.listen("blue2", added)?);
    lab.stream_during(&mut sender, &mut receiver, || {
        for gateway in lab.gateways() {
            add_request_and_reload(gateway, "added", &added.to_string(), "blue")?;
        }
        wait_for_gateways(&lab, "has both requests", |it| it.requests == 2)
    })?;
    lab.stream(&mut new_sender, 100, &mut [&mut new_receiver])?;

    lab.stream_during(&mut sender, &mut receiver, || {
        for gateway in lab.gateways() {
            let before = gateway.show::<Entry>()?;
            add_request_and_reload(gateway, "bad", "239.2.0.2", "nowhere")?;
            lab.wait_until(&format!("{} logs the fault", gateway.name()), || {
                Ok(fs::read_to_string(gateway.node().file("log"))?.contains("nowhere"))
            })?;
            assert_eq!(gateway.show::<Entry>()?, before);
        }
        Ok(())
    })?;
    lab.stream(&mut new_sender, 100, &mut [&mut new_receiver])
}
