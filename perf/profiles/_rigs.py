"""Finds the `rigs` package for the profiles. TRex puts only this folder on the path."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from rigs.case import Role
from rigs.trex.profile import Profile

__all__ = ["Profile", "Role"]
