//! Which table a flow is in.

use serde::{Deserialize, Serialize};

use crate::Vni;

/// An overlay gateway's tables, by where a frame has come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Table {
    /// On a multicast gateway, from a VTEP.
    Vpc,
    /// On a multicast gateway, from its cross-domain gateway.
    Deliver,
    /// On a cross-domain gateway, from a multicast gateway.
    Qm,
    /// On a cross-domain gateway, from a cross-domain gateway or from its own `qm` table.
    Qc,
}

impl Table {
    pub const ALL: [Self; 4] = [Self::Vpc, Self::Deliver, Self::Qm, Self::Qc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Vpc => "vpc",
            Self::Deliver => "deliver",
            Self::Qm => "qm",
            Self::Qc => "qc",
        }
    }
}

/// The part of a flow's key that keeps equal addresses apart: the fabric, or a table and a VNI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope(u32);

impl Scope {
    pub const FABRIC: Self = Self(0);

    #[inline]
    pub fn overlay(table: Table, vni: Vni) -> Self {
        Self(vni.get() << 8 | table as u32)
    }

    /// The inverse of [`Self::overlay`].
    #[inline]
    pub fn table_and_vni(self) -> Option<(Table, Vni)> {
        Some((Table::ALL[self.0 as usize & 3], Vni::new(self.0 >> 8)?))
    }

    #[inline]
    pub fn to_bits(self) -> u32 {
        self.0
    }
}
