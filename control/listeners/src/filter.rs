//! Which of a group's sources are wanted.

use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter<A> {
    /// Only these sources. With none, nothing is wanted.
    Include(BTreeSet<A>),
    /// Every source but these.
    Exclude(BTreeSet<A>),
}

impl<A> Default for Filter<A> {
    fn default() -> Self {
        Self::Include(BTreeSet::new())
    }
}

impl<A: Copy + Ord> Filter<A> {
    pub fn admits(&self, source: A) -> bool {
        match self {
            Self::Include(wanted) => wanted.contains(&source),
            Self::Exclude(blocked) => !blocked.contains(&source),
        }
    }

    /// The sources that it lists, whether to have them or to block them.
    pub fn sources(&self) -> &BTreeSet<A> {
        let (Self::Include(sources) | Self::Exclude(sources)) = self;
        sources
    }

    pub fn map<B: Ord>(self, convert: impl Fn(A) -> B) -> Filter<B> {
        match self {
            Self::Include(wanted) => Filter::Include(wanted.into_iter().map(convert).collect()),
            Self::Exclude(blocked) => Filter::Exclude(blocked.into_iter().map(convert).collect()),
        }
    }

    /// Whether no source at all is wanted.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Include(wanted) if wanted.is_empty())
    }

    /// Widens this filter to admit whatever `other` admits.
    pub fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Include(wanted), Self::Include(more)) => wanted.extend(more),
            (Self::Include(wanted), Self::Exclude(blocked)) => {
                *self = Self::Exclude(blocked - wanted);
            }
            (Self::Exclude(blocked), _) => blocked.retain(|source| !other.admits(*source)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_admits_what_either_filter_admits() {
        let subsets = (0..8u8).map(|bits| (0..3u8).filter(|n| bits >> n & 1 == 1).collect());
        let filters: Vec<Filter<u8>> = subsets
            .flat_map(|set: BTreeSet<u8>| [Filter::Include(set.clone()), Filter::Exclude(set)])
            .collect();
        for left in &filters {
            assert_eq!(left.is_empty(), !(0..4).any(|source| left.admits(source)));
            for right in &filters {
                let mut merged = left.clone();
                merged.merge(right);
                for source in 0..4 {
                    assert_eq!(merged.admits(source), left.admits(source) || right.admits(source));
                }
            }
        }
    }
}
