"""The options and the output that commands have in common."""

import json
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from rigs.case import FAN_OUTS, SIZES, Case, Role
from rigs.gateway import RELEASE_BINARY
from rigs.host import default_cores

Number = TypeVar("Number", int, float)


def between(least: Number, most: Number) -> Callable[[str], Number]:
    """An argument's type: a number of the same kind as its bounds."""

    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value <= most:
            raise ArgumentTypeError(f"{text} is not between {least} and {most}")
        return value

    return number


def role(text: str) -> Role:
    if text not in list(Role):
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(Role)}")
    return Role(text)


def own_core(text: str) -> int:
    if int(text) not in (allowed := os.sched_getaffinity(0)):
        raise ArgumentTypeError(f"this process may use only the cores {sorted(allowed)}")
    return int(text)


fan_out, size = between(FAN_OUTS[0], FAN_OUTS[-1]), between(SIZES[0], SIZES[-1])


def add_option(parser: ArgumentParser, name: str, meaning: str, default: Any, **rest: Any) -> None:
    """Its help ends with its default. It takes several values if the default is a list."""
    several = isinstance(default, list)
    shown = " ".join(map(str, default)) if several else default
    rest = ({"nargs": "+"} if several else {}) | rest
    parser.add_argument(name, default=default, help=f"{meaning} (default: {shown})", **rest)


def add_case_options(parser: ArgumentParser) -> None:
    """For commands that start their own gateways, and so can run many cases."""
    add_option(parser, "--role", "the gateway's roles", list(Role), type=role)
    add_option(parser, "--fan-out", "copies of each packet", [4], type=fan_out, metavar="N")
    add_size_option(parser)


def add_gateway_case_options(parser: ArgumentParser) -> None:
    """For commands about one gateway of the user's."""
    parser.add_argument("--role", required=True, type=role, help=f"one of {', '.join(Role)}")
    add_option(parser, "--fan-out", "copies of each packet", 4, type=fan_out, metavar="N")


def add_size_option(parser: ArgumentParser) -> None:
    add_option(parser, "--size", "of the inner IP packet", [64], type=size, metavar="BYTES")


def cases(arguments: Namespace) -> list[Case]:
    return [Case(*each) for each in product(arguments.role, arguments.fan_out, arguments.size)]


def add_fanwire_option(parser: ArgumentParser) -> None:
    add_option(
        parser, "--fanwire", "the gateway's binary", RELEASE_BINARY, type=Path, metavar="PATH"
    )


def add_core_options(parser: ArgumentParser) -> None:
    generator, gateway = default_cores()
    add_option(
        parser, "--generator-core", "the generator's", generator, type=own_core, metavar="CORE"
    )
    add_option(parser, "--gateway-core", "the gateway's", gateway, type=own_core, metavar="CORE")


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def progress(line: str) -> None:
    print(line, file=sys.stderr)


def print_json(cases: Iterable[object]) -> None:
    print(json.dumps({"cases": list(cases)}, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [[heading.upper() for heading in headings], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
