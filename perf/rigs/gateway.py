"""A real `fanwire run` that plays a case, and its counters."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rigs import RigError
from rigs.case import Case
from rigs.config import SOCKET, Json, write_gateway_files
from rigs.process import Process, run

RELEASE_BINARY = Path(__file__).parents[2] / "target/release/fanwire"


def memif_server(index: int, socket: Path) -> str:
    """A `device:`. Its peer is a client with `id=0` and `socket-abstract=no`."""
    return f"vdev:net_memif{index},role=server,id=0,socket={socket},socket-abstract=no"


@dataclass(frozen=True)
class Counters:
    # Frames read from the input device, and frames that the output device took.
    received: int
    sent: int
    # By reason, on all ports.
    drops: Counter[str]

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(
            self.received - earlier.received, self.sent - earlier.sent, self.drops - earlier.drops
        )


@dataclass(frozen=True)
class Gateway:
    binary: Path
    socket: Path
    process: Process

    def show(self, topic: str) -> list[Json]:
        rows: list[Json] = json.loads(
            run([self.binary, "show", topic, "--json", "--socket", self.socket])
        )
        return rows

    def counters(self) -> Counters:
        way_in, *ways_out = self.show("ports")
        drops: Counter[str] = Counter()
        for row in self.show("drops"):
            drops[row["reason"]] += row["packets"]
        return Counters(way_in["rx_packets"], sum(port["tx_packets"] for port in ways_out), drops)

    def wait_for_links(self) -> None:
        self.process.wait_until(
            "its links are up", lambda: all(port["link_up"] for port in self.show("ports"))
        )

    def wait_for_next_hops(self) -> None:
        """Returns once the case's ARP replies have been taken in."""
        self.process.wait_until(
            "its next hops are resolved",
            lambda: all(row["mac"] for row in self.show("arp") if row["port"] == "out"),
        )

    def wait_until_still(self) -> None:
        """Returns once it has forwarded what was waiting in its input."""
        readings = [self.counters()]

        def unchanged() -> bool:
            readings.append(self.counters())
            return readings[-1] == readings[-2]

        self.process.wait_until("its counters stand still", unchanged)

    def answers(self) -> bool:
        try:
            return bool(self.show("ports"))
        except RigError:
            return False


@contextmanager
def running_gateway(
    binary: Path, case: Case, folder: Path, devices: tuple[str, str], cores: Sequence[int]
) -> Iterator[Gateway]:
    """Its files, socket and log go in `folder`. It uses hugepages if enough are free."""
    file = write_gateway_files(case, folder, devices, cores)
    with Process([binary, "run", "--config", file], folder / "gateway.log") as process:
        gateway = Gateway(binary, folder / SOCKET, process)
        process.wait_until("it answers", gateway.answers)
        yield gateway
