//! Routers and their pipelines on a virtual clock.

mod membership;
mod network;
mod senders;
