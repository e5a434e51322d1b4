//! A multicast group on the command line.

use std::net::Ipv4Addr;

pub fn parse(text: &str) -> Result<Ipv4Addr, &'static str> {
    let group = text.parse().ok().filter(Ipv4Addr::is_multicast);
    group.ok_or("not an IPv4 multicast group; use one such as 239.1.1.1")
}
