//! Networks, planned through the crate's public functions.

mod entries;
mod holds;

use fanwire_config::{Network, Request, parse_network};
use serde_json::json;

/// The gateways' addresses end in 11 to 15 and 21 to 24. `mgw5` and `xgw4` are spare.
const NETWORK: &str = "\
version: 1
kind: network
gateways:
  - {name: mgw1, address: 192.0.2.11}
  - {name: mgw2, address: 192.0.2.12}
  - {name: mgw3, address: 192.0.2.13}
  - {name: mgw4, address: 192.0.2.14}
  - {name: mgw5, address: 192.0.2.15}
  - {name: xgw1, address: 192.0.2.21}
  - {name: xgw2, address: 192.0.2.22}
  - {name: xgw3, address: 192.0.2.23}
  - {name: xgw4, address: 192.0.2.24}
regions:
  - {name: north, gateways: xgw1}
  - {name: south, gateways: xgw2}
  - {name: west, gateways: xgw3}
vpcs:
  - {name: vpc1, vni: 101, region: north, gateways: mgw1, vteps: 192.0.2.128/28}
  - {name: vpc2, vni: 102, region: south, gateways: mgw2, vteps: 192.0.2.144/28}
  - {name: vpc3, vni: 103, region: west, gateways: mgw3, vteps: 192.0.2.160/28}
  - {name: vpc4, vni: 104, region: north, gateways: mgw4, vteps: 192.0.2.176/28}
";

/// With one request, `default/r0` and so on, for each list of targets, all from vpc1.
fn network(targets: &[&[&str]]) -> Network {
    let mut network = parse_network("test.yaml", NETWORK).expect("the network is valid");
    for (number, to) in targets.iter().enumerate() {
        let name = format!("r{number}");
        let (sources, groups) = ("198.18.1.1", "239.1.1.1");
        let json =
            json!({"name": name, "sources": sources, "groups": groups, "from": "vpc1", "to": to});
        network.requests.push(Request::from_json(&json).expect("the request is valid"));
    }
    network
}
