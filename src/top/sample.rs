//! A gateway's counters at one moment.

use std::time::Instant;

use fanwire_api::{Client, ClientError, views};

pub struct Sample {
    pub taken: Instant,
    pub ports: Vec<views::Port>,
    pub workers: Vec<views::Worker>,
    pub drops: Vec<views::Drop>,
    pub busiest: Vec<views::Busy>,
}

impl Sample {
    pub fn take(client: &Client) -> Result<Self, ClientError> {
        // The clock is read after the first answer, which a busy gateway may be slow to give.
        let ports = client.show()?;
        let taken = Instant::now();
        Ok(Self {
            taken,
            ports,
            workers: client.show()?,
            drops: client.show()?,
            busiest: client.show()?,
        })
    }

    /// Whether the counters have carried on since `earlier`, and no restart has zeroed them.
    pub fn continues(&self, earlier: &Self) -> bool {
        let mut workers = self.workers.iter().zip(&earlier.workers);
        self.workers.len() == earlier.workers.len()
            && workers.all(|(now, then)| {
                now.core == then.core && now.bursts >= then.bursts && now.packets >= then.packets
            })
    }
}

#[cfg(test)]
pub mod tests {
    use std::time::Duration;

    use serde_json::{from_value, json};

    use super::*;

    /// A gateway that has had the same traffic for so many seconds since `start`.
    pub fn after(start: Instant, seconds: u64) -> Sample {
        let port = |name, role, link_up, packets: u64| {
            json!({
                "name": name, "role": role, "device": "tap:x", "mac": "02:00:00:00:00:01",
                "addresses": [], "mtu": 1500, "link_up": link_up, "drops": packets / 100,
                "rx_packets": packets, "rx_bytes": packets * 1000,
                "tx_packets": packets * 4, "tx_bytes": packets * 4000,
            })
        };
        let flow = |group, source: Option<&str>, rate: f64| {
            json!({
                "source": source, "group": group, "packets": 7000, "bytes": 7_000_000,
                "packets_per_second": rate, "bytes_per_second": rate * 1000.0,
            })
        };
        let drop = |reason, packets: u64| json!({ "port": "lan", "reason": reason, "packets": packets, "help": "The cause." });
        let worker = json!({
            "core": 3, "devices": ["tap:x"], "bursts": seconds * 100, "packets": seconds * 1500,
            "burst_p50_ns": 900, "burst_p99_ns": 12_300, "busy_seconds": seconds as f64 / 4.0,
        });
        let ports = [port("lan", "access", true, seconds * 1500), port("up", "core", false, 0)];
        let flows = [flow("239.1.1.1", Some("198.18.1.2"), 1400.0), flow("239.1.1.2", None, 85.0)];
        let drops = [drop("no_listeners", 90_000), drop("ttl_expired", seconds * 15)];
        Sample {
            taken: start + Duration::from_secs(seconds),
            ports: from_value(json!(ports)).unwrap(),
            workers: from_value(json!([worker])).unwrap(),
            drops: from_value(json!(drops)).unwrap(),
            busiest: from_value(json!(flows)).unwrap(),
        }
    }
}
