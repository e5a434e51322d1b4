//! Whole networks of real routers, on a virtual clock.

mod many_groups;
mod seeds;
