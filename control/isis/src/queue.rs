//! The LSPs that wait for a circuit: topology first, and otherwise in turn, so that a fragment that
//! keeps changing starves no other.

use std::collections::BTreeMap;

use crate::LspId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Topology,
    Routine,
}

impl Urgency {
    /// For an LSP that is sent for another reason than a change. Topology is in fragment 0.
    pub fn of(id: LspId) -> Self {
        if id.fragment == 0 { Self::Topology } else { Self::Routine }
    }
}

#[derive(Default)]
pub struct Queue {
    order: BTreeMap<(Urgency, u64), LspId>,
    places: BTreeMap<LspId, (Urgency, u64)>,
    pushes: u64,
}

impl Queue {
    /// One that is waiting keeps its place, unless it has become more urgent.
    pub fn push(&mut self, id: LspId, urgency: Urgency) {
        if self.places.get(&id).is_some_and(|&(before, _)| before <= urgency) {
            return;
        }
        self.remove(id);
        self.pushes += 1;
        self.order.insert((urgency, self.pushes), id);
        self.places.insert(id, (urgency, self.pushes));
    }

    pub fn remove(&mut self, id: LspId) {
        if let Some(place) = self.places.remove(&id) {
            self.order.remove(&place);
        }
    }

    pub fn pop(&mut self) -> Option<LspId> {
        let (_, id) = self.order.pop_first()?;
        self.places.remove(&id);
        Some(id)
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}
