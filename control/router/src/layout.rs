//! From the configuration's ports to the pipeline's.

use std::hash::Hasher;

use fanwire_config::{Access, Device, Gateway, Port, Role, Ttl};
use fanwire_packet::{MacAddr, PortId};
use fanwire_pipeline::{self as pipeline, DeviceId, Ports};

/// Each device once, in the order of [`DeviceId`].
pub fn devices(config: &Gateway) -> Vec<&Device> {
    let mut devices = Vec::new();
    for port in &config.ports {
        if !devices.contains(&&port.device) {
            devices.push(&port.device);
        }
    }
    devices
}

pub(crate) fn numbered(config: &Gateway) -> impl Iterator<Item = (PortId, &Port)> {
    (0..).map(PortId).zip(&config.ports)
}

/// The ports that a new configuration puts on another VLAN.
pub(crate) fn moved_ports(old: &Gateway, new: &Gateway) -> Vec<PortId> {
    let moved = numbered(old).zip(&new.ports).filter(|((_, old), new)| old.vlan != new.vlan);
    moved.map(|((id, _), _)| id).collect()
}

pub(crate) fn access_ports(config: &Gateway) -> impl Iterator<Item = (PortId, &Access)> {
    numbered(config).filter_map(|(id, port)| match &port.role {
        Role::Access(access) => Some((id, access)),
        Role::Core(_) | Role::Underlay(_) => None,
    })
}

/// `device_mac` gives the address that a port's device came with.
pub(crate) fn ports(config: &Gateway, device_mac: impl Fn(PortId, DeviceId) -> MacAddr) -> Ports {
    let devices = devices(config);
    let ports = numbered(config).map(|(id, port)| {
        let device = DeviceId(devices.iter().take_while(|it| ***it != port.device).count() as u16);
        pipeline::Port {
            device,
            vlan: port.vlan,
            mac: fixed_mac(config, port).unwrap_or_else(|| device_mac(id, device)),
            mtu: port.mtu,
            addresses: port.addresses.iter().map(|address| address.addr()).collect(),
            role: match &port.role {
                Role::Core(_) => pipeline::Role::Core,
                Role::Underlay(_) => pipeline::Role::Underlay,
                Role::Access(access) => pipeline::Role::Access(pipeline::Access {
                    preserve_ttl: access.ttl == Ttl::Preserve,
                    sources: access.sources.clone(),
                    refuses_new_sources: None,
                }),
            },
        }
    });
    Ports::new(ports.collect())
}

/// A port's address, unless it takes its device's own.
pub fn fixed_mac(config: &Gateway, port: &Port) -> Option<MacAddr> {
    match port.device {
        // Whatever is on the other side may let only the device's own through.
        Device::Pci(_) | Device::Interface(_) | Device::Xdp(_) => port.mac,
        _ => port.mac.or_else(|| Some(derived_mac(&config.name, &port.name))),
    }
}

/// A locally administered address. Neighbours' static tables name it, so it must never change.
fn derived_mac(gateway: &str, port: &str) -> MacAddr {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(format!("{gateway}/{port}").as_bytes());
    let [.., a, b, c, d, e] = hasher.finish().to_be_bytes();
    MacAddr([0x02, a, b, c, d, e])
}
