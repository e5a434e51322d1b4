//! The highest rate with no loss, and delays: one worker, and a generator on another core.

mod generator;
mod memif_ports;
mod search;
mod trial;

use std::thread;
use std::time::Duration;

use fanwire_config::Idle;
use fanwire_workers::settle_on_core;
use hdrhistogram::Histogram;
use serde::Serialize;

use self::generator::Generator;
use self::memif_ports::MemifPorts;
pub use self::search::NoLoss;
pub use self::trial::Limit;
use self::trial::{Schedule, Trial};
use crate::rig::choose_cores;
use crate::slices::Contender;
use crate::statistics::histogram;
use crate::{BurstTimes, Case, Error, Workload};

/// In nanoseconds.
pub type Percentiles = BurstTimes;

const LOADS_PERCENT: [u32; 3] = [10, 50, 90];
/// In copies a second. Any machine manages it.
const FIRST_RATE: f64 = 50_000.0;
/// Long enough for a worker's sleeps to reach their longest. Random, so as not to keep step with them.
const SILENCE_MICROSECONDS: std::ops::Range<u64> = 8_000..12_000;

#[derive(Clone, Copy, Debug)]
pub struct Trials {
    pub length: Duration,
    /// At each load, and at most at each rate of the search.
    pub count: usize,
    /// For each way to idle.
    pub silences: usize,
}

impl Trials {
    pub const QUICK: Self = Self { length: Duration::from_millis(20), count: 5, silences: 20 };
    pub const FULL: Self = Self { length: Duration::from_millis(50), count: 15, silences: 200 };
}

#[derive(Clone, Debug, Serialize)]
pub struct Latency {
    pub name: String,
    #[serde(flatten)]
    pub case: Case,
    pub flows: u32,
    pub no_loss: NoLoss,
    pub loads: Vec<Load>,
    pub first_packet_ns: FirstPacket,
    pub frames_checked: usize,
}

/// All the trials at one rate. None is left out.
#[derive(Clone, Debug, Serialize)]
pub struct Load {
    /// Of the highest rate with no loss.
    pub percent: u32,
    pub packets_per_second: f64,
    pub packets: usize,
    /// Packets that lack a copy, and so have no times.
    pub lost: usize,
    /// From when a packet was due until its last copy arrived.
    pub latency_ns: Percentiles,
    /// From a packet's first copy to its last.
    pub copy_spread_ns: Percentiles,
    /// The part of the latency before the generator sent the packet.
    pub generator_lag_ns: Percentiles,
}

/// The latency of a packet after silence, by the gateway's `idle`.
#[derive(Clone, Debug, Serialize)]
pub struct FirstPacket {
    pub sleep: Percentiles,
    pub poll: Percentiles,
}

/// A process can open this or a [`crate::Rig`], once.
pub struct LatencyRig {
    ports: MemifPorts,
    generator_core: usize,
}

impl LatencyRig {
    /// `core` is the worker's, by default the last one allowed.
    pub fn open(core: Option<usize>) -> Result<Self, Error> {
        let cores = choose_cores(core, 2)?;
        Ok(Self { ports: MemifPorts::open(cores[0])?, generator_core: cores[1] })
    }

    pub fn measure(&mut self, workload: Workload, trials: Trials) -> Result<Latency, Error> {
        if workload.workers != 1 {
            return Err(workload.impossible("latency is measured with one worker".into()));
        }
        let (mut contender, core) = (Contender::new(workload)?, self.generator_core);
        let ports = &mut self.ports;
        thread::scope(|scope| {
            let generator = scope.spawn(|| {
                let _registration =
                    settle_on_core(ports.hardware.eal, core).map_err(Error::Ports)?;
                measure(ports, &mut contender, trials)
            });
            generator.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn measure(
    ports: &mut MemifPorts,
    contender: &mut Contender,
    trials: Trials,
) -> Result<Latency, Error> {
    let workload @ Workload { case, flows, .. } = contender.workload;
    let sleep = after_silence(&mut Generator::start(ports, contender, Idle::Sleep)?, trials)?;
    let mut generator = Generator::start(ports, contender, Idle::Poll)?;
    let poll = after_silence(&mut generator, trials)?;

    let attempt = |rate| Ok(generator.offer(Schedule::steady(rate, trials.length))?.outcome());
    let no_loss = search::no_loss(FIRST_RATE, case.fan_out, trials.count, attempt)?;
    let no_loss = no_loss.ok_or_else(|| workload.impossible("every trial lost packets".into()))?;
    let loads = LOADS_PERCENT.map(|percent| at_load(&mut generator, &no_loss, percent, trials));
    drop(generator);
    Ok(Latency {
        name: workload.to_string(),
        case,
        flows,
        no_loss,
        loads: loads.into_iter().collect::<Result<_, _>>()?,
        first_packet_ns: FirstPacket { sleep, poll },
        frames_checked: contender.frames_checked()?,
    })
}

fn after_silence(generator: &mut Generator, trials: Trials) -> Result<Percentiles, Error> {
    let mut times = Times::new();
    for _ in 0..trials.silences {
        let silence = Duration::from_micros(fastrand::u64(SILENCE_MICROSECONDS));
        times.add(generator.offer(Schedule::one_after(silence))?);
    }
    Ok((&times.latency).into())
}

fn at_load(
    generator: &mut Generator,
    no_loss: &NoLoss,
    percent: u32,
    trials: Trials,
) -> Result<Load, Error> {
    let rate = no_loss.packets_per_second * f64::from(percent) / 100.0;
    let (schedule, mut times) = (Schedule::steady(rate, trials.length), Times::new());
    for _ in 0..trials.count {
        times.add(generator.offer(schedule)?);
    }
    let packets = schedule.packets * trials.count;
    Ok(Load {
        percent,
        packets_per_second: rate.round(),
        packets,
        lost: packets - times.latency.len() as usize,
        latency_ns: (&times.latency).into(),
        copy_spread_ns: (&times.copy_spread).into(),
        generator_lag_ns: (&times.generator_lag).into(),
    })
}

struct Times {
    latency: Histogram<u64>,
    copy_spread: Histogram<u64>,
    generator_lag: Histogram<u64>,
}

impl Times {
    fn new() -> Self {
        Self { latency: histogram(), copy_spread: histogram(), generator_lag: histogram() }
    }

    fn add(&mut self, trial: &Trial) {
        for packet in trial.delivered() {
            self.latency += packet.last_copy - packet.due;
            self.copy_spread += packet.last_copy - packet.first_copy;
            self.generator_lag += packet.sent - packet.due;
        }
    }
}
