//! Whatever the requests, and however stale some gateways are, nothing loops, comes twice or enters
//! a VPC unasked. The planner, its holds, the router and the pipeline are all the real ones.

mod changes;
mod history;
mod machine;

use std::collections::BTreeSet;

use fanwire_plan::Hold;
use fastrand::Rng;

use history::{Fault, History, promised};

const SEEDS: u64 = 40;
const CHANGES: usize = 40;

/// Changes the network at random, while gateways fall behind, go away and return.
fn churn(seed: u64, holds: Option<Vec<Hold>>) -> Result<History, (usize, Fault)> {
    let mut rng = Rng::with_seed(seed);
    let mut history = History::new(changes::cycle(), holds);
    let mut away = BTreeSet::new();
    for change in 0..CHANGES {
        history.change(changes::changed(history.network(), &mut rng));
        for name in history.network().gateways.clone().into_iter().map(|it| it.name) {
            if away.contains(&name) {
                away.retain(|it| *it != name || rng.u8(..5) > 0);
            } else if rng.u8(..12) == 0 {
                away.insert(name);
            } else {
                history.sync(&name, history.latest() - usize::from(rng.u8(..4) == 0));
            }
        }
        history.send_all().map_err(|fault| (change, fault))?;
    }
    Ok(history)
}

#[test]
fn requests_in_a_cycle_do_not_chain() {
    let mut history = History::new(changes::cycle(), Some(Vec::new()));
    let delivered = history.send_all().unwrap();
    assert_eq!(delivered, promised(history.network()));
    let crossed = delivered.iter().filter(|(sent, _, vni)| sent.vni != *vni);
    let crossed: BTreeSet<_> = crossed.map(|(sent, _, vni)| (sent.vni.get(), vni.get())).collect();
    assert_eq!(crossed, [(1, 2), (2, 3), (3, 4), (4, 1)].into());
}

#[test]
fn stale_gateways_are_safe_and_everything_arrives_once_they_catch_up() {
    for seed in 0..SEEDS {
        let outcome = churn(seed, Some(Vec::new()));
        let mut history = outcome.unwrap_or_else(|fault| panic!("seed {seed}: {fault:?}"));
        history.catch_up();
        assert_eq!(history.send_all(), Ok(promised(history.network())), "seed {seed}");
    }
}

/// Shows that the random changes are harsh enough to need the holds.
#[test]
fn without_holds_the_same_changes_leak_and_duplicate() {
    let faults = (0..SEEDS).filter_map(|seed| churn(seed, None).err());
    let faults: BTreeSet<_> = faults.map(|(_, fault)| fault).collect();
    assert!(faults.contains(&Fault::Duplicate), "{faults:?}");
    assert!(faults.contains(&Fault::NotAskedFor), "{faults:?}");
}
