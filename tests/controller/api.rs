//! Objects, pages, errors, the audit log and the description.

use fanwire_api::http::{Kind, Role};
use serde_json::{Value, json};

use crate::support::{Controller, example, request};

#[test]
fn repeating_a_call_changes_nothing() {
    let controller = Controller::with_example();
    let admin = controller.admin();
    let calls: [&dyn Fn() -> _; 6] = [
        &|| admin.put(Kind::Gateway, "xgw4", &json!({ "address": "198.51.100.24" })),
        &|| admin.put(Kind::Region, "east", &json!({ "gateways": "xgw4" })),
        &|| admin.add_request("news", &request("vpc1", "vpc2")),
        &|| admin.delete_request("news", None),
        &|| admin.delete(Kind::Region, "east"),
        &|| admin.delete(Kind::Gateway, "xgw4"),
    ];
    for (call, revision) in calls.into_iter().zip(2..) {
        let (first, log) = (call().unwrap(), admin.audit().unwrap());
        let again = call().unwrap();
        assert_eq!([first.revision, again.revision], [revision; 2]);
        assert_eq!([first.changes.len(), again.changes.len()], [1, 0]);
        assert_eq!(admin.audit().unwrap(), log);
    }
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let controller = Controller::with_example();
    let (token, log) = (controller.admin_token(), controller.admin().audit().unwrap());
    let changed = |mut object: Value, key: &str, value: Value| {
        object[key] = value;
        object.to_string()
    };
    let vpc = |key, value| changed(example()["vpcs"][3].clone(), key, value);
    let news = |key, value: &str| changed(request("vpc1", "vpc2"), key, value.into());
    let (put_vpc, put_news) = ("PUT /v1/vpcs/vpc4", "PUT /v1/requests/news");
    for (route, body, status, field, words) in [
        (put_vpc, vpc("vni", json!(101)), 422, "vni", "VNI 101"),
        (put_vpc, vpc("gateways", json!("xgw1")), 422, "gateways[0]", "two roles"),
        (put_vpc, vpc("name", json!("vpc5")), 422, "name", "path"),
        (put_vpc, vpc("colour", json!(1)), 422, "colour", ""),
        (put_news, news("from", "vpc9"), 422, "from", "vpc9"),
        (put_news, news("to", "vpc1"), 422, "to[0]", "both its source and a target"),
        (put_news, news("groups", "192.0.2.1"), 422, "groups", "192.0.2.1"),
        (put_news, news("rate-limit", "100mbps"), 422, "rate-limit", "mbit"),
        (put_news, request("vpc4", "vpc1").to_string(), 422, "to[0]", "accept-from"),
        (put_news, "{".into(), 400, "", "not JSON"),
        ("DELETE /v1/vpcs/vpc2", "".into(), 409, "requests[acme/prices].to[0]", "in use"),
        ("POST /v1/tokens", r#"{"role":"tenant","name":"a/b"}"#.into(), 422, "name", "name"),
        ("POST /v1/apply?dryrun=true", "{}".into(), 400, "dryrun", "dry-run"),
        ("DELETE /v1/requests/prices?tennant=globex", "".into(), 400, "tennant", "takes tenant"),
        ("DELETE /v1/requests/prices?dry-run=true", "".into(), 400, "dry-run", "unknown"),
        ("DELETE /v1/requests/acme%2Fprices", "".into(), 422, "name", "acme/prices"),
        ("GET /v1/openapi.json?a", "".into(), 400, "a", "takes none"),
        ("GET /v1/vpcs?limit=many", "".into(), 400, "", "many"),
        ("POST /v1/tokens", r#"{"role":"admin","tenant":"a"}"#.into(), 422, "tenant", "unknown"),
        ("POST /v1/tokens", r#"{"role":"admin","name":"acme"}"#.into(), 422, "name", "acme"),
        ("GET /v1/vpcs?limit=0", "".into(), 400, "limit", "1000"),
    ] {
        let (got, refusal) = controller.http(Some(&token), route, &body);
        assert_eq!((got, refusal["field"].as_str().unwrap_or("")), (status, field), "{refusal}");
        assert!(refusal["error"].as_str().unwrap().contains(words), "{refusal}");
    }
    let huge = json!({ "gateways": "x".repeat(2 << 20) });
    assert_eq!(controller.admin().put(Kind::Region, "a", &huge).unwrap_err().status(), Some(413));
    assert_eq!(controller.admin().audit().unwrap(), log);
}

#[test]
fn pages_add_up_to_the_list() {
    let controller = Controller::with_example();
    let token = controller.admin_token();
    for name in ["a", "b", "c"] {
        controller.admin().add_request(name, &request("vpc1", "vpc2")).unwrap();
        controller.token(Role::Tenant, name);
    }
    for list in ["gateways", "regions", "vpcs", "requests", "tokens", "audit"] {
        let get =
            |query: &str| controller.http(Some(&token), &format!("GET /v1/{list}?{query}"), "").1;
        let mut pages = vec![get("limit=2")];
        while let Some(next) = pages.last().unwrap()["next"].as_str() {
            pages.push(get(&format!("limit=2&after={next}")));
        }
        let items = pages.iter().flat_map(|page| page["items"].as_array().unwrap().clone());
        assert!(pages.len() > 1 && get("")["items"] == Value::from_iter(items), "{list}");
    }
}

#[test]
fn the_audit_log_says_who_changed_what() {
    let controller = Controller::with_example();
    let outcome = controller.tenant("acme").delete_request("prices", None).unwrap();
    let (log, tokens) = (controller.admin().audit().unwrap(), controller.admin().tokens().unwrap());
    assert_eq!((&*log[0].by, &log[0].token, &*log[0].change.name), ("admin", &None, "mgw1"));
    let last = log.last().unwrap();
    assert_eq!((&*last.by, last.token.as_ref()), ("tenant acme", Some(&tokens[0].id)));
    assert_eq!((last.revision, &last.change), (outcome.revision, &outcome.changes[0]));
    assert_eq!(last.change.before.as_ref().unwrap()["from"], "vpc1");
}

#[test]
fn the_description_resolves_and_has_the_keys_that_are_sent() {
    let controller = Controller::with_example();
    let description = controller.http(None, "GET /v1/openapi.json", "").1;
    let schemas = &description["components"]["schemas"];
    for reference in description.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(schemas[name].is_object(), "{name}");
    }
    controller.change_vpc("vpc4", "rate-limit", json!("1gbit"));
    let admin = controller.admin();
    let sorted = |object: &Value| {
        std::collections::BTreeSet::from_iter(object.as_object().unwrap().keys().cloned())
    };
    for (schema, sent) in [
        ("Network", example()),
        ("Gateway", admin.get(Kind::Gateway, "mgw1").unwrap()),
        ("Region", admin.get(Kind::Region, "north").unwrap()),
        ("Vpc", admin.get(Kind::Vpc, "vpc4").unwrap()),
        ("Request", admin.request("prices", None).unwrap().request),
        ("DesiredState", json!(admin.state("mgw1").unwrap())),
        ("SyncRequest", json!(fanwire_api::state::SyncRequest::default())),
    ] {
        assert_eq!(sorted(&schemas[schema]["properties"]), sorted(&sent), "{schema}");
    }
}
