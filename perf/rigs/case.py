"""The five roles: the frames that go into a gateway, and the copies that have to come out."""

from dataclasses import dataclass
from enum import StrEnum
from ipaddress import IPv4Address

from rigs import RigError, wire

SOURCE, GROUP = IPv4Address("192.0.2.1"), IPv4Address("232.1.1.1")
UDP_PORT = 5000
TTL = 64
VNI = 100

# The input link, from the sender to the gateway, and the gateway's end of the output link.
SENDER_MAC, SENDER_ADDRESS = "02:00:00:00:00:99", IPv4Address("198.18.0.2")
INPUT_MAC, INPUT_ADDRESS = "02:00:00:00:00:01", IPv4Address("198.18.0.1")
OUTPUT_MAC, OUTPUT_ADDRESS = "02:00:00:00:00:02", IPv4Address("198.18.1.1")
PREFIX_LENGTH = 24

# The gateway's label for set 0.
LABEL = 77
# The ingress lies outside set 0, which leaves all of that set's bits to the receivers.
INGRESS_ID, EGRESS_ID = 333, 1

FAN_OUTS = range(1, 129)
# The least fills an Ethernet frame. The most fits an MTU of 1500 in every encapsulation.
SIZES = range(46, 1451)


class Role(StrEnum):
    TRANSIT = "transit"
    INGRESS = "ingress"
    EGRESS = "egress"
    VXLAN = "vxlan"
    CROSS_DOMAIN = "cross-domain"

    @property
    def in_overlay(self) -> bool:
        return self in (Role.VXLAN, Role.CROSS_DOMAIN)


@dataclass(frozen=True)
class Receiver:
    """A next hop on the output link. The role decides which of its fields count."""

    mac: str
    address: IPv4Address
    label: int
    bfr_ids: range
    vlan: int | None


@dataclass(frozen=True)
class Case:
    role: Role
    fan_out: int = 1
    # Of the inner IP packet.
    size: int = 64
    # The BIER header's code for 256 bits. VPP has another than RFC 8296's.
    length_code: int = wire.LENGTH_CODE

    def __post_init__(self) -> None:
        for name, value, valid in ("fan-out", self.fan_out, FAN_OUTS), ("size", self.size, SIZES):
            if value not in valid:
                raise RigError(f"the {name} is {value}; it has to be {valid[0]} to {valid[-1]}")

    @property
    def name(self) -> str:
        return f"{self.role}-x{self.fan_out}-{self.size}B"

    @property
    def receivers(self) -> list[Receiver]:
        return [
            Receiver(
                mac=f"02:00:00:00:01:{index:02x}",
                address=OUTPUT_ADDRESS + 9 + index,
                label=100 + index,
                bfr_ids=range(index + 1, wire.BITS + 1, self.fan_out),
                vlan=index + 1 if self.role is Role.EGRESS and self.fan_out > 1 else None,
            )
            for index in range(self.fan_out)
        ]

    def frame(self) -> bytes:
        """What the generator sends to the input port."""
        if self.role is Role.INGRESS:
            return self._multicast(SENDER_MAC)
        if self.role.in_overlay:
            return self._vxlan((SENDER_MAC, SENDER_ADDRESS), (INPUT_MAC, INPUT_ADDRESS))
        ids = range(1, wire.BITS + 1) if self.role is Role.TRANSIT else [EGRESS_ID]
        header = wire.bier(LABEL, TTL, INGRESS_ID, ids, self.length_code)
        return wire.ethernet(INPUT_MAC, SENDER_MAC, wire.MPLS) + header + self._packet(TTL)

    def copy(self, receiver: Receiver) -> bytes:
        """What `receiver` gets, apart from the fields that a gateway is free to choose."""
        if self.role is Role.EGRESS:
            return self._multicast(OUTPUT_MAC, receiver.vlan)
        if self.role.in_overlay:
            return self._vxlan((OUTPUT_MAC, INPUT_ADDRESS), (receiver.mac, receiver.address))
        bier_ttl, ip_ttl = (TTL - 1, TTL) if self.role is Role.TRANSIT else (TTL, TTL - 1)
        header = wire.bier(receiver.label, bier_ttl, INGRESS_ID, receiver.bfr_ids, self.length_code)
        return wire.ethernet(receiver.mac, OUTPUT_MAC, wire.MPLS) + header + self._packet(ip_ttl)

    def arp_replies(self) -> list[bytes]:
        """For the output port, ahead of the load. A gateway asks again 30 s after the last."""
        receivers = self.receivers if self.role.in_overlay else []
        gateway = (OUTPUT_MAC, OUTPUT_ADDRESS)
        return [wire.arp_reply((each.mac, each.address), gateway) for each in receivers]

    def _packet(self, ttl: int) -> bytes:
        data = bytes(index % 251 for index in range(self.size - 28))
        return wire.udp_packet((SOURCE, UDP_PORT), (GROUP, UDP_PORT), ttl, data)

    def _multicast(self, source: str, vlan: int | None = None) -> bytes:
        return wire.ethernet(wire.group_mac(GROUP), source, wire.IPV4, vlan) + self._packet(TTL)

    def _vxlan(
        self, source: tuple[str, IPv4Address], destination: tuple[str, IPv4Address]
    ) -> bytes:
        data = wire.vxlan(VNI) + self._multicast(SENDER_MAC)
        packet = wire.udp_packet((source[1], 49152), (destination[1], wire.VXLAN_PORT), TTL, data)
        return wire.ethernet(destination[0], source[0], wire.IPV4) + packet
