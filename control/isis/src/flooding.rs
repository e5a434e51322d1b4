//! What a circuit is still owed, and how fast it is sent (ISO 10589 §7.3.15, §7.3.17).
//!
//! The queues hold names, not bytes, so only the newest version of an LSP ever goes out. On a LAN
//! nothing is acknowledged: an LSP is sent once, and the designated router's CSNPs repair any loss.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fanwire_packet::TokenBucket;

use crate::database::{Database, MAX_DATABASE_LSPS};
use crate::pdu::{LspSummary, Pace, encode_snp, sign, signature_len, snp_capacity};
use crate::queue::{Queue, Urgency};
use crate::timers::{Timers, jitter};
use crate::{CircuitConfig, Config, LspId};

/// How long an acknowledgement or a request waits for others to share its PSNP.
const PSNP_DELAY: Duration = Duration::from_millis(20);
const CSNP_INTERVAL: Duration = Duration::from_secs(10);
/// A LAN's routers do not all come up at once. So after a change the gap between sets of CSNPs
/// begins at this, and doubles.
const FIRST_LAN_CSNP_GAP: Duration = Duration::from_millis(100);
/// The wait for an acknowledgement doubles from the first to the longest.
const FIRST_RESEND: Duration = Duration::from_secs(1);
/// A classic router acknowledges only every 2 s.
const FIRST_CLASSIC_RESEND: Duration = Duration::from_secs(3);
const LONGEST_RESEND: Duration = Duration::from_secs(5);

pub struct Flooding {
    is_lan: bool,
    max_pdu_len: usize,
    /// The SRM flags, each with the time to wait after the next transmission.
    unacknowledged: BTreeMap<LspId, Duration>,
    /// Those of them to send now.
    ready: Queue,
    /// The rest of them.
    resend: Timers<LspId>,
    /// The SSN flags.
    to_report: BTreeMap<LspId, LspSummary>,
    next_psnp: Option<Instant>,
    /// `None` on a LAN for which another router speaks.
    next_csnp: Option<Instant>,
    csnp_gap: Duration,
    /// Where the next CSNP of a set starts.
    csnp_start: LspId,
    /// For PDUs of every kind.
    pacer: TokenBucket,
    /// For LSPs, which the neighbours may want more slowly.
    lsp_pacer: TokenBucket,
    pace: Pace,
}

impl Flooding {
    /// A new point-to-point neighbour is owed a set of CSNPs, and every LSP that it does not turn
    /// out to have.
    pub fn new(now: Instant, circuit: &CircuitConfig, pace: Pace, database: &Database) -> Self {
        let is_lan = circuit.lan.is_some();
        let mut flooding = Self {
            is_lan,
            max_pdu_len: circuit.max_pdu_len(),
            unacknowledged: BTreeMap::new(),
            ready: Queue::default(),
            resend: Timers::default(),
            to_report: BTreeMap::new(),
            next_psnp: None,
            next_csnp: (!is_lan).then_some(now),
            csnp_gap: CSNP_INTERVAL,
            csnp_start: LspId::FIRST,
            pacer: bucket(Pace::OWN),
            lsp_pacer: bucket(pace),
            pace,
        };
        if !is_lan {
            database.all().for_each(|lsp| flooding.send(lsp.summary(now).id));
        }
        flooding
    }

    pub fn set_pace(&mut self, pace: Pace) {
        if pace != self.pace {
            (self.pace, self.lsp_pacer) = (pace, bucket(pace));
        }
    }

    /// A LAN's routers or its designated router have changed.
    pub fn lan_changed(&mut self, now: Instant, is_dis: bool) {
        (self.next_csnp, self.csnp_gap) = (is_dis.then_some(now), FIRST_LAN_CSNP_GAP);
    }

    /// Queues an LSP, unless it is queued or on its way.
    pub fn send(&mut self, id: LspId) {
        self.to_report.remove(&id);
        if !self.unacknowledged.contains_key(&id) {
            self.send_new_version(id, Urgency::of(id));
        }
    }

    pub fn send_new_version(&mut self, id: LspId, urgency: Urgency) {
        let wait = if self.pace == Pace::CLASSIC { FIRST_CLASSIC_RESEND } else { FIRST_RESEND };
        self.to_report.remove(&id);
        self.resend.cancel(id);
        self.unacknowledged.insert(id, wait);
        self.ready.push(id, urgency);
    }

    pub fn stop_sending(&mut self, id: LspId) {
        self.unacknowledged.remove(&id);
        self.ready.remove(id);
        self.resend.cancel(id);
    }

    /// This version has come from the circuit.
    pub fn acknowledge(&mut self, now: Instant, lsp: LspSummary) {
        if self.is_lan { self.stop_sending(lsp.id) } else { self.report(now, lsp) }
    }

    /// Tells the neighbour which version we have: an acknowledgement, or if its own is newer, a
    /// request.
    pub fn report(&mut self, now: Instant, lsp: LspSummary) {
        self.stop_sending(lsp.id);
        if self.to_report.len() < MAX_DATABASE_LSPS {
            self.to_report.insert(lsp.id, lsp);
            self.next_psnp.get_or_insert(now + PSNP_DELAY);
        }
    }

    /// The next PDU that is due, signed, if the pace allows one.
    pub fn next_pdu(
        &mut self,
        now: Instant,
        config: &Config,
        database: &Database,
        rng: &mut fastrand::Rng,
    ) -> Option<Vec<u8>> {
        if self.pacer.next_token(now) > now {
            return None;
        }
        let snp = self.psnp(now, config).or_else(|| self.csnp(now, config, database, rng));
        let pdu = snp.map(|snp| sign(&config.keys, snp)).or_else(|| self.lsp(now, database))?;
        self.pacer.take(now);
        Some(pdu)
    }

    fn snp_capacity(&self, config: &Config) -> usize {
        snp_capacity(self.max_pdu_len.saturating_sub(signature_len(&config.keys)))
    }

    fn psnp(&mut self, now: Instant, config: &Config) -> Option<Vec<u8>> {
        self.next_psnp.filter(|&at| at <= now)?;
        let capacity = self.snp_capacity(config);
        let entries = std::iter::from_fn(|| self.to_report.pop_first().map(|(_, lsp)| lsp));
        let entries: Vec<_> = entries.take(capacity).collect();
        if self.to_report.is_empty() {
            self.next_psnp = None;
        }
        (!entries.is_empty()).then(|| encode_snp(config.level, config.system_id, None, &entries))
    }

    /// A set's ranges leave no gap from the first possible ID to the last (RFC 3719 §11).
    fn csnp(
        &mut self,
        now: Instant,
        config: &Config,
        database: &Database,
        rng: &mut fastrand::Rng,
    ) -> Option<Vec<u8>> {
        self.next_csnp.filter(|&at| at <= now)?;
        let start = self.csnp_start;
        let mut rest = database.range(start..=LspId::LAST).map(|lsp| lsp.summary(now));
        let entries: Vec<_> = rest.by_ref().take(self.snp_capacity(config)).collect();
        let end = rest.next().and(entries.last()).map_or(LspId::LAST, |last| last.id);
        self.csnp_start = end.successor().unwrap_or(LspId::FIRST);
        if end == LspId::LAST {
            self.next_csnp = Some(now + jitter(self.csnp_gap, rng));
            self.csnp_gap = CSNP_INTERVAL.min(self.csnp_gap * 2);
        }
        Some(encode_snp(config.level, config.system_id, Some(start..=end), &entries))
    }

    fn lsp(&mut self, now: Instant, database: &Database) -> Option<Vec<u8>> {
        if self.lsp_pacer.next_token(now) > now {
            return None;
        }
        while let Some(id) = self.resend.pop_due(now) {
            self.ready.push(id, Urgency::of(id));
        }
        loop {
            let id = self.ready.pop()?;
            let lsp = database.get(id).filter(|lsp| lsp.len() <= self.max_pdu_len);
            match self.unacknowledged.get_mut(&id) {
                Some(wait) if lsp.is_some() && !self.is_lan => {
                    self.resend.set(id, now + *wait);
                    *wait = LONGEST_RESEND.min(*wait * 2);
                }
                _ => self.stop_sending(id),
            }
            if let Some(lsp) = lsp {
                self.lsp_pacer.take(now);
                return Some(lsp.to_pdu(now));
            }
        }
    }

    pub fn next_deadline(&self, now: Instant) -> Option<Instant> {
        let lsp = if self.ready.is_empty() { self.resend.next_deadline() } else { Some(now) };
        let lsp = lsp.map(|due| due.max(self.lsp_pacer.next_token(now)));
        let due = [lsp, self.next_psnp, self.next_csnp].into_iter().flatten().min()?;
        Some(due.max(self.pacer.next_token(now)))
    }
}

fn bucket(pace: Pace) -> TokenBucket {
    TokenBucket::new(pace.per_second, pace.burst)
}
