"""Compares what came out of a gateway with a case's copies."""

from collections import Counter
from collections.abc import Collection, Iterable

from rigs import RigError, wire
from rigs.case import UDP_PORT, Case, Role

# Each field's name and width in bits.
Layout = list[tuple[str, int]]

# What the standards leave to the sender. IP checksums are verified, not compared.
_FREE = {"bier.entropy", "outer.id", "outer.flags", "outer.source-port", "outer.udp-checksum"}


def is_copy(frame: bytes) -> bool:
    """False for a gateway's own ARP and IGMP, which never hold the stream's two UDP ports."""
    return UDP_PORT.to_bytes(2, "big") * 2 in frame


def check_copies(
    case: Case, frames: Iterable[bytes], packets: int | None = None, ignore: Collection[str] = ()
) -> None:
    """Fails unless each copy is right and each receiver has one, or exactly `packets`.

    `ignore` names fields in which another forwarder may differ, such as `inner.ttl`.
    """
    skipped = _FREE | set(ignore)
    wanted = [_fields(case, case.copy(receiver), skipped) for receiver in case.receivers]
    counts = [0] * case.fan_out
    for frame, count in Counter(filter(is_copy, frames)).items():
        got = _fields(case, frame, skipped)
        if got not in wanted:
            wrong = min((_differences(got, each) for each in wanted), key=len)
            raise RigError(f"{case.name}: a copy is wrong: {'; '.join(wrong)}")
        counts[wanted.index(got)] += count
    for number, count in enumerate(counts, 1):
        if count == 0 or packets not in (None, count):
            raise RigError(f"{case.name}: receiver {number} got {count}, not {packets or 'some'}")


def _differences(got: dict[str, int], wanted: dict[str, int]) -> list[str]:
    if got["length"] != wanted["length"]:
        return [f"it has {got['length']} bytes, not {wanted['length']}"]
    wrong = (name for name in wanted if got[name] != wanted[name])
    return [f"{name} is {got[name]:#x}, not {wanted[name]:#x}" for name in wrong]


def _fields(case: Case, frame: bytes, skipped: Collection[str]) -> dict[str, int]:
    fields, at = {"length": len(frame)}, 0
    whole, total = int.from_bytes(frame, "big"), 8 * len(frame)
    for name, width in _layout(case):
        if at + width > total:
            break
        if name.endswith(".checksum"):
            header = at // 8 - 10
            fields[f"{name}-error"] = wire.checksum(frame[header : header + 20])
        elif name not in skipped:
            fields[name] = whole >> (total - at - width) & ((1 << width) - 1)
        at += width
    return fields


def _layout(case: Case) -> Layout:
    link = _named("link", destination=48, source=48)
    if case.receivers[0].vlan:
        link += _named("link", vlan=32)
    link += _named("link", ethertype=16)
    inner = _udp_packet("inner") + _named("inner", data=8 * (case.size - 28))
    if case.role is Role.EGRESS:
        return link + inner
    if case.role.in_overlay:
        vxlan = _named("vxlan", flags=32, vni=24, reserved=8, inner_link=112)
        return link + _udp_packet("outer") + vxlan + inner
    bier = _named("bier", label=20, traffic_class=3, bottom=1, ttl=8, nibble=4, version=4)
    bier += _named("bier", length_code=4, entropy=20, oam_and_dscp=10, proto=6, bfir_id=16)
    return link + bier + _named("bier", bits=wire.BITS) + inner


def _udp_packet(layer: str) -> Layout:
    ip = _named(layer, version=8, tos=8, length=16, id=16, flags=3, offset=13, ttl=8, protocol=8)
    ip += _named(layer, checksum=16, source=32, destination=32)
    return ip + _named(layer, source_port=16, destination_port=16, udp_length=16, udp_checksum=16)


def _named(layer: str, **widths: int) -> Layout:
    return [(f"{layer}.{name.replace('_', '-')}", width) for name, width in widths.items()]
