"""The results as an SVG chart: a panel for each peer and size, and a pair of bars for each case."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes

from rigs.peers.results import Figure, Row

_FANWIRE_COLOR, _PEER_COLOR = "#1f6fb5", "#a3a9b0"
_BAR = 0.4
_PANEL_WIDTH, _CASE_HEIGHT, _TITLE_HEIGHT = 5.0, 0.36, 0.9


def write_chart(rows: Sequence[Row], path: Path) -> None:
    peers = list(dict.fromkeys(row.peer for row in rows))
    sizes = list(dict.fromkeys(row.case.size for row in rows))
    panels = [
        [[row for row in rows if (row.peer, row.case.size) == (peer, size)] for size in sizes]
        for peer in peers
    ]
    cases = [len(line[0]) for line in panels]
    inches = (_PANEL_WIDTH * len(sizes), _CASE_HEIGHT * sum(cases) + _TITLE_HEIGHT * len(peers))
    chart = matplotlib.figure.Figure(figsize=inches, layout="constrained")
    grid = chart.add_gridspec(len(peers), len(sizes), height_ratios=cases)
    for y, line in enumerate(panels):
        for x, panel in enumerate(line):
            _draw(chart.add_subplot(grid[y, x]), panel)
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fanwire"}):
        chart.savefig(path, format="svg", metadata={"Date": None})


def _draw(axes: Axes, rows: Sequence[Row]) -> None:
    first = rows[0]
    _bars(axes, [row.fanwire for row in rows], -_BAR / 2, "fanwire", _FANWIRE_COLOR)
    if theirs := [row.theirs for row in rows if row.theirs]:
        _bars(axes, theirs, _BAR / 2, first.peer, _PEER_COLOR)
    for y, row in enumerate(rows):
        if row.theirs:
            end = (max(row.fanwire.most, row.theirs.most) / 1e6, y)
            axes.annotate(f"{row.ratio:.2f}x", end, (5, -3), textcoords="offset points")
    axes.set_yticks(range(len(rows)), [f"{row.case.role} x{row.case.fan_out}" for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.15)
    axes.set_title(f"{first.case.size} bytes, {first.ports}", loc="left")
    axes.set_xlabel("Million copies a second on one core")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)


def _bars(axes: Axes, figures: Sequence[Figure], offset: float, name: str, color: str) -> None:
    """A bar is the median, and its whiskers the least and the most."""
    rates = [each.copies_per_second / 1e6 for each in figures]
    below = [(each.copies_per_second - each.least) / 1e6 for each in figures]
    above = [(each.most - each.copies_per_second) / 1e6 for each in figures]
    places = [y + offset for y in range(len(figures))]
    axes.barh(places, rates, _BAR, xerr=[below, above], label=name, color=color)
