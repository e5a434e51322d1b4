"""From the generator's reports to medians, ratios and their means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from rigs.case import Case
from rigs.peers.generator import Report
from rigs.peers.links import Ports

# A generator with less idle time than this may have set the pace.
LEAST_IDLE = 0.1


@dataclass(frozen=True)
class Figure:
    """One contender in one case. Rates are copies a second."""

    copies_per_second: float
    least: float
    most: float
    generator_idle: float
    generator_bound: bool
    # The share of all the copies that were owed.
    lost: float
    starts: Sequence[float]

    @staticmethod
    def of(reports: Sequence[Report]) -> "Figure":
        rates = [each.rate for each in reports]
        idle = median(each.idle_seconds / each.seconds for each in reports)
        lost = sum(each.lost for each in reports)
        owed = lost + sum(each.received for each in reports)
        return Figure(
            median(rates), min(rates), max(rates), idle, idle < LEAST_IDLE, lost / owed, rates
        )


@dataclass(frozen=True)
class Row:
    case: Case
    ports: Ports
    peer: str
    fanwire: Figure
    # None if Fanwire ran alone.
    theirs: Figure | None = None

    @property
    def ratio(self) -> float | None:
        if self.theirs is None:
            return None
        return self.fanwire.copies_per_second / self.theirs.copies_per_second


@dataclass(frozen=True)
class Summary:
    """Of the ratios to one peer at one size."""

    peer: str
    size: int
    cases: int
    geometric_mean: float
    least_ratio: float
    least_case: str


def summarize(rows: Sequence[Row]) -> list[Summary]:
    groups: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.ratio is not None:
            groups[row.peer, row.case.size][row.case.name] = row.ratio
    summaries = []
    for (peer, size), ratios in groups.items():
        least, name = min((ratio, name) for name, ratio in ratios.items())
        summaries.append(
            Summary(peer, size, len(ratios), geometric_mean(ratios.values()), least, name)
        )
    return summaries
