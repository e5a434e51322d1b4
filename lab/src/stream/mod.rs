//! Numbered test streams on ordinary UDP sockets, as `fanwire send` and `receive` make them.

mod datagram;
mod receiver;
mod sender;
mod tally;

use std::io;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::ifaddrs::getifaddrs;

pub use datagram::{MAX_SIZE, MIN_SIZE};
pub use receiver::{ReceiveOptions, Receiver};
pub use sender::{SendOptions, Sender, Sent, stay_on_this_core};
pub use tally::{Delay, Report, SenderReport};

pub const DEFAULT_PORT: u16 = 5001;
pub const DEFAULT_SIZE: usize = 1000;
/// A socket's own default of 1 would end at the first gateway.
pub const DEFAULT_TTL: u8 = 16;

/// The address by which a socket option names an interface. With none, the routing table chooses.
fn interface_address(name: Option<&str>) -> Result<Ipv4Addr> {
    let Some(name) = name else { return Ok(Ipv4Addr::UNSPECIFIED) };
    getifaddrs()?
        .filter(|interface| interface.interface_name == name)
        .find_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip()))
        .with_context(|| format!("there is no interface {name:?} with an IPv4 address"))
}

/// The kernel's words for a missing multicast route do not suggest the remedy.
fn explain_missing_route(error: io::Error) -> anyhow::Error {
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::ENODEV | Errno::ENETUNREACH) => {
            anyhow::anyhow!("no route leads to the group; name an --interface that is up")
        }
        _ => error.into(),
    }
}
