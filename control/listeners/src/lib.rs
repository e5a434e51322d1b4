//! The multicast querier, without sockets or clocks.
