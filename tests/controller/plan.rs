//! `fanwire plan`, which needs no controller to be running.

use serde_json::{Value, json};

use crate::support::Controller;

fn plan(groups: &str, options: &str) -> String {
    let place = Controller::prepare(|_| String::new());
    place.write("network.yaml", include_str!("network.yaml").replace("239.1.1.1", groups));
    place.succeeds(&format!("plan network.yaml{options}"))
}

#[test]
fn each_path_is_printed_hop_by_hop() {
    let printed = plan("239.1.1.1", "");
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let lines = Vec::from_iter(printed.lines().map(words));
    let start = [
        "acme/prices: from vpc1 to vpc2, vpc3, vpc4, at most 10kpps",
        "TARGET GATEWAY TABLE VNI SOURCE GROUP OUT NEXT HOP",
        "vpc2 mgw1 vpc 101 any 239.1.1.1 uplink xgw1 (203.0.113.1)",
        "xgw1 qm 101 any 239.1.1.1 qc xgw2 (203.0.113.2)",
        "xgw2 qc 101 any 239.1.1.1 qm mgw2 (192.0.2.2)",
        "mgw2 deliver 101 any 239.1.1.1 - members of vpc2 (VNI 102)",
    ];
    assert_eq!(lines[..6], start);
    assert_eq!(lines[11], "xgw1 qm 101 any 239.1.1.1 qc itself");
}

#[test]
fn json_has_the_paths_and_each_gateways_expanded_entries() {
    let plan: Value = serde_json::from_str(&plan("239.1.1.0/30", " --json")).unwrap();
    let (request, gateways) = (&plan["requests"][0], plan["gateways"].as_array().unwrap());
    assert_eq!([&request["request"], &request["paths"][0]["target"]], ["acme/prices", "vpc2"]);
    let hop = json!({"gateway": "mgw1", "table": "vpc", "out": "uplink", "next_hop": "xgw1"});
    assert_eq!(request["paths"][0]["hops"][0], hop);
    let counts = gateways.iter().map(|it| it["entries"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(counts), [4, 4, 4, 4, 16, 4, 4]);
    let identity = ["name", "address", "role", "region"].map(|key| &gateways[0][key]);
    assert_eq!(identity, ["mgw1", "192.0.2.1", "multicast", "north"]);
    assert_eq!(gateways[0]["entries"][3]["group"], "239.1.1.3");
}
