"""A TRex profile: VXLAN from one VTEP, and the member VTEPs' ARP replies."""

from _rigs import Profile, Role


def register() -> Profile:
    return Profile(Role.VXLAN)
