"""A TRex profile: BIER packets with all 256 bits set."""

from _rigs import Profile, Role


def register() -> Profile:
    return Profile(Role.TRANSIT)
