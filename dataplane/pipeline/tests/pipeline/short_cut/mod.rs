//! The short cut for plain frames does exactly what the general path does.

mod frames;
mod gateway;

use std::collections::BTreeMap;

use fanwire_packet::PortId;
use fanwire_pipeline::{BURST, DeviceId, Recorder, process, process_singly};
use fastrand::Rng;

use self::frames::Kind;

fn received_by_port(outcome: &Recorder) -> BTreeMap<PortId, (u64, u64)> {
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for (port, traffic) in &outcome.received {
        let total = totals.entry(*port).or_default();
        *total = (total.0 + traffic.packets, total.1 + traffic.bytes);
    }
    totals
}

fn counted_by_flow(outcome: &Recorder) -> Vec<(u32, usize)> {
    let mut counted = Vec::from_iter(outcome.counted.iter().map(|(flow, bytes)| (flow.0, *bytes)));
    counted.sort_unstable();
    counted
}

fn assert_both_paths_agree(kind: Kind) {
    let (mut frames_in_all, mut frames_in_runs, mut copies, mut drops) = (0, 0, 0, 0);
    for seed in 0..60 {
        // Each path has rate limits of its own to spend.
        let [ours, general] = [seed; 2].map(|seed| gateway::tables(&mut Rng::with_seed(seed)));
        let random = &mut Rng::with_seed(seed);
        for round in 0..25 {
            let burst = frames::burst(random, kind, &ours, if round % 5 == 0 { BURST } else { 48 });
            let turn = if random.bool() { 0 } else { random.usize(..1_000) };
            let recorder = || Recorder { turn, now: round * 20_000, ..Recorder::default() };
            let (mut quick, mut slow) = (recorder(), recorder());
            process(&ours, DeviceId(0), &mut burst.iter().cloned().collect(), &mut quick);
            process_singly(&general, DeviceId(0), &mut burst.iter().cloned().collect(), &mut slow);

            let case = format!("seed {seed}, round {round}");
            assert_eq!(quick.drops, slow.drops, "{case}");
            assert_eq!(quick.control, slow.control, "{case}");
            assert_eq!(counted_by_flow(&quick), counted_by_flow(&slow), "{case}");
            assert_eq!(received_by_port(&quick), received_by_port(&slow), "{case}");
            if turn > 0 {
                // Under a rate limit, the general path takes turns within each branch.
                [&mut quick, &mut slow].into_iter().for_each(|outcome| outcome.sent.sort());
            }
            assert_eq!(quick.sent.len(), slow.sent.len(), "{case}");
            for (index, (quick, slow)) in quick.sent.iter().zip(&slow.sent).enumerate() {
                assert_eq!(quick, slow, "{case}, copy {index}");
            }

            let runs = quick.received.iter().map(|(_, run)| run.packets).filter(|run| *run > 1);
            frames_in_runs += runs.sum::<u64>();
            frames_in_all += burst.len() as u64;
            copies += quick.sent.len() as u64;
            drops += quick.drops.len() as u64;
        }
    }
    // Otherwise the frames would prove little.
    assert!(frames_in_runs * 4 > frames_in_all, "{frames_in_runs} of {frames_in_all} in runs");
    assert!(copies * 2 > frames_in_all && drops * 50 > frames_in_all, "{copies}, {drops}");
}

#[test]
fn from_hosts() {
    assert_both_paths_agree(Kind::Host);
}

#[test]
fn from_the_fabric() {
    assert_both_paths_agree(Kind::Bier);
}

#[test]
fn from_the_underlay() {
    assert_both_paths_agree(Kind::Vxlan);
}
