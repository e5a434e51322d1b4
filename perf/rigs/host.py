"""What a rig needs of the machine: a network of its own, cores and hugepages."""

import ctypes
import os
from pathlib import Path

from rigs import RigError
from rigs.process import libc, run

_CLONE_NEWNET = 0x40000000


def enter_private_network() -> None:
    """Moves this thread, and all that it starts, to a new namespace with only loopback in it."""
    if libc.unshare(_CLONE_NEWNET) != 0:
        reason = os.strerror(ctypes.get_errno())
        raise RigError(f"cannot make a network namespace: {reason}; run this as root")
    # Or the kernel's own router solicitations would be counted among the copies.
    for switch in Path("/proc/sys/net").glob("ipv6/conf/default/disable_ipv6"):
        switch.write_text("1")
    run(["ip", "link", "set", "lo", "up"])


def add_veth(one: str, other: str) -> None:
    run(["ip", "link", "add", one, "up", "type", "veth", "peer", "name", other])
    run(["ip", "link", "set", other, "up"])


def default_cores() -> tuple[int, int]:
    """The generator's and the gateway's: the first and the last that are allowed."""
    allowed = os.sched_getaffinity(0)
    return min(allowed), max(allowed)


def free_hugepage_megabytes() -> int:
    sizes = Path("/sys/kernel/mm/hugepages").glob("hugepages-*kB")
    kilobytes = (
        int(size.name.removeprefix("hugepages-").removesuffix("kB"))
        * int((size / "free_hugepages").read_text())
        for size in sizes
    )
    return sum(kilobytes) // 1024
