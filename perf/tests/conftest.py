import os
import tempfile
from pathlib import Path

import pytest

from rigs.host import enter_private_network


@pytest.fixture(scope="session")
def fanwire():
    """The binary under test."""
    return Path(os.environ.get("FANWIRE", Path(__file__).parents[2] / "target/debug/fanwire"))


@pytest.fixture
def private_network():
    enter_private_network()


@pytest.fixture
def folder():
    """Unlike `tmp_path`, short enough for a socket's path."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
