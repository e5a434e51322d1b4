//! Following flows across gateways, for `fanwire explain` and the live map.

mod flow;
mod redact;
mod survey;
mod way;

pub use flow::explain;
pub use survey::Survey;
pub use way::{Subject, Way};
