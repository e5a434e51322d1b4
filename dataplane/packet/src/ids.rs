//! Numbers whose range is checked once, where they enter.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A value that does not fit its type, with what would.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{value}` is not {expected}")]
pub struct InvalidValue {
    pub value: String,
    pub expected: &'static str,
}

impl InvalidValue {
    pub fn new(value: impl fmt::Display, expected: &'static str) -> Self {
        Self { value: value.to_string(), expected }
    }
}

macro_rules! ranged_id {
    ($(#[$doc:meta])* $name:ident($repr:ty), $range:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "i64")]
        pub struct $name($repr);

        impl $name {
            pub const MIN: Self = Self(1);

            #[inline]
            pub fn new(value: $repr) -> Option<Self> {
                $range.contains(&value).then_some(Self(value))
            }

            #[inline]
            pub fn get(self) -> $repr {
                self.0
            }
        }

        impl TryFrom<i64> for $name {
            type Error = InvalidValue;

            fn try_from(value: i64) -> Result<Self, InvalidValue> {
                let id = <$repr>::try_from(value).ok().and_then(Self::new);
                id.ok_or_else(|| InvalidValue::new(value, $expected))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

ranged_id! {
    /// A router's number in a BIER sub-domain (RFC 8279 §2).
    BfrId(u16), 1..=u16::MAX, "a BFR-id; use 1 to 65535"
}

ranged_id! {
    /// An 802.1Q tag's identifier.
    VlanId(u16), 1..=4094, "a VLAN; use 1 to 4094"
}

ranged_id! {
    /// A VXLAN network identifier (RFC 7348 §5).
    Vni(u32), 1..=0xff_ffff, "a VNI; use 1 to 16777215"
}

/// A logical port: its position in the configuration's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId(pub u16);

impl PortId {
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}
