//! A point-to-point circuit: its hellos and its one adjacency (RFC 5303).

use std::time::{Duration, Instant};

use fanwire_packet::{DropReason, MacAddr, PortId};

use crate::flooding::Flooding;
use crate::pdu::{Hello, HelloKind, OwnHello, ThreeWay};
use crate::spf::Link;
use crate::timers::jitter;
use crate::{AdjacencyState, AdjacencyView, CircuitConfig, Config, SystemId};

const HOLD_MULTIPLIER: u32 = 3;
/// A port can be up before its link carries frames. So after the start, and after each change of
/// state, the gap between hellos begins at this and doubles up to the configured one.
const FIRST_HELLO_GAP: Duration = Duration::from_millis(50);

pub struct Circuit {
    pub config: CircuitConfig,
    adjacency: Option<Adjacency>,
    next_hello: Instant,
    hello_gap: Duration,
    /// Present while the adjacency is up.
    pub flooding: Option<Flooding>,
}

#[derive(Clone, Copy)]
struct Adjacency {
    system_id: SystemId,
    circuit: Option<u32>,
    mac: MacAddr,
    state: AdjacencyState,
    expires: Instant,
}

impl Circuit {
    pub fn new(config: CircuitConfig, now: Instant) -> Self {
        Self {
            config,
            adjacency: None,
            next_hello: now,
            hello_gap: FIRST_HELLO_GAP,
            flooding: None,
        }
    }

    pub fn port(&self) -> PortId {
        self.config.port
    }

    /// The extended local circuit ID.
    fn id(&self) -> u32 {
        u32::from(self.port().0) + 1
    }

    fn state(&self) -> AdjacencyState {
        self.adjacency.map_or(AdjacencyState::Down, |adjacency| adjacency.state)
    }

    /// The adjacency, if it is up.
    pub fn link(&self) -> Option<Link> {
        let Adjacency { system_id: neighbor, mac, state, .. } = self.adjacency?;
        let link = Link { neighbor, port: self.port(), mac, metric: self.config.metric };
        (state == AdjacencyState::Up).then_some(link)
    }

    pub fn view(&self, now: Instant) -> Option<AdjacencyView> {
        let Adjacency { system_id, mac, state, expires, .. } = self.adjacency?;
        let hold = expires.saturating_duration_since(now);
        Some(AdjacencyView { port: self.port(), system_id, mac, state, hold })
    }

    pub fn receive_hello(
        &mut self,
        now: Instant,
        own: SystemId,
        mac: MacAddr,
        hello: &Hello<'_>,
    ) -> Result<(), DropReason> {
        if !mac.is_unicast() || hello.hold_time == 0 {
            return Err(DropReason::IsisMalformed);
        }
        if !self.is_for_us(own, hello) {
            return Err(DropReason::IsisMismatch);
        }
        let (system_id, circuit) = (hello.source, hello.three_way.and_then(|tlv| tlv.circuit));
        let same =
            self.adjacency.filter(|old| (old.system_id, old.circuit) == (system_id, circuit));
        let before = same.map(|old| old.state);
        let state = next_state(before.unwrap_or(AdjacencyState::Down), hello.three_way);
        if before != Some(state) {
            self.hurry_hellos(now);
        }
        let expires = now + Duration::from_secs(hello.hold_time.into());
        self.adjacency = Some(Adjacency { system_id, circuit, mac, state, expires });
        Ok(())
    }

    /// Areas need not match at level 2.
    fn is_for_us(&self, own: SystemId, hello: &Hello<'_>) -> bool {
        let names_no_other = hello.three_way.is_none_or(|tlv| {
            tlv.neighbor.is_none_or(|named| named == own)
                && tlv.neighbor_circuit.is_none_or(|named| named == self.id())
        });
        matches!(hello.kind, HelloKind::PointToPoint { .. })
            && hello.offers_level_2()
            && hello.source != own
            && names_no_other
    }

    pub fn expire_adjacency(&mut self, now: Instant) {
        if self.adjacency.take_if(|adjacency| adjacency.expires <= now).is_some() {
            self.hurry_hellos(now);
        }
    }

    pub fn end_adjacency(&mut self, now: Instant) {
        self.adjacency = None;
        self.hurry_hellos(now);
    }

    pub fn hurry_hellos(&mut self, now: Instant) {
        (self.next_hello, self.hello_gap) = (now, FIRST_HELLO_GAP);
    }

    pub fn due_hello(
        &mut self,
        now: Instant,
        config: &Config,
        rng: &mut fastrand::Rng,
    ) -> Option<Vec<u8>> {
        if now < self.next_hello {
            return None;
        }
        let gap = self.hello_gap.min(config.hello);
        (self.next_hello, self.hello_gap) = (now + jitter(gap, rng), gap * 2);

        let mut addresses: Vec<_> = self.config.addresses.iter().map(|net| net.addr()).collect();
        if addresses.is_empty() {
            // FRR ignores a hello that has no address.
            addresses.push(config.bier.prefix);
        }
        let state = self.state();
        let neighbor = self.adjacency.filter(|_| state != AdjacencyState::Down);
        let hello = OwnHello {
            source: config.system_id,
            hold_time: (config.hello * HOLD_MULTIPLIER).as_secs_f64().ceil() as u16,
            area: &config.area,
            addresses: &addresses,
            three_way: ThreeWay {
                state,
                circuit: Some(self.id()),
                neighbor: neighbor.map(|neighbor| neighbor.system_id),
                neighbor_circuit: neighbor.and_then(|neighbor| neighbor.circuit),
            },
            // Padding keeps an adjacency off a link that cannot carry a whole LSP (RFC 3719 §6).
            pad_to: if state == AdjacencyState::Up { 0 } else { self.config.max_pdu_len() },
        };
        Some(hello.encode())
    }

    pub fn next_deadline(&self, now: Instant) -> Instant {
        let hold = self.adjacency.map(|adjacency| adjacency.expires);
        let flooding = self.flooding.as_ref().map(|flooding| flooding.next_deadline(now));
        hold.into_iter().chain(flooding).fold(self.next_hello, Instant::min)
    }
}

/// RFC 5303 §3.2. A neighbour that sends no three-way TLV is believed at once.
fn next_state(ours: AdjacencyState, theirs: Option<ThreeWay>) -> AdjacencyState {
    use AdjacencyState::{Down, Initializing, Up};
    match (ours, theirs.map(|tlv| tlv.state)) {
        (_, Some(Down)) => Initializing,
        (Down, Some(Up)) => Down,
        _ => Up,
    }
}
