"""Open vSwitch with DPDK, in daemons of our own: VXLAN in, and out again to each receiver."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rigs import RigError
from rigs.case import (
    INPUT_ADDRESS,
    INPUT_MAC,
    OUTPUT_ADDRESS,
    OUTPUT_MAC,
    PREFIX_LENGTH,
    SENDER_ADDRESS,
    VNI,
    Case,
    Role,
)
from rigs.host import enter_private_network
from rigs.peers.contender import Contender, Cores, Running
from rigs.peers.links import INPUT, OUTPUT, Links
from rigs.process import Process, run

DEBIAN_BINARY = Path("/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk")
_UNDERLAY = {INPUT: (INPUT_MAC, INPUT_ADDRESS), OUTPUT: (OUTPUT_MAC, OUTPUT_ADDRESS)}


def contender(binary: Path) -> Contender:
    version = ", ".join(run([binary, "--version"]).splitlines())
    if "DPDK" not in version:
        raise RigError(f"{binary} was built without DPDK; install openvswitch-switch-dpdk")
    # It sends from the address of the interface that its route names.
    return Contender(
        "ovs", partial(_run, binary), version, differs_in={Role.VXLAN: ["outer.source"]}
    )


@contextmanager
def _run(binary: Path, case: Case, links: Links, cores: Cores) -> Iterator[Running]:
    # It makes a tap for each bridge, and takes its routes from the kernel's table.
    enter_private_network()
    folder = links.folder
    # With these, no tool meets the machine's own daemons or database.
    private = ["env", *(f"OVS_{name}DIR={folder}" for name in ("RUN", "DB", "LOG", "SYSCONF"))]
    pinned = [*private, "taskset", "--cpu-list", str(cores.generator)]
    run([*private, "ovsdb-tool", "create"])
    server = [*pinned, "ovsdb-server", "--remote=punix:db.sock"]
    with Process(server, folder / "ovsdb.log") as database:
        database.wait_until("it listens", (folder / "db.sock").exists)
        run([*private, "ovs-vsctl", "--no-wait", "init", "--", *_dpdk_settings(cores)])
        socket = folder / "switch.ctl"
        with Process([*pinned, binary, f"--unixctl={socket}"], folder / "ovs.log") as switch:
            switch.wait_until("it listens", socket.exists)
            run([*private, "ovs-vsctl", *_bridges(case)])
            for link, (_, address) in _UNDERLAY.items():
                run(["ip", "address", "add", f"{address}/{PREFIX_LENGTH}", "dev", f"br-{link}"])
                run(["ip", "link", "set", f"br-{link}", "up"])
            control = [*private, "ovs-appctl", f"--target={socket}"]
            # An entry that aged out would be asked for by ARP, which no receiver answers.
            run([*control, "tnl/neigh/aging", "3600"])
            for each in case.receivers:
                run([*control, "tnl/neigh/set", f"br-{OUTPUT}", str(each.address), each.mac])
            for bridge, flow in _flows(case).items():
                run([*private, "ovs-ofctl", "add-flow", bridge, flow])
            yield Running(switch)


def _dpdk_settings(cores: Cores) -> list[str]:
    settings = {
        "dpdk-init": "true",
        "dpdk-extra": '"--in-memory --no-pci --no-telemetry"',
        "dpdk-lcore-mask": hex(1 << cores.generator),
        "pmd-cpu-mask": hex(1 << cores.forwarder),
        # The shared pool would take 800 MB.
        "per-port-memory": "true",
    }
    return ["set", "Open_vSwitch", ".", *(f"other_config:{k}={v}" for k, v in settings.items())]


def _bridges(case: Case) -> list[str]:
    """One transaction's arguments: a bridge for each underlay link, and one for the tunnels."""
    userspace = "datapath_type=netdev fail_mode=secure"
    commands = ["add-br overlay", f"set Bridge overlay {userspace}"]
    for link, (mac, _) in _UNDERLAY.items():
        commands += [
            f"add-br br-{link}",
            f"set Bridge br-{link} {userspace} other_config:hwaddr={mac}",
            f"add-port br-{link} {link}",
            f"set Interface {link} type=dpdkvhostuser",
        ]
    for n, address in enumerate([SENDER_ADDRESS, *(each.address for each in case.receivers)]):
        commands += [
            f"add-port overlay vtep{n}",
            f"set Interface vtep{n} type=vxlan options:key={VNI} options:remote_ip={address}",
        ]
    return " -- ".join(commands).split()


def _flows(case: Case) -> dict[str, str]:
    copies = ",".join(f"output:vtep{n + 1}" for n in range(case.fan_out))
    return {
        f"br-{INPUT}": f"in_port={INPUT},actions=LOCAL",
        "overlay": f"in_port=vtep0,actions={copies}",
        f"br-{OUTPUT}": f"in_port=LOCAL,actions=output:{OUTPUT}",
    }
