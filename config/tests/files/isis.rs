//! Link types, keys and their secrets.

use std::fs;

use super::*;

fn with_keys(keys: &str) -> String {
    with_isis(&format!("authentication: {{keys: [{keys}]}}"))
}

#[test]
fn keys_that_could_have_no_effect_are_refused() {
    refused(&with_core("priority: 5"), "13: ports[1].priority = 5", "election", "broadcast");
    let without_isis = edit(STATIC, "tap:up0", "tap:up0, link-type: broadcast");
    refused(&without_isis, "6: ports[1].link-type = broadcast", "only IS-IS", "`isis`");
    let key = "{id: 1, algorithm: hmac-md5, file: /k}";
    let twice = with_keys(&format!("{key}, {key}"));
    refused(&twice, "15: isis.authentication.keys[1].id = 1", "earlier key", "its own");
    assert_eq!(error(&with_keys("")).fault, "the list is empty");
}

#[test]
fn a_secret_is_read_from_its_file_and_never_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let named =
        gateway(&with_keys(&format!("{{id: 7, algorithm: hmac-sha-1, file: {:?}}}", file.path())));
    let read = |contents: &str| {
        fs::write(&file, contents).unwrap();
        let mut gateway = named.clone();
        gateway.read_secrets().map(|()| gateway).map_err(|error| error.fault)
    };
    let old = read("open sesame\r\n").unwrap();
    assert_eq!(old.isis.as_ref().unwrap().keys()[0].secret.0, b"open sesame");
    assert_eq!(serde_json::json!(old), serde_json::json!(named));
    assert_eq!(format!("{old:?}"), format!("{named:?}"));
    assert_eq!(read("\n").unwrap_err(), "the file of IS-IS key 7 is empty");
    assert!(read(&"x".repeat(1025)).unwrap_err().contains("over 1024 bytes"));

    assert_eq!(old.changes_to(&read("open sesame").unwrap()).live, []);
    let changes = old.changes_to(&read("open barley").unwrap());
    assert_eq!(changes.live[0].to_string(), "isis.authentication.keys");
    assert_eq!(gateway(ROUTER).changes_to(&old).need_restart[0].to_string(), "isis.authentication");
}

#[test]
fn broadcast_links_are_no_more_than_there_are_pseudonodes() {
    let with_lans = |count: u16| {
        let lan = |n| {
            format!(
                "  - {{name: p{n}, role: core, device: tap:p, vlan: {n}, link-type: broadcast}}\n"
            )
        };
        edit(ROUTER, "isis:", &(String::from_iter((1..=count).map(lan)) + "isis:"))
    };
    assert_eq!(gateway(&with_lans(255)).ports.len(), 257);
    assert_eq!(error(&with_lans(256)).fault, "too many broadcast links");
}
