"""The closed-loop generator, and the comparison's command, against real forwarders."""

import json
from dataclasses import replace

import pytest

from rigs import RigError, cli
from rigs.case import Case, Role
from rigs.host import default_cores
from rigs.peers import fanwire as gateway
from rigs.peers.contender import Cores
from rigs.peers.links import Ports
from rigs.peers.measure import Bench, Match

TRANSIT = Case(Role.TRANSIT, 4)
# A busy machine may keep a gateway waiting for long. No load that loses nothing waits this out.
PATIENCE = 10


@pytest.fixture
def generator(fanwire):
    return fanwire.with_name("fanwire-generator")


@pytest.fixture
def bench(generator):
    return Bench(
        generator, Cores(*default_cores()), hugepages=False, seconds=0.3, patience=PATIENCE
    )


def test_it_counts_what_the_gateway_forwards_and_drops(bench, fanwire):
    with bench.start(gateway.contender(fanwire), Ports.MEMIF, TRANSIT) as (_, generator):
        longer = replace(TRANSIT, size=65)
        whole = generator.load([TRANSIT, longer], 0.1, PATIENCE)
        assert whole.sent > 0
        assert (whole.received, whole.lost, whole.others) == (4 * whole.sent, 0, 0)
        assert whole.received_in_time <= whole.received
        assert 0 <= whole.idle_seconds <= whole.seconds
        copies = {case.copy(each) for case in (TRANSIT, longer) for each in case.receivers}
        assert set(whole.samples) == copies

        # A core port takes no plain multicast.
        dropped = generator.load([Case(Role.INGRESS, 4)], 0.1, patience=0.02)
        assert dropped.sent > 0
        assert (dropped.received, dropped.lost, dropped.samples) == (0, 4 * dropped.sent, [])


@pytest.mark.parametrize(
    ("ports", "case"),
    [
        (Ports.MEMIF, Case(Role.INGRESS, 16, 1344)),
        (Ports.MEMIF, Case(Role.EGRESS)),
        (Ports.VHOST, Case(Role.VXLAN, 4)),
    ],
)
def test_a_gateway_passes_the_check(bench, fanwire, ports, case):
    [row] = bench.compare([Match("none", ports, [gateway.contender(fanwire)], [case])], starts=1)
    assert (row.case, row.fanwire.lost, row.ratio) == (case, 0, None)


def test_wrong_copies_fail_the_run(bench, fanwire):
    honest = gateway.contender(fanwire)
    # An ingress writes RFC 8296's code, whatever its contender claims.
    lying = replace(honest, length_code=2)
    with pytest.raises(RigError, match=r"fanwire on memif: .* bier\.length-code is 0x3, not 0x2"):
        bench.compare([Match("none", Ports.MEMIF, [lying], [Case(Role.INGRESS)])], starts=1)


def test_the_command_compares_with_the_kernel(fanwire, generator, folder, capsys):
    paths = [f"--fanwire={fanwire}", f"--generator={generator}", f"--svg={folder}/chart.svg"]
    brief = ["--fan-out=4", "--starts=1", "--seconds=0.3", "--mixed", "--json"]
    assert cli.main(["peers", "--peer=kernel", *paths, *brief]) == 0
    results = json.loads(capsys.readouterr().out)
    assert [case["name"] for case in results["cases"]] == ["vxlan-x4-64B", "vxlan-x4-1344B"]
    for case, summary in zip(results["cases"], results["summaries"], strict=True):
        rates = [case[side]["copies_per_second"] for side in ("fanwire", "peer")]
        assert (case["ports"], case["peer"]["name"]) == ("veth", "kernel")
        assert case["ratio"] == summary["least_ratio"] == rates[0] / rates[1]
    assert "1344 bytes, veth" in (folder / "chart.svg").read_text()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--role=transit", "no chosen peer plays those roles"),
        ("--generator=/absent", "give its path with --generator"),
        ("--svg=/absent/chart.svg", "there is no folder /absent"),
    ],
)
def test_a_run_that_cannot_work_is_refused(fanwire, generator, capsys, option, message):
    paths = [f"--fanwire={fanwire}", f"--generator={generator}"]
    assert cli.main(["peers", "--peer=kernel", *paths, option]) == 1
    assert message in capsys.readouterr().err
