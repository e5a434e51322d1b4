//! A page of metrics in Prometheus's text format, made afresh for each scrape.

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A value for each of a metric's labels, and a reading.
pub type Series<const N: usize> = ([String; N], f64);

/// Names are given without their `fanwire_`.
pub struct Page(Vec<MetricFamily>);

impl Page {
    /// `process` is `gateway` or `controller`.
    pub fn new(process: &str) -> Self {
        let (mut page, version) = (Self(Vec::new()), env!("CARGO_PKG_VERSION"));
        let build = ([process.into(), version.into()], 1.0);
        page.gauge("build_info", "Always 1.", ["process", "version"], [build]);
        page
    }

    pub fn counter<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        all: impl IntoIterator<Item = Series<N>>,
    ) {
        self.add(MetricType::COUNTER, name, help, labels, all);
    }

    pub fn gauge<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        all: impl IntoIterator<Item = Series<N>>,
    ) {
        self.add(MetricType::GAUGE, name, help, labels, all);
    }

    /// A gauge without labels, which is left out while it has no value.
    pub fn level(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.gauge(name, help, [], value.into().map(|value| ([], value)));
    }

    fn add<const N: usize>(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        labels: [&str; N],
        all: impl IntoIterator<Item = Series<N>>,
    ) {
        let metrics = Vec::from_iter(all.into_iter().map(|series| metric(kind, labels, series)));
        if !metrics.is_empty() {
            let mut family = MetricFamily::default();
            family.set_name(format!("fanwire_{name}"));
            family.set_help(help.into());
            family.set_field_type(kind);
            family.set_metric(metrics);
            self.0.push(family);
        }
    }

    pub fn text(&self) -> String {
        TextEncoder.encode_to_string(&self.0).expect("each family has a name and a series")
    }
}

fn metric<const N: usize>(kind: MetricType, names: [&str; N], series: Series<N>) -> Metric {
    let (values, reading) = series;
    // To Prometheus an empty label is the same as none.
    let labels = names.into_iter().zip(values).filter(|(_, value)| !value.is_empty());
    let labels = labels.map(|(name, value)| {
        let mut label = LabelPair::default();
        label.set_name(name.into());
        label.set_value(value);
        label
    });
    let mut metric = Metric::from_label(labels.collect());
    if kind == MetricType::COUNTER {
        let mut counter = Counter::default();
        counter.set_value(reading);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(reading);
        metric.set_gauge(gauge);
    }
    metric
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_inside_its_label() {
        let mut page = Page::new("gateway");
        page.counter("x_total", "X.", ["a", "b"], [(["\"} 9\n\\".into(), String::new()], 2.0)]);
        page.level("absent", "Y.", None);
        assert!(page.text().ends_with("counter\nfanwire_x_total{a=\"\\\"} 9\\n\\\\\"} 2\n"));
    }
}
