//! Topologies in network namespaces, and the tools that hosts run.
