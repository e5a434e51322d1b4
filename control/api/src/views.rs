//! The rows of `fanwire show --json`. Scripts depend on these names: add, never rename or remove.

use std::net::IpAddr;

use fanwire_packet::{BfrId, MacAddr, VlanId};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    /// `access` or `core`.
    pub role: String,
    pub device: String,
    pub vlan: Option<VlanId>,
    pub mac: MacAddr,
    pub addresses: Vec<IpNet>,
    pub mtu: u16,
    pub link_up: bool,
    /// The elected querier of an access port's LAN, which may be this port.
    pub querier: Option<IpAddr>,
    pub rx_packets: u64,
    pub rx_bytes: u64,
    pub tx_packets: u64,
    pub tx_bytes: u64,
    pub drops: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NeighborState {
    Down,
    Initializing,
    Up,
    Static,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbor {
    pub port: String,
    /// The hostname, or else the system ID, or for a static neighbour the MAC.
    pub name: String,
    pub system_id: Option<String>,
    pub mac: MacAddr,
    pub state: NeighborState,
    /// Until the adjacency lapses for want of a hello.
    pub hold_seconds: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lsp {
    pub lsp_id: String,
    /// The hostname, or else the system ID.
    pub router: String,
    pub own: bool,
    pub sequence: u32,
    pub checksum: u16,
    pub lifetime_seconds: u16,
    pub bytes: usize,
    /// Queries, joins and leaves in this fragment.
    pub membership_entries: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub bfr_id: Option<BfrId>,
    pub router: Option<String>,
    pub prefix: Option<IpAddr>,
    pub metric: Option<u32>,
    /// Absent, as the port is, for this router itself.
    pub neighbor: Option<String>,
    pub port: Option<String>,
}

/// The routers of one set that lie behind one neighbour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BiftEntry {
    pub set: u16,
    pub bfr_ids: Vec<BfrId>,
    /// The forwarding bit mask in binary, with bit 1 on the right.
    pub mask: String,
    /// Absent, as the rest is, for this router's own bit.
    pub neighbor: Option<String>,
    pub port: Option<String>,
    pub mac: Option<MacAddr>,
    /// The label or BIFT-id that copies carry.
    pub bift_id: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FilterMode {
    /// Only the listed sources.
    Include,
    /// Every source but the listed ones.
    Exclude,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub port: String,
    pub group: IpAddr,
    pub mode: FilterMode,
    pub sources: Vec<IpAddr>,
    /// The oldest IGMP version heard lately. Absent, as the expiry is, for a static member.
    pub version: Option<u8>,
    pub expires_seconds: Option<u64>,
    #[serde(rename = "static")]
    pub is_static: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MembershipKind {
    Query,
    Join,
    Leave,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub group: IpAddr,
    pub source: Option<IpAddr>,
    pub kind: MembershipKind,
    /// The sub-sub-TLV's type on the wire.
    pub code: u8,
    /// The hostname, or else the system ID.
    pub router: String,
    pub bfr_id: Option<BfrId>,
    pub own: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub port: String,
    pub source: IpAddr,
    pub group: IpAddr,
    pub packets: u64,
    pub bytes: u64,
    pub idle_seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flow {
    /// Absent in the entry for any source.
    pub source: Option<IpAddr>,
    pub group: IpAddr,
    pub ports: Vec<String>,
    /// The routers that get a copy of what arrives on an access port.
    pub bfr_ids: Vec<BfrId>,
    pub packets: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drop {
    pub port: String,
    pub reason: String,
    pub packets: u64,
    pub help: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub core: usize,
    /// The devices of which it owns a queue.
    pub devices: Vec<String>,
    pub bursts: u64,
    /// Frames that it ran through the pipeline.
    pub packets: u64,
    /// The time from a burst's first parse to its last transmission, in a sample of bursts.
    pub burst_p50_ns: u64,
    pub burst_p99_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub name: String,
    pub buffers: u32,
    pub in_use: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub name: String,
    pub detail: String,
}
