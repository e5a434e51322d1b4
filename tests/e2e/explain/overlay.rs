//! Against the controller, and on the overlay's gateways.

use anyhow::{Context, Result};
use fanwire_api::http::{Kind, Role};
use fanwire_lab::demo::CLOUD;
use fanwire_lab::{Lab, Node};
use serde_json::json;

use super::{as_tenant, assert_lacks, change_vpc, expect, stream_from};
use crate::region::{RED_TO_BLUE, Region, run, start_overlay};
use crate::support::GROUP;

const SENDER: &str = "198.18.1.1";
const FROM_RED: &str = "198.18.1.1 --vpc red";
const TO_BLUE: &str = "198.18.1.1 --vpc red --receiver blue";

fn start(requests: &str) -> Result<Lab> {
    Region { has_controller: true, requests, ..Region::DEFAULT }.start()
}

fn admin(lab: &Lab) -> &Node {
    lab.controller().node()
}

fn add_request(lab: &Lab, arguments: &str) -> Result<()> {
    let line = format!("request add --source any --group {GROUP} {arguments}");
    run(admin(lab), &line)?.success();
    Ok(())
}

#[test]
fn no_request_and_then_no_listener_are_named_until_the_stream_arrives() -> Result<()> {
    let lab = start("")?;
    let (mgw, xgw) = (lab.gateway("mgw").node(), lab.gateway("xgw").node());
    let _stream = stream_from(lab.host("red1"), "")?;
    expect(&lab, admin(&lab), TO_BLUE, "no_request", &["out of red to blue", "request add"])?;
    expect(&lab, admin(&lab), FROM_RED, "no_request", &["No host within it has joined"])?;
    let on_gateway = format!("{SENDER} --vni 101 --receiver blue");
    expect(&lab, mgw, &on_gateway, "no_request at mgw", &["as no_listeners on port uplink, now"])?;

    let forgot_vpc = run(admin(&lab), &format!("explain --source {SENDER} --group {GROUP}"))?;
    forgot_vpc.assert_failure(1, &["give --vpc"]);

    let other =
        format!("request add other --source 198.18.1.9 --group {GROUP} --from red --to blue");
    run(admin(&lab), &other)?.success();
    expect(&lab, admin(&lab), TO_BLUE, "no_request", &["acme/other has the group, but for other"])?;

    add_request(&lab, "feed --from red --to blue")?;
    let rest = ["No VTEP in VPC blue", "only from its `vteps`: 198.51.100.144/28"];
    expect(&lab, admin(&lab), TO_BLUE, "no_listeners at mgw", &rest)?;

    let _listener = lab.listen("blue2", GROUP)?;
    let hops = [
        "From red to blue, for acme/feed mgw: table vpc, VNI 101",
        "1 to gateway xgw by port uplink, for acme/feed",
        "xgw: table qm",
        "1 to gateway mgw by port uplink, for acme/feed",
        "mgw: table deliver",
        "1 to VPC blue by port uplink, for acme/feed 198.51.100.146, for IGMP",
    ];
    expect(&lab, admin(&lab), FROM_RED, "no fault found", &hops)?;
    let idle_vtep = format!("{FROM_RED} --receiver 198.51.100.145");
    expect(&lab, admin(&lab), &idle_vtep, "no_listeners at mgw", &["No host at 198.51.100.145"])?;
    // FANWIRE_CONTROLLER is set there, and the gateway is asked all the same.
    expect(&lab, xgw, SENDER, "no fault found", &["xgw: table qm", "1 to gateway 198.51.100.11"])?;
    expect(&lab, mgw, SENDER, "no fault found", &["mgw: table vpc", "mgw: table deliver"]).map(drop)
}

#[test]
fn a_rate_limit_is_named_where_it_bites() -> Result<()> {
    let lab = start("")?;
    add_request(&lab, "feed --from red --to blue --rate-limit 10pps")?;
    let (_listener, _stream) = (lab.listen("blue2", GROUP)?, stream_from(lab.host("red1"), "")?);
    let rest = ["acme/feed allows 10 packets/s", "as rate_limit on port uplink, now"];
    expect(&lab, admin(&lab), FROM_RED, "rate_limit at xgw", &rest)?;
    expect(&lab, lab.gateway("xgw").node(), SENDER, "rate_limit at xgw", &rest)?;

    add_request(&lab, "feed --from red --to blue --replace")?;
    change_vpc(&lab, "red", "rate-limit", json!("10pps"))?;
    expect(&lab, admin(&lab), FROM_RED, "vpc_rate_limit at xgw", &["VPC red may send 10"]).map(drop)
}

#[test]
fn a_vtep_outside_vteps_is_named_whether_it_sends_or_listens() -> Result<()> {
    let lab = start(RED_TO_BLUE)?;
    let (_listener, _stream) = (lab.listen("blue2", GROUP)?, stream_from(lab.host("red1"), "")?);
    change_vpc(&lab, "red", "vteps", json!("198.51.100.130/32"))?;
    let rest = ["outside the `vteps` of red: 198.51.100.130/32", "as unknown_vtep on port uplink"];
    expect(&lab, admin(&lab), FROM_RED, "unknown_vtep at mgw", &rest)?;
    expect(&lab, lab.gateway("mgw").node(), SENDER, "unknown_vtep at mgw", &rest)?;

    change_vpc(&lab, "red", "vteps", json!("198.51.100.128/28"))?;
    change_vpc(&lab, "blue", "vteps", json!("198.51.100.145/32"))?;
    let question = format!("{FROM_RED} --receiver 198.51.100.146");
    expect(
        &lab,
        admin(&lab),
        &question,
        "unknown_vtep",
        &["198.51.100.146 is outside", "inside the VPC"],
    )
    .map(drop)
}

#[test]
fn a_fault_that_is_mended_gives_way_at_once_to_the_next() -> Result<()> {
    let lab = start("")?;
    change_vpc(&lab, "red", "vteps", json!("198.51.100.130/32"))?;
    let _stream = stream_from(lab.host("red1"), "")?;
    expect(&lab, admin(&lab), FROM_RED, "unknown_vtep at mgw", &[])?;
    change_vpc(&lab, "red", "vteps", json!("198.51.100.128/28"))?;
    // The first drop is still remembered, and no entry counts the flow.
    let rest = ["as no_listeners on port uplink, now", "as unknown_vtep on port uplink, the last"];
    assert_lacks(&expect(&lab, admin(&lab), FROM_RED, "", &rest)?, &["unknown_vtep at"]);
    Ok(())
}

#[test]
fn an_unresolved_next_hop_is_named() -> Result<()> {
    let lab = start(RED_TO_BLUE)?;
    // No host has this address, so none answers ARP.
    change_vpc(&lab, "blue", "members", json!({"vtep": "198.51.100.150", "group": GROUP}))?;
    let _stream = stream_from(lab.host("red1"), "")?;
    let rest = ["198.51.100.150, for members, unresolved", "as unresolved_next_hop on port uplink"];
    expect(&lab, admin(&lab), FROM_RED, "unresolved_next_hop at mgw", &rest)?;
    expect(&lab, lab.gateway("mgw").node(), SENDER, "unresolved_next_hop at mgw", &rest).map(drop)
}

#[test]
fn a_gateway_that_is_behind_is_named_and_one_that_only_lacks_its_controller_is_not() -> Result<()> {
    let lab = start("")?;
    let (controller, xgw) = (lab.controller(), lab.gateway("xgw"));
    let cut_off = || {
        let mut tokens = controller.call(|client| client.tokens())?.into_iter();
        let token = tokens.find(|it| it.role == Role::Gateway("xgw".into())).context("no token")?;
        controller.call(|client| client.delete(Kind::Token, &token.id))
    };
    let (_listener, _stream) = (lab.listen("blue2", GROUP)?, stream_from(lab.host("red1"), "")?);
    cut_off()?;
    add_request(&lab, "feed --from red --to blue")?;
    expect(&lab, admin(&lab), FROM_RED, "gateway_behind at xgw", &["and should run"])?;
    expect(&lab, xgw.node(), SENDER, "unknown_gateway at xgw", &["controller_unreachable"])?;

    controller.enrol(xgw.node())?;
    lab.wait_for_overlay()?;
    cut_off()?;
    expect(&lab, admin(&lab), FROM_RED, "no fault found", &["Note It is not connected"])?;
    xgw.kill()?;
    expect(&lab, admin(&lab), FROM_RED, "gateway_unreachable at xgw", &[]).map(drop)
}

#[test]
fn a_stream_that_the_underlay_loses_is_named_between_its_gateways() -> Result<()> {
    let lab = start(RED_TO_BLUE)?;
    let (_listener, _stream) = (lab.listen("blue2", GROUP)?, stream_from(lab.host("red1"), "")?);
    lab.gateway("xgw").set_peer_mtu("uplink", 600)?;
    let rest = ["It sends the flow to xgw, where none arrives"];
    expect(&lab, admin(&lab), FROM_RED, "lost_in_underlay at mgw", &rest).map(drop)
}

#[test]
fn a_tenant_sees_its_own_paths_across_regions_and_a_withdrawn_grant() -> Result<()> {
    let lab = start_overlay(CLOUD.topology)?;
    change_vpc(&lab, "vpc1", "export-to", json!("globex"))?;
    add_request(&lab, "prices --from vpc1 --to vpc2,vpc4")?;
    add_request(&lab, "secret --from vpc1 --to vpc4 --tenant globex")?;
    let _listeners = [lab.listen("vm2", GROUP)?, lab.listen("vm4", GROUP)?];
    let _stream = stream_from(lab.host("vm1"), "")?;
    let [all, acme, globex] = [String::new(), as_tenant(&lab, "acme")?, as_tenant(&lab, "globex")?]
        .map(|token| format!("{SENDER} --vpc vpc1 {token}"));
    let ask = |question, verdict, rest: &[&str]| expect(&lab, admin(&lab), question, verdict, rest);

    let across = ["xgw1: table qm", "xgw2: table qc", "198.51.100.145, for IGMP", "Within vpc1"];
    let both = ["for acme/prices, globex/secret", "198.51.100.177, for members"];
    ask(&all, "no fault found", &[&across[..], &both].concat())?;
    let hidden = ["listeners are another tenant's"];
    let seen = ask(&acme, "no fault found", &[&across[..], &hidden].concat())?;
    assert_lacks(&seen, &["globex", "secret", "198.51.100.177", "uplink"]);
    let seen = ask(&globex, "no fault found", &["for globex/secret", "198.51.100.177"])?;
    assert_lacks(&seen, &["acme", "prices", "vpc2", "xgw2", "Within", "198.51.100.130", "VNI"]);

    change_vpc(&lab, "vpc1", "export-to", json!([]))?;
    let seen = ask(
        &globex,
        "grant_withdrawn",
        &["globex/secret is disabled: tenant globex may not", "export-to"],
    )?;
    assert_lacks(&seen, &["mgw1", "Seen"]);
    ask(&acme, "no fault found", &across).map(drop)
}
