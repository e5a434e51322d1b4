//! `/metrics`: its values, its address, and the files that depend on its names.

mod accounting;
mod names;
mod scrape;

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;
use fanwire_api::http::{Role, read_token_file};
use fanwire_lab::Lab;
use serde_json::json;

use self::scrape::{ADDRESS, Scrape};
use crate::frames;
use crate::region::{RED_TO_BLUE, Region};
use crate::reload::reload_with;
use crate::support::{GROUP, Pair, SENDER, join_across};

fn serve_metrics(lab: &Lab) -> Result<()> {
    for gateway in lab.gateways() {
        reload_with(gateway, |file| file["metrics"] = json!(ADDRESS))?.success();
    }
    Ok(())
}

#[test]
fn a_routers_metrics_follow_its_state_and_bound_its_flows() -> Result<()> {
    let lab = Pair { west_lan: "limits: {sources: 500}", ..Pair::DEFAULT }.start()?;
    serve_metrics(&lab)?;
    let (west, east) = (lab.gateway("west").node(), lab.gateway("east").node());
    assert_eq!(Scrape::of(east)?.sum("lsp_space_used_bytes", &[]), Some(0));
    let _viewer = join_across(&lab, GROUP)?;
    let of_east = Scrape::of(east)?;
    let level = |name| of_east.sum(name, &[]);
    // A join is a type, a length and a group.
    assert_eq!(
        ["port_groups", "lsp_space_used_bytes", "adjacency_up", "routers"].map(level),
        [1, 6, 1, 2].map(Some)
    );

    let wire = lab.host("sender").wire()?;
    lab.wait_until("west counts 150 flows, and names 100", || {
        for group in (0..150).map(|number| Ipv4Addr::new(239, 2, 0, number)) {
            wire.inject(&frames::to_group(group, 0, &frames::datagram(SENDER, group, b"data")))?;
        }
        let page = Scrape::of(west)?;
        let named = page.series.iter().filter(|it| it.name == "fanwire_flow_packets_total").count();
        Ok(named == 100 && page.sum("port_sources", &[("port", "lan")]) == Some(150))
    })?;
    assert_eq!(Scrape::of(west)?.sum("port_sources_limit", &[]), Some(500));

    lab.gateway("east").kill()?;
    lab.wait_until("the adjacency is down", || {
        Ok(Scrape::of(west)?.sum("adjacency_up", &[("port", "core")]) == Some(0))
    })
}

#[test]
fn a_reload_moves_the_address_unless_it_is_taken() -> Result<()> {
    let lab = Pair::DEFAULT.start()?;
    let (west, node) = (lab.gateway("west"), lab.gateway("west").node());
    assert!(Scrape::of(node).is_err());
    serve_metrics(&lab)?;
    let taken = node.namespace().enter(|| Ok(TcpListener::bind("127.0.0.1:9470")?))?;
    let moved = || reload_with(west, |file| file["metrics"] = json!("127.0.0.1:9470"));
    moved()?.assert_failure(2, &["cannot listen on 127.0.0.1:9470", "`metrics`"]);
    assert_eq!(Scrape::of(node)?.sum("last_reload_successful", &[]), Some(0));
    drop(taken);
    moved()?.success();
    assert!(Scrape::of(node).is_err());
    let page = Scrape::at(node, "127.0.0.1:9470", "")?;
    let reloads = |outcome| page.sum("reloads_total", &[("outcome", outcome)]);
    assert_eq!(["applied", "refused"].map(reloads), [Some(2), Some(1)]);
    Ok(())
}

#[test]
fn the_controller_shows_an_admin_which_gateway_is_behind() -> Result<()> {
    let lab = Region { has_controller: true, requests: RED_TO_BLUE, ..Region::DEFAULT }.start()?;
    let (controller, api) = (lab.controller(), "127.0.0.1:7400");
    let tenant = controller.call(|client| client.create_token(&Role::Tenant("acme".into())))?;
    for (token, status) in [("none", "401"), (&tenant.token, "403")] {
        let refusal = Scrape::at(controller.node(), api, token).err().map(|it| it.to_string());
        assert!(refusal.is_some_and(|it| it.contains(status)), "{status}");
    }

    lab.gateway("xgw").stop()?;
    controller.call(|client| client.delete_request("feed", None))?;
    let admin = read_token_file(&controller.node().file("token"))?;
    lab.wait_until("only xgw is behind", || {
        let page = Scrape::at(controller.node(), api, &admin)?;
        let is_behind = |gateway| {
            let revision = |name| page.sum(name, &[("gateway", gateway)]);
            revision("controller_confirmed_revision") < revision("controller_offered_revision")
        };
        Ok(is_behind("xgw") && !is_behind("mgw") && page.sum("controller_requests", &[]) == Some(0))
    })
}
