//! Raw bindings to the system's DPDK.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(unnecessary_transmutes, unsafe_op_in_unsafe_fn, clippy::all)]

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
