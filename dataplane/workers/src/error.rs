//! Why a data plane did not start, each in a sentence.

use fanwire_config::Device;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "core {core} is not one that this process may use; choose `dataplane.cores` from {allowed:?}"
    )]
    CoreNotAllowed { core: usize, allowed: Vec<usize> },
    #[error("no permission to open {device}: {remedy}")]
    NoPermission { device: Device, remedy: &'static str },
    #[error("no such device as {device}: {remedy}")]
    NoSuchDevice { device: Device, remedy: String },
    #[error(
        "too little memory: {needed} MiB of hugepages are needed and {free} MiB are free; reserve \
         more through /proc/sys/vm/nr_hugepages, or set `dataplane.hugepages: none`"
    )]
    TooFewHugepages { needed: usize, free: usize },
    #[error(
        "too little memory for {needed} MiB of packet buffers; free some, raise this process's \
         limit, or use a smaller `mtu` or fewer cores ({cause})"
    )]
    TooLittleMemory { needed: usize, cause: dpdk::Error },
    #[error("too many queues: {device} offers {offered}, not {wanted}; lower the port's `queues`")]
    TooManyQueues { device: Device, wanted: u16, offered: u16 },
    #[error(
        "too many queues: {name} receives on {queues}, and workers would read only {wanted}; list \
         more `dataplane.cores`, or run `ethtool -L {name} combined {wanted}` (on a veth, `rx`)"
    )]
    UnreadQueues { name: String, queues: u16, wanted: u16 },
    #[error("{device} carries an MTU of {offered} at most, not {wanted}; lower the port's `mtu`")]
    MtuTooLarge { device: Device, wanted: u16, offered: u16 },
    #[error("{device} did not start; --verbose shows DPDK's whole log ({cause})")]
    Device { device: Device, cause: dpdk::Error },
    #[error("DPDK did not start; --verbose shows its whole log ({0})")]
    Dpdk(dpdk::Error),
    #[error("cannot start a worker on core {core}: {cause}")]
    Worker { core: usize, cause: String },
}
