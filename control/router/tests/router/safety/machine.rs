//! One gateway on a wire where every address answers ARP. Unlike in [`crate::cloud`], a stale
//! machine may still be at an address that another has been given.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use fanwire_api::state::GatewayState;
use fanwire_packet::arp::Arp;
use fanwire_packet::ethernet::{self, LinkHeader};

use crate::cloud::{UPLINK, mac_of};
use crate::node::Node;

pub struct Machine {
    pub address: Ipv4Addr,
    node: Node,
    now: Instant,
}

impl Machine {
    pub fn start(address: Ipv4Addr) -> Self {
        let (mac, now) = (mac_of(address), Instant::now());
        let yaml = format!(
            "{{version: 1, kind: gateway, name: g, overlay: {{network-file: unused}}, ports:
              {{name: up, role: underlay, device: 'tap:0', address: {address}/24, mac: '{mac}'}}}}"
        );
        Self { address, node: Node::new(&yaml, now), now }
    }

    /// For a new address it is restarted, as its operator would have to do.
    pub fn apply(&mut self, state: &GatewayState) {
        let address = state.address.expect("a planned gateway has an address");
        if address != self.address {
            *self = Self::start(address);
        }
        self.now += Duration::from_secs(1);
        self.node.router.apply(self.now, state.clone());
        self.node.advance(self.now);
        while let Some((_, frame)) = self.node.sent.pop() {
            if let Ok(request) = Arp::parse(&frame[ethernet::HEADER_LEN..])
                && request.target() != address
            {
                let owner = mac_of(request.target());
                let link = LinkHeader::new(request.sender_mac, owner, None, ethernet::ARP);
                self.node.receive(self.now, UPLINK, link.frame(request.reply(owner).bytes()));
            }
        }
    }

    /// Returns the copies of the frame. Every VTEP is a static member, so none is learnt here.
    pub fn receive(&mut self, frame: Vec<u8>) -> Vec<Vec<u8>> {
        self.node.receive(self.now, UPLINK, frame);
        self.node.sent.drain(..).map(|(_, frame)| frame).collect()
    }
}
