//! Where a controller keeps its records: keys and values under one revision.

mod sqlite;

use std::ops::Range;
use std::time::Duration;

pub use sqlite::Sqlite;

/// The layout of the records that this release reads and writes.
pub const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another writer changed the store first")]
    Conflict,
    #[error("{0}")]
    Failed(String),
}

/// Values by key. None deletes the key.
pub type Batch = Vec<(String, Option<String>)>;

#[derive(Debug, PartialEq, Eq)]
pub struct Loaded {
    pub revision: u64,
    /// In the order of their keys.
    pub records: Vec<(String, String)>,
}

/// The revision is the controller's own count of batches, from 0, whatever the store counts itself.
/// So a store may take many writes of its own for one batch, as long as the last one alone makes it
/// visible and moves the revision.
pub trait Store: Send + Sync {
    /// Random, and fixed when the store is made.
    fn identity(&self) -> &str;

    /// The first `limit` records in a range, all as of one revision.
    fn load(&self, keys: Range<&str>, limit: usize) -> Result<Loaded, StoreError>;

    /// Makes revision `base + 1` if the store is still at `base`. A batch of any size is all or
    /// nothing, and is durable when this returns `Ok`. After [`StoreError::Failed`] it may be either.
    fn commit(&self, base: u64, batch: &Batch) -> Result<(), StoreError>;

    /// The revision, as soon as it is past `after` or once `patience` has run out.
    fn watch(&self, after: u64, patience: Duration) -> Result<u64, StoreError>;
}
