//! What the generator is asked, and what it answers.

use std::num::NonZeroU16;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct Frame(#[serde(with = "hex")] pub Vec<u8>);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Waits until both links are up.
    Connect,
    /// Sends each frame once on the receiving port, as the forwarder's neighbours would.
    Announce(Vec<Frame>),
    Load(Load),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// They are sent in turn.
    pub frames: Vec<Frame>,
    /// The copies that each frame should bring back.
    pub fan_out: NonZeroU16,
    /// A frame of any other length is no copy, and is counted apart.
    pub copy_bytes: RangeInclusive<usize>,
    /// The most copies that may be owed at once.
    pub window: u16,
    pub milliseconds: u32,
    /// How long the forwarder may be silent before the copies that it owes count as lost.
    pub patience_milliseconds: u32,
}

#[derive(Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply {
    /// Unasked, once the devices have started.
    Opened,
    Connected,
    Announced,
    Loaded(Report),
}

#[derive(Serialize)]
pub struct Report {
    /// Of sending.
    pub seconds: f64,
    /// The part of `seconds` in which there was nothing to receive, and no room to send.
    pub idle_seconds: f64,
    /// The copies that came within `seconds`.
    pub received_in_time: u64,
    pub sent: u64,
    /// With the copies that came afterwards.
    pub received: u64,
    /// Negative if more copies came than were owed.
    pub lost: i64,
    /// Frames that are no copies, such as the forwarder's queries.
    pub others: u64,
    /// The distinct copies among those picked all through the load.
    pub samples: Vec<Frame>,
}
