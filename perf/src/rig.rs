//! Measuring a case: slices of the workers and of the bare loop in turn, and their medians.

use std::thread;
use std::time::{Duration, Instant};

use fanwire_packet::DropReason;
use fanwire_pipeline::Tables;
use fanwire_workers::{Workers, settle_on_core};
use hdrhistogram::Histogram;
use serde::Serialize;

use crate::bare_loop::{BareLoop, Payloads};
use crate::case::Scenario;
use crate::null_ports::NullPorts;
use crate::{Case, Error};

/// Often enough that a worker's queue of burst times does not overflow.
const COLLECT_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub slices: usize,
    pub slice: Duration,
}

impl Effort {
    pub const QUICK: Self = Self { slices: 5, slice: Duration::from_millis(100) };
    pub const FULL: Self = Self { slices: 9, slice: Duration::from_millis(200) };
}

#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    pub name: String,
    #[serde(flatten)]
    pub case: Case,
    pub copies_per_second: f64,
    /// The faster of copying and sharing.
    pub bare_loop_copies_per_second: f64,
    pub ratio: f64,
    pub burst_ns: BurstTimes,
    /// Output frames that were compared with what they should be.
    pub frames_checked: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct BurstTimes {
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

/// A process can open one.
pub struct Rig(NullPorts);

impl Rig {
    /// `core` is the worker's, by default the last one allowed.
    pub fn open(core: Option<usize>) -> Result<Self, Error> {
        let ports = NullPorts::open(core)?;
        ports.hardware.keep_off_workers_cores();
        Ok(Self(ports))
    }

    pub fn measure(&self, case: Case, effort: Effort) -> Result<Measurement, Error> {
        let name = case.to_string();
        let impossible = |cause| Error::Impossible { case: name.clone(), cause };
        let scenario = &*case.scenario().map_err(impossible)?;
        let tables = scenario.tables().map_err(impossible)?;
        self.0.set_input(scenario.input());
        let (mut ours, mut copied, mut shared) = (Vec::new(), Vec::new(), Vec::new());
        let (mut times, mut frames_checked) = (None::<Histogram<u64>>, 0);
        for _ in 0..effort.slices {
            self.0.take_samples();
            let (rate, slice_times) = self.run_workers(&case, &tables, effort.slice)?;
            ours.push(rate);
            times = Some(times.map_or_else(|| slice_times.clone(), |times| times + &slice_times));
            frames_checked += self.check_samples(&case, scenario)?;
            copied.push(self.run_bare_loop(&case, scenario, Payloads::Copied, effort.slice)?);
            shared.push(self.run_bare_loop(&case, scenario, Payloads::Shared, effort.slice)?);
        }
        let times = times.filter(|_| frames_checked > 0);
        let times = times.ok_or_else(|| wrong(&case, "no frame came out".into()))?;
        let at = |quantile| times.value_at_quantile(quantile);
        let (ours, bare) = (median(ours), median(copied).max(median(shared)));
        Ok(Measurement {
            name,
            case,
            copies_per_second: ours.round(),
            bare_loop_copies_per_second: bare.round(),
            ratio: ours / bare,
            burst_ns: BurstTimes { p50: at(0.5), p99: at(0.99), p999: at(0.999), max: times.max() },
            frames_checked,
        })
    }

    fn run_workers(
        &self,
        case: &Case,
        tables: &Tables,
        time: Duration,
    ) -> Result<(f64, Histogram<u64>), Error> {
        let mut workers = Workers::start(&self.0.hardware, tables.clone())?;
        let traffic = |workers: &Workers| {
            Vec::from_iter(tables.ports.iter().map(|(id, _)| workers.port_traffic(id)))
        };
        let sent =
            |workers: &Workers| traffic(workers).iter().map(|it| it.sent.packets).sum::<u64>();
        let (start, sent_before) = (Instant::now(), sent(&workers));
        while start.elapsed() < time {
            thread::sleep(COLLECT_EVERY);
            workers.collect_burst_times();
        }
        let rate = (sent(&workers) - sent_before) as f64 / start.elapsed().as_secs_f64();

        workers.stop();
        let traffic = traffic(&workers);
        let drops = traffic.iter().flat_map(|port| DropReason::ALL.iter().zip(port.drops));
        if let Some((reason, count)) = drops.into_iter().find(|(_, count)| *count > 0) {
            return Err(wrong(case, format!("{count} packets were dropped as {reason}")));
        }
        let owed =
            traffic.iter().map(|it| it.received.packets).sum::<u64>() * u64::from(case.fan_out);
        if sent(&workers) != owed {
            return Err(wrong(case, format!("{} copies were sent, of {owed}", sent(&workers))));
        }
        let times = workers.loads().next().map(|load| load.burst_times.clone());
        Ok((rate, times.ok_or_else(|| wrong(case, "no worker ran".into()))?))
    }

    fn check_samples(&self, case: &Case, scenario: &dyn Scenario) -> Result<usize, Error> {
        let samples = self.0.take_samples();
        match samples.iter().find(|frame| !case.is_right_output(scenario, frame)) {
            Some(frame) => Err(wrong(case, format!("this frame came out: {frame:02x?}"))),
            None => Ok(samples.len()),
        }
    }

    fn run_bare_loop(
        &self,
        case: &Case,
        scenario: &dyn Scenario,
        payloads: Payloads,
        time: Duration,
    ) -> Result<f64, Error> {
        let (hardware, (rx, tx)) = (&self.0.hardware, self.0.queues()?);
        let output = scenario.output(1, 0);
        let mut bare_loop = BareLoop {
            rx,
            tx,
            pool: hardware.copy_pool(),
            payload_start: scenario.input().len() - scenario.payload_bytes(),
            header: &output[..output.len() - scenario.payload_bytes()],
            fan_out: case.fan_out,
        };
        let run = move || {
            let _registration =
                settle_on_core(hardware.eal, hardware.cores[0]).map_err(Error::Ports)?;
            Ok(bare_loop.run(payloads, time))
        };
        thread::scope(|scope| scope.spawn(run).join())
            .unwrap_or_else(|it| std::panic::resume_unwind(it))
    }
}

fn wrong(case: &Case, fault: String) -> Error {
    Error::WrongOutput { case: case.to_string(), fault }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}
