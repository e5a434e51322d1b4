//! What a case feeds to which tables, and what has to come out.

mod fabric;
mod overlay;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::RangeInclusive;
use std::time::Instant;

use fanwire_packet::{BitStringLength, MacAddr, ipv4, udp};
use fanwire_pipeline::{Tables, Traffic};
use fanwire_router::{Router, Seeds};
use serde::Serialize;

use self::fabric::InFabric;
use self::overlay::InOverlay;
use crate::null_ports::MTU;

const SOURCE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 2);
const GROUP: Ipv4Addr = Ipv4Addr::new(239, 1, 1, 1);
const PORT_MAC: MacAddr = MacAddr([2, 0, 0, 0, 0, 1]);
const PEER_MAC: MacAddr = MacAddr([2, 0, 0, 0, 0, 2]);
const TTL: u8 = 64;
const PACKET_BYTES: RangeInclusive<u16> = 28..=1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Transit,
    Ingress,
    Egress,
    /// A multicast gateway, from one VTEP to the members.
    Vxlan,
    /// From a multicast gateway to other regions, under a rate limit that is never reached.
    CrossDomain,
}

impl Role {
    pub const ALL: [Self; 5] =
        [Self::Transit, Self::Ingress, Self::Egress, Self::Vxlan, Self::CrossDomain];

    pub fn name(self) -> &'static str {
        match self {
            Self::Transit => "transit",
            Self::Ingress => "ingress",
            Self::Egress => "egress",
            Self::Vxlan => "vxlan",
            Self::CrossDomain => "cross-domain",
        }
    }

    pub fn uses_bier(self) -> bool {
        !matches!(self, Self::Vxlan | Self::CrossDomain)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Case {
    pub role: Role,
    /// Neighbours, access ports, VTEPs or regions, all on one device.
    pub fan_out: u16,
    /// Of the inner IP packet.
    pub packet_bytes: u16,
    /// Absent in the overlay.
    pub bits: Option<BitStringLength>,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-x{}-{}B", self.role.name(), self.fan_out, self.packet_bytes)?;
        self.bits.map_or(Ok(()), |bits| write!(f, "-{bits}bit"))
    }
}

/// A case in one of the two jobs. Receivers are counted from 1.
pub(crate) trait Scenario {
    /// Built as a gateway's are: by the router, from a configuration file.
    fn tables(&self) -> Result<Tables, String>;
    /// The frame that arrives over and over.
    fn input(&self) -> Vec<u8>;
    /// Receiver `n`'s copy, written without the pipeline's help.
    fn output(&self, n: u16, entropy: u32) -> Vec<u8>;
    /// The receiver and the entropy that a frame claims to have.
    fn identify(&self, frame: &[u8]) -> Option<(u16, u32)>;
    /// What the input and all its copies end with.
    fn payload_bytes(&self) -> usize;
}

impl Case {
    pub(crate) fn scenario(&self) -> Result<Box<dyn Scenario>, String> {
        if !PACKET_BYTES.contains(&self.packet_bytes) {
            return Err(format!("the packet size has to be in {PACKET_BYTES:?}"));
        }
        match self.bits {
            _ if self.fan_out == 0 => Err("the fan-out has to be 1 or more".into()),
            Some(bits) if self.role.uses_bier() && self.fan_out <= bits.bits() => {
                Ok(Box::new(InFabric { case: *self, bits }))
            }
            None if !self.role.uses_bier() => Ok(Box::new(InOverlay(*self))),
            _ => Err("exactly the BIER roles need a BitString, with a bit for each copy".into()),
        }
    }

    pub(crate) fn is_right_output(&self, scenario: &dyn Scenario, frame: &[u8]) -> bool {
        let claimed = scenario.identify(frame).filter(|(n, _)| (1..=self.fan_out).contains(n));
        claimed.is_some_and(|(n, entropy)| frame == scenario.output(n, entropy))
    }

    fn packet(&self, ttl: u8) -> Vec<u8> {
        let length = usize::from(self.packet_bytes) - ipv4::HEADER_LEN - udp::HEADER_LEN;
        let data = Vec::from_iter((0..=u8::MAX).cycle().take(length));
        udp::packet(SocketAddrV4::new(SOURCE, 5000), SocketAddrV4::new(GROUP, 5000), ttl, &data)
    }
}

fn port(name: &str, device: &str, rest: &str) -> String {
    format!("{{name: {name}, device: '{device}', mac: '{PORT_MAC}', mtu: {MTU}, {rest}}}")
}

/// `keys` are a gateway file's, and `events` is what the router hears before the run.
fn tables(keys: &str, events: impl FnOnce(&mut Router, Instant)) -> Result<Tables, String> {
    let text = format!("{{version: 1, kind: gateway, name: perf, {keys}}}");
    let config =
        fanwire_config::parse_gateway("its gateway", &text).map_err(|it| it.to_string())?;
    let now = Instant::now();
    let mut router = Router::new(config, |_| PORT_MAC, Seeds::default(), now);
    events(&mut router, now);
    router.advance(now, &|_| Traffic::default());
    Ok(router.tables().clone())
}

fn neighbor_mac(n: u16) -> MacAddr {
    let [high, low] = n.to_be_bytes();
    MacAddr([2, 0, 0, 1, high, low])
}

/// The inverse of [`neighbor_mac`].
fn neighbor_number(MacAddr([.., high, low]): MacAddr) -> u16 {
    u16::from_be_bytes([high, low])
}

#[cfg(test)]
mod tests {
    use fanwire_pipeline::{DeviceId, Recorder};

    use super::*;

    #[test]
    fn the_check_passes_the_pipelines_copies_and_fails_a_changed_one() {
        for role in Role::ALL {
            let bits = role.uses_bier().then_some(BitStringLength::DEFAULT);
            let case = Case { role, fan_out: 4, packet_bytes: 64, bits };
            let scenario = case.scenario().unwrap();
            let (mut burst, mut sink) =
                ([scenario.input()].into_iter().collect(), Recorder::default());
            fanwire_pipeline::process(
                &scenario.tables().unwrap(),
                DeviceId(0),
                &mut burst,
                &mut sink,
            );
            assert_eq!((sink.sent.len(), sink.control.len()), (4, 0), "{case}: {:?}", sink.drops);
            for (_, mut frame) in sink.sent {
                assert!(case.is_right_output(&*scenario, &frame), "{case}");
                *frame.last_mut().unwrap() ^= 1;
                assert!(!case.is_right_output(&*scenario, &frame), "{case}");
            }
        }
    }
}
