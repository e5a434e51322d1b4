//! The querier, driven through its public interface on a clock that jumps between deadlines.

mod election;
mod fast_leave;
mod limits;
mod model;
mod queries;
mod rig;
mod state_table;
mod wire;
