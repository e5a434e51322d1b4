//! Rules for lists of (source, group) pairs, wherever they stand.

use std::net::Ipv4Addr;

use super::{Checked, MAX_PAIRS, Place};
use crate::error::{KeyPath, Problem};
use crate::model::GroupRange;

pub(super) fn too_many_pairs(pairs: u64, whose: &str, at: &KeyPath) -> Problem {
    at.problem(
        format!("this takes {whose} to {pairs} (source, group) pairs"),
        format!("narrow the ranges to at most {MAX_PAIRS} pairs in all"),
    )
}

/// RFC 4607 §5.2: a router must not act on a join in 232/8 that names no source.
pub(super) fn has_source_if_needed(
    groups: &[GroupRange],
    source: Option<Ipv4Addr>,
    at: Place,
) -> Checked {
    let (first, last) = (Ipv4Addr::new(232, 0, 0, 0), Ipv4Addr::new(232, 255, 255, 255));
    if source.is_none() && groups.iter().any(|it| it.first <= last && it.last >= first) {
        return Err(at().problem(
            "groups in 232.0.0.0/8 are source-specific",
            "name the sender, as in {group: 232.1.1.1, source: 198.18.0.2}",
        ));
    }
    Ok(())
}
