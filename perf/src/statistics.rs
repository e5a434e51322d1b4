//! What is made of several measurements.

use hdrhistogram::Histogram;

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
