"""An installed VPP, with one worker between two memif servers."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rigs import RigError
from rigs.case import Case, Role
from rigs.peers import vpp_tables
from rigs.peers.contender import Contender, Cores, Running
from rigs.peers.links import Links
from rigs.process import Process, run

# Loading every definition would take longer than a measurement.
_API_MODULES = ("memclnt", "vlib", "vpe", "ip", "bier")


def contender(binary: Path) -> Contender:
    version = run([binary, "--version"]).split(" built")[0].strip()
    prefix = binary.resolve().parents[1]
    return Contender(
        "vpp",
        partial(_run, binary, _api_client(prefix)),
        version,
        length_code=vpp_tables.LENGTH_CODE,
        # Its egress counts as a second IP hop, and its tunnels have a TTL of their own.
        differs_in={Role.EGRESS: ["inner.ttl"], Role.VXLAN: ["outer.ttl"]},
    )


def _api_client(prefix: Path) -> Any:
    """Makes clients of the binary API, since no command sets up BIER's ingress or egress."""
    sys.path += [str(package.parent) for package in prefix.glob("lib/python3*/*/vpp_papi")]
    try:
        papi = importlib.import_module("vpp_papi")
    except ImportError as error:
        raise RigError(f"VPP's Python package vpp_papi is not under {prefix}/lib") from error
    files = [str(prefix / f"share/vpp/api/core/{name}.api.json") for name in _API_MODULES]
    return partial(papi.VPPApiClient, apifiles=files, async_thread=False)


@contextmanager
def _run(binary: Path, client: Any, case: Case, links: Links, cores: Cores) -> Iterator[Running]:
    settings, socket = links.folder / "startup.conf", links.folder / "api.sock"
    settings.write_text(_settings(links.folder, socket, cores))
    log = links.folder / "vpp.log"
    with _shared_memory_removed(links.folder), Process([binary, "-c", settings], log) as process:
        process.wait_until("it listens", socket.exists)
        with closing(_Api(client(server_address=str(socket)), process)) as api:
            vpp_tables.add_interfaces(api.call, links)
            yield Running(process, when_linked=lambda: vpp_tables.add_tables(api.call, case))


@contextmanager
def _shared_memory_removed(folder: Path) -> Iterator[None]:
    """VPP leaves its API segments behind unless it ends well."""
    try:
        yield
    finally:
        for segment in Path("/dev/shm").glob(f"{folder.name}-*"):
            segment.unlink()


def _settings(folder: Path, socket: Path, cores: Cores) -> str:
    plugins = " ".join(f"plugin {name}_plugin.so {{ enable }}" for name in ("memif", "vxlan"))
    sections = {
        "unix": f"nodaemon nosyslog runtime-dir {folder}",
        "api-segment": f"prefix {folder.name}",
        "socksvr": f"socket-name {socket}",
        "statseg": f"socket-name {folder}/statistics.sock",
        "cpu": f"main-core {cores.generator} corelist-workers {cores.forwarder}",
        "buffers": "buffers-per-numa 32768 page-size default-hugepage",
        "plugins": f"plugin default {{ disable }} {plugins}",
    }
    return "".join(f"{name} {{ {content} }}\n" for name, content in sections.items())


class _Api:
    def __init__(self, client: Any, process: Process) -> None:
        self._client, self._log = client, process.output
        client.connect("fanwire")

    def call(self, name: str, /, **fields: object) -> Any:
        try:
            reply = getattr(self._client.api, name)(**fields)
        except OSError as error:
            raise RigError(f"VPP did not answer {name} {fields}: {error}\n{self._log()}") from error
        if reply.retval != 0:
            raise RigError(f"VPP refused {name} {fields}: {reply}")
        return reply

    def close(self) -> None:
        self._client.disconnect()
