//! What a network is made of, and each router's configuration file.

use std::net::Ipv4Addr;

use fanwire_packet::PortId;
use fastrand::Rng;

/// Each LAN has a /28 of 198.18.0.0/16.
const MAX_LANS_PER_ROUTER: usize = 2;
const FIRST_LAN: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const FIRST_PREFIX: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);

/// An access port, and the hosts on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lan {
    pub router: usize,
    pub index: usize,
}

impl Lan {
    /// The router has number 1.
    pub fn address(self, number: usize) -> Ipv4Addr {
        let subnet = self.router * MAX_LANS_PER_ROUTER + self.index;
        Ipv4Addr::from_bits(FIRST_LAN.to_bits() + (subnet * 16 + number) as u32)
    }
}

/// One end of a link. `core` counts the router's core ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    pub router: usize,
    pub core: usize,
}

#[derive(Clone, Debug)]
pub struct LanPlan {
    pub hosts: usize,
    /// Groups with a static member.
    pub members: Vec<Ipv4Addr>,
    pub query_seconds: u32,
    pub fast_leave: bool,
}

impl Default for LanPlan {
    fn default() -> Self {
        Self { hosts: 1, members: Vec::new(), query_seconds: 125, fast_leave: false }
    }
}

#[derive(Clone, Debug)]
pub struct RouterPlan {
    /// With none the router is only transit, and has no BFR-id.
    pub lans: Vec<LanPlan>,
    /// For each core port, the far end and the metric to it.
    pub cores: Vec<(End, u32)>,
    pub is_eager: bool,
    pub hello_seconds: u32,
    pub source_timeout_seconds: u32,
}

impl RouterPlan {
    /// The core ports come first, and then the LANs.
    pub(crate) fn lan_port(&self, index: usize) -> PortId {
        PortId((self.cores.len() + index) as u16)
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub routers: Vec<RouterPlan>,
    pub encapsulation: &'static str,
    pub bitstring_length: usize,
    /// From one router's BFR-id to the next's. A wide one spreads few routers over several sets.
    pub id_step: usize,
}

impl Plan {
    /// Each router has one LAN with one host, and the default timers.
    pub fn line(routers: usize) -> Self {
        let mut plan = Self::unlinked(routers);
        (1..routers).for_each(|router| plan.link(router - 1, router));
        plan
    }

    /// A random tree, and further links that close loops or run in parallel.
    pub fn mesh(routers: usize, further_links: usize, rng: &mut Rng) -> Self {
        let mut plan = Self::unlinked(routers);
        (1..routers).for_each(|router| plan.link(rng.usize(..router), router));
        for _ in 0..further_links {
            let one = rng.usize(..routers);
            plan.link(one, (one + rng.usize(1..routers)) % routers);
        }
        plan
    }

    fn unlinked(routers: usize) -> Self {
        let router = RouterPlan {
            lans: vec![LanPlan::default()],
            cores: Vec::new(),
            is_eager: true,
            hello_seconds: 3,
            source_timeout_seconds: 210,
        };
        let routers = vec![router; routers];
        Self { routers, encapsulation: "mpls", bitstring_length: 256, id_step: 1 }
    }

    fn link(&mut self, one: usize, other: usize) {
        let [near, far] =
            [one, other].map(|router| End { router, core: self.routers[router].cores.len() });
        self.routers[one].cores.push((far, 10));
        self.routers[other].cores.push((near, 10));
    }

    pub fn lans(&self) -> impl Iterator<Item = (Lan, &LanPlan)> {
        self.routers.iter().enumerate().flat_map(|(router, plan)| {
            plan.lans.iter().enumerate().map(move |(index, lan)| (Lan { router, index }, lan))
        })
    }

    /// Every link, once from each end.
    pub fn links(&self) -> impl Iterator<Item = (End, End)> {
        self.routers.iter().enumerate().flat_map(|(router, plan)| {
            plan.cores.iter().enumerate().map(move |(core, (far, _))| (End { router, core }, *far))
        })
    }

    pub(crate) fn file_of(&self, router: usize) -> String {
        let Self { encapsulation, bitstring_length, id_step, .. } = self;
        let RouterPlan { lans, cores, is_eager, hello_seconds, source_timeout_seconds } =
            &self.routers[router];
        let cores = cores.iter().enumerate().map(|(core, (_, metric))| {
            format!(
                "{{name: c{core}, role: core, device: 'tap:c{core}', mtu: 1600, metric: {metric}}}"
            )
        });
        let access = lans.iter().enumerate().map(|(index, it)| it.port(Lan { router, index }));
        let ports = Vec::from_iter(cores.chain(access)).join(",\n  ");
        let number = router + 1;
        let id = if lans.is_empty() { "null".into() } else { (number * id_step).to_string() };
        let prefix = Ipv4Addr::from_bits(FIRST_PREFIX.to_bits() + router as u32);
        let joins = if *is_eager { "eager" } else { "on-query" };
        // Labels differ between routers, so that using one's own for a neighbour's shows.
        format!(
            "{{version: 1, kind: gateway, name: r{router}, ports: [\n  {ports}],\n  \
             isis: {{net: 49.0001.0000.0000.{number:04x}.00, hello: {hello_seconds}s}},\n  \
             bier: {{bfr-id: {id}, prefix: {prefix}, encapsulation: {encapsulation}, \
             bitstring-length: {bitstring_length}, first-label: {number}00, \
             membership: {{joins: {joins}, source-timeout: {source_timeout_seconds}s}}}}}}"
        )
    }
}

impl LanPlan {
    /// Its limits are out of the way, so that one host can fill its router's LSPs.
    fn port(&self, lan: Lan) -> String {
        let Self { members, query_seconds, fast_leave, .. } = self;
        let (index, address) = (lan.index, lan.address(1));
        format!(
            "{{name: l{index}, role: access, device: 'tap:l{index}', address: {address}/28, \
             members: {members:?}, limits: {{groups: 65536, new-per-second: 65536}}, \
             querier: {{interval: {query_seconds}s, response: 2s, fast-leave: {fast_leave}}}}}"
        )
    }
}
