//! The names of routers, pseudonodes and LSPs.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SystemId(pub [u8; 6]);

/// A router, or with a non-zero `pseudonode` a LAN for which that router speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId {
    pub system: SystemId,
    pub pseudonode: u8,
}

/// Sorts as its bytes do on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LspId {
    pub system: SystemId,
    pub pseudonode: u8,
    pub fragment: u8,
}

impl SystemId {
    pub fn node(self) -> NodeId {
        NodeId { system: self, pseudonode: 0 }
    }
}

impl NodeId {
    pub fn lsp(self, fragment: u8) -> LspId {
        LspId { system: self.system, pseudonode: self.pseudonode, fragment }
    }

    pub fn is_router(self) -> bool {
        self.pseudonode == 0
    }
}

impl LspId {
    pub const FIRST: Self = Self::from_bytes([0; 8]);
    pub const LAST: Self = Self::from_bytes([0xff; 8]);

    pub const fn from_bytes([system @ .., pseudonode, fragment]: [u8; 8]) -> Self {
        Self { system: SystemId(system), pseudonode, fragment }
    }

    pub fn to_bytes(self) -> [u8; 8] {
        let [a, b, c, d, e, f] = self.system.0;
        [a, b, c, d, e, f, self.pseudonode, self.fragment]
    }

    pub fn node(self) -> NodeId {
        NodeId { system: self.system, pseudonode: self.pseudonode }
    }

    pub(crate) fn successor(self) -> Option<Self> {
        let next = u64::from_be_bytes(self.to_bytes()).checked_add(1)?;
        Some(Self::from_bytes(next.to_be_bytes()))
    }
}

impl fmt::Display for SystemId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d, e, f] = self.0;
        write!(out, "{a:02x}{b:02x}.{c:02x}{d:02x}.{e:02x}{f:02x}")
    }
}

impl fmt::Debug for SystemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02x}", self.system, self.pseudonode)
    }
}

impl fmt::Display for LspId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02x}", self.node(), self.fragment)
    }
}
