"""The two links between the generator and a forwarder, in each kind that a peer needs."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from rigs.gateway import memif_server
from rigs.host import add_veth, enter_private_network
from rigs.process import run

# As the forwarder sees them. They are the names of its sockets or its interfaces.
INPUT, OUTPUT = "input", "output"

_LOG2_RING = 11
# A receiver refills its ring 32 slots at a time, so it may be that many short.
_RING_WINDOW = (1 << _LOG2_RING) - 32
# The kernel queues 1000 frames for a core, by default.
_BACKLOG_WINDOW = 512
# What a packet socket's default send buffer is sure to hold. DPDK leaves any more waiting in its
# ring until the next burst, and yet counts them as sent.
_SOCKET_FRAMES = 64


class Ports(StrEnum):
    MEMIF = "memif"
    VHOST = "vhost-user"
    VETH = "veth"


@dataclass(frozen=True)
class Links:
    ports: Ports
    folder: Path

    def window(self, fan_out: int) -> int:
        """The most copies in flight. No forwarder need drop one."""
        if self.ports is Ports.VETH:
            return min(_BACKLOG_WINDOW, _SOCKET_FRAMES * fan_out)
        return _RING_WINDOW

    def socket(self, link: str) -> Path:
        return self.folder / link

    def prepare(self, forwarder_core: int) -> None:
        """Leaves this process in a new network namespace, if the links are the kernel's."""
        if self.ports is Ports.VETH:
            enter_private_network()
            for link in INPUT, OUTPUT:
                add_veth(link, _far_end(link))
            _steer(INPUT, forwarder_core)

    def fanwire_devices(self) -> tuple[str, str]:
        return self._fanwire_device(0, INPUT), self._fanwire_device(1, OUTPUT)

    def generator_devices(self, hugepages: bool) -> tuple[str, str]:
        return (
            self._generator_device(0, INPUT, hugepages),
            self._generator_device(1, OUTPUT, hugepages),
        )

    def _fanwire_device(self, index: int, link: str) -> str:
        match self.ports:
            case Ports.MEMIF:
                return memif_server(index, self.socket(link))
            case Ports.VHOST:
                return f"vhost:{self.socket(link)}"
            case Ports.VETH:
                return f"interface:{link}"

    def _generator_device(self, index: int, link: str, hugepages: bool) -> str:
        socket, ring = self.socket(link), 1 << _LOG2_RING
        match self.ports:
            case Ports.MEMIF:
                peer = f"role=client,id=0,socket={socket},socket-abstract=no"
                zero_copy = "yes" if hugepages else "no"
                return f"net_memif{index},{peer},rsize={_LOG2_RING},zero-copy={zero_copy}"
            case Ports.VHOST:
                return f"net_virtio_user{index},path={socket},queue_size={ring}"
            case Ports.VETH:
                return f"net_af_packet{index},iface={_far_end(link)},framecnt={ring}"


def _far_end(link: str) -> str:
    return f"far-{link}"


def _steer(interface: str, core: int) -> None:
    """Without RPS, a veth's frames are processed on the core that sent them."""
    mask = f"{1 << core % 32:x}" + ",0" * (core // 32)
    # The sysfs that is mounted shows the interfaces of the namespace that we left.
    script = 'mount -t sysfs sysfs /sys && echo "$1" > "/sys/class/net/$2/queues/rx-0/rps_cpus"'
    run(["unshare", "--mount", "sh", "-c", script, "sh", mask, interface])
