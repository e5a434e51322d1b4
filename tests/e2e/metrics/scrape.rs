//! Fetching a page of metrics, and reading it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fanwire_lab::Node;

pub const ADDRESS: &str = "127.0.0.1:9469";

pub struct Series {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub struct Scrape {
    pub text: String,
    pub series: Vec<Series>,
}

impl Scrape {
    pub fn of(node: &Node) -> Result<Self> {
        Self::at(node, ADDRESS, "")
    }

    /// From inside the node's namespace.
    pub fn at(node: &Node, address: &str, token: &str) -> Result<Self> {
        let text = node.namespace().enter(|| {
            let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
            let call = agent.get(format!("http://{address}/metrics"));
            let call = call.header("Authorization", format!("Bearer {token}"));
            Ok(call.call()?.body_mut().read_to_string()?)
        })?;
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let series = lines.map(|line| series(line).with_context(|| format!("cannot read {line}")));
        Ok(Self { series: series.collect::<Result<_>>()?, text })
    }

    /// Of the series with this name, without its prefix, and these labels. `None` if there is none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<u64> {
        let has = |series: &Series, (label, value): &(&str, &str)| {
            series.labels.get(*label).is_some_and(|it| it == value)
        };
        let named = self.series.iter().filter(|it| it.name.strip_prefix("fanwire_") == Some(name));
        let matching = named.filter(|series| labels.iter().all(|label| has(series, label)));
        matching.map(|series| series.value as u64).reduce(|sum, value| sum + value)
    }
}

/// For labels that need no escapes.
fn series(line: &str) -> Option<Series> {
    let (head, value) = line.rsplit_once(' ')?;
    let (name, labels) = head.split_once('{').unwrap_or((head, ""));
    let labels = labels.trim_end_matches("\"}").split("\",").filter_map(|it| it.split_once("=\""));
    let labels = labels.map(|(label, value)| (label.into(), value.into())).collect();
    Some(Series { name: name.into(), labels, value: value.parse().ok()? })
}
