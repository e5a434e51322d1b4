"""What every forwarder in the comparison has to offer."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from rigs import wire
from rigs.case import Case, Role
from rigs.peers.generator import Generator
from rigs.peers.links import Links
from rigs.process import Process


@dataclass(frozen=True)
class Cores:
    # Also has every thread of a forwarder but the one that forwards.
    generator: int
    forwarder: int


@dataclass(frozen=True)
class Running:
    # The kernel has none.
    process: Process | None = None
    when_linked: Callable[[], None] = lambda: None
    before_load: Callable[[Generator], None] = lambda _: None


@dataclass(frozen=True)
class Contender:
    name: str
    # Plays the case at any size, on one core.
    run: Callable[[Case, Links, Cores], AbstractContextManager[Running]]
    version: str
    length_code: int = wire.LENGTH_CODE
    # Fields of its copies that may differ from Fanwire's, by their names in `rigs.check`.
    differs_in: Mapping[Role, Collection[str]] = field(default_factory=dict)
