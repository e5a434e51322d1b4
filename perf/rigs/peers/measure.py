"""Starts contenders in turn, and loads them."""

import os
import signal
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from rigs import RigError
from rigs.case import Case
from rigs.check import check_copies
from rigs.options import progress
from rigs.peers.contender import Contender, Cores, Running
from rigs.peers.generator import Generator, Report, copy_bytes, running_generator
from rigs.peers.links import Links, Ports
from rigs.peers.results import Figure, Row
from rigs.process import Process

_WARM_UP_SECONDS, _WARM_UP_TIMEOUT = 0.1, 10


@dataclass(frozen=True)
class Match:
    """Cases that differ only in size, and so can share a start."""

    peer: str
    ports: Ports
    # Fanwire, and then the peer unless Fanwire runs alone.
    contenders: Sequence[Contender]
    cases: Sequence[Case]


@dataclass(frozen=True)
class Bench:
    """What is the same for every contender."""

    generator: Path
    cores: Cores
    hugepages: bool
    seconds: float
    # Whether every second packet is a byte longer, so that no two in a row have the same headers.
    mixed: bool = False
    # Of silence, after which the copies that are owed count as lost.
    patience: float = 0.5

    def compare(self, matches: Sequence[Match], starts: int) -> list[Row]:
        """Goes round all the matches for each start, so that a bad minute hurts no median."""
        reports: dict[tuple[Ports, Case, str], list[Report]] = defaultdict(list)
        for start, match in product(range(starts), matches):
            # Neither is always the first.
            for contender in match.contenders[:: -1 if start % 2 else 1]:
                measured = dict(zip(match.cases, self._measure(contender, match), strict=True))
                for case, report in measured.items():
                    reports[match.ports, case, contender.name].append(report)
                rates = (f"{case.name} {it.rate / 1e6:.2f}" for case, it in measured.items())
                who = f"{contender.name} on {match.ports}"
                progress(f"start {start + 1} of {starts}, {who}: {', '.join(rates)}")
        rows = []
        for match in matches:
            for case in match.cases:
                figures = [
                    Figure.of(reports[match.ports, case, it.name]) for it in match.contenders
                ]
                rows.append(Row(case, match.ports, match.peer, *figures))
        return sorted(rows, key=lambda row: (list(Ports).index(row.ports), row.case.size))

    def _measure(self, contender: Contender, match: Match) -> list[Report]:
        cases = [replace(case, length_code=contender.length_code) for case in match.cases]
        reports = []
        try:
            with self.start(contender, match.ports, cases[0]) as (forwarder, generator):
                for case in cases:
                    load = [case, replace(case, size=case.size + 1)] if self.mixed else [case]
                    forwarder.before_load(generator)
                    self._warm_up(generator, load)
                    reports.append(generator.load(load, self.seconds, self.patience))
                    _check(contender, load, reports[-1])
        except RigError as error:
            raise RigError(f"{contender.name} on {match.ports}: {error}") from error
        return reports

    @contextmanager
    def start(
        self, contender: Contender, ports: Ports, case: Case
    ) -> Iterator[tuple[Running, Generator]]:
        with tempfile.TemporaryDirectory(prefix="fanwire-") as folder, ExitStack() as ends_last:
            links = Links(ports, Path(folder))
            links.prepare(self.cores.forwarder)
            client = running_generator(self.generator, links, self.cores.generator, self.hugepages)
            with contender.run(case, links, self.cores) as forwarder:
                # A zero-copy memif client closes its memory's file as soon as one link is up, and
                # the other link needs that file. So the server answers neither until both ask.
                with _paused(forwarder.process if ports is Ports.MEMIF else None):
                    # DPDK's memif unmaps its rings under a server that polls if the client goes.
                    generator = ends_last.enter_context(client)
                generator.connect()
                forwarder.when_linked()
                yield forwarder, generator

    def _warm_up(self, generator: Generator, load: Sequence[Case]) -> None:
        """Returns after a short load of which nothing was lost, so the tables are complete."""
        deadline = time.monotonic() + _WARM_UP_TIMEOUT
        while True:
            report = generator.load(load, _WARM_UP_SECONDS, self.patience)
            if report.received > 0 and report.lost == 0:
                return
            if time.monotonic() > deadline:
                raise RigError(
                    f"{load[0].name}: after {_WARM_UP_TIMEOUT} s, {report.sent} frames still bring "
                    f"back {report.received} copies, and {report.others} frames of other lengths"
                )


def _check(contender: Contender, load: Sequence[Case], report: Report) -> None:
    if report.received_in_time == 0:
        raise RigError(f"{load[0].name}: no copy came in {report.seconds:.2f} s")
    if report.lost < 0:
        raise RigError(f"{load[0].name}: {-report.lost} more copies came than were owed")
    for case in load:
        length = copy_bytes(case)
        samples = (sample for sample in report.samples if len(sample) == length)
        check_copies(case, samples, ignore=contender.differs_in.get(case.role, ()))


@contextmanager
def _paused(process: Process | None) -> Iterator[None]:
    if process:
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        if process:
            os.kill(process.pid, signal.SIGCONT)
