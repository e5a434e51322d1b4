//! Topologies in network namespaces, and the tools that hosts run.
//!
//! A [`Lab`] runs each gateway as a child process and gives each gateway and host a namespace of
//! its own. Nothing in it is connected to the machine's network.

mod cabling;
pub mod demo;
mod directory;
mod gateway;
pub mod interrupt;
mod lab;
mod namespace;
mod node;
mod process;
pub mod stream;
mod traffic;
mod wait;
mod wire;

pub use directory::LabDirectory;
pub use gateway::Gateway;
pub use lab::Lab;
pub use namespace::Namespace;
pub use node::Node;
pub use process::Process;
pub use wire::{Frame, Wire};
