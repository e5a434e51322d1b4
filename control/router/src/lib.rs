//! A gateway's control logic, without sockets or clocks.
