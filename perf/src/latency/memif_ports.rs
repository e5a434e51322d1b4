//! Two memif links with both their ends in this process. Unlike null ports, they fill up.

use std::time::{Duration, Instant};
use std::{process, thread};

use dpdk::{RxQueue, TxQueue};
use fanwire_config::Hugepages;
use fanwire_workers::{Hardware, OpenDevice};

use crate::Error;
use crate::null_ports::{in_use, open_hardware};
use crate::slices::PATIENCE;

/// As many as a NIC's longest queue.
pub(super) const RING_FRAMES: usize = 4_096;

pub(super) struct MemifPorts {
    /// The generator's ends, of the input and of the output.
    far_ends: Vec<OpenDevice>,
    pub hardware: Hardware,
}

impl MemifPorts {
    pub(super) fn open(worker_core: usize) -> Result<Self, Error> {
        // An abstract socket, which leaves nothing behind.
        let socket = format!("fanwire-perf-{}-{:x}", process::id(), fastrand::u64(..));
        let end = |role: &str, id: u8| {
            let ring = RING_FRAMES.ilog2();
            format!("net_memif_{role}{id},role={role},id={id},socket={socket},rsize={ring}")
        };
        let ends = [end("server", 0), end("server", 1), end("client", 0), end("client", 1)];
        let mut hardware = open_hardware(vec![worker_core], Hugepages::Auto, ends)?;
        let start = Instant::now();
        while !hardware.devices.iter().all(|end| end.dpdk.link_is_up()) {
            if start.elapsed() > PATIENCE {
                return Err(Error::Ports("the memif links did not come up".into()));
            }
            thread::sleep(Duration::from_millis(2));
        }
        Ok(Self { far_ends: hardware.devices.split_off(2), hardware })
    }

    /// To the gateway's input, and from its output.
    pub(super) fn generator_queues(&self) -> Result<(TxQueue, RxQueue), Error> {
        self.far_ends[0].dpdk.tx_queue(0).zip(self.far_ends[1].dpdk.rx_queue(0)).ok_or_else(in_use)
    }
}
