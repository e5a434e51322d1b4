//! The long poll, confirmations, and changes in two steps.

use std::thread::{self, JoinHandle};

use fanwire_api::http::{ControllerError, Kind, RequestState, Role};
use fanwire_api::state::{DesiredState, Revision, SyncRequest};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Controller, EXAMPLE, GATEWAYS, Gateway, request, wait_for};

type Poll = JoinHandle<Result<Option<DesiredState>, ControllerError>>;

/// Returns once the controller has the poll, which is the gateway's first call.
fn poll(controller: &Controller, gateway: Gateway) -> Poll {
    let (name, revision) = (gateway.name, Some(gateway.state().revision));
    let request = SyncRequest { applied: revision.clone(), seen: revision };
    let poll = thread::spawn(move || gateway.client.sync(name, &request));
    wait_for("the poll to arrive", || applied(controller).contains(&name.into()).then_some(()));
    poll
}

fn applied(controller: &Controller) -> Vec<String> {
    let gateways = controller.admin().request("prices", None).unwrap().gateways;
    gateways.into_iter().filter(|it| it.applied).map(|it| it.name).collect()
}

#[test]
fn gateways_are_offered_what_the_planner_makes() {
    let controller = Controller::with_example();
    for (name, state) in fanwire_plan::load(EXAMPLE.as_ref()).unwrap().gateways {
        assert_eq!(controller.admin().state(&name).unwrap().state, *state);
    }
}

#[test]
fn a_change_wakes_only_the_gateways_that_it_concerns() {
    let mut controller = Controller::with_example();
    let [concerned, other] = ["mgw2", "mgw3"].map(|it| poll(&controller, controller.gateway(it)));
    let outcome = controller.admin().add_request("news", &request("vpc1", "vpc2")).unwrap();
    let desired = concerned.join().unwrap().unwrap().unwrap();
    assert_eq!((desired.revision.revision, desired.state.routes.len()), (outcome.revision, 2));
    assert_eq!(applied(&controller), ["mgw2", "mgw3"]);
    assert!(controller.stop(Signal::SIGTERM).success());
    assert_eq!(other.join().unwrap().unwrap(), None);
}

#[test]
fn revoking_a_token_or_deleting_the_gateway_ends_its_poll() {
    let controller = Controller::with_example();
    let revoked = poll(&controller, controller.gateway("mgw1"));
    let admin = controller.admin();
    admin.delete(Kind::Token, &admin.tokens().unwrap()[0].id).unwrap();
    assert_eq!(revoked.join().unwrap().unwrap_err().status(), Some(401));
    let deleted = poll(&controller, controller.gateway("mgw2"));
    admin.apply(&json!({}), Default::default()).unwrap();
    assert_eq!(deleted.join().unwrap().unwrap_err().status(), Some(404));
}

#[test]
fn an_empty_replacement_offers_nothing_and_is_another_store() {
    let (old, new) = (Controller::with_example(), Controller::empty());
    let sync = |token: &str| new.client(token).sync("mgw1", &SyncRequest::default());
    assert_eq!(sync(&old.token(Role::Gateway, "mgw1")).unwrap_err().status(), Some(401));
    let token = new.token(Role::Gateway, "mgw1");
    assert_eq!(sync(&token).unwrap_err().status(), Some(404));
    new.admin().apply(&crate::support::example(), Default::default()).unwrap();
    let store = sync(&token).unwrap().unwrap().revision.store;
    assert_ne!(store, old.admin().state("mgw1").unwrap().revision.store);
}

#[test]
fn a_request_is_active_once_every_gateway_has_confirmed_this_stores_revision() {
    let controller = Controller::with_example();
    let state = || controller.admin().request("prices", None).unwrap().state;
    let [last, others @ ..] = GATEWAYS.map(|name| controller.gateway(name));
    others.iter().for_each(Gateway::catch_up);
    let Revision { store, revision } = last.state().revision;
    for (store, revision) in [("other", revision), (&store, revision - 1), (&store, revision + 99)]
    {
        last.report(Revision { store: store.to_owned(), revision });
        assert_eq!((state(), applied(&controller).len()), (RequestState::Pending, 6));
    }
    last.catch_up();
    assert_eq!(state(), RequestState::Active);
}

#[test]
fn revisions_survive_a_restart() {
    let mut controller = Controller::with_example();
    controller.admin().add_request("news", &request("vpc1", "vpc2")).unwrap();
    let states = |it: &Controller| GATEWAYS.map(|name| it.admin().state(name).unwrap());
    let before = states(&controller);
    assert_eq!(before.each_ref().map(|it| it.revision.revision), [2, 2, 1, 1, 2, 2, 1]);
    controller.stop(Signal::SIGKILL);
    controller.start();
    assert_eq!(states(&controller), before);
}

/// Moves vpc2 from mgw2 to a new gateway, mgw5. Only mgw2 has yet to confirm the first step.
fn begin_move() -> Controller {
    let controller = Controller::with_example();
    controller.admin().put(Kind::Gateway, "mgw5", &json!({ "address": "198.51.100.15" })).unwrap();
    let outcome = controller.change_vpc("vpc2", "gateways", json!("mgw5"));
    assert!(outcome.withheld[0].contains("vpc2") && outcome.withheld[0].contains("mgw2"));
    for name in GATEWAYS.into_iter().filter(|name| *name != "mgw2") {
        controller.gateway(name).catch_up();
    }
    wait_for("the confirmations to be stored", || {
        let reason = controller.admin().request("prices", None).unwrap().reason.unwrap();
        reason.starts_with("mgw2 must").then_some(())
    });
    controller
}

fn serves_a_vpc(controller: &Controller, gateway: &str) -> bool {
    !controller.admin().state(gateway).unwrap().state.vpcs.is_empty()
}

#[test]
fn a_move_waits_for_the_old_gateway_even_across_a_restart() {
    let mut controller = begin_move();
    controller.stop(Signal::SIGKILL);
    controller.start();
    let old = controller.gateway("mgw2");
    old.report(Revision { revision: 1, ..old.state().revision });
    controller.admin().add_request("news", &request("vpc1", "vpc3")).unwrap();
    assert_eq!(controller.admin().request("prices", None).unwrap().state, RequestState::Held);
    assert!(!serves_a_vpc(&controller, "mgw2") && !serves_a_vpc(&controller, "mgw5"));
    old.catch_up();
    wait_for("the second step", || serves_a_vpc(&controller, "mgw5").then_some(()));
}

#[test]
fn deleting_the_old_gateway_ends_the_wait() {
    let controller = begin_move();
    assert!(!serves_a_vpc(&controller, "mgw5"));
    controller.admin().delete(Kind::Gateway, "mgw2").unwrap();
    wait_for("the second step", || serves_a_vpc(&controller, "mgw5").then_some(()));
}
