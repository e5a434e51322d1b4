//! One seed's story: a random network, a storm, the calm after it, and the verdict.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use fanwire_listeners::Filter;
use fastrand::Rng;

use crate::verdict::{Allowance, Probe};
use crate::{LanPlan, Network, Plan, RouterPlan, Weather};

const ANY_SOURCE: [Ipv4Addr; 2] = [Ipv4Addr::new(239, 1, 1, 1), Ipv4Addr::new(239, 1, 1, 2)];
const SOURCE_SPECIFIC: Ipv4Addr = Ipv4Addr::new(232, 1, 1, 1);
const GROUPS: [Ipv4Addr; 3] = [ANY_SOURCE[0], ANY_SOURCE[1], SOURCE_SPECIFIC];
const SENDERS: usize = 3;

/// Longer than a hold time and a round of CSNPs, and than a query and a membership interval.
const SETTLE: Duration = Duration::from_secs(40);
/// Longer than the queries that follow a leave.
const ANSWER: Duration = Duration::from_secs(3);
const FLIGHT: Duration = Duration::from_millis(100);

pub struct Scenario {
    pub network: Network,
    /// The routers' files, and all that has been done to them.
    pub story: Vec<String>,
    senders: [usize; SENDERS],
    started: Instant,
    rng: Rng,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = random_plan(&mut rng);
        let story = (0..plan.routers.len()).map(|router| plan.file_of(router));
        let story = story.chain(plan.links().filter(|it| it.0 < it.1).map(|it| format!("{it:?}")));
        let story = story.collect();
        let network = Network::start(plan, rng.u64(..));
        let senders = [(); SENDERS].map(|()| rng.usize(..network.hosts().len()));
        Self { started: network.now(), network, story, senders, rng }
    }

    /// Panics if a settled network loses, repeats or misdirects a datagram.
    pub fn run(&mut self) {
        (0..2 * self.network.hosts().len()).for_each(|_| self.change_a_filter());
        self.storm();
        self.network.pass(SETTLE);
        self.probe(Allowance::NewSource, ANSWER);
        self.probe(Allowance::Nothing, FLIGHT);
        // With no loss, a change must not wait for the next general query.
        (0..4).for_each(|_| self.change_a_filter());
        self.network.pass(ANSWER);
        self.probe(Allowance::RecentLeaves, FLIGHT);
    }

    /// Some of its damage stays, so the network may settle in several parts.
    fn storm(&mut self) {
        self.set_weather();
        for _ in 0..self.rng.usize(10..40) {
            // From within one batch of LSPs to past a hold time.
            let longest = self.pick([5, 5, 100, 100, 1_000, 1_000, 1_000, 8_000]);
            self.network.pass(Duration::from_micros(self.rng.u64(..longest * 1_000)));
            let router = self.rng.usize(..self.network.plan.routers.len());
            match self.rng.u8(..20) {
                0..5 => self.change_a_filter(),
                5..9 => self.send(),
                9..11 => self.reload(router),
                11..13 => self.restart(router),
                13 => self.stop(router),
                14 => self.cut_a_link(),
                15 => self.partition(),
                16..18 => self.repair(),
                18 => self.crash_a_host(),
                _ => self.set_weather(),
            }
        }
        if self.rng.bool() {
            self.repair();
        }
        self.network.weather = Weather::default();
        self.tell("the storm ends".into());
    }

    /// Every sender sends once to every group.
    fn probe(&mut self, allowance: Allowance, wait: Duration) {
        self.tell(format!("probes allow for {allowance:?}"));
        let streams = self.senders.into_iter().flat_map(|it| GROUPS.map(|group| (it, group)));
        let probes = Vec::from_iter(streams.map(|(sender, group)| Probe {
            sender,
            group,
            number: self.network.send(sender, group),
        }));
        self.network.pass(wait);
        for probe in probes {
            if let Err(fault) = probe.judge(&self.network, allowance) {
                let (from, group) = (self.network.hosts()[probe.sender].address, probe.group);
                panic!("{from} to {group}: {fault}: {:?}", self.network.journeys()[probe.number]);
            }
        }
    }

    fn change_a_filter(&mut self) {
        let (host, group) = (self.rng.usize(..self.network.hosts().len()), self.pick(GROUPS));
        let addresses = self.senders.map(|sender| self.network.hosts()[sender].address);
        let some = addresses.into_iter().filter(|_| self.rng.bool()).collect();
        let filter = match self.rng.u8(..4) {
            0 => Filter::default(),
            1 if group != SOURCE_SPECIFIC => Filter::Exclude(BTreeSet::new()),
            2 if group != SOURCE_SPECIFIC => Filter::Exclude(some),
            _ => Filter::Include(some),
        };
        self.network.listen(host, [group], &filter);
        self.tell(format!("{} wants {filter:?} of {group}", self.network.hosts()[host].address));
    }

    fn crash_a_host(&mut self) {
        let host = self.rng.usize(..self.network.hosts().len());
        self.network.crash_host(host);
        self.tell(format!("{} crashes", self.network.hosts()[host].address));
    }

    fn send(&mut self) {
        let (sender, group) = (self.pick(self.senders), self.pick(GROUPS));
        self.network.send(sender, group);
        self.tell(format!("{} sends to {group}", self.network.hosts()[sender].address));
    }

    fn reload(&mut self, router: usize) {
        draw_live_keys(&mut self.network.plan.routers[router], &mut self.rng);
        self.network.reload(router);
        self.tell(format!("r{router} reloads {}", self.network.plan.file_of(router)));
    }

    fn restart(&mut self, router: usize) {
        self.network.restart(router);
        self.tell(format!("r{router} starts afresh"));
    }

    fn stop(&mut self, router: usize) {
        self.network.stop(router);
        self.tell(format!("r{router} stops"));
    }

    /// In one direction only.
    fn cut_a_link(&mut self) {
        let ends = Vec::from_iter(self.network.plan.links().map(|(near, _)| near));
        let end = ends[self.rng.usize(..ends.len())];
        self.network.cut.insert(end);
        self.tell(format!("{end:?} is cut"));
    }

    fn partition(&mut self) {
        let sides = Vec::from_iter(self.network.plan.routers.iter().map(|_| self.rng.bool()));
        let across =
            self.network.plan.links().filter(|it| sides[it.0.router] != sides[it.1.router]);
        self.network.cut.extend(across.map(|(near, _)| near));
        self.tell(format!("the routers part: {sides:?}"));
    }

    fn repair(&mut self) {
        self.network.cut.clear();
        self.tell("every link is mended".into());
        for router in 0..self.network.plan.routers.len() {
            if !self.network.is_running(router) {
                self.restart(router);
            }
        }
    }

    fn set_weather(&mut self) {
        self.network.weather = Weather {
            loss_percent: self.pick([0, 5, 20, 50]),
            repeat_percent: self.pick([0, 10]),
            jitter: Duration::from_millis(self.pick([0, 2, 50, 500])),
        };
        self.tell(format!("{:?}", self.network.weather));
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn tell(&mut self, what: String) {
        let seconds = (self.network.now() - self.started).as_secs_f64();
        self.story.push(format!("{seconds:7.3} s  {what}"));
    }
}

fn random_plan(rng: &mut Rng) -> Plan {
    let mut plan = Plan::mesh(rng.usize(2..=6), rng.usize(..=3), rng);
    plan.encapsulation = if rng.bool() { "mpls" } else { "ethernet" };
    plan.bitstring_length = if rng.bool() { 64 } else { 256 };
    plan.id_step = if rng.bool() { 1 } else { rng.usize(2..150) };
    for (index, router) in plan.routers.iter_mut().enumerate() {
        // The first two always have hosts.
        let lans = rng.usize(usize::from(index < 2)..=2);
        let lans = (0..lans).map(|_| LanPlan { hosts: rng.usize(1..=2), ..LanPlan::default() });
        router.lans = lans.collect();
        draw_live_keys(router, rng);
    }
    plan
}

fn draw_live_keys(router: &mut RouterPlan, rng: &mut Rng) {
    router.is_eager = rng.bool();
    router.hello_seconds = rng.u32(2..=4);
    // A sender of the storm is forgotten before the probes, or is not.
    router.source_timeout_seconds = if rng.bool() { 10 } else { 210 };
    // Few values, so that paths tie.
    router.cores.iter_mut().for_each(|(_, metric)| *metric = 10 * rng.u32(1..=3));
    for lan in &mut router.lans {
        lan.members = ANY_SOURCE.into_iter().filter(|_| rng.u8(..8) == 0).collect();
        lan.query_seconds = rng.u32(6..=10);
        lan.fast_leave = lan.hosts == 1 && rng.bool();
    }
}
