//! Answers to ping (RFC 792).

use crate::ipv4::{self, Ipv4Header, Ipv4Packet};
use crate::{DropReason, checksum};

const ECHO_REPLY: u8 = 0;
const ECHO_REQUEST: u8 = 8;
const ECHO_HEADER_LEN: usize = 8;

/// The IPv4 packet that answers an echo request. Fragments are not reassembled.
pub fn echo_reply(request: &[u8]) -> Result<Vec<u8>, DropReason> {
    let (header, message) = Ipv4Header::split(request)?;
    if header.protocol != ipv4::ICMP || header.is_fragment() {
        return Err(DropReason::Unicast);
    }
    if message.len() < ECHO_HEADER_LEN || !checksum::is_valid(message) {
        return Err(DropReason::IcmpMalformed);
    }
    if message[0] != ECHO_REQUEST || !ipv4::is_host_address(header.source()) {
        return Err(DropReason::Unicast);
    }
    let mut reply = [&[ECHO_REPLY, 0, 0, 0], &message[4..]].concat();
    let checksum = checksum::compute(&reply);
    reply[2..4].copy_from_slice(&checksum.to_be_bytes());
    let packet = Ipv4Packet {
        source: header.destination(),
        destination: header.source(),
        protocol: ipv4::ICMP,
        ttl: 64,
        tos: header.tos,
        dont_fragment: true,
        options: &[],
        payload: &reply,
    };
    Ok(packet.to_bytes())
}
