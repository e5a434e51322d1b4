"""Fanwire as a contender: a real gateway that polls."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rigs.case import Case
from rigs.gateway import running_gateway
from rigs.peers.contender import Contender, Cores, Running
from rigs.peers.generator import Generator
from rigs.peers.links import Links
from rigs.process import run


def contender(binary: Path) -> Contender:
    version = run([binary, "--version"]).strip()
    return Contender("fanwire", partial(_run, binary), version)


@contextmanager
def _run(binary: Path, case: Case, links: Links, cores: Cores) -> Iterator[Running]:
    devices = links.fanwire_devices()
    with running_gateway(binary, case, links.folder, devices, [cores.forwarder]) as gateway:

        def answer_arp(generator: Generator) -> None:
            generator.announce(case.arp_replies())
            gateway.wait_for_next_hops()

        yield Running(gateway.process, when_linked=gateway.wait_for_links, before_load=answer_arp)
