//! Several ports on one device. The kernel needs no VLAN support: its bridges pass tags unread.

use anyhow::Result;
use fanwire_api::views::{Neighbor, NeighborState, Route};
use fanwire_lab::Lab;
use fanwire_listeners::Message;
use fanwire_packet::{BitStringLength, DropReason};

use crate::frames;
use crate::support::{
    FANWIRE, GROUP, SENDER, VIEWER, data_frames, join_across, sized_sender, start_fabric,
    wait_for_deliveries,
};

const TRUNK_BETWEEN_GATEWAYS: &str = r#"
version: 1
kind: lab
name: trunk
gateways:
  - name: west
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.1.1/24}
      - {name: dear, role: core, device: "tap:trunk0", vlan: 10, mtu: 1544, metric: 100}
      - {name: cheap, role: core, device: "tap:trunk0", vlan: 4094, mtu: 1544}
    isis: {net: 49.0001.0000.0000.0001.00, hello: 1s}
    bier: {bfr-id: 1, prefix: 203.0.113.1}
  - name: east
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.2.1/24}
      - {name: dear, role: core, device: "interface:trunk0", vlan: 10, mtu: 1544, metric: 100}
      - {name: cheap, role: core, device: "interface:trunk0", vlan: 4094, mtu: 1544}
    isis: {net: 49.0001.0000.0000.0002.00, hello: 1s}
    bier: {bfr-id: 2, prefix: 203.0.113.2}
hosts: [{name: sender, address: 198.18.1.2/24}, {name: viewer, address: 198.18.2.2/24}]
links: [[west.lan, sender], [west.dear, east.dear], [east.lan, viewer]]
"#;

#[test]
fn two_vlans_between_gateways_are_two_links() -> Result<()> {
    let lab = start_fabric(TRUNK_BETWEEN_GATEWAYS)?;
    let west = lab.gateway("west");
    let neighbors = west.show::<Neighbor>()?;
    assert_eq!(Vec::from_iter(neighbors.iter().map(|it| it.state)), [NeighborState::Up; 2]);
    lab.wait_until("west prefers the cheap VLAN", || {
        Ok(west.show::<Route>()?.iter().any(|route| route.port.as_deref() == Some("cheap")))
    })?;

    let (mut viewer, trunk) = (join_across(&lab, GROUP)?, west.wire("cheap")?);
    // These fill the MTU, which does not count the tag.
    lab.stream(&mut sized_sender(lab.host("sender"), 1472)?, 300, &mut [&mut viewer])?;
    let sent = trunk.arrivals()?;
    let data = sent.iter().filter(|frame| frame.bier(BitStringLength::DEFAULT).is_some());
    let data = data.map(|frame| (frames::vlan(frame), frame.bytes.len()));
    assert_eq!(Vec::from_iter(data), [(4094, 18 + 1544); 300]);
    Ok(())
}

fn a_group_is_routed_between_tags(driver: &str) -> Result<()> {
    let yaml = format!(
        r#"
version: 1
kind: lab
name: stick
gateways:
  - name: gateway
    ports:
      - {{name: ten, role: access, device: "{driver}:trunk0", vlan: 10, address: 198.18.1.1/24}}
      - {{name: twenty, role: access, device: "{driver}:trunk0", vlan: 20, address: 198.18.2.1/24}}
      - {{name: untagged, role: access, device: "{driver}:trunk0", address: 198.18.3.1/24}}
hosts: [{{name: switch}}]
links: [[gateway.ten, switch]]
"#
    );
    let lab = Lab::start(FANWIRE, &yaml)?;
    let (gateway, trunk) = (lab.gateway("gateway"), lab.host("switch").wire()?);
    trunk.inject(&frames::igmp(VIEWER, 20, &Message::V2Report(GROUP)))?;
    wait_for_deliveries(&lab, "gateway", GROUP, &["twenty"])?;

    let packet = frames::datagram(SENDER, GROUP, b"from VLAN 10");
    for vlan in [10, 30, 0] {
        trunk.inject(&frames::to_group(GROUP, vlan, &packet))?;
    }
    let mut tags = Vec::new();
    lab.wait_until("each frame has met its fate", || {
        tags.extend(data_frames(&trunk, GROUP)?.iter().map(frames::vlan));
        // Untagged, the sender is outside its port's subnet.
        let drops = [DropReason::UnknownVlan, DropReason::SourceCheck].map(|it| gateway.drops(it));
        Ok(!tags.is_empty() && matches!(drops, [Ok(1), Ok(1)]))
    })?;
    assert_eq!(tags, [20]);
    Ok(())
}

#[test]
fn a_group_is_routed_between_tags_on_a_tap() -> Result<()> {
    a_group_is_routed_between_tags("tap")
}

#[test]
fn a_group_is_routed_between_tags_on_a_veth() -> Result<()> {
    a_group_is_routed_between_tags("interface")
}
