"""Starts a TRex server and a gateway in a private network namespace, and runs the profiles."""

import json
import socket
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rigs import options
from rigs.case import INPUT_MAC, OUTPUT_MAC, SENDER_MAC
from rigs.gateway import running_gateway
from rigs.host import add_veth, enter_private_network
from rigs.process import Process
from rigs.trex.client import connected, load_library
from rigs.trex.command import add_search_options, measure, report

_SERVER, _RPC_PORT = "127.0.0.1", 4501
_DEVICES = "interface:gateway0", "interface:gateway1"
# The default of 512 frames overflows whenever TRex's threads take turns on their one core.
_RING_FRAMES = 32768


def add_arguments(parser: ArgumentParser) -> None:
    options.add_case_options(parser)
    add_search_options(parser, seconds=2.0)
    # Veths carry far less than the speed that they claim.
    parser.set_defaults(max_rate=1e6)
    options.add_fanwire_option(parser)
    options.add_core_options(parser)


def run(arguments: Namespace) -> None:
    api = load_library(arguments.trex)
    # TRex listens on every address, and asks for no password.
    enter_private_network()
    results, cores = [], [arguments.gateway_core]
    with running_server(arguments.trex, arguments.generator_core):
        for case in options.cases(arguments):
            with (
                TemporaryDirectory(prefix="rig-") as folder,
                running_gateway(arguments.fanwire, case, Path(folder), _DEVICES, cores) as gateway,
                connected(api, _SERVER, (0, 1)) as trex,
            ):
                results.append(measure(trex, case, arguments, gateway))
    report(results, arguments)


@contextmanager
def running_server(trex: Path, core: int) -> Iterator[None]:
    ports = []
    for index in range(2):
        add_veth(f"trex{index}", f"gateway{index}")
        ports.append(f"--vdev=net_af_packet{index},iface=trex{index},framecnt={_RING_FRAMES}")
    macs = [{"src_mac": SENDER_MAC, "dest_mac": mac} for mac in (INPUT_MAC, OUTPUT_MAC)]
    platform = {"version": 2, "port_limit": 2, "interfaces": ports, "port_info": macs}
    with TemporaryDirectory(prefix="rig-") as name:
        file, log = Path(name, "trex.yaml"), Path(name, "trex.log")
        file.write_text(json.dumps([platform | {"low_end": True, "low_end_core": core}]))
        # The binary itself, since its launcher reconfigures the machine. In software mode it
        # finds latency packets by their last bytes, and so behind a BIER header too.
        server = ["./_t-rex-64", "-i", "--software", "--iom", "0", "--cfg", str(file)]
        # DPDK keeps its lock files there, apart from those of any other TRex.
        with Process(["env", f"RUNTIME_DIRECTORY={name}", *server], log, trex, "TRex") as process:
            process.wait_until("it listens", _listens, timeout=60)
            yield


def _listens() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_SERVER, _RPC_PORT)) == 0
