//! IP, Ethernet and IS-IS addresses, and ranges of groups.

use std::net::{IpAddr, Ipv4Addr};

use fanwire_packet::{MacAddr, is_link_local_group};
use ipnet::Ipv4Net;

use super::node::{Node, Result, Section};
use super::unsupported;
use crate::model::{GroupRange, Member, Net};

fn ipv4(node: &Node, text: &str, wanted: &str) -> Result<Ipv4Addr> {
    let is_padded = |part: &str| part.len() > 1 && part.starts_with('0');
    match text.trim().parse() {
        Ok(IpAddr::V4(address)) => Ok(address),
        Ok(IpAddr::V6(_)) => unsupported::refuse(node, "IPv6", "use IPv4"),
        Err(_) if text.split('.').any(is_padded) => {
            let fault = "leading zeros in an address could mean octal or decimal";
            node.fail(fault, format!("write {wanted}, without them"))
        }
        Err(_) => node.fail("not an IPv4 address", format!("write {wanted}")),
    }
}

/// An address with a length, which is 32 if none is written.
fn subnet(node: &Node, wanted: &str) -> Result<Ipv4Net> {
    let text = node.text(wanted)?;
    if text.contains(',') {
        return node.fail("several items run together", "put a list in brackets: [first, second]");
    }
    let (address, length) = text.split_once('/').unwrap_or((text, "32"));
    let address = ipv4(node, address, wanted)?;
    match length.trim().parse().ok().and_then(|length| Ipv4Net::new(address, length).ok()) {
        Some(subnet) => Ok(subnet),
        None => {
            node.fail("the prefix length is not a number from 0 to 32", format!("write {wanted}"))
        }
    }
}

fn prefix(node: &Node, wanted: &str) -> Result<Ipv4Net> {
    let prefix = subnet(node, wanted)?;
    if prefix != prefix.trunc() {
        let (whole, one) = (prefix.trunc(), prefix.addr());
        let remedy = format!("write {whole} for the whole prefix, or {one} for one address");
        return node.fail("the address has bits set beyond the prefix length", remedy);
    }
    Ok(prefix)
}

fn check_unicast(node: &Node, address: Ipv4Addr, wanted: &str) -> Result<()> {
    match address.octets()[0] {
        0 | 127 | 224.. => node.fail("not a usable unicast address", format!("write {wanted}")),
        _ => Ok(()),
    }
}

pub(super) fn unicast(node: &Node) -> Result<Ipv4Addr> {
    const WANTED: &str = "one unicast address, such as 203.0.113.1";
    let subnet = subnet(node, WANTED)?;
    if subnet.prefix_len() != 32 {
        return node
            .fail("a whole subnet stands where one address belongs", "leave out the length");
    }
    check_unicast(node, subnet.addr(), WANTED)?;
    Ok(subnet.addr())
}

/// An interface's own address in its subnet.
pub(super) fn interface(node: &Node) -> Result<Ipv4Net> {
    const WANTED: &str = "an address with its prefix length, such as 192.0.2.1/24";
    let subnet = subnet(node, WANTED)?;
    let address = subnet.addr();
    check_unicast(node, address, WANTED)?;
    if !node.text(WANTED)?.contains('/') {
        return node.fail("the prefix length is missing", format!("add it, as in {address}/24"));
    }
    // RFC 3021 §2.1: both addresses of a /31 are hosts.
    if subnet.prefix_len() < 31 && [subnet.network(), subnet.broadcast()].contains(&address) {
        let first = Ipv4Addr::from_bits(subnet.network().to_bits() + 1);
        let remedy = format!("use a host's address, such as {first}/{}", subnet.prefix_len());
        return node.fail("this is the subnet's own address or its broadcast address", remedy);
    }
    Ok(subnet)
}

pub(super) fn senders(node: &Node) -> Result<Ipv4Net> {
    const WANTED: &str = "an address or a prefix, such as 198.18.0.0/16, or 0.0.0.0/0 for any";
    let prefix = prefix(node, WANTED)?;
    if prefix.addr().is_multicast() {
        return node.fail("a group cannot be a sender", format!("write {WANTED}"));
    }
    Ok(prefix)
}

pub(super) fn groups(node: &Node) -> Result<GroupRange> {
    const WANTED: &str = "a group, range or prefix: 239.1.1.1, 239.1.1.1-239.1.1.9, 239.1.1.0/24";
    let (first, last) = match node.text(WANTED)?.split_once('-') {
        Some((first, last)) => (ipv4(node, first, WANTED)?, ipv4(node, last, WANTED)?),
        None => prefix(node, WANTED).map(|prefix| (prefix.network(), prefix.broadcast()))?,
    };
    const ROUTED: &str = "use groups from 224.0.1.0 to 239.255.255.255";
    if !first.is_multicast() || !last.is_multicast() {
        node.fail("not a multicast group", ROUTED)
    } else if first > last {
        node.fail("the range runs backwards", format!("write {last}-{first}"))
    } else if is_link_local_group(first.into()) {
        node.fail("link-local groups (224.0.0.0/24) are never routed", ROUTED)
    } else {
        Ok(GroupRange { first, last })
    }
}

/// Groups alone, or a section with `group` and `source`.
pub(super) fn member(node: &Node) -> Result<Member> {
    if node.is_section() {
        traffic(&node.section("member", &["group", "source"])?)
    } else {
        Ok(Member { groups: vec![groups(node)?], source: None })
    }
}

pub(super) fn traffic(keys: &Section) -> Result<Member> {
    let group = keys.required("group", "239.1.1.1")?;
    let groups = group.list(groups)?;
    if groups.is_empty() {
        return group.fail("no group is named", "write one, such as 239.1.1.1");
    }
    Ok(Member { groups, source: keys.or("source", None, source)? })
}

/// None for `any`.
pub(super) fn source(node: &Node) -> Result<Option<Ipv4Addr>> {
    node.word(&[("any", None)]).or_else(|_| unicast(node).map(Some))
}

/// Dots may stand between bytes.
fn hex_bytes(text: &str) -> Option<Vec<u8>> {
    let byte = |pair: &[u8]| {
        let digit = |at: usize| char::from(*pair.get(at)?).to_digit(16);
        u8::try_from(digit(0)? << 4 | digit(1)?).ok()
    };
    text.split('.').flat_map(|part| part.as_bytes().chunks(2)).map(byte).collect()
}

pub(super) fn mac(node: &Node) -> Result<MacAddr> {
    const WANTED: &str = "six pairs of hex digits, such as \"02:00:00:00:00:01\"";
    let text = node.text(WANTED)?;
    match text.parse().ok().or_else(|| hex_bytes(text)?.try_into().ok().map(MacAddr)) {
        None => node.fail("not a MAC address", format!("write {WANTED}")),
        Some(mac) if !mac.is_unicast() => {
            let remedy = "use a unicast one, such as \"02:00:00:00:00:01\"";
            node.fail("an interface cannot have a multicast or all-zero MAC address", remedy)
        }
        Some(mac) => Ok(mac),
    }
}

pub(super) fn net(node: &Node) -> Result<Net> {
    const WANTED: &str = "an area, a 6-byte system id and 00, as in 49.0001.0000.0000.0001.00";
    let fail = |fault| node.fail(fault, format!("write {WANTED}"));
    let Some(bytes) = hex_bytes(node.text(WANTED)?) else {
        return fail("a NET is pairs of hex digits, with dots only between pairs");
    };
    match bytes.split_last_chunk::<7>() {
        Some((area, &[system_id @ .., selector])) if (1..=13).contains(&area.len()) => {
            if selector != 0 {
                fail("a NET ends in .00")
            } else if system_id == [0; 6] {
                fail("the system id is all zeros")
            } else {
                Ok(Net { area: area.to_vec(), system_id })
            }
        }
        _ => fail("a NET has from 8 to 20 bytes"),
    }
}

pub(super) fn with_port(node: &Node, example_port: u16) -> Result<std::net::SocketAddr> {
    let wanted = format!("an IP address and a port, such as 127.0.0.1:{example_port}");
    let address = node.text(&wanted)?.parse();
    address.or_else(|_| node.fail("not an address with a port", format!("write {wanted}")))
}
