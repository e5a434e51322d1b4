//! The engine's inputs and outputs, and the order in which its parts run.

mod topology;
mod update;
mod views;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fanwire_packet::{DropReason, MacAddr, PortId};

pub use topology::NodeView;
pub use views::{AdjacencyView, LspView};

use crate::alarm::TimedAlarms;
use crate::circuit::Circuit;
use crate::database::Database;
use crate::flooding::Flooding;
use crate::membership::Membership;
use crate::origin::Origin;
use crate::pdu::{ALL_INTERMEDIATE_SYSTEMS, Level, Pdu};
use crate::routes::Routing;
use crate::spf::Link;
use crate::{Alarm, CircuitConfig, Config, Entry, EntryKind, SpaceFull, SystemId};

/// The least time between two runs of SPF. The first after a quiet spell does not wait.
const SPF_GAP: Duration = Duration::from_millis(50);
/// How long an alarm outlasts the last event that raised it.
const ALARM_HOLD: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// The PDU has neither an Ethernet nor an LLC header.
    Send {
        port: PortId,
        destination: MacAddr,
        pdu: Vec<u8>,
    },
    Adjacency {
        port: PortId,
        system_id: SystemId,
        up: bool,
    },
    /// [`Isis::routes`] or [`Isis::alarms`] differ. It precedes the entries that come or go with a
    /// route.
    RoutesChanged,
    /// A change to the set of entries in another router's live fragments. That set counts as empty
    /// while the router is not in [`Isis::routes`]. Of changes made together, additions come first.
    Entry {
        router: SystemId,
        entry: Entry,
        present: bool,
    },
}

pub struct Isis {
    config: Config,
    circuits: Vec<Circuit>,
    origin: Origin,
    database: Database,
    membership: Membership,
    routing: Routing,
    routes_are_stale: bool,
    next_spf: Instant,
    spf_runs: u64,
    alarms: TimedAlarms,
    actions: VecDeque<Action>,
    /// Nothing is due before this.
    deadline: Instant,
    rng: fastrand::Rng,
}

impl Isis {
    pub fn new(config: Config, now: Instant) -> Self {
        let database = Database::new(config.system_id, config.bier.codes);
        Self {
            circuits: config.circuits.iter().map(|each| Circuit::new(each.clone(), now)).collect(),
            origin: Origin::new(&config, now),
            membership: Membership::new(config.bier),
            routing: Routing::compute(&config, Vec::new(), database.nodes()),
            database,
            routes_are_stale: false,
            next_spf: now,
            spf_runs: 0,
            alarms: TimedAlarms::default(),
            actions: VecDeque::from([Action::RoutesChanged]),
            deadline: now,
            rng: fastrand::Rng::with_seed(config.seed),
            config,
        }
    }

    /// Takes new metrics and addresses for the same circuits, in the same order. Adjacencies stay.
    pub fn reconfigure(&mut self, now: Instant, hello: Duration, circuits: Vec<CircuitConfig>) {
        let is_new_hello = std::mem::replace(&mut self.config.hello, hello) != hello;
        for (index, (circuit, new)) in self.circuits.iter_mut().zip(circuits).enumerate() {
            if circuit.config.metric != new.metric {
                self.origin.circuit_changed(now, index);
                self.routes_are_stale = true;
            }
            // The neighbour has to learn a longer hold time before the shorter one runs out.
            if is_new_hello || circuit.config.addresses != new.addresses {
                circuit.hurry_hellos(now);
            }
            (circuit.config.metric, circuit.config.addresses) = (new.metric, new.addresses);
        }
        self.run(now);
    }

    /// The port now leads somewhere else, so its adjacency ends without waiting for the hold time.
    pub fn forget_neighbor(&mut self, now: Instant, port: PortId) {
        let Some(index) = self.circuits.iter().position(|it| it.port() == port) else { return };
        let link = self.circuits[index].link();
        self.circuits[index].end_adjacency(now);
        self.follow_link(now, index, link);
        self.run(now);
    }

    /// Takes a PDU without its Ethernet and LLC headers, and does all that is due because of it.
    pub fn handle_pdu(
        &mut self,
        now: Instant,
        port: PortId,
        from: MacAddr,
        pdu: &[u8],
    ) -> Result<(), DropReason> {
        let circuit = self.circuits.iter().position(|circuit| circuit.port() == port);
        let circuit = circuit.ok_or(DropReason::WrongPortRole)?;
        let link = self.circuits[circuit].link();
        let neighbor = link.filter(|link| link.mac == from).map(|link| link.neighbor);
        let outcome = match Pdu::decode(pdu)? {
            Pdu::Hello(hello) => {
                self.circuits[circuit].receive_hello(now, self.config.system_id, from, &hello)?;
                self.follow_link(now, circuit, link);
                Ok(())
            }
            Pdu::Lsp(lsp) if lsp.level != Level::Two => Err(DropReason::IsisMismatch),
            Pdu::Snp(snp) if snp.level != Level::Two => Err(DropReason::IsisMismatch),
            Pdu::Lsp(lsp) if neighbor.is_some() => self.receive_lsp(now, circuit, &lsp),
            Pdu::Snp(snp) if neighbor == Some(snp.source.system) => {
                self.receive_snp(now, circuit, &snp)
            }
            Pdu::Lsp(_) | Pdu::Snp(_) => Err(DropReason::IsisNoAdjacency),
        };
        self.run(now);
        outcome
    }

    /// One comparison when nothing is due.
    pub fn handle_timeout(&mut self, now: Instant) {
        if now >= self.deadline {
            self.run(now);
        }
    }

    pub fn next_deadline(&self) -> Instant {
        self.deadline
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Adds an entry to our LSPs, unless it is there. A join and a leave for one channel and VNI
    /// replace each other. A new query or join may evict leaves, and a new leave evicts nothing.
    ///
    /// The LSP goes out from [`Self::handle_timeout`]: at once after a quiet spell, and otherwise
    /// within 5 ms.
    pub fn advertise(&mut self, now: Instant, entry: Entry) -> Result<(), SpaceFull> {
        let outcome = self.origin.advertise(now, entry);
        if outcome.is_err() && entry.kind != EntryKind::Leave {
            let detail =
                "this router's 256 LSP fragments are full; new queries and joins are refused";
            self.raise("lsp_space_full", detail.to_owned(), now + ALARM_HOLD);
        }
        self.advance_deadline();
        outcome
    }

    /// Takes an entry out of our LSPs, if it is there.
    pub fn withdraw(&mut self, now: Instant, entry: Entry) {
        self.origin.withdraw(now, entry);
        self.advance_deadline();
    }

    fn run(&mut self, now: Instant) {
        for circuit in 0..self.circuits.len() {
            let link = self.circuits[circuit].link();
            self.circuits[circuit].expire_adjacency(now);
            self.follow_link(now, circuit, link);
        }
        self.issue_own_lsps(now);
        while let Some(purge) = self.database.next_expired(now) {
            self.install_built(now, &purge);
        }
        self.transmit(now);
        if self.routes_are_stale && now >= self.next_spf {
            self.run_spf(now);
        }
        if self.alarms.expire(now) {
            self.actions.push_back(Action::RoutesChanged);
        }
        let circuits = self.circuits.iter().map(|circuit| circuit.next_deadline(now));
        let others =
            [self.database.next_deadline(), self.routes_are_stale.then_some(self.next_spf)];
        let next = circuits.chain(others.into_iter().flatten()).min();
        self.deadline = next.unwrap_or(now + ALARM_HOLD);
        self.advance_deadline();
    }

    /// Takes account of the timers that a change to our entries can set.
    fn advance_deadline(&mut self) {
        let timers = [self.origin.next_deadline(), self.alarms.next_deadline()];
        self.deadline = timers.into_iter().flatten().fold(self.deadline, Instant::min);
    }

    /// Acts on whatever has become of a circuit's adjacency.
    fn follow_link(&mut self, now: Instant, index: usize, before: Option<Link>) {
        let circuit = &mut self.circuits[index];
        let after = circuit.link();
        self.routes_are_stale |= before != after;
        let (before, after) = (before.map(|link| link.neighbor), after.map(|link| link.neighbor));
        if before == after {
            return;
        }
        let (port, max_pdu_len) = (circuit.port(), circuit.config.max_pdu_len());
        let action = |up| move |system_id| Action::Adjacency { port, system_id, up };
        self.actions.extend(before.map(action(false)).into_iter().chain(after.map(action(true))));
        circuit.flooding =
            after.map(|_| Flooding::new(now, self.config.system_id, max_pdu_len, &self.database));
        self.origin.circuit_changed(now, index);
    }

    /// The hello goes first, since it may be what makes the neighbour accept the rest.
    fn transmit(&mut self, now: Instant) {
        for circuit in &mut self.circuits {
            let port = circuit.port();
            let send = |pdu| Action::Send { port, destination: ALL_INTERMEDIATE_SYSTEMS, pdu };
            self.actions.extend(circuit.due_hello(now, &self.config, &mut self.rng).map(send));
            let Some(flooding) = &mut circuit.flooding else { continue };
            while let Some(pdu) = flooding.next_pdu(now, &self.database, &mut self.rng) {
                self.actions.push_back(send(pdu));
            }
        }
    }

    fn run_spf(&mut self, now: Instant) {
        (self.routes_are_stale, self.next_spf) = (false, now + SPF_GAP);
        self.spf_runs += 1;
        let links = self.circuits.iter().filter_map(Circuit::link).collect();
        let routing = Routing::compute(&self.config, links, self.database.nodes());
        if routing == self.routing {
            return;
        }
        self.routing = routing;
        self.actions.push_back(Action::RoutesChanged);
        let own = self.config.system_id;
        let others = self.routing.routes.iter().filter(|route| route.system_id != own);
        self.actions.extend(self.membership.follow_routes(others, &self.database));
    }

    fn raise(&mut self, name: &'static str, detail: String, until: Instant) {
        if self.alarms.raise(Alarm { name, detail }, until) {
            self.actions.push_back(Action::RoutesChanged);
        }
    }
}
