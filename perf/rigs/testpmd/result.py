"""What a run's counters say about the rate, the loss and the bottleneck."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from rigs.case import Case
from rigs.config import Json

# A ring that refuses less than this share of its frames is full only when a core is held up.
_OVERFLOWING = 0.01


@dataclass(frozen=True)
class Result:
    case: Case
    link: str
    on_hugepages: bool
    # For each slice: packets into the input link, and copies out of the output link.
    packet_rates: list[int]
    copy_rates: list[int]
    # Over all slices: what testpmd tried to send, what the input link took, and what came back.
    offered: int
    sent: int
    received: int
    drops: Counter[str]
    # By the gateway's count, frames that it read and copies that the output link took.
    gateway_received: int
    gateway_sent: int

    @property
    def expected(self) -> int:
        return self.sent * self.case.fan_out

    @property
    def lost(self) -> int:
        return max(0, self.expected - self.received)

    @property
    def lost_at(self) -> dict[str, int]:
        """The gateway's drop reasons, and what either link took and did not deliver."""
        places = Counter(
            input_link=self.sent - self.gateway_received,
            output_link=self.gateway_sent - self.received,
        )
        return dict((places + self.drops).most_common())

    @property
    def limit(self) -> str:
        if self.drops["tx_full"] > _OVERFLOWING * self.expected:
            return "testpmd-receiving"
        if self.offered - self.sent > _OVERFLOWING * self.offered:
            return "gateway"
        return "testpmd-sending"

    def as_json(self) -> Json:
        return {
            "name": self.case.name,
            "role": self.case.role,
            "fan_out": self.case.fan_out,
            "size": self.case.size,
            "link": self.link,
            "hugepages": self.on_hugepages,
            "packets_per_second": median(self.packet_rates),
            "copies_per_second": median(self.copy_rates),
            "copies_per_second_by_slice": self.copy_rates,
            "packets_offered": self.offered,
            "packets_sent": self.sent,
            "copies_received": self.received,
            "copies_lost": self.lost,
            "lost_at": self.lost_at,
            "limit": self.limit,
        }

    HEADINGS = ("case", "link", "m packets/s", "m copies/s", "lost", "limit", "lost at")

    def cells(self) -> list[str]:
        rates = [rate / 1e6 for rate in self.copy_rates]
        return [
            self.case.name,
            self.link,
            f"{median(self.packet_rates) / 1e6:.2f}",
            f"{median(rates):.2f} ({min(rates):.2f}-{max(rates):.2f})",
            f"{100 * self.lost / self.expected:.3g}%" if self.lost else "0",
            self.limit,
            ", ".join(f"{place} {count}" for place, count in self.lost_at.items()) or "-",
        ]
