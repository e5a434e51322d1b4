//! Two null ports. The driver neither fills nor keeps frames, so callbacks do, for every contender.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use dpdk::{Mbuf, Outgoing};
use fanwire_config::{Dataplane, Device, Idle};
use fanwire_packet::copy_bytes;
use fanwire_workers::{DeviceSpec, Hardware};

use crate::Error;

pub(crate) const INPUT: &str = "vdev:net_null0";
pub(crate) const OUTPUT: &str = "vdev:net_null1,no-rx=1";
/// Room for the longest packet behind the longest BitString.
pub(crate) const MTU: u16 = 2_100;

/// A prime, so that the samples move through a batch and through the receivers.
const SAMPLE_ONE_BATCH_IN: usize = 1_009;
const MAX_SAMPLES: usize = 4_096;

pub(crate) struct NullPorts {
    pub hardware: Hardware,
    input: Arc<Mutex<Vec<u8>>>,
    samples: Arc<Mutex<Vec<Vec<u8>>>>,
    /// Brings the next sample forward, so that even a slow slice is checked.
    has_no_samples: Arc<AtomicBool>,
}

impl NullPorts {
    pub(crate) fn open(core: Option<usize>) -> Result<Self, Error> {
        let settings =
            Dataplane { cores: Vec::from_iter(core), idle: Idle::Poll, ..Default::default() };
        let specs = [INPUT, OUTPUT].map(|device| DeviceSpec {
            device: Device::Vdev(device.trim_start_matches("vdev:").into()),
            mtu: MTU,
            queues: None,
            macs: Vec::new(),
            is_underlay: false,
        });
        let hardware = Hardware::open(&settings, &specs)?;
        let ports = Self {
            hardware,
            input: Arc::default(),
            samples: Arc::default(),
            has_no_samples: Arc::default(),
        };

        let input = Arc::clone(&ports.input);
        let fill = move |burst: &mut [Mbuf]| {
            let frame = lock(&input);
            for room in burst.iter_mut().filter_map(|mbuf| mbuf.resize(frame.len())) {
                copy_bytes(room, &frame);
            }
        };
        let (samples, mut batches) = (Arc::clone(&ports.samples), 0);
        let has_none = Arc::clone(&ports.has_no_samples);
        let sample = move |batch: &[Outgoing]| {
            batches += 1;
            let is_due = batches % SAMPLE_ONE_BATCH_IN == 0 || has_none.load(Relaxed);
            if is_due && !batch.is_empty() {
                has_none.store(false, Relaxed);
                let mut samples = lock(&samples);
                if samples.len() < MAX_SAMPLES {
                    samples.push(batch[batches % batch.len()].to_vec());
                }
            }
        };
        let (mut rx, mut tx) = ports.queues()?;
        let added = rx.on_receive(fill).and_then(|()| tx.on_transmit(sample));
        added.map_err(|error| Error::Ports(error.to_string()))?;
        Ok(ports)
    }

    pub(crate) fn queues(&self) -> Result<(dpdk::RxQueue, dpdk::TxQueue), Error> {
        let devices = &self.hardware.devices;
        let queues = devices[0].dpdk.rx_queue(0).zip(devices[1].dpdk.tx_queue(0));
        queues.ok_or_else(|| Error::Ports("their queues are in use".into()))
    }

    pub(crate) fn set_input(&self, frame: Vec<u8>) {
        *lock(&self.input) = frame;
    }

    pub(crate) fn take_samples(&self) -> Vec<Vec<u8>> {
        self.has_no_samples.store(true, Relaxed);
        std::mem::take(&mut lock(&self.samples))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
