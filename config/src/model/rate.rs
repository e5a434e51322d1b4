//! Rate limits, in the units that they were written in.

use std::fmt;
use std::str::FromStr;

use fanwire_packet::RateLimit;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// The default burst is what the rate allows in a tenth of a second.
const BURSTS_PER_SECOND: u64 = 10;
/// A 1500-byte packet behind its Ethernet header.
const FULL_FRAME_BYTES: u64 = 1514;

/// As text it is `100mbit`, or `100mbit burst 1MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    per_second: Quantity,
    burst: Option<Quantity>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}; {remedy}")]
pub struct InvalidRate {
    pub fault: String,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Quantity {
    /// In bits, bytes or packets.
    amount: u64,
    unit: &'static Unit,
}

#[derive(Debug, PartialEq, Eq)]
struct Unit {
    name: &'static str,
    size: u64,
    /// The most of this unit that may be written.
    most: u64,
    counts_packets: bool,
}

const RATE_UNITS: &[Unit] = &[
    Unit { name: "kbit", size: 1_000, most: 1_000_000_000, counts_packets: false },
    Unit { name: "mbit", size: 1_000_000, most: 1_000_000, counts_packets: false },
    Unit { name: "gbit", size: 1_000_000_000, most: 1_000, counts_packets: false },
    Unit { name: "pps", size: 1, most: 1_000_000_000, counts_packets: true },
    Unit { name: "kpps", size: 1_000, most: 1_000_000, counts_packets: true },
    Unit { name: "mpps", size: 1_000_000, most: 1_000, counts_packets: true },
];

const BURST_UNITS: &[Unit] = &[
    Unit { name: "KiB", size: 1 << 10, most: 1 << 24, counts_packets: false },
    Unit { name: "MiB", size: 1 << 20, most: 1 << 14, counts_packets: false },
    Unit { name: "packets", size: 1, most: 1_000_000_000, counts_packets: true },
];

impl Rate {
    pub fn limit(&self) -> RateLimit {
        let (per_second, burst) = (self.per_second.amount, self.burst.map(|it| it.amount));
        let default = per_second / BURSTS_PER_SECOND;
        if self.per_second.unit.counts_packets {
            RateLimit::Packets { per_second, burst_packets: burst.unwrap_or(default.max(1)) }
        } else {
            let burst_bytes = burst.unwrap_or((default / 8).max(FULL_FRAME_BYTES));
            RateLimit::Bits { per_second, burst_bytes }
        }
    }

    pub(crate) fn with_burst(self, text: &str) -> Result<Self, InvalidRate> {
        let burst = Quantity::parse(text, "burst", BURST_UNITS)?;
        if burst.unit.counts_packets != self.per_second.unit.counts_packets {
            let fault = format!("a burst of {burst} does not suit a rate of {}", self.per_second);
            return invalid(fault, "use KiB or MiB with bits, and packets with packets");
        }
        Ok(Self { burst: Some(burst), ..self })
    }
}

fn invalid<T>(fault: String, remedy: impl Into<String>) -> Result<T, InvalidRate> {
    Err(InvalidRate { fault, remedy: remedy.into() })
}

impl Quantity {
    fn parse(text: &str, what: &str, units: &'static [Unit]) -> Result<Self, InvalidRate> {
        let text = text.trim();
        let name = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let (number, name) = (text[..text.len() - name.len()].parse::<f64>(), name.trim_start());
        let unit = units.iter().find(|unit| unit.name.eq_ignore_ascii_case(name));
        let (Ok(number), Some(unit)) = (&number, unit) else {
            let fault = match name.to_ascii_lowercase().as_str() {
                _ if number.is_err() => format!("not a {what}"),
                "" => format!("the {what} is ambiguous without a unit"),
                name @ ("bps" | "kbps" | "mbps" | "gbps" | "kb" | "mb" | "gb") => {
                    format!("`{name}` is ambiguous: it could mean bits or bytes")
                }
                _ => format!("not a unit for a {what}"),
            };
            let names = Vec::from_iter(units.iter().map(|unit| unit.name)).join(", ");
            return invalid(fault, format!("write a number and one of {names}"));
        };
        // Every amount in range is far below 2^53, so this is exact.
        let amount = (number * unit.size as f64).round() as u64;
        if !(1..=unit.most * unit.size).contains(&amount) {
            let remedy = format!("write more than 0, and at most {}{}", unit.most, unit.name);
            return invalid(format!("the {what} is out of range"), remedy);
        }
        Ok(Self { amount, unit })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.amount as f64 / self.unit.size as f64, self.unit.name)
    }
}

impl FromStr for Rate {
    type Err = InvalidRate;

    fn from_str(text: &str) -> Result<Self, InvalidRate> {
        let (rate, burst) = text.split_once("burst").map_or((text, None), |it| (it.0, Some(it.1)));
        let rate = Self { per_second: Quantity::parse(rate, "rate", RATE_UNITS)?, burst: None };
        burst.map_or(Ok(rate), |burst| rate.with_burst(burst))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.burst {
            Some(burst) => write!(f, "{} burst {burst}", self.per_second),
            None => self.per_second.fmt(f),
        }
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(burst) = self.burst else { return serializer.collect_str(self) };
        let mut keys = serializer.serialize_map(Some(2))?;
        keys.serialize_entry("rate", &self.per_second.to_string())?;
        keys.serialize_entry("burst", &burst.to_string())?;
        keys.end()
    }
}
