//! Groups written as addresses, ranges and prefixes.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use fanwire_packet::Channel;
use serde::Serialize;

/// Consecutive groups, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupRange {
    pub first: Ipv4Addr,
    pub last: Ipv4Addr,
}

impl GroupRange {
    pub(crate) fn count(self) -> u64 {
        (u64::from(self.last.to_bits()) + 1).saturating_sub(self.first.to_bits().into())
    }
}

impl fmt::Display for GroupRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            write!(f, "{}", self.first)
        } else {
            write!(f, "{}-{}", self.first, self.last)
        }
    }
}

/// Some groups, from one source or from any.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Member {
    #[serde(rename = "group")]
    pub groups: Vec<GroupRange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Ipv4Addr>,
}

impl Member {
    pub fn channels(&self) -> impl Iterator<Item = Channel> {
        let source = self.source.map(IpAddr::V4);
        let groups = self.groups.iter().flat_map(|range| range.first..=range.last);
        groups.map(move |group| Channel { group: group.into(), source })
    }

    /// How many channels there are, without expanding them.
    pub(crate) fn pairs(&self) -> u64 {
        self.groups.iter().map(|range| range.count()).sum()
    }
}
