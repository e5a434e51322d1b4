//! Who gets a flow. Receivers name ports and routers, never MACs, so that no change of topology
//! touches a flow.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use fanwire_packet::{BfrId, BitString, BitStringLength, PortId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Receivers {
    pub(crate) ports: Box<[PortId]>,
    /// One BitString for each set in use.
    pub(crate) sets: Box<[(u16, BitString)]>,
}

impl Receivers {
    /// Each port and router gets one copy, however often it is named.
    pub fn new(
        ports: impl IntoIterator<Item = PortId>,
        routers: impl IntoIterator<Item = BfrId>,
        length: BitStringLength,
    ) -> Self {
        let mut ports = Vec::from_iter(ports);
        ports.sort_unstable();
        ports.dedup();
        let mut sets = BTreeMap::new();
        for (set, bit) in routers.into_iter().map(|id| length.locate(id)) {
            sets.entry(set).or_insert_with(|| BitString::empty(length)).set(bit);
        }
        Self { ports: ports.into(), sets: sets.into_iter().collect() }
    }

    pub fn ports(&self) -> &[PortId] {
        &self.ports
    }

    pub fn routers(&self) -> impl Iterator<Item = BfrId> {
        self.sets.iter().flat_map(|(set, bits)| bits.bfr_ids(*set))
    }

    pub fn is_empty(&self) -> bool {
        self.ports.is_empty() && self.sets.is_empty()
    }
}

/// Lets flows with equal receivers share them, which keeps them in the processor's cache.
#[derive(Default)]
pub struct ReceiversCache {
    known: HashSet<Arc<Receivers>>,
    sweep_at: usize,
}

impl ReceiversCache {
    pub fn share(&mut self, receivers: Receivers) -> Arc<Receivers> {
        if let Some(known) = self.known.get(&receivers) {
            return Arc::clone(known);
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|known| Arc::strong_count(known) > 1);
            self.sweep_at = 2 * self.known.len() + 64;
        }
        let receivers = Arc::new(receivers);
        self.known.insert(Arc::clone(&receivers));
        receivers
    }
}
