//! `explain` and the map, as far as they need no data plane.

use std::thread;

use fanwire_api::explain::{Answer, Answers, ControllerQuery, Explanation, Hop, Traffic};
use fanwire_api::http::{ControllerClient, ControllerError, Health};
use serde_json::json;

use crate::support::{Controller, GATEWAYS, request, wait_for};

pub fn explain(
    client: &ControllerClient,
    vpc: Option<&str>,
    receiver: Option<&str>,
) -> Result<Explanation, ControllerError> {
    let (source, group) = ([198, 18, 1, 1].into(), [239, 1, 1, 1].into());
    let [vpc, receiver] = [vpc, receiver].map(|it| it.map(str::to_owned));
    client.explain(&ControllerQuery { source, group, vpc, receiver })
}

#[test]
fn the_controller_is_asked_when_it_is_named_and_finds_the_vpc_from_the_requests() {
    let controller = Controller::with_example();
    let ask = format!("explain --source 198.18.1.1 --controller {} --group", controller.url);
    let report = controller.succeeds(&format!("{ask} 239.1.1.1"));
    assert!(
        report.starts_with("239.1.1.1 from 198.18.1.1: gateway_unreachable at mgw1"),
        "{report}"
    );
    assert!(report.contains("From vpc1 to vpc3, for acme/prices"), "{report}");
    controller.fails(&format!("{ask} 239.9.9.9"), 2, "name the sender's VPC");
    controller.fails(&format!("{ask} 239.1.1.1 --port lan"), 2, "for a gateway");
    controller.fails(&format!("{ask} 239.1.1.1 --vpc vpc9"), 1, "no vpc named");
    let token = controller.admin_token();
    let unicast =
        controller.http(Some(&token), "GET /v1/explain?source=192.0.2.1&group=192.0.2.2", "");
    assert_eq!((unicast.0, &unicast.1["field"]), (422, &json!("group")));
}

#[test]
fn a_tenant_hears_the_same_of_anothers_vpc_as_of_none() {
    let controller = Controller::with_example();
    let globex = controller.tenant("globex");
    let refusal = |vpc, receiver| explain(&globex, vpc, receiver).unwrap_err().to_string();
    assert_eq!(refusal(Some("vpc1"), None).replace("vpc1", "vpc9"), refusal(Some("vpc9"), None));
    let to = |receiver| refusal(Some("vpc4"), Some(receiver));
    assert_eq!(to("vpc2").replace("vpc2", "vpc9"), to("vpc9"));
    assert!(refusal(None, None).contains("no request carries"));
    let fault = explain(&globex, Some("vpc4"), Some("198.18.2.7")).unwrap().fault.unwrap();
    assert!(fault.name == "unknown_vtep" && !fault.detail.contains("vpc2"), "{fault:?}");
}

#[test]
fn a_path_that_waits_for_a_second_step_says_for_whom() {
    let controller = Controller::with_example();
    controller.change_vpc("vpc1", "gateways", json!("mgw4"));
    let fault = explain(&controller.admin(), None, Some("vpc2")).unwrap().fault.unwrap();
    assert!(fault.name == "request_held" && fault.detail.contains("mgw1"), "{fault:?}");
}

#[test]
fn gateways_of_an_older_release_are_not_at_fault() {
    let controller = Controller::with_example();
    let gateways = GATEWAYS.map(|name| controller.gateway(name));
    let explanation = wait_for("no fault", || {
        gateways.iter().for_each(|gateway| gateway.catch_up());
        explain(&controller.admin(), None, None).ok().filter(|it| it.fault.is_none())
    });
    let hops = Vec::from_iter(explanation.paths.iter().flat_map(|path| &path.hops));
    assert_eq!(hops.len(), 1 + 4 + 4 + 3);
    assert!(hops.iter().all(|hop| hop.note.as_ref().unwrap().contains("older release")));
    let report = controller.succeeds("explain --source 198.18.1.1 --group 239.1.1.1 --vpc vpc1");
    assert!(report.contains("no fault found; not examined: mgw1, mgw2"), "{report}");
}

#[test]
fn a_gateway_answers_only_for_itself() {
    let controller = Controller::with_example();
    let (mgw1, mgw2) = (controller.gateway("mgw1"), controller.gateway("mgw2"));
    let answers = |id, packets| {
        let traffic = Some(Traffic { packets, ..Traffic::default() });
        let hops = vec![Hop { gateway: "xgw3".into(), traffic, ..Hop::default() }];
        Answers { answers: vec![Answer { id, hops, alarms: Vec::new() }] }
    };
    mgw1.catch_up();
    // Its threads end with the controller.
    thread::spawn(move || {
        let mut reply = Answers::default();
        while let Ok(asked) = mgw1.client.questions("mgw1", &reply) {
            let Some(question) = asked.questions.first() else { continue };
            let (impostor, forged) = (mgw2.client.clone(), answers(question.id, 666));
            thread::spawn(move || impostor.questions("mgw2", &forged));
            reply = answers(question.id, 7);
        }
    });
    let hop = wait_for("mgw1 to answer", || {
        let mut path = explain(&controller.admin(), None, Some("vpc1")).unwrap().paths.remove(0);
        path.hops.pop().filter(|hop| hop.traffic.is_some())
    });
    assert_eq!((&*hop.gateway, hop.traffic.unwrap().packets), ("mgw1", 7));
}

#[test]
fn the_map_has_pages_and_each_tenants_own_part() {
    let controller = Controller::with_example();
    let (admin, acme) = (controller.admin(), controller.tenant("acme"));
    for number in 0..25 {
        acme.add_request(&format!("r{number:02}"), &request("vpc1", "vpc2")).unwrap();
    }
    let first = admin.map(None).unwrap();
    let second = admin.map(first.next.as_deref()).unwrap();
    assert_eq!((first.requests.len(), second.requests.len(), second.next), (20, 6, None));
    assert!(
        first.gateways.len() == 7
            && first.gateways.iter().all(|it| it.health == Health::Unreachable)
    );

    let theirs = json!(controller.tenant("globex").map(None).unwrap()).to_string();
    assert!(theirs.contains("vpc4") && theirs.contains("mgw4"), "{theirs}");
    assert!(["acme", "vpc1", "mgw1", "xgw"].iter().all(|it| !theirs.contains(it)), "{theirs}");

    controller.change_vpc("vpc4", "accept-from", json!([]));
    let map = acme.map(None).unwrap();
    assert_eq!(map.requests[0].paths[2].fault.as_ref().unwrap().name, "grant_withdrawn");
    assert!(
        map.vpcs.iter().all(|it| it.name != "vpc4")
            && map.gateways.iter().all(|it| it.name != "mgw4")
    );
}
