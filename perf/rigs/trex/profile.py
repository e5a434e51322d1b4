"""The streams behind the files in `profiles/`."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rigs import options
from rigs.case import Case, Role

# TRex gives even ports the first direction, and odd ports the second.
TO_INPUT, TO_OUTPUT = 0, 1
LATENCY_GROUP = 1


def profile_path(role: Role) -> Path:
    return Path(__file__).parents[2] / "profiles" / f"{role.name.lower()}.py"


@dataclass(frozen=True)
class Profile:
    role: Role

    # TRex wants a default for every parameter or for none.
    def get_streams(self, direction: int, tunables: Sequence[str], **_: object) -> list[Any]:
        chosen = self._tunables().parse_args(tunables)
        case = Case(self.role, chosen.fan_out, chosen.size)
        if direction == TO_OUTPUT:
            replies = enumerate(case.arp_replies(), 1)
            return [_stream(f"arp{number}", frame, pps=1) for number, frame in replies]
        streams = [_stream("load", case.frame(), chosen.pps)]
        if chosen.latency_pps:
            streams.append(_stream("latency", case.frame(), chosen.latency_pps, chosen.pg_id))
        return streams

    def _tunables(self) -> ArgumentParser:
        parser = ArgumentParser(prog=profile_path(self.role).name)
        rate, add = options.between(0.0, 1e9), options.add_option
        add(parser, "--size", "of the inner IP packet", 64, type=options.size)
        add(parser, "--fan-out", "the gateway's, for the ARP replies", 4, type=options.fan_out)
        add(parser, "--pps", "of the load, before the multiplier", 1000, type=rate)
        add(parser, "--latency-pps", "of the latency stream, or 0 for none", 1000, type=rate)
        add(parser, "--pg-id", "the latency stream's packet group", LATENCY_GROUP, type=int)
        return parser


def _stream(name: str, frame: bytes, pps: float, latency_group: int | None = None) -> Any:
    api = import_module("trex.stl.api")
    return api.STLStream(
        name=name,
        # Bytes, since Scapy's BIER layer has other length codes than RFC 8296.
        packet=api.STLPktBuilder(pkt_buffer=frame),
        mode=api.STLTXCont(pps=pps),
        flow_stats=None if latency_group is None else api.STLFlowLatencyStats(pg_id=latency_group),
        mac_src_override_by_pkt=True,
        mac_dst_override_mode=api.STLStreamDstMAC_PKT,
    )
