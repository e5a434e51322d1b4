//! Which gateways are in a long poll, or between one and the next.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// Time to act on an answer and call again.
const BETWEEN_POLLS: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Seat {
    polls: usize,
    expected_until: Option<Instant>,
}

/// Only a gateway's own token makes its seat, so there are no more seats than tokens issued.
#[derive(Default)]
pub struct Presence(Mutex<HashMap<String, Seat>>);

impl Presence {
    pub fn includes(&self, gateway: &str) -> bool {
        let is_taken = |it: &Seat| it.polls > 0 || it.expected_until > Some(Instant::now());
        lock(&self.0).get(gateway).is_some_and(is_taken)
    }

    /// A poll that is refused, or dropped with its connection, ends the presence at once.
    pub async fn during<T, E>(
        &self,
        gateway: &str,
        poll: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        lock(&self.0).entry(gateway.to_owned()).or_default().polls += 1;
        let mut visit = Visit { presence: self, gateway, was_answered: false };
        poll.await.inspect(|_| visit.was_answered = true)
    }
}

struct Visit<'a> {
    presence: &'a Presence,
    gateway: &'a str,
    was_answered: bool,
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        if let Some(seat) = lock(&self.presence.0).get_mut(self.gateway) {
            seat.polls -= 1;
            seat.expected_until = self.was_answered.then(|| Instant::now() + BETWEEN_POLLS);
        }
    }
}
