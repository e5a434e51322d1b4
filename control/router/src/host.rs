//! What an addressed port does as a host: it answers ARP and ping.

use fanwire_packet::arp::Arp;
use fanwire_packet::ethernet::{self, Ethernet};
use fanwire_packet::{DropReason, MacAddr, icmp};
use fanwire_pipeline::Port;

/// The frame that answers an ARP request or a ping.
pub(crate) fn answer(
    port: &Port,
    ethernet: &Ethernet,
    packet: &[u8],
) -> Result<Vec<u8>, DropReason> {
    if ethernet.ethertype == ethernet::ARP {
        let arp = Arp::parse(packet)?;
        if !arp.is_request() || !port.addresses.contains(&arp.target()) {
            return Err(DropReason::ArpNotForUs);
        }
        return Ok(port
            .link_header(arp.sender_mac, ethernet::ARP)
            .frame(arp.reply(port.mac).bytes()));
    }
    let reply = icmp::echo_reply(packet)?;
    if !ethernet.source.is_unicast() {
        return Err(DropReason::IcmpMalformed);
    }
    if reply.len() > usize::from(port.mtu) {
        return Err(DropReason::TooBig);
    }
    Ok(port.link_header(ethernet.source, ethernet::IPV4).frame(&reply))
}

/// Replaces what neighbours remember of an earlier owner of the addresses (RFC 5227 §2.3).
pub(crate) fn announcements(port: &Port) -> impl Iterator<Item = Vec<u8>> {
    let header = port.link_header(MacAddr::BROADCAST, ethernet::ARP);
    port.addresses.iter().map(move |own| header.frame(Arp::request(port.mac, *own, *own).bytes()))
}
