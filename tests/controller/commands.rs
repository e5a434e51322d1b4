//! `apply`, `request` and `token`, as a user runs them.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Controller, example};

const ADD: &str =
    "request add news --source 198.18.1.1,198.18.1.2 --group 239.2.2.0/30 --from vpc1";

fn write_network(controller: &Controller, edit: impl FnOnce(&mut Value)) {
    let mut network = example();
    (network["version"], network["kind"]) = (json!(1), json!("network"));
    edit(&mut network);
    controller.write("network.yaml", network.to_string());
}

#[test]
fn apply_shows_its_difference_and_removes_only_what_it_created() {
    let controller = Controller::empty();
    write_network(&controller, |_| {});
    assert!(controller.succeeds("apply network.yaml").ends_with("15 changes as revision 1.\n"));
    assert!(controller.succeeds("apply network.yaml").starts_with("No changes"));
    controller.succeeds(&format!("{ADD} --to vpc2"));
    write_network(&controller, |network| {
        network["requests"] = json!([]);
        network["vpcs"][0]["export-to"] = json!("globex");
    });
    let difference = "~ vpc vpc1\n    export-to: [] -> [\"globex\"]\n- request acme/prices\n";
    let rehearsed = controller.succeeds("apply network.yaml --dry-run");
    assert_eq!(rehearsed, format!("{difference}Dry run: 2 changes not applied.\n"));
    let applied = controller.succeeds("apply network.yaml");
    assert_eq!(applied, format!("{difference}Applied 2 changes as revision 3.\n"));
    assert!(controller.succeeds("apply network.yaml --prune").starts_with("- request acme/news\n"));
}

#[test]
fn apply_is_all_or_nothing() {
    let mut controller = Controller::with_example();
    controller.succeeds(&format!("{ADD} --to vpc3"));
    controller.stop(Signal::SIGTERM);
    controller.start();
    let log = controller.admin().audit().unwrap();
    write_network(&controller, |network| {
        network["requests"] = json!([]);
        network["vpcs"].as_array_mut().unwrap().remove(2);
    });
    controller.fails("apply network.yaml --dry-run", 2, "requests[acme/news].to[0]");
    controller.fails("apply network.yaml", 2, "requests[acme/news].to[0]");
    controller.fails("apply absent.yaml", 2, "absent.yaml");
    assert_eq!(controller.admin().audit().unwrap(), log);
    controller.succeeds("request delete news");
    assert!(controller.succeeds("apply network.yaml").starts_with("- vpc vpc3\n"));
}

#[test]
fn a_request_is_added_shown_replaced_and_deleted() {
    let controller = Controller::with_example();
    let add = format!("{ADD} --to vpc2 --rate-limit 50kpps");
    assert_eq!(controller.succeeds(&add), "Added request acme/news as revision 2.\n");
    assert_eq!(controller.succeeds(&add), "Request news is there already.\n");
    controller.gateway("xgw1").catch_up();
    let words = |line| Vec::from_iter(controller.succeeds(line).split_whitespace()).join(" ");
    assert!(words("request list").contains("vpc1 vpc2 50kpps pending 1/4 acme prices"));
    assert!(
        words("request show news").ends_with("mgw1 2 - no xgw1 2 2 yes xgw2 2 - no mgw2 2 - no")
    );
    controller.fails(&format!("{ADD} --to vpc3"), 2, "--replace");
    controller.fails(&format!("{ADD} --to vpc9 --replace"), 2, "vpc9");
    assert!(
        controller.succeeds(&format!("{ADD} --to vpc3,vpc4 --replace")).starts_with("Replaced")
    );
    assert_eq!(controller.succeeds("request delete news"), "Deleted request acme/news.\n");
    assert!(controller.succeeds("request delete news").contains("nothing changed"));
    controller.fails("request show news", 1, "no request named");
}

#[test]
fn a_request_may_be_named_as_it_is_printed() {
    let controller = Controller::with_example();
    controller.change_vpc("vpc1", "export-to", json!("globex"));
    let add = "request add globex/prices --source any --group 239.2.2.2 --from vpc1 --to vpc4";
    assert!(controller.succeeds(add).starts_with("Added request globex/prices "));
    assert!(controller.succeeds("request show globex/prices").contains("239.2.2.2"));
    controller.fails("request delete acme/prices --tenant globex", 2, "--tenant");
    assert_eq!(controller.succeeds("request delete acme/prices"), "Deleted request acme/prices.\n");
    assert_eq!(controller.admin().request("prices", None).unwrap().tenant, "globex");
}

#[test]
fn bad_arguments_are_named() {
    let controller = Controller::with_example();
    let add = "request add --from vpc1 --to vpc2 --group 239.2.2.2";
    controller.fails(&format!("{add} news"), 2, "--source");
    controller.fails(&format!("{add},192.0.2.7 --source any news"), 2, "192.0.2.7");
    controller.fails(&format!("{add} --source 198.18.1.1,198.18.1 news"), 2, "\"198.18.1\"");
    for command in [&format!("{add} --source any"), "request show", "request delete"] {
        for name in ["", "acme/", "/prices"] {
            controller.fails(&format!("{command} {name}"), 2, "a name cannot be empty");
        }
    }
    controller.fails("token revoke ", 2, "the id is empty");
}

#[test]
fn a_token_is_printed_alone_and_works_until_it_is_revoked() {
    let mut controller = Controller::with_example();
    controller.write("acme.token", controller.succeeds("token create --tenant acme"));
    assert!(controller.succeeds("request list --token-file acme.token").contains("prices"));
    controller.fails("token list --token-file acme.token", 1, "needs an admin's token");
    let list = controller.succeeds("token list");
    let (id, rest) = list.lines().nth(1).unwrap().split_once("  ").unwrap();
    assert!(rest.starts_with("tenant acme"));
    controller.fails("token revoke 0", 1, "no token has that id");
    controller.succeeds(&format!("token revoke {id}"));
    controller.stop(Signal::SIGKILL);
    controller.start();
    controller.fails("request list --token-file acme.token", 1, "revoked");
    controller.fails("token create", 2, "--gateway");
    controller.fails("token list --token-file absent", 2, "absent");
    controller.fails("token list --controller 127.0.0.1", 2, "http://HOST:PORT");
}

#[test]
fn tls_is_served_and_checked() {
    let mut controller = Controller::prepare(|it| {
        let files =
            json!({ "certificate-file": it.path("cert.pem"), "key-file": it.path("key.pem") });
        format!("tls: {files}")
    });
    controller.fails("controller --config controller.yaml", 2, "cert.pem");
    let [ours, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    controller.write("cert.pem", ours.cert.pem());
    controller.write("key.pem", ours.signing_key.serialize_pem());
    controller.write("other.pem", other.cert.pem());
    controller.start();
    assert!(controller.url.starts_with("https://"));
    assert_eq!(controller.succeeds("token list --json --ca-file cert.pem"), "[]\n");
    controller.fails("token list --ca-file other.pem", 1, "certificate");
    controller.fails("token list", 1, "cannot reach the controller");
    controller.fails("token list --ca-file key.pem", 2, "no certificate");
}
