//! What one neighbour is still owed, and how fast it is sent (ISO 10589 §7.3.15, §7.3.17).
//!
//! The queues hold names, not bytes, so only the newest version of an LSP ever goes out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fanwire_packet::TokenBucket;

use crate::database::{Database, MAX_DATABASE_LSPS};
use crate::pdu::{LspSummary, encode_snp, snp_capacity};
use crate::timers::{Timers, jitter};
use crate::{LspId, SystemId};

const BURST: u32 = 64;
const PDUS_PER_SECOND: u32 = 5_000;
/// How long an acknowledgement or a request waits for others to share its PSNP.
const PSNP_DELAY: Duration = Duration::from_millis(20);
const CSNP_INTERVAL: Duration = Duration::from_secs(10);
/// The wait for an acknowledgement doubles from the first to the longest.
const FIRST_RESEND: Duration = Duration::from_secs(1);
const LONGEST_RESEND: Duration = Duration::from_secs(5);

pub struct Flooding {
    own: SystemId,
    max_pdu_len: usize,
    /// The SRM flags, each with the time to wait after the next transmission.
    unacknowledged: BTreeMap<LspId, Duration>,
    /// Those of them to send now, by fragment number, since topology is in the lowest.
    ready: BTreeSet<(u8, LspId)>,
    /// The rest of them.
    resend: Timers<LspId>,
    /// The SSN flags.
    to_report: BTreeMap<LspId, LspSummary>,
    next_psnp: Option<Instant>,
    next_csnp: Instant,
    /// Where the next CSNP of a set starts.
    csnp_start: LspId,
    pacer: TokenBucket,
}

impl Flooding {
    /// A new neighbour is owed a set of CSNPs and every LSP that it does not turn out to have.
    pub fn new(now: Instant, own: SystemId, max_pdu_len: usize, database: &Database) -> Self {
        let mut flooding = Self {
            own,
            max_pdu_len,
            unacknowledged: BTreeMap::new(),
            ready: BTreeSet::new(),
            resend: Timers::default(),
            to_report: BTreeMap::new(),
            next_psnp: None,
            next_csnp: now,
            csnp_start: LspId::FIRST,
            pacer: TokenBucket::new(PDUS_PER_SECOND, BURST),
        };
        database.all().for_each(|lsp| flooding.send(lsp.summary(now).id));
        flooding
    }

    /// Queues an LSP, unless it is queued or on its way.
    pub fn send(&mut self, id: LspId) {
        self.to_report.remove(&id);
        self.unacknowledged.entry(id).or_insert_with(|| {
            self.ready.insert((id.fragment, id));
            FIRST_RESEND
        });
    }

    pub fn send_new_version(&mut self, id: LspId) {
        self.stop_sending(id);
        self.send(id);
    }

    pub fn stop_sending(&mut self, id: LspId) {
        self.unacknowledged.remove(&id);
        self.ready.remove(&(id.fragment, id));
        self.resend.cancel(id);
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

    /// The next PDU that is due, if the pace allows one.
    pub fn next_pdu(
        &mut self,
        now: Instant,
        database: &Database,
        rng: &mut fastrand::Rng,
    ) -> Option<Vec<u8>> {
        if self.pacer.next_token(now) > now {
            return None;
        }
        let pdu = (self.psnp(now))
            .or_else(|| self.csnp(now, database, rng))
            .or_else(|| self.lsp(now, database))?;
        self.pacer.take(now);
        Some(pdu)
    }

    fn psnp(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.next_psnp.filter(|&at| at <= now)?;
        let entries = std::iter::from_fn(|| self.to_report.pop_first().map(|(_, lsp)| lsp));
        let entries: Vec<_> = entries.take(snp_capacity(self.max_pdu_len)).collect();
        if self.to_report.is_empty() {
            self.next_psnp = None;
        }
        (!entries.is_empty()).then(|| encode_snp(self.own, None, &entries))
    }

    /// A set's ranges leave no gap from the first possible ID to the last (RFC 3719 §11).
    fn csnp(
        &mut self,
        now: Instant,
        database: &Database,
        rng: &mut fastrand::Rng,
    ) -> Option<Vec<u8>> {
        if now < self.next_csnp {
            return None;
        }
        let start = self.csnp_start;
        let mut rest = database.range(start..=LspId::LAST).map(|lsp| lsp.summary(now));
        let entries: Vec<_> = rest.by_ref().take(snp_capacity(self.max_pdu_len)).collect();
        let end = rest.next().and(entries.last()).map_or(LspId::LAST, |last| last.id);
        self.csnp_start = end.successor().unwrap_or(LspId::FIRST);
        if end == LspId::LAST {
            self.next_csnp = now + jitter(CSNP_INTERVAL, rng);
        }
        Some(encode_snp(self.own, Some(start..=end), &entries))
    }

    fn lsp(&mut self, now: Instant, database: &Database) -> Option<Vec<u8>> {
        while let Some(id) = self.resend.pop_due(now) {
            self.ready.insert((id.fragment, id));
        }
        loop {
            let (_, id) = self.ready.pop_first()?;
            let lsp = database.get(id).filter(|lsp| lsp.len() <= self.max_pdu_len);
            if let (Some(lsp), Some(wait)) = (lsp, self.unacknowledged.get_mut(&id)) {
                self.resend.set(id, now + *wait);
                *wait = LONGEST_RESEND.min(*wait * 2);
                return Some(lsp.to_pdu(now));
            }
            self.stop_sending(id);
        }
    }

    pub fn next_deadline(&self, now: Instant) -> Instant {
        let others = [self.ready.first().map(|_| now), self.resend.next_deadline(), self.next_psnp];
        let due = others.into_iter().flatten().fold(self.next_csnp, Instant::min);
        due.max(self.pacer.next_token(now))
    }
}
