//! The current world, and the one way to change it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fanwire_api::http::{Outcome, Role};
use fanwire_api::state::Revision;
use tokio::sync::Notify;

use crate::draft::Draft;
use crate::fault::{Fault, Result};
use crate::inquiries::Inquiries;
use crate::links::Links;
use crate::presence::Presence;
use crate::secrets::digest;
use crate::store::{Store, StoreError};
use crate::world::World;
use crate::{audit, lock};

/// How often a write starts again because another controller wrote first.
const ATTEMPTS: usize = 8;

#[derive(Clone)]
pub struct Caller {
    pub role: Role,
    /// None for the token in `admin-token-file`.
    pub token_id: Option<String>,
    pub digest: String,
}

impl Caller {
    pub fn tenant(&self) -> Option<&str> {
        match &self.role {
            Role::Tenant(tenant) => Some(tenant),
            _ => None,
        }
    }
}

pub struct Controller {
    pub store: Arc<dyn Store>,
    pub links: Links,
    /// The gateways that poll for their states.
    pub following: Presence,
    pub inquiries: Inquiries,
    /// Rung at each confirmation and each revision while something is withheld.
    pub holds_may_end: Notify,
    admin_digest: String,
    world: Mutex<Arc<World>>,
    writer: Mutex<()>,
}

impl Controller {
    pub fn new(store: Arc<dyn Store>, admin_token: &str) -> std::result::Result<Self, StoreError> {
        let world = Mutex::new(Arc::new(World::load(&*store)?));
        let (links, following, inquiries, holds_may_end, writer) = Default::default();
        let admin_digest = digest(admin_token);
        Ok(Self { store, links, following, inquiries, holds_may_end, admin_digest, world, writer })
    }

    pub fn world(&self) -> Arc<World> {
        Arc::clone(&lock(&self.world))
    }

    pub fn authenticate(&self, digest: &str) -> Result<Caller> {
        let (role, token_id) = match self.world().records.tokens.get(digest) {
            _ if digest == self.admin_digest => (Role::Admin, None),
            Some(token) => (token.role.clone(), Some(token.id.clone())),
            None => return Err(Fault::unauthenticated()),
        };
        Ok(Caller { role, token_id, digest: digest.to_owned() })
    }

    /// Notes what a gateway runs. A revision that it cannot have had from this store counts as none.
    pub fn confirm(&self, gateway: &str, applied: Option<&Revision>) {
        let world = self.world();
        let offered = world.offers.get(gateway).map(|offer| &offer.revision);
        let confirmed = applied.zip(offered).and_then(|(applied, offered)| {
            let is_ours = applied.store == offered.store && applied.revision <= offered.revision;
            is_ours.then_some(applied.revision)
        });
        self.links.confirm(gateway, confirmed);
        // The world is read again, since a hold may have been published meanwhile.
        if !self.world().plan.withheld.is_empty() {
            self.holds_may_end.notify_one();
        }
    }

    /// Makes a caller's edit, durably or not at all. An edit that changes nothing writes nothing.
    pub fn write(
        &self,
        caller: &Caller,
        edit: impl Fn(&mut Draft) -> Result<()>,
    ) -> Result<Outcome> {
        self.commit(Some(caller), |draft| {
            // The token may have been revoked while the call waited its turn.
            self.authenticate(&caller.digest)?;
            edit(draft)
        })
    }

    /// What [`Self::write`] would do.
    pub fn rehearse(&self, edit: impl Fn(&mut Draft) -> Result<()>) -> Result<Outcome> {
        let world = self.world();
        let mut draft = Draft::new(&world.records);
        edit(&mut draft)?;
        let withheld = world.next(&mut draft, &self.links, None)?.withheld();
        Ok(Outcome { revision: world.revision.revision, changes: draft.changes, withheld })
    }

    /// Stores the gateways' confirmations, and takes the second step of what no longer waits.
    pub fn release_holds(&self) -> Result<Outcome> {
        self.commit(None, |_| Ok(()))
    }

    /// Waits a while for a revision that this controller did not make, or did not know it made.
    pub fn follow(&self, patience: Duration) -> std::result::Result<(), StoreError> {
        let revision = self.store.watch(self.world().revision.revision, patience)?;
        let _writer = lock(&self.writer);
        if revision > self.world().revision.revision {
            self.publish(World::load(&*self.store)?);
        }
        Ok(())
    }

    fn commit(
        &self,
        caller: Option<&Caller>,
        edit: impl Fn(&mut Draft) -> Result<()>,
    ) -> Result<Outcome> {
        let _writer = lock(&self.writer);
        for _ in 0..ATTEMPTS {
            let world = self.world();
            let base = world.revision.revision;
            let mut draft = Draft::new(&world.records);
            edit(&mut draft)?;
            match caller {
                Some(caller) if !draft.changes.is_empty() => {
                    audit::append(&mut draft, caller, base + 1);
                }
                None if world.holds_are_due(&self.links) => {}
                _ => return Ok(outcome(&world, draft, caller)),
            }
            let next = world.next(&mut draft, &self.links, caller.and_then(Caller::tenant))?;
            match self.store.commit(base, &draft.batch) {
                Ok(()) => {
                    self.publish(next);
                    return Ok(outcome(&self.world(), draft, caller));
                }
                Err(StoreError::Conflict) => self.publish(World::load(&*self.store)?),
                Err(error) => return Err(error.into()),
            }
        }
        Err(StoreError::Conflict.into())
    }

    /// Wakes the gateways whose offer has changed or whose token is gone, and no others.
    fn publish(&self, world: World) {
        let new = Arc::new(world);
        let old = std::mem::replace(&mut *lock(&self.world), Arc::clone(&new));
        old.offers.superseded(&new.offers).for_each(|gateway| self.links.wake(gateway));
        if !new.plan.withheld.is_empty() {
            self.holds_may_end.notify_one();
        }
        if new.plan.withheld != old.plan.withheld {
            let withheld = new.plan.withheld.len();
            tracing::info!("{withheld} VPCs and gateways wait for a second step");
        }
        for (digest, token) in old.records.tokens.iter() {
            if let Role::Gateway(gateway) = &token.role
                && !new.records.tokens.contains_key(digest)
            {
                self.links.wake(gateway);
            }
        }
    }
}

fn outcome(world: &World, draft: Draft, caller: Option<&Caller>) -> Outcome {
    let is_admin = caller.is_some_and(|caller| caller.role == Role::Admin);
    let withheld = if is_admin { world.withheld() } else { Vec::new() };
    Outcome { revision: world.revision.revision, changes: draft.changes, withheld }
}
