"""Child processes that end with the block that started them."""

import ctypes
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from rigs import RigError

Arguments = Sequence[str | Path]

libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1


def run(arguments: Arguments, timeout: float = 30) -> str:
    """Runs a short command, and returns its standard output."""
    command = shlex.join(map(str, arguments))
    try:
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RigError(f"cannot run {command}: {error}") from error
    if done.returncode != 0:
        raise RigError(f"{command} failed: {done.stderr.strip()}")
    return done.stdout


class Process:
    """A child whose output goes to `log`. Use it in a `with`."""

    def __init__(
        self, arguments: Arguments, log: Path, cwd: Path | None = None, name: str | None = None
    ) -> None:
        self.name, self.log = name or Path(arguments[0]).name, log
        with log.open("wb") as output:
            try:
                self._child = subprocess.Popen(
                    arguments,
                    cwd=cwd,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    bufsize=0,
                    start_new_session=True,
                    # A child that polls would keep its core for ever if this process were killed.
                    preexec_fn=lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
                )
            except OSError as error:
                raise RigError(f"cannot start {arguments[0]}: {error.strerror}") from error
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def send(self, line: str) -> None:
        """Writes a line to its standard input."""
        assert self._child.stdin
        try:
            os.write(self._child.stdin.fileno(), f"{line}\n".encode())
        except BrokenPipeError as error:
            raise self._failure("stopped reading") from error

    def check_running(self) -> None:
        if self._child.poll() is not None:
            raise self._failure(f"ended with status {self._child.returncode}")

    def wait_until(self, what: str, condition: Callable[[], object], timeout: float = 30) -> None:
        """Fails with the end of the log if the child ends first, or the time runs out."""
        deadline = time.monotonic() + timeout
        while not condition():
            self.check_running()
            if time.monotonic() > deadline:
                raise self._failure(f"ran for {timeout:g} s of waiting until {what}")
            time.sleep(0.01)

    def stop(self) -> None:
        self._child.terminate()
        try:
            self._child.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _failure(self, what: str) -> RigError:
        last_lines = "".join(f"\n  {line}" for line in self.output().splitlines()[-15:])
        return RigError(f"{self.name} {what}{last_lines}")
