//! What a listener can ask for.

use std::fmt;
use std::net::IpAddr;

/// A group, from one source or from any. Sorts by group, with "any source" first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel {
    pub group: IpAddr,
    pub source: Option<IpAddr>,
}

impl Channel {
    pub fn any_source(group: impl Into<IpAddr>) -> Self {
        Self { group: group.into(), source: None }
    }

    pub fn from_source(source: impl Into<IpAddr>, group: impl Into<IpAddr>) -> Self {
        Self { group: group.into(), source: Some(source.into()) }
    }

    /// This channel and, if it names a source, the one for any source.
    pub fn and_its_group(self) -> impl Iterator<Item = Self> {
        std::iter::once(self).chain(self.source.map(|_| Self::any_source(self.group)))
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source {
            Some(source) => write!(f, "({source}, {})", self.group),
            None => write!(f, "(*, {})", self.group),
        }
    }
}

/// Groups that no router forwards: 224.0.0.0/24 (RFC 5771 §4), and IPv6 scopes up to link-local
/// (RFC 4291 §2.7).
#[inline]
pub fn is_link_local_group(group: IpAddr) -> bool {
    match group {
        IpAddr::V4(group) => group.to_bits() >> 8 == 0xe0_0000,
        IpAddr::V6(group) => group.is_multicast() && group.segments()[0] & 0xf <= 2,
    }
}

/// 232/8 and ff3x::/32 (RFC 4607 §1).
pub fn is_source_specific_group(group: IpAddr) -> bool {
    match group {
        IpAddr::V4(group) => group.octets()[0] == 232,
        IpAddr::V6(group) => matches!(group.segments(), [0xff30..=0xff3f, 0, ..]),
    }
}
