//! How fast a request or a VPC may send.

use serde::{Deserialize, Serialize};

/// Of inner frames, Ethernet header included. A full bucket admits a packet of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "unit", rename_all = "snake_case")]
pub enum RateLimit {
    Bits { per_second: u64, burst_bytes: u64 },
    Packets { per_second: u64, burst_packets: u64 },
}
