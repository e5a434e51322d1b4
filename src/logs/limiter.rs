//! An allowance of lines for each place in the code, so that one flood hides nothing else.

use std::collections::HashMap;
use std::fmt::Debug;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const LINES: u64 = 50;
/// All of DPDK's messages come from one place, and it starts with hundreds.
const DEBUG_LINES: u64 = 2000;

#[derive(Clone, Default)]
pub struct Limiter(Arc<Mutex<HashMap<Identifier, Use>>>);

#[derive(Default)]
struct Use {
    written: u64,
    suppressed: u64,
    /// The last line suppressed, which often tells how things stand now.
    last: String,
}

impl Limiter {
    /// Renews the allowances, and logs a count for each that was exceeded.
    pub fn end_window(&self) {
        let places = mem::take(&mut *self.places());
        for Use { suppressed, last, .. } in places.into_values().filter(|it| it.suppressed > 0) {
            tracing::warn!(suppressed, last, "too many similar lines");
        }
    }

    fn places(&self) -> MutexGuard<'_, HashMap<Identifier, Use>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Subscriber> Layer<S> for Limiter {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let allowance = if *event.metadata().level() == Level::DEBUG { DEBUG_LINES } else { LINES };
        let mut places = self.places();
        let place = places.entry(event.metadata().callsite()).or_default();
        if place.written < allowance {
            place.written += 1;
            return true;
        }
        place.suppressed += 1;
        place.last = in_words(event);
        false
    }
}

fn in_words(event: &Event<'_>) -> String {
    let mut words = Vec::new();
    event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
        "message" => words.push(format!("{value:?}")),
        name => words.push(format!("{name}={value:?}")),
    });
    words.join(" ")
}
