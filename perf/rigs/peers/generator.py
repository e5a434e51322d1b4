"""Drives `fanwire-generator`, the closed-loop generator and sink."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rigs.case import Case
from rigs.peers.links import Links
from rigs.process import Process


@dataclass(frozen=True)
class Report:
    """Of one load. perf/generator/src/protocol.rs explains the fields."""

    seconds: float
    idle_seconds: float
    received_in_time: int
    sent: int
    received: int
    lost: int
    others: int
    samples: Sequence[bytes]

    @property
    def rate(self) -> float:
        return self.received_in_time / self.seconds


def copy_bytes(case: Case) -> int:
    return len(case.copy(case.receivers[0]))


class Generator:
    def __init__(self, process: Process, links: Links) -> None:
        self._process, self._links, self._replies_read = process, links, 0
        self._next_reply()

    def connect(self) -> None:
        self._ask("connect")

    def announce(self, frames: Sequence[bytes]) -> None:
        """Sends the frames back along the output link."""
        self._ask({"announce": [frame.hex() for frame in frames]})

    def load(self, cases: Sequence[Case], seconds: float, patience: float) -> Report:
        """Sends the frames of cases that differ only in size, in turn.

        Copies count as lost after `patience` seconds of silence.
        """
        fan_out, lengths = cases[0].fan_out, [copy_bytes(case) for case in cases]
        load = {
            "frames": [case.frame().hex() for case in cases],
            "fan_out": fan_out,
            "copy_bytes": {"start": min(lengths), "end": max(lengths)},
            "window": self._links.window(fan_out),
            "milliseconds": max(1, round(1000 * seconds)),
            "patience_milliseconds": round(1000 * patience),
        }
        reply = self._ask({"load": load}, takes=seconds)
        del reply["reply"]
        reply["samples"] = [bytes.fromhex(sample) for sample in reply["samples"]]
        return Report(**reply)

    def _ask(self, request: object, takes: float = 0) -> dict[str, Any]:
        self._process.send(json.dumps(request))
        # Looking for the reply meanwhile would take time from one of the measured cores.
        time.sleep(takes)
        return self._next_reply()

    def _next_reply(self) -> dict[str, Any]:
        self._process.wait_until("it replies", lambda: len(self._replies()) > self._replies_read)
        reply: dict[str, Any] = json.loads(self._replies()[self._replies_read])
        self._replies_read += 1
        return reply

    def _replies(self) -> list[str]:
        *whole_lines, _ = self._process.output().split("\n")
        return [line for line in whole_lines if line.startswith("{")]


@contextmanager
def running_generator(
    binary: Path, links: Links, core: int, hugepages: bool
) -> Iterator[Generator]:
    send, receive = links.generator_devices(hugepages)
    options = [f"--send={send}", f"--receive={receive}", f"--core={core}"]
    options += ["--hugepages"] if hugepages else []
    with Process([binary, *options], links.folder / "generator.log") as process:
        yield Generator(process, links)
