"""A TRex profile: BIER packets with only the gateway's own bit set."""

from _rigs import Profile, Role


def register() -> Profile:
    return Profile(Role.EGRESS)
