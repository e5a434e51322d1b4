"""Two ports of a TRex server: one sends the load, and the other gets the copies."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from rigs import RigError
from rigs.case import Case
from rigs.check import check_copies, is_copy
from rigs.trex.profile import LATENCY_GROUP, TO_INPUT, TO_OUTPUT, profile_path
from rigs.trex.search import Latency, Trial

_LIBRARY = "automation/trex_control_plane/interactive"
# For copies that are still on their way, and for TRex's counters, which lag.
_SETTLE_SECONDS = 0.6
# The checksum, the preamble and the gap.
_WIRE_OVERHEAD = 24
_PROBE_PPS, _PROBE_SECONDS, _PROBE_TRIES = 100, 0.05, 3


def load_library(folder: Path) -> Any:
    if not (folder / _LIBRARY).is_dir():
        raise RigError(f"{folder} is not TRex's folder: it has no {_LIBRARY}")
    sys.path.insert(0, str(folder.absolute() / _LIBRARY))
    return import_module("trex.stl.api")


@dataclass(frozen=True)
class Trex:
    api: Any
    client: Any
    sending: int
    receiving: int

    def line_rate(self, case: Case) -> float:
        """The packets a second at which the first of the two links is full."""
        ports = self.client.get_port_info([self.sending, self.receiving])
        frames = (case.frame(), 1), (case.copy(case.receivers[0]), case.fan_out)
        return min(
            float(port["speed"]) * 1e9 / (8 * count * (len(frame) + _WIRE_OVERHEAD))
            for port, (frame, count) in zip(ports, frames, strict=True)
        )

    def answer_arp(self, case: Case) -> None:
        """Goes on until the connection ends."""
        if case.arp_replies():
            self._load_profile(case, self.receiving, TO_OUTPUT)
            self.client.start([self.receiving])

    def probe(self, case: Case) -> None:
        """Sends a few packets, and checks every copy of them."""
        self._load_profile(case, self.sending, TO_INPUT, pps=_PROBE_PPS, latency_pps=0)
        self.client.set_service_mode([self.receiving], enabled=True)
        try:
            # The first packets may get there ahead of the ARP replies.
            for _ in range(_PROBE_TRIES):
                sent, copies = self._capture()
                if len(copies) >= sent * case.fan_out:
                    break
        finally:
            self.client.set_service_mode([self.receiving], enabled=False)
        if not copies:
            raise RigError(
                f"{case.name}: no copy came back; check the gateway's role and `show drops`"
            )
        check_copies(case, copies, sent)

    def trial(self, case: Case, rate: float, seconds: float, latency_pps: float = 0) -> Trial:
        """The latency stream is a part of `rate`, and at most half."""
        latency_pps = min(latency_pps, rate / 2)
        self._load_profile(
            case, self.sending, TO_INPUT, pps=rate - latency_pps, latency_pps=latency_pps
        )
        stats, elapsed = self._send(seconds)
        sent, received = stats[self.sending]["opackets"], stats[self.receiving]["ipackets"]
        lost = max(0, sent * case.fan_out - received)
        return Trial(rate, sent / elapsed, sent, lost, _latency(stats) if latency_pps else None)

    def _load_profile(self, case: Case, port: int, direction: int, **rates: float) -> None:
        values = {"fan_out": case.fan_out, "size": case.size} | rates
        tunables = [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]
        path = str(profile_path(case.role))
        profile = self.api.STLProfile.load_py(path, direction, port, tunables=tunables)
        self.client.stop([port])
        self.client.remove_all_streams([port])
        self.client.add_streams(profile.get_streams(), [port])

    def _send(self, seconds: float) -> tuple[Any, float]:
        """Returns the counters, and the time taken: a TRex that falls behind runs over."""
        # A new stream's own statistics start at 0. Once cleared, its maximum is only sampled.
        self.client.clear_stats(clear_flow_stats=False, clear_latency_stats=False)
        self.client.start([self.sending], duration=seconds)
        started, elapsed = time.monotonic(), seconds
        while self.client.is_traffic_active([self.sending]):
            elapsed = max(seconds, time.monotonic() - started)
            if elapsed > 2 * seconds + 1:
                self.client.stop([self.sending])
            time.sleep(0.005)
        time.sleep(_SETTLE_SECONDS)
        return self.client.get_stats(), elapsed

    def _capture(self) -> tuple[int, list[bytes]]:
        capture = self.client.start_capture(rx_ports=[self.receiving], limit=2000)
        stats, _ = self._send(_PROBE_SECONDS)
        packets: list[Any] = []
        self.client.stop_capture(capture["id"], packets)
        frames = (packet["binary"] for packet in packets)
        return stats[self.sending]["opackets"], list(filter(is_copy, frames))


def _latency(stats: Any) -> Latency | None:
    copies = stats["flow_stats"][LATENCY_GROUP]["rx_pkts"]["total"]
    times = stats["latency"][LATENCY_GROUP]["latency"]
    return (
        Latency.from_histogram(times["histogram"], copies, times["total_max"]) if copies else None
    )


@contextmanager
def connected(api: Any, server: str, ports: tuple[int, int], force: bool = False) -> Iterator[Trex]:
    """Takes the two ports, from another user only by `force`, and leaves them idle."""
    client = api.STLClient(server=server, verbose_level="none")
    try:
        client.connect()
        try:
            client.acquire(list(ports), force=force)
            # The copies are addressed to the receivers' MACs.
            if client.get_port_attr(ports[1])["prom_supported"] == "yes":
                client.set_port_attr([ports[1]], promiscuous=True)
            yield Trex(api, client, *ports)
        finally:
            client.disconnect()
    except api.TRexError as error:
        raise RigError(f"TRex: {error.brief()}") from error
