"""A TRex profile: plain multicast from a sender on an access port."""

from _rigs import Profile, Role


def register() -> Profile:
    return Profile(Role.INGRESS)
