"""Measures Fanwire beside VPP, Open vSwitch and the kernel, each on one core.

The contenders take turns under the same closed-loop generator. It needs root, and for VPP and
Open vSwitch 512 MiB of free hugepages.
"""

import json
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from rigs import RigError, options
from rigs.case import Case, Role
from rigs.gateway import RELEASE_BINARY
from rigs.host import enter_private_network, free_hugepage_megabytes
from rigs.options import add_option, between
from rigs.peers import fanwire, kernel, output, ovs, vpp
from rigs.peers.contender import Contender, Cores
from rigs.peers.links import Ports
from rigs.peers.measure import Bench, Match
from rigs.peers.results import Row

HUGEPAGE_MEGABYTES = 512
ROLES = [Role.TRANSIT, Role.INGRESS, Role.EGRESS, Role.VXLAN]


@dataclass(frozen=True)
class Peer:
    ports: Ports
    roles: Sequence[Role]
    needs_hugepages: bool
    contender: Callable[[Namespace], Contender]


PEERS = {
    "vpp": Peer(Ports.MEMIF, ROLES, True, lambda given: vpp.contender(_find(given.vpp, "--vpp"))),
    "ovs": Peer(
        Ports.VHOST, [Role.VXLAN], True, lambda given: ovs.contender(_find(given.ovs, "--ovs"))
    ),
    "kernel": Peer(Ports.VETH, [Role.VXLAN], False, lambda _: kernel.contender()),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_option(parser, "--peer", "whom to compare with", list(PEERS), choices=list(PEERS))
    parser.add_argument("--alone", action="store_true", help="run only Fanwire, on their ports")
    add_option(parser, "--role", "the roles", ROLES, type=options.role)
    fan_out_help = "copies of each packet; an egress makes 1"
    add_option(parser, "--fan-out", fan_out_help, [1, 4, 16], type=options.fan_out, metavar="N")
    size_help = "of the inner IP packet"
    add_option(parser, "--size", size_help, [64, 1344], type=options.size, metavar="BYTES")
    parser.add_argument("--mixed", action="store_true", help="add a byte to every second packet")
    add_option(parser, "--starts", "of each contender", 5, type=between(1, 1000), metavar="N")
    add_option(parser, "--seconds", "of load at each size", 0.5, type=between(0.05, 25.0))
    options.add_fanwire_option(parser)
    for name, meaning, default in (
        ("--generator", "the generator's binary", RELEASE_BINARY.with_name("fanwire-generator")),
        ("--vpp", "an installed VPP's binary", "vpp"),
        ("--ovs", "ovs-vswitchd with DPDK", ovs.DEBIAN_BINARY),
    ):
        add_option(parser, name, meaning, default, metavar="PATH")
    options.add_core_options(parser)
    options.add_json_option(parser)
    parser.add_argument("--svg", type=Path, metavar="FILE", help="draw a chart, with matplotlib")


def run(arguments: Namespace) -> None:
    draw = _chart_writer(arguments.svg)
    bench = _bench(arguments)
    matches = _matches(arguments)
    enter_private_network()
    rows = bench.compare(matches, arguments.starts)
    if arguments.json:
        everyone = (each for match in matches for each in match.contenders)
        method = {
            "versions": {each.name: each.version for each in everyone},
            "starts": arguments.starts,
            "seconds": bench.seconds,
            "mixed": bench.mixed,
            "hugepages": bench.hugepages,
        }
        print(json.dumps(method | output.as_json(rows), indent=2))
    else:
        options.print_table(output.HEADINGS, map(output.cells, rows))
        print("", *output.notes(rows), sep="\n")
    draw(rows)


def _bench(arguments: Namespace) -> Bench:
    hugepages = free_hugepage_megabytes() >= HUGEPAGE_MEGABYTES
    needy = [name for name in arguments.peer if PEERS[name].needs_hugepages and not arguments.alone]
    if needy and not hugepages:
        raise RigError(
            f"{needy[0]} needs {HUGEPAGE_MEGABYTES} MiB of free hugepages; "
            f"reserve them with `sysctl vm.nr_hugepages={HUGEPAGE_MEGABYTES // 2}`"
        )
    if not hugepages:
        options.progress(
            "Too few hugepages are free, so the generator goes without, and is slower."
        )
    cores = Cores(arguments.generator_core, arguments.gateway_core)
    if cores.generator == cores.forwarder:
        options.progress("The generator shares the forwarder's core, so the rates mean little.")
    return Bench(
        _find(arguments.generator, "--generator"),
        cores,
        hugepages,
        arguments.seconds,
        arguments.mixed,
    )


def _matches(arguments: Namespace) -> list[Match]:
    ours = fanwire.contender(_find(arguments.fanwire, "--fanwire"))
    sizes, matches = dict.fromkeys(arguments.size), []
    for name in dict.fromkeys(arguments.peer):
        peer = PEERS[name]
        shapes = dict.fromkeys(
            (role, 1 if role is Role.EGRESS else fan_out)
            for role, fan_out in product(arguments.role, arguments.fan_out)
            if role in peer.roles
        )
        contenders = [ours, peer.contender(arguments)] if shapes and not arguments.alone else [ours]
        for role, fan_out in shapes:
            cases = [Case(role, fan_out, size) for size in sizes]
            matches.append(Match(name, peer.ports, contenders, cases))
    if not matches:
        raise RigError(
            f"no chosen peer plays those roles; vpp plays {', '.join(ROLES)}, and the others vxlan"
        )
    return matches


def _find(program: str | Path, option: str) -> Path:
    found = shutil.which(program)
    if found is None:
        raise RigError(f"cannot find the program {program}; give its path with {option}")
    return Path(found).absolute()


def _chart_writer(path: Path | None) -> Callable[[Sequence[Row]], None]:
    """Fails before the measurements, not after them."""
    if path is None:
        return lambda _: None
    if not path.parent.is_dir():
        raise RigError(f"there is no folder {path.parent} for the chart")
    try:
        from rigs.peers.chart import write_chart
    except ModuleNotFoundError as error:
        raise RigError(f"--svg needs Python's matplotlib: {error}") from error
    return lambda rows: write_chart(rows, path)
