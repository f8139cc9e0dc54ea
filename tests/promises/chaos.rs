//! Runs the seeded scenarios.
//!
//! `SEEDS=10000` runs more of them; `SEED=17` replays one and prints its writes and history.

use diskwarden_test_support::clouds::{Aws, Azure, Google, Ibm};

use crate::hazard::Sabotage;
use crate::rig::on_virtual_time;
use crate::scenario::{Outcome, Scenario};
use crate::terrain::Terrain;

/// A seed picks its cloud. Azure gets half, since only there is an instance ever stopped.
const TERRAINS: [&dyn Terrain; 6] = [&Azure, &Aws, &Azure, &Google, &Azure, &Ibm];
const SEEDS_IN_CI: u64 = 300;

fn terrain_of(seed: u64) -> &'static dyn Terrain {
    TERRAINS[usize::try_from(seed).unwrap() % TERRAINS.len()]
}

fn run(seed: u64, sabotage: Sabotage) -> Outcome {
    on_virtual_time(async {
        let scenario = Scenario::new(terrain_of(seed), seed, sabotage).await;
        scenario.play().await
    })
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|text| text.parse().unwrap())
}

#[test]
fn the_promises_hold_for_every_seed() {
    if let Some(seed) = number("SEED") {
        let (story, verdict) = run(seed, Sabotage::None);
        println!("{}", story.join("\n"));
        return verdict.unwrap();
    }
    let seeds = std::sync::Mutex::new(0..number("SEEDS").unwrap_or(SEEDS_IN_CI));
    let broken = || {
        let next = std::iter::from_fn(|| seeds.lock().unwrap().next());
        let failures = next.filter_map(|seed| Some((seed, run(seed, Sabotage::None).1.err()?)));
        let report = |(seed, error)| {
            println!("SEED={seed} ({}): {error:.400}", terrain_of(seed).name());
            seed
        };
        failures.map(report).collect::<Vec<_>>()
    };
    let broken: Vec<_> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().unwrap().get();
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(broken)).collect();
        let results = threads.into_iter().map(|thread| thread.join().unwrap());
        results.flatten().collect()
    });
    assert!(broken.is_empty(), "these seeds broke a promise: {broken:?}");
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 6..12 {
        let first = run(seed, Sabotage::None);
        assert!(first.0.len() > 10);
        assert_eq!(first, run(seed, Sabotage::None));
    }
}

#[test]
fn the_checker_fails_when_a_safeguard_is_removed() {
    for (sabotage, promise) in [
        (Sabotage::Forget("limits"), "max_down"),
        (Sabotage::Forget("open"), "promise 4: left down"),
        (Sabotage::NoMemoryOfGrowths, "grows once"),
        (Sabotage::NoCompareAndSwap, ""),
    ] {
        assert_caught("Azure", sabotage, promise);
    }
    for cloud in ["Azure", "AWS", "Google", "IBM"] {
        assert_caught(cloud, Sabotage::Forget("inbox"), "promise 3: the alert");
        assert_caught(cloud, Sabotage::Forget("claims"), "one owner");
    }
}

fn assert_caught(cloud: &str, sabotage: Sabotage, promise: &str) {
    let seeds = (0..).filter(|seed| terrain_of(*seed).name() == cloud);
    let caught = seeds.take(200).any(|seed| {
        let (_, verdict) = run(seed, sabotage);
        verdict.is_err_and(|broken| broken.starts_with(promise))
    });
    assert!(caught, "{sabotage:?} went unnoticed on {cloud}");
}
