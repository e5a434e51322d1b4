"""From the generator's reports to the figures that are printed."""

import pytest

from rigs.case import Case, Role
from rigs.peers import output
from rigs.peers.generator import Report
from rigs.peers.links import Ports
from rigs.peers.results import Figure, Row, Summary, summarize


def report(millions, idle=0.5, lost=0):
    """Half a second at that rate. Another 1000 copies came afterwards."""
    copies = int(millions * 500_000)
    return Report(0.5, idle / 2, copies, copies + 1000 + lost, copies + 1000, lost, 0, [])


def row(role, size, ours, theirs, peer="vpp"):
    figures = [Figure.of([report(rate)]) for rate in (ours, theirs) if rate]
    return Row(Case(role, 1, size), Ports.MEMIF, peer, *figures)


def test_a_figure_is_the_median_of_the_starts():
    figure = Figure.of([report(9, idle=0.3), report(2, idle=0.9), report(10, idle=0.05)])
    assert (figure.copies_per_second, figure.least, figure.most) == (9e6, 2e6, 10e6)
    assert (figure.generator_idle, figure.generator_bound, figure.lost) == (0.3, False, 0)
    assert figure.starts == [9e6, 2e6, 10e6]


def test_loss_is_a_share_of_all_that_was_owed():
    assert Figure.of([report(0.002, lost=1000), report(0.002)]).lost == 1000 / 5000


def test_each_peer_and_size_has_its_own_mean():
    rows = [
        row(Role.TRANSIT, 64, 16, 2),
        row(Role.EGRESS, 64, 1, 2),
        row(Role.INGRESS, 64, 5, None),
        row(Role.TRANSIT, 1344, 3, 2),
        row(Role.VXLAN, 64, 6, 2, peer="ovs"),
    ]
    assert summarize(rows) == [
        Summary("vpp", 64, 2, pytest.approx(2), 0.5, "egress-x1-64B"),
        Summary("vpp", 1344, 1, pytest.approx(1.5), 1.5, "transit-x1-1344B"),
        Summary("ovs", 64, 1, pytest.approx(3), 3, "vxlan-x1-64B"),
    ]


def test_the_table_shows_a_busy_generator_and_loss():
    ours = Figure.of([report(30, idle=0.02), report(32, idle=0.04)])
    theirs = Figure.of([report(10, lost=50_515)])
    busy = Row(Case(Role.TRANSIT, 4), Ports.MEMIF, "vpp", ours, theirs)
    assert output.cells(busy)[4:] == [
        *("31.00 (30.00-32.00)", "3%*"),
        *("vpp", "10.00 (10.00-10.00) lost 1%", "50%", "3.10"),
    ]
    assert any("bottleneck" in line for line in output.notes([busy]))
    assert not any("bottleneck" in line for line in output.notes([row(Role.EGRESS, 64, 1, 2)]))


def test_fanwire_alone_has_no_ratio():
    alone = row(Role.EGRESS, 64, 5, None)
    assert len(output.cells(alone)) == len(output.HEADINGS)
    results = output.as_json([alone])
    assert [(case["peer"], case["ratio"]) for case in results["cases"]] == [(None, None)]
    assert results["summaries"] == []
