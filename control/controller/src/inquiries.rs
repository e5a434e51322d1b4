//! Questions for gateways, which fetch them by a long poll, and the way back for their answers.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use fanwire_api::explain::{Answer, Lookup, MAX_LOOKUPS, Question};
use tokio::sync::watch;

use crate::fault::{Fault, Result};
use crate::presence::Presence;
use crate::{answers, lock};

/// A gateway measures for a second, and may first have to finish another measurement.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// Each holds a thread, and work on gateways that all tenants share.
const MAX_OF_ONE_TENANT: usize = 4;
const MAX_OF_ALL_TENANTS: usize = 64;
const MAX_OF_ADMINS: usize = 32;

pub enum Reply {
    Answered(Answer),
    /// It polls for questions, but gave no answer in time.
    Silent,
    NotListening,
}

#[derive(Default)]
struct Desk {
    bell: watch::Sender<()>,
    waiting: VecDeque<Question>,
    /// Each with the number of its look-ups.
    askers: HashMap<u64, (mpsc::Sender<Answer>, usize)>,
}

pub struct Inquiries {
    pub listening: Presence,
    desks: Mutex<HashMap<String, Desk>>,
    /// The tenant of each call under way. An admin's has none.
    callers: Mutex<Vec<Option<String>>>,
    next_id: AtomicU64,
}

impl Default for Inquiries {
    fn default() -> Self {
        // A gateway may bring answers to the controller that ran before this one.
        let next_id = AtomicU64::new(getrandom::u32().unwrap_or_default().into());
        let (listening, desks, callers) = Default::default();
        Self { listening, desks, callers, next_id }
    }
}

impl Inquiries {
    pub fn begin(&self, tenant: Option<&str>) -> Result<Inquiry<'_>> {
        let mut callers = lock(&self.callers);
        let own = callers.iter().filter(|it| it.as_deref() == tenant).count();
        let of_tenants = callers.iter().flatten().count();
        let has_room = match tenant {
            Some(_) => own < MAX_OF_ONE_TENANT && of_tenants < MAX_OF_ALL_TENANTS,
            None => own < MAX_OF_ADMINS,
        };
        if !has_room {
            let error = "too many explanations and maps are under way; repeat the call later";
            return Err(Fault::new(StatusCode::TOO_MANY_REQUESTS, error));
        }
        let tenant = tenant.map(str::to_owned);
        callers.push(tenant.clone());
        Ok(Inquiry { inquiries: self, tenant })
    }

    pub fn subscribe(&self, gateway: &str) -> watch::Receiver<()> {
        lock(&self.desks).entry(gateway.to_owned()).or_default().bell.subscribe()
    }

    /// The oldest questions, as many as one poll may carry.
    pub fn take(&self, gateway: &str) -> Vec<Question> {
        let mut desks = lock(&self.desks);
        let Some(Desk { waiting, .. }) = desks.get_mut(gateway) else { return Vec::new() };
        let mut room = MAX_LOOKUPS;
        let fitting = waiting.iter().map_while(|question| {
            room = room.checked_sub(question.lookups.len())?;
            Some(())
        });
        let count = fitting.count();
        waiting.drain(..count).collect()
    }

    /// An answer to a question that this gateway was not asked, or no longer is, is ignored.
    pub fn deliver(&self, gateway: &str, answers: Vec<Answer>) {
        let mut desks = lock(&self.desks);
        let Some(desk) = desks.get_mut(gateway) else { return };
        for mut answer in answers {
            if let Some((asker, lookups)) = desk.askers.remove(&answer.id) {
                answers::trim(&mut answer, lookups);
                // It may be giving up just now.
                let _ = asker.send(answer);
            }
        }
    }

    fn post(&self, gateway: &str, question: Question) -> Option<mpsc::Receiver<Answer>> {
        let is_listening = self.listening.includes(gateway);
        let mut desks = lock(&self.desks);
        let (desk, (asker, answer)) =
            (desks.get_mut(gateway).filter(|_| is_listening)?, mpsc::channel());
        desk.askers.insert(question.id, (asker, question.lookups.len()));
        desk.waiting.push_back(question);
        desk.bell.send_replace(());
        Some(answer)
    }

    fn withdraw(&self, gateway: &str, id: u64) {
        if let Some(desk) = lock(&self.desks).get_mut(gateway) {
            desk.askers.remove(&id);
            desk.waiting.retain(|question| question.id != id);
        }
    }
}

/// One call's turn to ask.
pub struct Inquiry<'a> {
    inquiries: &'a Inquiries,
    tenant: Option<String>,
}

impl Inquiry<'_> {
    /// Asks all the gateways at once, and blocks for [`PATIENCE`] at most.
    pub fn ask<'g>(&self, lookups: &BTreeMap<&'g str, Vec<Lookup>>) -> BTreeMap<&'g str, Reply> {
        let (id, deadline) =
            (self.inquiries.next_id.fetch_add(1, Relaxed), Instant::now() + PATIENCE);
        let posted = Vec::from_iter(lookups.iter().map(|(gateway, lookups)| {
            let lookups = lookups.iter().take(MAX_LOOKUPS).cloned().collect();
            (*gateway, self.inquiries.post(gateway, Question { id, lookups }))
        }));
        let replies = posted.into_iter().map(|(gateway, answer)| {
            let reply = answer.map_or(Reply::NotListening, |answer| {
                let patience = deadline.saturating_duration_since(Instant::now());
                answer.recv_timeout(patience).map_or(Reply::Silent, Reply::Answered)
            });
            self.inquiries.withdraw(gateway, id);
            (gateway, reply)
        });
        replies.collect()
    }
}

impl Drop for Inquiry<'_> {
    fn drop(&mut self) {
        let mut callers = lock(&self.inquiries.callers);
        if let Some(own) = callers.iter().position(|it| *it == self.tenant) {
            callers.swap_remove(own);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_tenant_leaves_room_for_others() {
        let inquiries = Inquiries::default();
        let mut held = Vec::from_iter((0..9).map_while(|_| inquiries.begin(Some("acme")).ok()));
        assert_eq!(held.len(), MAX_OF_ONE_TENANT);
        assert!(inquiries.begin(Some("globex")).is_ok() && inquiries.begin(None).is_ok());
        held.pop();
        assert!(inquiries.begin(Some("acme")).is_ok());
    }
}
