"""The results as a table's cells, and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from rigs.peers.results import LEAST_IDLE, Figure, Row, summarize

HEADINGS = ("role", "fan-out", "bytes", "ports", "fanwire", "idle", "peer", "", "idle", "ratio")


def cells(row: Row) -> list[str]:
    case = [row.case.role, str(row.case.fan_out), str(row.case.size), row.ports]
    theirs = [row.peer, *_figure(row.theirs), f"{row.ratio:.2f}"] if row.theirs else ["-"] * 4
    return [*case, *_figure(row.fanwire), *theirs]


def _figure(figure: Figure) -> list[str]:
    rate = (
        f"{figure.copies_per_second / 1e6:.2f} ({figure.least / 1e6:.2f}-{figure.most / 1e6:.2f})"
    )
    lost = f" lost {100 * figure.lost:.2g}%" if figure.lost else ""
    return [rate + lost, f"{figure.generator_idle:.0%}" + "*" * figure.generator_bound]


def notes(rows: Sequence[Row]) -> list[str]:
    """What follows the table."""
    lines = ["Millions of copies a second: median (least-most). IDLE is the generator's idle time."]
    if any(each and each.generator_bound for row in rows for each in (row.fanwire, row.theirs)):
        lines.append(f"* Under {LEAST_IDLE:.0%}: the generator may have been the bottleneck.")
    return lines + [
        f"Against {each.peer} at {each.size} bytes: geometric mean {each.geometric_mean:.2f} "
        f"of {each.cases}, least {each.least_ratio:.2f} in {each.least_case}."
        for each in summarize(rows)
    ]


def as_json(rows: Sequence[Row]) -> dict[str, object]:
    cases = [
        {
            "name": row.case.name,
            "role": row.case.role,
            "fan_out": row.case.fan_out,
            "size": row.case.size,
            "ports": row.ports,
            "fanwire": asdict(row.fanwire),
            "peer": {"name": row.peer} | asdict(row.theirs) if row.theirs else None,
            "ratio": row.ratio,
        }
        for row in rows
    ]
    return {"cases": cases, "summaries": [asdict(each) for each in summarize(rows)]}
