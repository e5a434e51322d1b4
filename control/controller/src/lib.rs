//! The controller: its HTTP API and its store.
