//! Benchmarks of the real workers, each in turn with a bare loop on the same null ports.

mod bare_loop;
mod case;
mod feed;
mod null_ports;
mod rig;
mod slices;
mod statistics;

pub use case::{Case, Role, Workload};
pub use fanwire_packet::BitStringLength;
pub use rig::{BurstTimes, Effort, Forwarding, Measurement, Rig};
pub use statistics::geometric_mean;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Start(#[from] fanwire_workers::StartError),
    #[error("cannot set up the ports: {0}")]
    Ports(String),
    #[error("{case} cannot be measured: {cause}")]
    Impossible { case: String, cause: String },
    #[error("{case} forwarded wrongly, so its speed means nothing: {fault}")]
    WrongOutput { case: String, fault: String },
}

impl From<dpdk::Error> for Error {
    fn from(error: dpdk::Error) -> Self {
        Self::Ports(error.to_string())
    }
}
