"""Writes the files of a gateway that forwards a TRex profile between your own devices."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rigs import options
from rigs.case import Case
from rigs.config import write_gateway_files


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="for the files, the socket and the state")
    options.add_gateway_case_options(parser)
    for name, meaning in ("--input", "that gets the load"), ("--output", "that sends the copies"):
        parser.add_argument(name, required=True, metavar="DEVICE", help=f"the `device:` {meaning}")
    parser.add_argument(
        "--cores", nargs="+", type=int, default=[], help="the workers' (default: the last)"
    )


def run(arguments: Namespace) -> None:
    arguments.folder.mkdir(parents=True, exist_ok=True)
    case, devices = Case(arguments.role, arguments.fan_out), (arguments.input, arguments.output)
    print(write_gateway_files(case, arguments.folder, devices, arguments.cores))
