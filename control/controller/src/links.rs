//! What is known of the gateways that have called, and how to wake each one's long poll.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::sync::watch;

use crate::lock;

#[derive(Default)]
struct Link {
    alarm: watch::Sender<()>,
    confirmed: Option<u64>,
}

/// Only a gateway's own token makes its link, so there are no more links than tokens issued.
#[derive(Default)]
pub struct Links(Mutex<HashMap<String, Link>>);

impl Links {
    pub fn subscribe(&self, gateway: &str) -> watch::Receiver<()> {
        lock(&self.0).entry(gateway.to_owned()).or_default().alarm.subscribe()
    }

    pub fn wake(&self, gateway: &str) {
        if let Some(link) = lock(&self.0).get(gateway) {
            link.alarm.send_replace(());
        }
    }

    pub fn confirm(&self, gateway: &str, revision: Option<u64>) {
        lock(&self.0).entry(gateway.to_owned()).or_default().confirmed = revision;
    }

    pub fn confirmed(&self, gateway: &str) -> Option<u64> {
        lock(&self.0).get(gateway)?.confirmed
    }
}
