//! How long SPF and a new BIFT take, on each of a thousand routers.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fanwire_simulator::{Network, Plan};
use fastrand::Rng;

/// As in the gateway.
#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUTERS: usize = 1_000;
const FURTHER_LINKS: usize = 100;
const TARGET: Duration = Duration::from_millis(10);

fn main() {
    let started = Instant::now();
    let mut network = converged();
    let links = network.plan.links().count() / 2;
    println!(
        "{ROUTERS} routers on {links} links converged in {:.1?} of real time",
        started.elapsed()
    );

    let mut times = reroute(&mut network);
    assert!(times.iter().all(|it| !it.is_zero()), "a router has built no new BIFT");
    times.sort();
    let [median, p99, most] = [ROUTERS / 2, ROUTERS * 99 / 100, ROUTERS - 1].map(|it| times[it]);
    let result = if most < TARGET { "met" } else { "missed" };
    println!("SPF and BIFT: median {median:.2?}, p99 {p99:.2?}, most {most:.2?}");
    println!("target, under {TARGET:?} on every router: {result}");
}

fn converged() -> Network {
    let mut rng = Rng::with_seed(1);
    let mut plan = Plan::mesh(ROUTERS, FURTHER_LINKS, &mut rng);
    let cores = plan.routers.iter_mut().flat_map(|router| &mut router.cores);
    cores.for_each(|(_, metric)| *metric = rng.u32(1..=100));
    let mut network = Network::start(plan, 1);
    let knows_all = |network: &Network, router| {
        network.node(router).router.occupancy().isis.is_some_and(|it| it.routers == ROUTERS)
    };
    for _ in 0..60 {
        network.pass(Duration::from_secs(1));
        if (0..ROUTERS).all(|router| knows_all(&network, router)) {
            return network;
        }
    }
    panic!("the network has not converged in a minute");
}

/// Raises the metrics to one router and then to another, so that every router hears of a changed
/// route. Returns for each its longest turn in which SPF ran and new tables were published.
fn reroute(network: &mut Network) -> Vec<Duration> {
    let mut times = vec![Duration::ZERO; ROUTERS];
    let progress =
        |network: &Network, it| (network.node(it).spf_runs(), network.node(it).snapshots);
    for moved in [ROUTERS - 1, ROUTERS - 2] {
        let mut waiting = BTreeSet::from_iter((0..ROUTERS).filter(|it| *it != moved));
        let links = network.plan.links().filter(|(_, far)| far.router == moved);
        for (near, _) in Vec::from_iter(links) {
            network.plan.routers[near.router].cores[near.core].1 += 100;
            network.reload(near.router);
            waiting.remove(&near.router);
        }
        let mut seen = Vec::from_iter((0..ROUTERS).map(|router| progress(network, router)));
        let end = network.now() + Duration::from_secs(10);
        while !waiting.is_empty() {
            let started = Instant::now();
            let Some(router) = network.step(end) else { break };
            let (took, after) = (started.elapsed(), progress(network, router));
            let before = std::mem::replace(&mut seen[router], after);
            if after.0 > before.0 && after.1 > before.1 {
                times[router] = times[router].max(took);
                waiting.remove(&router);
            }
        }
    }
    times
}
