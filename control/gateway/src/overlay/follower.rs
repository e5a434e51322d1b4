//! Following a controller: dial it, take its state if that is safe, keep it on disk and confirm it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use fanwire_api::http::ControllerClient;
use fanwire_api::state::{DesiredState, MAX_ENTRIES, Revision, SyncRequest};
use fanwire_api::views::Alarm;

use super::files::StateDir;
use crate::message::{STOPPING, ToControl};

pub(super) const REDIAL_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(crate) struct Status {
    /// Why the last call failed, or that none has been answered yet.
    pub unreachable: Option<String>,
    /// What the workers forward by.
    pub running: Option<Revision>,
    /// What a restart would find. Only this is confirmed, or a restart could undo a withdrawal.
    pub stored: Option<Revision>,
    pub refused: Option<Revision>,
    /// Why the last state was not taken, or not stored.
    pub fault: Option<String>,
}

impl Status {
    pub(crate) fn alarms(&self) -> impl Iterator<Item = Alarm> {
        let refused = self.refused.as_ref().map(|Revision { store, revision }| {
            format!(
                "revision {revision} of store {store} does not follow this gateway's, or is from another \
                 store; `fanwire adopt` takes it"
            )
        });
        let all = [
            ("controller_unreachable", self.unreachable.clone()),
            ("state_refused", refused),
            ("state_not_stored", self.fault.clone()),
        ];
        all.into_iter()
            .filter_map(|(name, detail)| Some(Alarm { name: name.into(), detail: detail? }))
    }
}

/// Makes a client from the token file as it is now, so that a new token needs no restart.
pub(crate) type Dial = Box<dyn Fn() -> Result<ControllerClient, String> + Send + Sync>;

struct States {
    running: Option<DesiredState>,
    /// It waits for `fanwire adopt`.
    refused: Option<DesiredState>,
}

pub(crate) struct Follower {
    pub(super) gateway: String,
    dial: Mutex<Arc<Dial>>,
    dir: StateDir,
    pub(super) control: ToControl,
    /// Held while a state is being taken.
    states: Mutex<States>,
    status: Mutex<Status>,
}

impl Follower {
    pub(crate) fn new(
        gateway: String,
        dial: Dial,
        dir: StateDir,
        running: Option<DesiredState>,
        control: ToControl,
    ) -> Self {
        let unreachable = Some("it has not answered yet".into());
        let stored = running.as_ref().map(|it| it.revision.clone());
        let states = Mutex::new(States { running, refused: None });
        let status = Status { unreachable, running: stored.clone(), stored, ..Status::default() };
        let dial = Mutex::new(Arc::new(dial));
        Self { gateway, dial, dir, control, states, status: Mutex::new(status) }
    }

    /// Takes effect when the poll under way ends.
    pub(crate) fn dial_instead(&self, dial: Dial) {
        *lock(&self.dial) = Arc::new(dial);
    }

    pub(super) fn dial(&self) -> Arc<Dial> {
        Arc::clone(&lock(&self.dial))
    }

    pub(crate) fn status(&self) -> Status {
        lock(&self.status).clone()
    }

    /// Runs for as long as the process does.
    pub(crate) fn follow(&self) {
        loop {
            let dial = self.dial();
            let Err(failure) = dial().and_then(|client| self.poll(&client, &dial)) else {
                continue;
            };
            if lock(&self.status).unreachable.replace(failure.clone()).as_ref() != Some(&failure) {
                tracing::warn!(
                    cause = failure,
                    "no answer from the controller; forwarding goes on"
                );
            }
            thread::sleep(REDIAL_AFTER);
        }
    }

    /// Until the controller stops answering, or `dial` is replaced.
    fn poll(&self, client: &ControllerClient, dial: &Arc<Dial>) -> Result<(), String> {
        // Nothing seen, so that the first call is answered at once.
        let mut seen = None;
        while Arc::ptr_eq(dial, &self.dial()) {
            // A store restored from a backup may use our revision's number for another state, so
            // nothing is confirmed until this controller's offer has been compared.
            let Status { stored, refused, .. } = self.status();
            let applied = stored.filter(|_| seen.is_some() && refused.is_none());
            let request = SyncRequest { applied, seen: seen.clone() };
            let answer = client.sync(&self.gateway, &request).map_err(|error| error.to_string())?;
            if lock(&self.status).unreachable.take().is_some() {
                tracing::info!("following the controller");
            }
            if let Some(desired) = answer {
                seen = Some(desired.revision.clone());
                self.offer(desired);
            }
            let Status { running, stored, .. } = self.status();
            if running != stored {
                // Asking for it again is the retry.
                seen = None;
                thread::sleep(REDIAL_AFTER);
            }
        }
        Ok(())
    }

    fn offer(&self, desired: DesiredState) {
        let mut states = lock(&self.states);
        let offered = desired.revision.clone();
        let is_safe = states.running.as_ref().is_none_or(|running| follows(&desired, running));
        lock(&self.status).refused = (!is_safe).then(|| offered.clone());
        if !is_safe {
            tracing::warn!(
                store = offered.store,
                revision = offered.revision,
                "state refused: it does not follow the running one; `fanwire adopt` takes it"
            );
            states.refused = Some(desired);
            return;
        }
        states.refused = None;
        let Status { running, stored, .. } = self.status();
        if stored != Some(offered) || running != stored {
            // The fault is in the status, and so in an alarm.
            let _ = self.take(desired, &mut states);
        }
    }

    /// Takes the state that was refused.
    pub(crate) fn adopt(&self) -> Result<Revision, String> {
        let mut states = lock(&self.states);
        let Some(desired) = states.refused.take() else {
            return Err(match self.status().unreachable {
                Some(cause) => {
                    format!("there is nothing to adopt until the controller answers: {cause}")
                }
                None => "there is nothing to adopt: this gateway has refused no state".into(),
            });
        };
        let revision = desired.revision.clone();
        lock(&self.status).refused = None;
        self.take(desired, &mut states)?;
        drop(states);
        // The poll under way would confirm it only when it ends. If this fails, that one still will.
        let request = SyncRequest { applied: Some(revision.clone()), seen: None };
        let _ = self.dial()().map(|client| client.sync(&self.gateway, &request));
        Ok(revision)
    }

    fn take(&self, desired: DesiredState, states: &mut States) -> Result<(), String> {
        let outcome = self.store_and_apply(desired, states);
        lock(&self.status).fault = outcome.clone().err();
        outcome
    }

    /// A state that cannot be stored is applied all the same, since it may withdraw something.
    fn store_and_apply(&self, desired: DesiredState, states: &mut States) -> Result<(), String> {
        let (revision, pairs) = (desired.revision.clone(), desired.state.pairs());
        if pairs > MAX_ENTRIES {
            return Err(format!(
                "revision {} has {pairs} entries, over {MAX_ENTRIES}",
                revision.revision
            ));
        }
        let written = self.dir.write_state(&desired);
        if !self.control.apply(desired.state.clone()) {
            return Err(STOPPING.into());
        }
        states.running = Some(desired);
        if lock(&self.status).running.replace(revision.clone()).as_ref() != Some(&revision) {
            tracing::info!(revision = revision.revision, "state applied");
        }
        written.map_err(|error| format!("cannot write to {}: {error}", self.dir.0.display()))?;
        lock(&self.status).stored = Some(revision);
        Ok(())
    }
}

/// Any other state could wipe what a replacement controller, or a restored one, never knew.
fn follows(offered: &DesiredState, running: &DesiredState) -> bool {
    let (new, old) = (&offered.revision, &running.revision);
    offered == running || new.store == old.store && new.revision > old.revision
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
