"""The kernel's head-end replication: a VXLAN device that a bridge hands its own frames back to."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rigs import wire
from rigs.case import (
    INPUT_ADDRESS,
    INPUT_MAC,
    OUTPUT_ADDRESS,
    OUTPUT_MAC,
    PREFIX_LENGTH,
    TTL,
    VNI,
    Case,
)
from rigs.peers.contender import Contender, Cores, Running
from rigs.peers.links import INPUT, OUTPUT, Links
from rigs.process import run

# The forwarding entries of this MAC get every frame that has no entry of its own.
_ANY_MAC = "00:00:00:00:00:00"


def contender() -> Contender:
    return Contender("kernel", _run, f"Linux {platform.release()}")


@contextmanager
def _run(case: Case, links: Links, _: Cores) -> Iterator[Running]:
    """The links have steered the input to the forwarder's core, and their namespace is ours."""
    # With br_netfilter loaded, every frame would go through IP's firewall hooks too.
    for switch in Path("/proc/sys/net").glob("bridge/bridge-nf-call-*"):
        switch.write_text("0")
    tunnel = f"id {VNI} local {INPUT_ADDRESS} dstport {wire.VXLAN_PORT} ttl {TTL}"
    ip = [
        f"link set {INPUT} address {INPUT_MAC}",
        f"link set {OUTPUT} address {OUTPUT_MAC}",
        f"address add {INPUT_ADDRESS}/{PREFIX_LENGTH} dev {INPUT}",
        f"address add {OUTPUT_ADDRESS}/{PREFIX_LENGTH} dev {OUTPUT}",
        "link add hairpin up type bridge mcast_snooping 0",
        f"link add tunnel up master hairpin type vxlan {tunnel} nolearning noudpcsum",
        "link set tunnel type bridge_slave hairpin on learning off",
    ]
    ip += [f"neighbor add {each.address} lladdr {each.mac} dev {OUTPUT}" for each in case.receivers]
    bridge = [f"fdb append {_ANY_MAC} dev tunnel dst {each.address}" for each in case.receivers]
    for tool, commands in ("ip", ip), ("bridge", bridge):
        batch = links.folder / f"{tool}.batch"
        batch.write_text("\n".join(commands) + "\n")
        run([tool, "-batch", batch])
    yield Running()
