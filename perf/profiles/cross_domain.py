"""A TRex profile: VXLAN from a multicast gateway, and the other regions' ARP replies."""

from _rigs import Profile, Role


def register() -> Profile:
    return Profile(Role.CROSS_DOMAIN)
