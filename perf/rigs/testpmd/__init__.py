"""Loads a gateway with `dpdk-testpmd`."""
