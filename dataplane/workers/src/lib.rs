//! Poll-mode workers on DPDK devices.
