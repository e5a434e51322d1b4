//! The replication engine: one payload, and a header for each receiver.

use std::net::Ipv4Addr;
use std::ops::Range;

use arrayvec::ArrayVec;
use fanwire_packet::bier::BierHeader;
use fanwire_packet::ethernet;
use fanwire_packet::{DropReason, MacAddr, PortId, Vni, ipv4, vxlan};

use crate::bift::{Hop, Set};
use crate::bits::{BierHeaders, Bits};
use crate::classify::Multicast;
use crate::{Header, Lost, NextHop, NextHops, Receivers, Sink, Tables, Tunnel};

const MAX_BITS: usize = 4096;

/// Makes one packet's copies. Drops are counted on the port that it arrived by.
pub(crate) struct Replicator<'a, S: Sink> {
    tables: &'a Tables,
    from: PortId,
    payload: S::Payload,
    length: usize,
    /// Present if the payload is a frame from VXLAN, and not an IP packet.
    vni: Option<Vni>,
    sink: &'a mut S,
}

impl<'a, S: Sink> Replicator<'a, S> {
    #[inline(always)]
    pub(crate) fn new(
        tables: &'a Tables,
        from: PortId,
        frame: S::Frame,
        part: Range<usize>,
        sink: &'a mut S,
    ) -> Self {
        Self {
            tables,
            from,
            length: part.len(),
            vni: None,
            payload: sink.payload(frame, part),
            sink,
        }
    }

    #[inline(always)]
    pub(crate) fn in_vni(self, vni: Vni) -> Self {
        Self { vni: Some(vni), ..self }
    }

    #[inline(always)]
    pub(crate) fn finish(self) {
        self.sink.release(self.payload);
    }

    #[inline(always)]
    pub(crate) fn count_drop(&mut self, reason: DropReason) {
        let payload = &*self.payload;
        let lost = self.vni.map_or(Lost::Packet(payload), |vni| Lost::Inner(vni, payload));
        self.sink.lose(self.from, reason, lost);
    }

    /// Sends the IP packet to access ports. `last` says that no other copies follow.
    #[inline(always)]
    pub(crate) fn deliver(&mut self, ports: &[PortId], group: Ipv4Addr, last: bool) {
        let destination = MacAddr::for_ipv4_group(group);
        for (&port, is_final) in in_turn(ports, self.sink.turn()) {
            if port != self.from {
                let header = (self.tables.ports.multicast_header(port), destination);
                self.send_ip(port, &header, self.tables.ports[port].mtu, last && is_final);
            }
        }
    }

    /// Sends the inner Ethernet frame through each tunnel but the one to `except`. `last` says that
    /// no other copies follow.
    #[inline(always)]
    pub(crate) fn tunnel(
        &mut self,
        next_hops: &NextHops,
        tunnels: &[Tunnel],
        except: Option<Ipv4Addr>,
        packet: &Multicast,
        last: bool,
    ) {
        let (inner_len, entropy, dscp) = (self.length as u16, packet.entropy, packet.dscp);
        for (tunnel, is_final) in in_turn(tunnels, self.sink.turn()) {
            if Some(tunnel.address) == except {
                continue;
            }
            let varying = vxlan::Varying { vni: tunnel.vni, inner_len, entropy, dscp };
            let sent = match next_hops.get(tunnel.next_hop) {
                Some(hop) if inner_len <= hop.frame_mtu => {
                    self.sink.emit(
                        hop.port,
                        &(&hop.outer, varying),
                        &mut self.payload,
                        last && is_final,
                    );
                    Ok(())
                }
                Some(hop) => tunnel_fragments(self.sink, hop, varying, &self.payload),
                None => Err(DropReason::UnresolvedNextHop),
            };
            if let Err(reason) = sent {
                self.count_drop(reason);
            }
        }
    }

    /// Sends the IP packet into the fabric, once for each set. No other copies follow.
    #[inline(always)]
    pub(crate) fn impose<const WORDS: usize>(&mut self, receivers: &Receivers, packet: &Multicast) {
        let Some(bift) = &self.tables.bift else { return };
        let header = bift.header_for(packet);
        for (index, (number, bits)) in receivers.sets.iter().enumerate() {
            let Some(set) = bift.sets.get(usize::from(*number)) else {
                self.count_drop(DropReason::BierUnreachable);
                continue;
            };
            let is_last_set = index + 1 == receivers.sets.len();
            self.for_each_hop(
                set,
                header,
                Bits::<WORDS>::of(bits.words()),
                |this, hop, headers, last| {
                    // BIER cannot fragment, so the ingress must (RFC 8296 §3).
                    let mtu = bift.payload_mtu.min(hop.payload_mtu);
                    this.send_ip(hop.port, headers, mtu, last && is_last_set);
                },
            );
        }
    }

    /// Sends a BIER payload on. No other copies follow.
    #[inline(always)]
    pub(crate) fn transit<const WORDS: usize>(
        &mut self,
        set: &Set,
        header: BierHeader,
        bits: Bits<WORDS>,
    ) {
        self.for_each_hop(set, header, bits, |this, hop, headers, last| {
            if this.length <= usize::from(hop.payload_mtu) {
                this.sink.emit(hop.port, headers, &mut this.payload, last);
            } else {
                this.count_drop(DropReason::BierTooBig);
            }
        });
    }

    /// RFC 8279 §6.5. No two masks share a bit, so the order of the copies is free.
    #[inline(always)]
    fn for_each_hop<const WORDS: usize>(
        &mut self,
        set: &Set,
        header: BierHeader,
        bits: Bits<WORDS>,
        mut send: impl FnMut(&mut Self, &Hop, &BierHeaders<WORDS>, bool),
    ) {
        let mut chosen = ArrayVec::<u16, MAX_BITS>::new();
        if !set.find_hops(bits, |index| chosen.push(index)) {
            self.count_drop(DropReason::BierUnreachable);
        }
        for (&index, last) in in_turn(&chosen, self.sink.turn()) {
            let (hop, mask) = (&set.hops[usize::from(index)], &set.masks()[usize::from(index)]);
            send(self, hop, &BierHeaders { hop, fixed: header, bits: &bits, mask }, last);
        }
    }

    #[inline(always)]
    fn send_ip(&mut self, port: PortId, header: &impl Header, mtu: u16, last: bool) {
        if self.length <= usize::from(mtu) {
            self.sink.emit(port, header, &mut self.payload, last);
        } else if let Err(reason) = send_fragments(self.sink, port, header, &self.payload, mtu) {
            self.count_drop(reason);
        }
    }
}

#[cold]
fn send_fragments(
    sink: &mut impl Sink,
    port: PortId,
    header: &impl Header,
    packet: &[u8],
    mtu: u16,
) -> Result<(), DropReason> {
    ipv4::fragment(packet, mtu.into(), |ip_header, data| {
        sink.emit_bytes(port, &(header, ip_header), data)
    })
}

/// The inner packet is cut, since an endpoint must not fragment the outer one (RFC 7348 §4.3).
#[cold]
fn tunnel_fragments(
    sink: &mut impl Sink,
    hop: &NextHop,
    varying: vxlan::Varying,
    frame: &[u8],
) -> Result<(), DropReason> {
    let (link, packet) =
        frame.split_at_checked(ethernet::HEADER_LEN).ok_or(DropReason::FrameTruncated)?;
    ipv4::fragment(
        packet,
        usize::from(hop.frame_mtu).saturating_sub(link.len()),
        |ip_header, data| {
            let inner_len = (link.len() + ip_header.len() + data.len()) as u16;
            let outer = (&hop.outer, vxlan::Varying { inner_len, ..varying });
            sink.emit_bytes(hop.port, &(&(&outer, link), ip_header), data);
        },
    )
}

/// Every receiver, from the one whose turn it is, and whether it comes last.
#[inline(always)]
pub(crate) fn in_turn<T>(receivers: &[T], turn: usize) -> impl Iterator<Item = (&T, bool)> {
    let count = receivers.len();
    // Without a loss the turn is 0, and nothing is divided.
    let first = if turn < count { turn } else { turn.checked_rem(count).unwrap_or(0) };
    (first..first + count).map(move |index| {
        (&receivers[if index < count { index } else { index - count }], index + 1 == first + count)
    })
}
