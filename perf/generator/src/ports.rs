//! The two devices, and their buffers.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arrayvec::ArrayVec;
use dpdk::{Device, DeviceSettings, Eal, Mbuf, Mempool, PoolSettings, ProbedDevice};
use dpdk::{RxQueue, TxQueue};

use crate::protocol::Frame;
use crate::window::BURST;

const DESCRIPTORS: u16 = 2048;
const MTU: u16 = 1500;
const LINK_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Ports {
    pub to_forwarder: TxQueue,
    pub from_forwarder: RxQueue,
    from_neighbors: TxQueue,
    devices: [Device; 2],
    pool: Mempool,
}

impl Ports {
    pub fn open(eal: Eal, send: &str, receive: &str) -> Result<Self> {
        let pool = PoolSettings {
            name: "generator".into(),
            // Two queues on each of two devices, and as much again for the cache and the frames.
            buffers: 8 * u32::from(DESCRIPTORS),
            frame_bytes: 2048,
            cache: 512,
            for_dma: false,
        };
        let pool = Mempool::create(eal, &pool)?;
        let settings = DeviceSettings {
            queues: 1,
            mtu: MTU,
            descriptors: DESCRIPTORS,
            receive_pool: pool,
            hash_udp_ports: false,
            promiscuous: true,
        };
        let open = |arguments: &str| {
            let started = ProbedDevice::create(eal, arguments).and_then(|it| it.start(&settings));
            started.with_context(|| arguments.to_owned())
        };
        let (send, receive) = (open(send)?, open(receive)?);
        const NO_QUEUE: &str = "a device has no queue";
        Ok(Self {
            to_forwarder: send.tx_queue(0).context(NO_QUEUE)?,
            from_forwarder: receive.rx_queue(0).context(NO_QUEUE)?,
            from_neighbors: receive.tx_queue(0).context(NO_QUEUE)?,
            devices: [send, receive],
            pool,
        })
    }

    pub fn connect(&mut self) -> Result<()> {
        let start = Instant::now();
        while !self.devices.iter().all(Device::link_is_up) {
            ensure!(start.elapsed() < LINK_TIMEOUT, "a link is still down after {LINK_TIMEOUT:?}");
            thread::sleep(Duration::from_millis(2));
        }
        // A memif client offers its buffers only when it polls.
        self.from_forwarder.receive(&mut ArrayVec::<_, BURST>::new());
        Ok(())
    }

    pub fn announce(&mut self, frames: &[Frame]) -> Result<()> {
        for frame in frames {
            let mut one = ArrayVec::from([self.buffer(frame)?.into()]);
            self.from_neighbors.transmit(&mut one);
            ensure!(one.is_empty(), "the receiving port refused to send");
        }
        Ok(())
    }

    pub fn buffer(&self, Frame(bytes): &Frame) -> Result<Mbuf> {
        let mut buffer = self.pool.allocate().context("no buffer is free")?;
        buffer.resize(bytes.len()).context("the frame is too long")?.copy_from_slice(bytes);
        Ok(buffer)
    }
}
