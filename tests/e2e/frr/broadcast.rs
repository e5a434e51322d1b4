//! LANs, with either side as the designated router.

use anyhow::Result;
use fanwire_api::views::Route;
use fanwire_lab::Lab;

use super::daemon::{Frr, Settings};
use super::{beside_frr, wait_for_agreement};
use crate::reload::reload_with;
use crate::support::{FANWIRE, GROUP, join_across};

const ON_A_LAN: Settings = Settings { on_interfaces: "", ..Settings::DEFAULT };
const WEST_IS_DIS: &[&str] = &["frr.00-00", "west.00-00", "west.01-00"];
const FRR_IS_DIS: &[&str] = &["frr.00-00", "frr.", "west.00-00"];

#[test]
fn the_pseudonode_passes_from_one_to_the_other_and_back() -> Result<()> {
    let lab = Lab::start(FANWIRE, &beside_frr(9000, "link-type: broadcast, priority: 100", ""))?;
    let frr = Frr::start(&lab, "frr", ON_A_LAN)?;
    wait_for_agreement(&lab, &frr, WEST_IS_DIS)?;
    for (priority, lsps) in [(1, FRR_IS_DIS), (100, WEST_IS_DIS)] {
        let west = lab.gateway("west");
        reload_with(west, |file| file["ports"][0]["priority"] = priority.into())?.success();
        wait_for_agreement(&lab, &frr, lsps)?;
    }
    Ok(())
}

#[test]
fn a_level_1_lan_recovers_from_either_sides_restart() -> Result<()> {
    let yaml = beside_frr(1500, "link-type: broadcast, priority: 100", "level: 1");
    let lab = Lab::start(FANWIRE, &yaml)?;
    let mut frr = Frr::start(&lab, "frr", Settings { level: "level-1", ..ON_A_LAN })?;
    wait_for_agreement(&lab, &frr, WEST_IS_DIS)?;
    frr.restart_isisd()?;
    wait_for_agreement(&lab, &frr, WEST_IS_DIS)?;
    lab.gateway("west").kill()?;
    lab.gateway("west").start()?;
    wait_for_agreement(&lab, &frr, WEST_IS_DIS)
}

const SHARED: &str = r#"
version: 1
kind: lab
name: lan
gateways:
  - name: west
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.1.1/24}
      - &core {name: core, role: core, device: "tap:core0", address: 192.0.2.1/24, mtu: 1600, link-type: broadcast, priority: 1}
    isis: {net: 49.0001.0000.0000.0001.00, hello: 1s}
    bier: {bfr-id: 1, prefix: 203.0.113.1}
  - name: east
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.2.1/24}
      - {<<: *core, address: 192.0.2.2/24}
    isis: {net: 49.0001.0000.0000.0002.00, hello: 1s}
    bier: {bfr-id: 2, prefix: 203.0.113.2}
hosts:
  - {name: frr, address: 192.0.2.9/24, mtu: 1600}
  - {name: sender, address: 198.18.1.2/24}
  - {name: viewer, address: 198.18.2.2/24}
links: [[west.core, east.core, frr], [west.lan, sender], [east.lan, viewer]]
"#;

#[test]
fn a_stream_crosses_a_lan_whose_designated_router_has_no_bier() -> Result<()> {
    let lab = Lab::start(FANWIRE, SHARED)?;
    let frr = Frr::start(&lab, "frr", ON_A_LAN)?;
    frr.wait_for_databases(&["east.00-00", "frr.00-00", "frr.", "west.00-00"])?;
    frr.wait_for_route("203.0.113.1")?;
    frr.wait_for_route("203.0.113.2")?;
    lab.wait_until("west's next hop to east is east", || {
        let routes = lab.gateway("west").show::<Route>()?;
        Ok(routes.iter().any(|route| route.neighbor.as_deref() == Some("east")))
    })?;
    let mut viewer = join_across(&lab, GROUP)?;
    lab.stream(&mut lab.host("sender").sender(GROUP)?, 500, &mut [&mut viewer])
}
