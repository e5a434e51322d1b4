"""Measures Fanwire beside VPP, Open vSwitch and the kernel. See docs/peers.md."""
