"""Finds a gateway's no-loss rate and latency, with a TRex server that is cabled to it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rigs import RigError, options
from rigs.case import Case
from rigs.config import Json
from rigs.gateway import Gateway
from rigs.trex.client import Trex, connected, load_library
from rigs.trex.search import LEAST_RATE, Search, Trial, search

# Per cent of the no-loss rate.
_LATENCY_LOADS = 10, 50, 90
_HEADINGS = "case", "packets/s", "copies/s", "limit", *(f"at {n}%" for n in _LATENCY_LOADS)


@dataclass(frozen=True)
class Result:
    case: Case
    search: Search
    rate: float
    under_load: dict[int, Trial]

    def as_json(self) -> Json:
        return {
            "name": self.case.name,
            "role": self.case.role,
            "fan_out": self.case.fan_out,
            "size": self.case.size,
            "packets_per_second": self.rate,
            "copies_per_second": self.rate * self.case.fan_out,
            "limit": self.search.limit,
            "trials": [asdict(trial) | {"failure": trial.failure} for trial in self.search.trials],
            "loads": [{"percent": load} | asdict(each) for load, each in self.under_load.items()],
        }

    def cells(self) -> list[str]:
        rates = (f"{self.rate * copies:.0f}" for copies in (1, self.case.fan_out))
        latencies = (_latency_cell(self.under_load.get(load)) for load in _LATENCY_LOADS)
        return [self.case.name, *rates, self.search.limit, *latencies]


def _latency_cell(trial: Trial | None) -> str:
    if not trial or not (times := trial.latency):
        return "-"
    lost = f" ({trial.copies_lost} lost)" if trial.copies_lost else ""
    return f"{times.p50_us}/{times.p99_us}/{times.max_us:.0f}{lost}"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_gateway_case_options(parser)
    options.add_size_option(parser)
    options.add_option(parser, "--server", "where TRex runs", "127.0.0.1", metavar="HOST")
    ports = "TRex's, that lead to the gateway's input and output"
    options.add_option(parser, "--ports", ports, [0, 1], type=int, nargs=2, metavar="PORT")
    parser.add_argument("--force", action="store_true", help="take ports that are in use")
    add_search_options(parser, seconds=10.0)


def add_search_options(parser: ArgumentParser, seconds: float) -> None:
    add, between = options.add_option, options.between
    parser.add_argument("--trex", required=True, type=Path, metavar="FOLDER", help="TRex's own")
    add(parser, "--seconds", "of one trial", seconds, type=between(0.5, 3600.0))
    parser.add_argument(
        "--max-rate",
        type=between(LEAST_RATE, 1e9),
        metavar="PPS",
        help="the first rate to try (default: what fills a link)",
    )
    add(parser, "--precision", "in per cent", 2.0, type=between(0.01, 50.0), metavar="PERCENT")
    latency = "of the latency stream, or 0 to measure no latency"
    add(parser, "--latency-pps", latency, 1000, type=between(0, 1_000_000), metavar="PPS")
    options.add_json_option(parser)


def run(arguments: Namespace) -> None:
    sending, receiving = arguments.ports
    if sending == receiving:
        raise RigError("--ports has to name two different ports")
    cases = [Case(arguments.role, arguments.fan_out, size) for size in arguments.size]
    api = load_library(arguments.trex)
    with connected(api, arguments.server, (sending, receiving), arguments.force) as trex:
        results = [measure(trex, case, arguments) for case in cases]
    report(results, arguments)


def measure(trex: Trex, case: Case, arguments: Namespace, gateway: Gateway | None = None) -> Result:
    """With `gateway`, its counters tell its own losses from TRex's."""

    def attempt(rate: float, latency_pps: int = 0) -> Trial:
        before = gateway.counters() if gateway else None
        trial = trex.trial(case, rate, arguments.seconds, latency_pps)
        if gateway and before:
            never_sent = trial.sent * case.fan_out - (gateway.counters() - before).sent
            trial = replace(trial, copies_lost_in_trex=trial.copies_lost - max(0, never_sent))
        options.progress(
            f"{case.name}: asked for {rate:.0f} packets/s, sent {trial.sent_rate:.0f},"
            f" lost {trial.copies_lost} copies"
        )
        return trial

    trex.answer_arp(case)
    trex.probe(case)
    found = search(attempt, arguments.max_rate or trex.line_rate(case), arguments.precision / 100)
    if not found.best:
        raise RigError(f"{case.name}: no rate down to {LEAST_RATE:.0f} packets/s passed")
    rate, loads = found.best.sent_rate, _LATENCY_LOADS if arguments.latency_pps else ()
    under_load = {load: attempt(rate * load / 100, arguments.latency_pps) for load in loads}
    return Result(case, found, rate, under_load)


def report(results: Sequence[Result], arguments: Namespace) -> None:
    if arguments.json:
        options.print_json(result.as_json() for result in results)
    else:
        options.print_table(_HEADINGS, (result.cells() for result in results))
        print("The highest rate with no loss, and at parts of it the latency in µs: p50/p99/max.")
