"""Loads a Fanwire gateway with other projects' traffic generators."""

import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from rigs import RigError

# Each module has `add_arguments` and `run`, and its docstring is the command's help.
COMMANDS = {
    "testpmd": "rigs.testpmd.command",
    "trex": "rigs.trex.command",
    "trex-local": "rigs.trex.local",
    "config": "rigs.config_command",
    "peers": "rigs.peers.command",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="rig", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, path in COMMANDS.items():
        module = import_module(path)
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    # Unwinds as Ctrl-C does, so that children are stopped and their folders removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments.run(arguments)
    except (RigError, OSError) as error:
        print(f"rig: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
