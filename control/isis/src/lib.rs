//! IS-IS with BIER and group membership, without sockets or clocks.
