"""The search for the highest rate with no loss (RFC 2544 §26.1), and what a trial shows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

# Packets a second. A gateway that loses some of so few is not short of time.
LEAST_RATE = 100.0
# The share of a trial's packets that TRex has to get out in time for the trial to count.
_KEPT_UP = 0.97


@dataclass(frozen=True)
class Latency:
    """In microseconds, over all copies. A percentile is the top of TRex's bucket for it."""

    copies: int
    p50_us: int
    p99_us: int
    max_us: float

    @staticmethod
    def from_histogram(buckets: Mapping[int, int], copies: int, max_us: float) -> "Latency":
        """TRex's buckets start at 10, 20 ... 100, 200 ..., and it leaves out what is below 10."""

        def percentile(share: float) -> int:
            slower = 0
            for start in sorted(buckets, reverse=True):
                slower += buckets[start]
                if slower > (1 - share) * copies:
                    return start + int(10 ** (len(str(start)) - 1))
            return 10

        return Latency(copies, percentile(0.5), percentile(0.99), max_us)


@dataclass(frozen=True)
class Trial:
    # Packets a second: what was asked for, and what TRex achieved.
    rate: float
    sent_rate: float
    sent: int
    # Against the fan-out times what was sent. A stray frame can make a surplus, which is no loss.
    copies_lost: int
    latency: Latency | None = None
    # Only where the gateway's counters are at hand.
    copies_lost_in_trex: int | None = None

    @property
    def failure(self) -> str | None:
        if self.copies_lost:
            return "trex-receiving" if self.copies_lost == self.copies_lost_in_trex else "loss"
        return "trex-sending" if self.sent_rate < _KEPT_UP * self.rate else None


@dataclass(frozen=True)
class Search:
    trials: list[Trial]

    @property
    def best(self) -> Trial | None:
        passed = [trial for trial in self.trials if not trial.failure]
        return max(passed, key=lambda trial: trial.rate, default=None)

    @property
    def limit(self) -> str:
        """Why the next higher rate failed."""
        failures = sorted((trial.rate, trial.failure) for trial in self.trials if trial.failure)
        return failures[0][1] if failures else "max-rate"


def search(attempt: Callable[[float], Trial], max_rate: float, precision: float) -> Search:
    """Bisects until the rates that passed and failed differ by the share `precision`."""
    trials: list[Trial] = []
    passed, failed, rate = 0.0, max_rate, max_rate
    while failed - passed > precision * failed and rate >= LEAST_RATE:
        trials.append(attempt(rate))
        if trials[-1].failure:
            failed = rate
        else:
            passed = rate
        rate = (passed + failed) / 2
    return Search(trials)
