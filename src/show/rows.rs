//! Each topic's columns. `--json` has every field; these are the ones that people look for.

use std::net::IpAddr;

use fanwire_api::{View, views};

use crate::table::{list, optional};

pub trait Row: View {
    const HEADERS: &[&str];

    fn cells(self) -> Vec<String>;
}

macro_rules! columns {
    ($($view:ident($row:ident) { $($header:literal => $cell:expr,)+ })+) => {$(
        impl Row for views::$view {
            const HEADERS: &[&str] = &[$($header),+];

            fn cells(self) -> Vec<String> {
                let $row = self;
                vec![$($cell.to_string()),+]
            }
        }
    )+};
}

columns! {
    Port(port) {
        "PORT" => port.name,
        "ROLE" => port.role,
        "DEVICE" => port.device,
        "VLAN" => optional(port.vlan),
        "LINK" => if port.link_up { "up" } else { "down" },
        "MTU" => port.mtu,
        "MAC" => port.mac,
        "ADDRESS" => list(port.addresses),
        "QUERIER" => optional(port.querier),
        "RX" => port.rx_packets,
        "TX" => port.tx_packets,
        "DROPS" => port.drops,
    }
    Neighbor(neighbor) {
        "PORT" => neighbor.port,
        "NEIGHBOR" => neighbor.name,
        "STATE" => word(neighbor.state),
        "SYSTEM-ID" => optional(neighbor.system_id),
        "MAC" => neighbor.mac,
        "HOLD" => optional(neighbor.hold_seconds.map(seconds)),
    }
    Lsp(lsp) {
        "LSP-ID" => lsp.lsp_id,
        "ROUTER" => router(lsp.router, lsp.own),
        "SEQUENCE" => lsp.sequence,
        "CHECKSUM" => format!("{:#06x}", lsp.checksum),
        "LIFETIME" => seconds(lsp.lifetime_seconds.into()),
        "BYTES" => lsp.bytes,
        "MEMBERSHIP" => lsp.membership_entries,
    }
    Route(route) {
        "BFR-ID" => optional(route.bfr_id),
        "ROUTER" => optional(route.router),
        "PREFIX" => optional(route.prefix),
        "METRIC" => optional(route.metric),
        "NEIGHBOR" => next_hop(route.neighbor),
        "PORT" => optional(route.port),
    }
    BiftEntry(entry) {
        "SET" => entry.set,
        "BFR-IDS" => ranges(entry.bfr_ids.iter().map(|id| id.get())),
        "NEIGHBOR" => next_hop(entry.neighbor),
        "PORT" => optional(entry.port),
        "MAC" => optional(entry.mac),
        "BIFT-ID" => optional(entry.bift_id),
        "MASK" => entry.mask,
    }
    Group(group) {
        "PORT" => group.port,
        "GROUP" => group.group,
        "MODE" => word(group.mode),
        "FROM" => match group.version {
            Some(version) if !group.is_static => format!("IGMPv{version}"),
            _ => "static".to_owned(),
        },
        "EXPIRES" => optional(group.expires_seconds.map(seconds)),
        "SOURCES" => list(group.sources),
    }
    Membership(entry) {
        "GROUP" => entry.group,
        "SOURCE" => source(entry.source),
        "KIND" => format!("{} ({})", word(entry.kind), entry.code),
        "ROUTER" => router(entry.router, entry.own),
        "BFR-ID" => optional(entry.bfr_id),
    }
    Source(sender) {
        "PORT" => sender.port,
        "SOURCE" => sender.source,
        "GROUP" => sender.group,
        "PACKETS" => sender.packets,
        "BYTES" => sender.bytes,
        "IDLE" => seconds(sender.idle_seconds),
    }
    Flow(flow) {
        "SOURCE" => source(flow.source),
        "GROUP" => flow.group,
        "PACKETS" => flow.packets,
        "BYTES" => flow.bytes,
        "PORTS" => list(flow.ports),
        "BFR-IDS" => ranges(flow.bfr_ids.iter().map(|id| id.get())),
    }
    Drop(drop) {
        "PORT" => drop.port,
        "REASON" => drop.reason,
        "PACKETS" => drop.packets,
        "MEANING" => drop.help,
    }
    Worker(worker) {
        "CORE" => worker.core,
        "BURSTS" => worker.bursts,
        "PACKETS" => worker.packets,
        "DEVICES" => list(worker.devices),
    }
    Pool(pool) {
        "POOL" => pool.name,
        "BUFFERS" => pool.buffers,
        "IN-USE" => pool.in_use,
    }
    Alarm(alarm) {
        "ALARM" => alarm.name,
        "DETAIL" => alarm.detail,
    }
}

fn word(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn seconds(seconds: u64) -> String {
    format!("{seconds}s")
}

fn source(source: Option<IpAddr>) -> String {
    source.map_or("*".to_owned(), |source| source.to_string())
}

fn router(name: String, own: bool) -> String {
    if own { format!("{name} (self)") } else { name }
}

fn next_hop(neighbor: Option<String>) -> String {
    neighbor.unwrap_or_else(|| "(self)".to_owned())
}

/// Runs are written as in a file: `1-3,7`.
fn ranges(ids: impl IntoIterator<Item = u16>) -> String {
    let ids = Vec::from_iter(ids);
    list(ids.chunk_by(|id, next| id.checked_add(1) == Some(*next)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => list(run),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_bfr_ids_are_shortened() {
        assert_eq!(ranges([1, 2, 3, 7, 65534, 65535]), "1-3,7,65534-65535");
        assert_eq!(ranges([]), "-");
    }
}
