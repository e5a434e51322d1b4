//! Benchmarks of the real workers, each in turn with a bare loop on the same null ports.

mod bare_loop;
mod case;
mod null_ports;
mod rig;

pub use case::{Case, Role};
pub use fanwire_packet::BitStringLength;
pub use rig::{BurstTimes, Effort, Measurement, Rig};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Start(#[from] fanwire_workers::StartError),
    #[error("cannot set up the null ports: {0}")]
    Ports(String),
    #[error("{case} cannot be measured: {cause}")]
    Impossible { case: String, cause: String },
    #[error("{case} forwarded wrongly, so its speed means nothing: {fault}")]
    WrongOutput { case: String, fault: String },
}
