//! One router with many groups, up to more than its LSPs can hold.

use std::time::Duration;

use fanwire_simulator::Crowd;

fn alarms(crowd: &Crowd) -> Vec<String> {
    crowd.network.node(Crowd::EGRESS).router.alarms().into_iter().map(|it| it.name).collect()
}

fn joins_at_ingress(crowd: &Crowd) -> u32 {
    crowd.network.node(Crowd::INGRESS).router.occupancy().flows as u32
}

#[test]
fn one_more_join_refloods_one_lsp_and_runs_no_spf() {
    let mut crowd = Crowd::start(2_000);
    let (first, spf_runs) = (crowd.versions().len(), crowd.spf_runs());
    // More than a fragment's worth, so that one of them opens a new fragment.
    for group in 2_000..2_250 {
        let before = crowd.versions();
        crowd.join(group..group + 1);
        crowd.network.pass(Duration::from_millis(100));
        assert_eq!(crowd.issued_since(&before), 1, "group {group}");
        assert_eq!(joins_at_ingress(&crowd), group + 1);
    }
    assert!(crowd.versions().len() > first);
    crowd.network.pass(Duration::from_secs(10));
    assert_eq!(crowd.spf_runs(), spf_runs);
}

#[test]
fn full_lsps_refuse_new_joins_with_an_alarm_and_disturb_nothing() {
    const FITS: u32 = 50_000;
    const TOO_MANY: u32 = 60_000;
    let mut crowd = Crowd::start(FITS);
    assert_eq!((joins_at_ingress(&crowd), alarms(&crowd)), (FITS, vec![]));
    let spf_runs = crowd.spf_runs();

    crowd.join(FITS..TOO_MANY);
    // For longer than a hold time.
    for _ in 0..40 {
        assert_eq!([0, FITS - 1].map(|group| crowd.copies_of(group)), [1, 1]);
        crowd.network.pass(Duration::from_millis(300));
    }
    assert_eq!(alarms(&crowd), ["lsp_space_full", "membership_refused"]);
    assert_eq!(crowd.copies_of(TOO_MANY - 1), 0);
    assert_eq!(crowd.spf_runs(), spf_runs, "an adjacency has changed");

    // Those that waited take the room that others leave.
    crowd.leave(0..TOO_MANY - FITS);
    crowd.network.pass(Duration::from_secs(70));
    assert_eq!([0, FITS - 1, TOO_MANY - 1].map(|group| crowd.copies_of(group)), [0, 1, 1]);
    assert_eq!(alarms(&crowd), [""; 0]);
}
