"""A `dpdk-testpmd`, driven through its prompt."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from pathlib import Path

from rigs import RigError, wire
from rigs.case import Case
from rigs.gateway import memif_server
from rigs.host import free_hugepage_megabytes
from rigs.process import Process

_PROMPT = "testpmd> "
_MEGABYTES = 128
_RING_BITS = 10
# The probe's copies fit a ring, so that none can be lost.
_PROBE_COPIES = 512


class Link(StrEnum):
    MEMIF = "memif"
    VIRTIO = "virtio"

    def gateway_devices(self, folder: Path) -> tuple[str, str]:
        way_in, way_out = (
            memif_server(index, socket) if self is Link.MEMIF else f"vhost:{socket}"
            for index, socket in enumerate(_sockets(folder))
        )
        return way_in, way_out

    def client(self, index: int, socket: Path) -> str:
        if self is Link.MEMIF:
            return f"net_memif{index},id=0,socket={socket},socket-abstract=no,rsize={_RING_BITS}"
        return f"net_virtio_user{index},path={socket},queue_size={1 << _RING_BITS}"


class Port(IntEnum):
    """testpmd can build neither BIER nor ARP, so it forwards frames from pcap ports."""

    INPUT = 0
    OUTPUT = 1
    # The case's frame, without end.
    LOAD = 2
    # The case's frame, a few times.
    PROBE = 3
    ARP = 4
    CAPTURE = 5
    DISCARD = 6


@dataclass(frozen=True)
class PortStats:
    received: int
    sent: int
    # By testpmd's clock, since the last reading.
    received_per_second: int
    sent_per_second: int


@dataclass(frozen=True)
class Console:
    process: Process
    capture: Path
    on_hugepages: bool

    def command(self, line: str) -> str:
        start = len(self.process.output())
        self.process.send(line)
        self.process.wait_until(
            f"`{line}` is done", lambda: _PROMPT in self.process.output()[start:]
        )
        return self.process.output()[start:]

    @contextmanager
    def forwarding(self, *pairs: tuple[Port, Port]) -> Iterator[None]:
        """Each port of a pair sends what the other receives."""
        self.command(f"set portlist {','.join(str(port) for pair in pairs for port in pair)}")
        self.command("start")
        yield
        self.command("stop")

    def rewind(self, port: Port) -> None:
        self.command(f"port stop {port}")
        self.command(f"port start {port}")

    def stats(self) -> list[PortStats]:
        text = self.command("show port stats all")
        names = "RX-packets", "TX-packets", "Rx-pps", "Tx-pps"
        columns = [re.findall(rf"{name}: *(\d+)", text) for name in names]
        if any(len(column) != len(Port) for column in columns):
            raise RigError(f"testpmd did not report on {len(Port)} ports:\n{self.process.output()}")
        return [PortStats(*map(int, row)) for row in zip(*columns, strict=True)]


def probe_packets(case: Case) -> int:
    return _PROBE_COPIES // case.fan_out


@contextmanager
def running_testpmd(
    binary: str, case: Case, link: Link, folder: Path, cores: Sequence[int]
) -> Iterator[Console]:
    """With two cores, the first pair of ports is forwarded on one and the second on the other."""
    on_hugepages = free_hugepage_megabytes() >= _MEGABYTES
    # A vhost port can map only a few files.
    memory = ["--in-memory", "--single-file-segments"] if on_hugepages else ["--no-huge"]
    memory += ["-m", str(_MEGABYTES), "--no-shconf", "--iova-mode=va"]
    capture = folder / "capture.pcap"
    devices = [f"--vdev={device}" for device in _devices(case, link, folder, capture)]
    # The prompt's thread comes first, and shares a core.
    threads = ",".join(f"{thread}@{core}" for thread, core in enumerate([cores[0], *cores]))
    eal = [f"--lcores={threads}", "--no-pci", "--no-telemetry", *memory, *devices]
    queues = [f"--rxd={1 << _RING_BITS}", f"--txd={1 << _RING_BITS}", "--total-num-mbufs=16384"]
    # Unless it is told not to, `start` reads the pcap files to their ends and discards them.
    forwarding = ["--interactive", "--forward-mode=io", "--no-flush-rx", "--disable-link-check"]
    forwarding.append(f"--nb-cores={len(cores)}")
    # Its answers have to be in the log before the prompt that follows them.
    arguments = ["stdbuf", "--output=L", binary, *eal, "--", *queues, *forwarding]
    with Process(arguments, folder / "testpmd.log", name="testpmd") as process:
        process.wait_until("it prompts", lambda: _PROMPT in process.output())
        yield Console(process, capture, on_hugepages)


def _sockets(folder: Path) -> list[Path]:
    return [folder / "in.sock", folder / "out.sock"]


def _devices(case: Case, link: Link, folder: Path, capture: Path) -> list[str]:
    """In the order of `Port`."""

    def replay(name: str, frames: list[bytes]) -> str:
        wire.write_pcap(folder / f"{name}.pcap", frames)
        return f"net_pcap_{name},rx_pcap={folder / name}.pcap"

    return [
        *(link.client(index, socket) for index, socket in enumerate(_sockets(folder))),
        replay("load", [case.frame()]) + ",infinite_rx=1",
        replay("probe", [case.frame()] * probe_packets(case)),
        replay("arp", case.arp_replies()),
        f"net_pcap_capture,tx_pcap={capture}",
        "net_null_discard,no-rx=1",
    ]
