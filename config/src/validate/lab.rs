//! Rules among a lab's gateways, hosts and links.

use std::collections::HashMap;

use super::{Checked, gateway};
use crate::error::{KeyPath, Problem, suggest};
use crate::model::{Device, End, Gateway, Lab};

/// What can be on only one link.
#[derive(PartialEq, Eq, Hash)]
enum Interface<'a> {
    Host(&'a str),
    Device(&'a str, &'a Device),
}

impl Lab {
    /// Checks the rules that span several keys. Reading a file has done so already.
    pub fn validate(&self) -> Result<(), Problem> {
        let top = KeyPath::default();
        if self.gateways.is_empty() && self.hosts.is_empty() {
            return Err(top.key("gateways").problem("the lab is empty", "add a gateway or a host"));
        }
        names(self, &top)?;
        for (index, it) in self.gateways.iter().enumerate() {
            gateway(it, &top.key("gateways").index(index))?;
        }
        links(self, &top.key("links"))
    }
}

fn names(lab: &Lab, top: &KeyPath) -> Checked {
    let gateways = lab.gateways.iter().enumerate().map(|(at, it)| ("gateways", at, &it.name));
    let hosts = lab.hosts.iter().enumerate().map(|(at, it)| ("hosts", at, &it.name));
    let mut owners = HashMap::new();
    for (list, index, name) in gateways.chain(hosts) {
        let at = top.key(list).index(index);
        if name.contains('.') {
            let fault = "in a link, a dot separates a gateway from its port";
            return Err(at.key("name").problem(fault, "use a name without a dot"));
        }
        if let Some(owner) = owners.insert(name, at.clone()) {
            let remedy = "give each gateway and host a name of its own";
            return Err(at.key("name").problem(format!("{owner} already has this name"), remedy));
        }
    }
    Ok(())
}

fn links(lab: &Lab, at: &KeyPath) -> Checked {
    let mut linked = HashMap::new();
    for (number, link) in lab.links.iter().enumerate() {
        if link.len() < 2 {
            let remedy = "list them in brackets, as in [GATEWAY.PORT, HOST]";
            return Err(at.index(number).problem("a link needs two or more ends", remedy));
        }
        for (index, end) in link.iter().enumerate() {
            let here = at.index(number).index(index);
            if let Some((other, name)) = linked.insert(interface(lab, end, &here)?, (number, end)) {
                return Err(here.problem(
                    format!("this interface is already on {}, as {name}", at.index(other)),
                    "name each host and device once, with all the ends of a segment in one link",
                ));
            }
        }
    }
    Ok(())
}

fn interface<'a>(lab: &'a Lab, end: &'a End, at: &KeyPath) -> Result<Interface<'a>, Problem> {
    let find = |name: &str| lab.gateways.iter().find(|it| it.name == name);
    match end {
        End::Host(name) if lab.hosts.iter().any(|host| host.name == *name) => {
            Ok(Interface::Host(name))
        }
        End::Host(name) if find(name).is_some() => {
            Err(at.problem("this is a gateway", format!("name one of its ports: {name}.PORT")))
        }
        End::Host(name) => {
            let hosts = lab.hosts.iter().map(|host| host.name.as_str());
            Err(at.problem("no host has this name", suggest(name, hosts)))
        }
        End::Port { gateway, port } => match find(gateway) {
            Some(owner) => Ok(Interface::Device(gateway, device(owner, port, at)?)),
            None => {
                let gateways = lab.gateways.iter().map(|it| it.name.as_str());
                Err(at.problem("no gateway has this name", suggest(gateway, gateways)))
            }
        },
    }
}

fn device<'a>(gateway: &'a Gateway, port: &str, at: &KeyPath) -> Result<&'a Device, Problem> {
    match gateway.ports.iter().find(|it| it.name == port).map(|it| &it.device) {
        Some(device) if device.interface().is_some() => Ok(device),
        Some(device) => Err(at.problem(
            format!("{device} is not a Linux interface, so it cannot be linked"),
            "give the port a tap:, interface: or xdp: device",
        )),
        None => {
            let fault = format!("gateway {} has no such port", gateway.name);
            Err(at.problem(fault, suggest(port, gateway.ports.iter().map(|it| it.name.as_str()))))
        }
    }
}
