import pytest

from rigs.cli import main
from rigs.trex.search import Latency, Trial, search


def bench(gateway, trex=float("inf")):
    """Trials of one second between a gateway and a TRex with these capacities."""

    def attempt(rate):
        sent = min(rate, trex)
        return Trial(rate, sent, int(sent), copies_lost=int(max(0, sent - gateway)))

    return attempt


@pytest.mark.parametrize("capacity", [700, 123_456, 9_900_000])
def test_the_search_ends_just_below_the_first_loss(capacity):
    found = search(bench(capacity), max_rate=1e7, precision=0.01)
    assert 0.99 * capacity <= found.best.rate < capacity + 1
    assert found.limit == "loss"
    assert len(found.trials) < 25


def test_a_gateway_that_takes_the_highest_rate_needs_one_trial():
    found = search(bench(2e7), max_rate=1e7, precision=0.01)
    assert (found.best.rate, found.limit, len(found.trials)) == (1e7, "max-rate", 1)


def test_a_rate_that_trex_did_not_reach_is_not_credited():
    found = search(bench(2e7, trex=1e6), max_rate=1e7, precision=0.01)
    assert (found.best.sent_rate, found.limit) == (1e6, "trex-sending")


def test_a_gateway_that_always_loses_has_no_rate():
    assert search(bench(0), max_rate=1e7, precision=0.01).best is None


def test_a_loss_is_trexs_only_if_the_gateway_sent_every_copy():
    failures = [Trial(1e3, 1e3, 1000, 8, copies_lost_in_trex=n).failure for n in (8, 7, None)]
    assert failures == ["trex-receiving", "loss", "loss"]


def test_percentiles_count_the_copies_below_trexs_first_bucket():
    assert Latency.from_histogram({20: 30, 300: 2}, 100, 350) == Latency(100, 10, 400, 350)
    assert Latency.from_histogram({90: 999, 2000: 1}, 1000, 2100) == Latency(1000, 100, 100, 2100)


def test_a_folder_without_trex_is_refused(folder, capsys):
    assert main(["trex-local", "--trex", str(folder)]) == 1
    assert "is not TRex's folder" in capsys.readouterr().err
