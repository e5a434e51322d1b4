//! What is made of several measurements.

use hdrhistogram::Histogram;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub min: f64,
    pub max: f64,
}

impl FromIterator<f64> for Spread {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let empty = Self { min: f64::INFINITY, max: f64::NEG_INFINITY };
        let widen = |it: Self, value: f64| Self { min: it.min.min(value), max: it.max.max(value) };
        values.into_iter().fold(empty, widen)
    }
}

/// For any times, to three digits.
pub(crate) fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("it takes up to five digits")
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
