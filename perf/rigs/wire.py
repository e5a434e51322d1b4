"""Builds headers, and reads and writes pcap files."""

import struct
from collections.abc import Iterable
from ipaddress import IPv4Address
from pathlib import Path

IPV4, ARP, VLAN, MPLS = 0x0800, 0x0806, 0x8100, 0x8847
UDP = 17
VXLAN_PORT = 4789
BITS = 256
# RFC 8296 §2.1.2: log2(bits) - 5.
LENGTH_CODE = 3
BIER_PROTO_IPV4 = 4

_PCAP_HEADER = struct.Struct("=IHHiIII")
_PCAP_RECORD = struct.Struct("=IIII")


def mac_bytes(mac: str) -> bytes:
    return bytes.fromhex(mac.replace(":", ""))


def group_mac(group: IPv4Address) -> str:
    """RFC 1112 §6.4."""
    return (0x01005E000000 | int(group) & 0x7FFFFF).to_bytes(6, "big").hex(":")


def ethernet(destination: str, source: str, ethertype: int, vlan: int | None = None) -> bytes:
    tag = struct.pack("!HH", VLAN, vlan) if vlan else b""
    return mac_bytes(destination) + mac_bytes(source) + tag + struct.pack("!H", ethertype)


def checksum(header: bytes) -> int:
    """RFC 1071. It is 0 over a header that holds its own right checksum."""
    return -int.from_bytes(header, "big") % 0xFFFF


def udp_packet(
    source: tuple[IPv4Address, int], destination: tuple[IPv4Address, int], ttl: int, data: bytes
) -> bytes:
    """An IPv4 packet without a UDP checksum, so that a generator may write into the data."""
    datagram = struct.pack("!4H", source[1], destination[1], 8 + len(data), 0) + data
    start = struct.pack("!BBHIBB", 0x45, 0, 20 + len(datagram), 0, ttl, UDP)
    addresses = source[0].packed + destination[0].packed
    return start + struct.pack("!H", checksum(start + addresses)) + addresses + datagram


def bier(label: int, ttl: int, bfir_id: int, bfr_ids: Iterable[int], length_code: int) -> bytes:
    """The MPLS form of RFC 8296 §2.1, for ids in set 0 and an IPv4 payload."""
    words = (
        label << 12 | 1 << 8 | ttl,
        0b0101 << 28 | length_code << 20,
        BIER_PROTO_IPV4 << 16 | bfir_id,
    )
    bit_string = sum(1 << (bfr_id - 1) for bfr_id in bfr_ids)
    return struct.pack("!3I", *words) + bit_string.to_bytes(BITS // 8, "big")


def vxlan(vni: int) -> bytes:
    """RFC 7348 §5."""
    return struct.pack("!II", 0x08 << 24, vni << 8)


def arp_reply(sender: tuple[str, IPv4Address], target: tuple[str, IPv4Address]) -> bytes:
    """A whole frame, padded to Ethernet's minimum. Each end is a MAC and an address."""
    ends = b"".join(mac_bytes(mac) + address.packed for mac, address in (sender, target))
    packet = struct.pack("!HHBBH", 1, IPV4, 6, 4, 2) + ends
    return (ethernet(target[0], sender[0], ARP) + packet).ljust(60, b"\0")


def write_pcap(path: Path, frames: Iterable[bytes]) -> None:
    records = (_PCAP_RECORD.pack(0, 0, len(frame), len(frame)) + frame for frame in frames)
    path.write_bytes(_PCAP_HEADER.pack(0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))


def read_pcap(path: Path) -> list[bytes]:
    """The whole frames in a file that this machine wrote, or is still writing."""
    content, frames = path.read_bytes(), []
    at = _PCAP_HEADER.size
    while (start := at + _PCAP_RECORD.size) <= len(content):
        at = start + _PCAP_RECORD.unpack_from(content, at)[2]
        if at <= len(content):
            frames.append(content[start:at])
    return frames
