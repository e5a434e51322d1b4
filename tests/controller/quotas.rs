//! What bounds a tenant's share of the controller and the gateways.

use fanwire_api::http::{ApplyOptions, Kind};
use serde_json::{Value, json};

use crate::support::{Controller, example, request};

/// 65,536 pairs.
fn wide() -> Value {
    json!({ "groups": "239.3.0.0/16", "from": "vpc1", "to": "vpc4" })
}

#[test]
fn repeats_are_not_stored() {
    let controller = Controller::with_example();
    let acme = controller.tenant("acme");
    let [sources, groups, tenants] = ["198.18.1.1", "239.2.2.2", "globex"].map(|it| [it; 3]);
    let news = json!({ "sources": sources, "groups": groups, "from": "vpc1", "to": "vpc2" });
    acme.add_request("news", &news).unwrap();
    let members = json!({ "group": groups, "vtep": "198.51.100.129" });
    let vpc = json!({ "accept-from": tenants, "export-to": tenants, "members": members });
    acme.put(Kind::Vpc, "vpc1", &vpc).unwrap();
    let news = acme.request("news", None).unwrap().request;
    let vpc = acme.get(Kind::Vpc, "vpc1").unwrap();
    let grants = [&vpc["accept-from"], &vpc["export-to"]];
    for list in
        [&news["sources"], &news["groups"], &vpc["members"][0]["group"]].iter().chain(&grants)
    {
        assert_eq!(list.as_array().unwrap().len(), 1, "{list}");
    }
}

#[test]
fn a_tenants_pairs_are_limited_unless_an_admin_adds_them() {
    let controller = Controller::with_example();
    let acme = controller.tenant("acme");
    for name in ["prices", "b", "c", "d"] {
        acme.put(Kind::Request, name, &wide()).unwrap();
    }
    let members = json!({ "members": { "group": "239.1.1.1", "vtep": "198.51.100.129" } });
    for refused in
        [acme.add_request("e", &request("vpc1", "vpc2")), acme.put(Kind::Vpc, "vpc1", &members)]
    {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains("262145") && message.contains("quota is 262144"), "{message}");
    }
    for name in ["e", "f"] {
        controller.admin().add_request(name, &wide()).unwrap();
    }
    assert_eq!(acme.delete_request("f", None).unwrap().changes.len(), 1);
}

#[test]
fn a_tenants_requests_are_limited() {
    let (controller, mut network) = (Controller::empty(), example());
    network["requests"] = Value::from_iter((1..10_000).map(|number| {
        let mut request = request("vpc1", "vpc4");
        request["name"] = format!("r{number}").into();
        request
    }));
    controller.admin().apply(&network, ApplyOptions::default()).unwrap();
    let (acme, news) = (controller.tenant("acme"), request("vpc1", "vpc2"));
    acme.add_request("last", &news).unwrap();
    let message = acme.add_request("more", &news).unwrap_err().to_string();
    assert!(message.contains("10001 requests, and its quota is 10000"), "{message}");
}

#[test]
fn a_full_gateway_gives_its_count_to_an_admin_alone() {
    let controller = Controller::with_example();
    let admin = controller.admin();
    admin.delete_request("prices", None).unwrap();
    for number in 0..16 {
        admin.add_request(&format!("r{number}"), &wide()).unwrap();
    }
    let mut vpc = admin.get(Kind::Vpc, "vpc4").unwrap();
    vpc["members"] = json!({ "group": "239.1.1.1", "vtep": "198.18.4.1" });
    let [to_admin, to_tenant] = [admin, controller.tenant("globex")]
        .map(|client| client.put(Kind::Vpc, "vpc4", &vpc).unwrap_err().to_string());
    assert!(to_admin.contains("1048577"), "{to_admin}");
    assert!(to_tenant.contains("no room") && !to_tenant.contains(char::is_numeric), "{to_tenant}");
}
