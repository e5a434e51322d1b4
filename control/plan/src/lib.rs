//! From a network to every gateway's state.
