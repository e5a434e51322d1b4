//! The closed loop. It sends prebuilt buffers again and again, and reads no copy but the samples.

use std::collections::BTreeSet;
use std::mem;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arrayvec::ArrayVec;
use dpdk::{Mbuf, Outgoing, SharedMbuf};
use fastrand::Rng;

use crate::ports::Ports;
use crate::protocol::{Frame, Load, Report};
use crate::window::{BURST, Window};

/// The frames lie in this many buffers, so that the forwarder does not read one address for ever.
const BUFFERS: usize = 256;
/// Of each frame: enough that chance misses none of them.
const SAMPLES_FOR_EACH_NEIGHBOR: u32 = 64;

pub fn run(ports: &mut Ports, load: &Load) -> Result<Report> {
    let mut window = Window::new(load.window, load.fan_out).context("the window is too narrow")?;
    let duration = Duration::from_millis(load.milliseconds.into());
    let patience = Duration::from_millis(load.patience_milliseconds.into());
    let mut source = Source::new(ports, &load.frames)?;
    let mut sink = Sink::new(load, duration);

    let start = Instant::now();
    let [mut now, mut last_progress, mut idle] = [Duration::ZERO; 3];
    while now < duration {
        let received = sink.receive(ports, now);
        window.received += received;
        let sent = source.send(ports, window.next_burst());
        window.sent += sent;

        let before = mem::replace(&mut now, start.elapsed());
        if received + sent > 0 {
            last_progress = now;
        } else {
            idle += now - before;
            if now - last_progress > patience {
                window.write_off();
                last_progress = now;
            }
        }
    }
    let received_in_time = window.received;
    while window.lost() > 0 && start.elapsed() < now + patience {
        window.received += sink.receive(ports, now);
    }
    Ok(Report {
        seconds: now.as_secs_f64(),
        idle_seconds: idle.as_secs_f64(),
        received_in_time,
        sent: window.sent,
        received: window.received,
        lost: window.lost(),
        others: sink.others,
        samples: sink.samples.into_iter().map(Frame).collect(),
    })
}

struct Source {
    buffers: Vec<SharedMbuf>,
    next: usize,
}

impl Source {
    fn new(ports: &Ports, frames: &[Frame]) -> Result<Self> {
        ensure!((1..=BUFFERS).contains(&frames.len()), "a load has 1 to {BUFFERS} frames");
        let share = |frame| ports.buffer(frame)?.share().ok().context("a new buffer is chained");
        let buffers = frames.iter().cycle().take(BUFFERS).map(share).collect::<Result<_>>()?;
        Ok(Self { buffers, next: 0 })
    }

    /// Returns how many frames the device took.
    fn send(&mut self, ports: &mut Ports, frames: usize) -> u64 {
        if frames == 0 {
            return 0;
        }
        let mut burst = ArrayVec::<Outgoing, BURST>::new();
        for _ in 0..frames {
            burst.extend(self.buffers[self.next].repeat());
            self.next = (self.next + 1) % BUFFERS;
        }
        let offered = burst.len();
        ports.to_forwarder.transmit(&mut burst);
        (offered - burst.len()) as u64
    }
}

struct Sink {
    copy_bytes: RangeInclusive<usize>,
    others: u64,
    samples: BTreeSet<Vec<u8>>,
    sample_interval: Duration,
    next_sample: Duration,
    /// A fixed place in a burst would keep meeting the same neighbour.
    random: Rng,
}

impl Sink {
    fn new(load: &Load, duration: Duration) -> Self {
        let samples = SAMPLES_FOR_EACH_NEIGHBOR * u32::from(load.fan_out.get());
        let samples = samples * load.frames.len() as u32;
        Self {
            copy_bytes: load.copy_bytes.clone(),
            others: 0,
            samples: BTreeSet::new(),
            sample_interval: duration / samples,
            next_sample: Duration::ZERO,
            random: Rng::with_seed(0),
        }
    }

    /// Returns how many copies came.
    fn receive(&mut self, ports: &mut Ports, now: Duration) -> u64 {
        let mut burst = ArrayVec::<Mbuf, BURST>::new();
        ports.from_forwarder.receive(&mut burst);
        let is_copy = |frame: &&Mbuf| self.copy_bytes.contains(&frame.len());
        let copies = burst.iter().filter(is_copy).count();
        self.others += (burst.len() - copies) as u64;
        // After a pause, the samples that are overdue are spread over several bursts.
        for _ in 0..copies {
            if self.next_sample > now {
                break;
            }
            let sample = burst.iter().filter(is_copy).nth(self.random.usize(..copies));
            self.samples.extend(sample.map(|copy| copy.to_vec()));
            self.next_sample += self.sample_interval;
        }
        dpdk::free_all(&mut burst);
        copies as u64
    }
}
