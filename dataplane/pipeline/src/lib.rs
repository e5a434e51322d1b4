//! Forwarding tables and the replication pipeline.
