//! On every cloud, interrupts an attach and a growth at each state write and cloud call, in each way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use diskwarden_sim::Sim;
use diskwarden_test_support::clouds;
use serde_json::json;

use crate::cloud::Cloud;
use crate::hazard::{Call, Fate, Sabotage};
use crate::rig::{LEASE, MINUTE, Rig, on_virtual_time};
use crate::terrain::Terrain;

#[derive(Clone, Copy, Debug)]
enum Job {
    Attach,
    Grow,
}

type Goal = Box<dyn Fn(&Sim) -> bool>;

/// Sets the job off. Returns what must hold in the end.
async fn begin(job: Job, terrain: &'static dyn Terrain, rig: &Arc<Rig>) -> Goal {
    let sim = rig.cloud.sim();
    match job {
        Job::Attach => {
            let group = terrain.add_group(sim, "db");
            let pool = ["a", "b"].map(|name| terrain.add_disk(sim, name, 100));
            let shared = terrain.add_shared_disk(sim, "quorum");
            let first = shared
                .iter()
                .map(|disk| json!({"name": "quorum", "lun": 0, "shared": disk}));
            let disks: Vec<_> = first
                .chain([json!({"name": "data", "lun": 1, "pool": pool})])
                .collect();
            rig.set_policy(&json!([{"id": group, "mode": "act", "disks": disks}]))
                .await;
            let instance = terrain.scale_out(sim, &group, 1).remove(0);
            rig.scaled(&group).await;
            let expected: Vec<_> = shared.into_iter().chain([pool[0].clone()]).collect();
            Box::new(move |sim| terrain.attached(sim, &instance) == expected)
        }
        Job::Grow => {
            let vm = terrain.add_vm(sim, "web", 128);
            let boot = json!({"max_gib": 250, "downtime": "allowed", "cooldown": "0s"});
            rig.set_policy(&json!([{"id": vm, "mode": "act", "boot_disk": boot}]))
                .await;
            tokio::spawn(rig.clone().alert(vm.clone(), rig.cloud.now()));
            Box::new(move |sim| {
                let snapshot_came_first = terrain.snapshot_sizes(sim).contains(&128);
                let extended = terrain
                    .root_filesystem_gib(sim, &vm)
                    .is_none_or(|gib| gib == 160);
                terrain.boot_gib(sim, &vm) == 160
                    && terrain.runs(sim, &vm)
                    && snapshot_came_first
                    && extended
            })
        }
    }
}

/// Returns how many points there were at which to interrupt.
fn run(
    job: Job,
    terrain: &'static dyn Terrain,
    fault: Option<(usize, Fate)>,
) -> Result<usize, String> {
    on_virtual_time(async {
        let cloud = Cloud::new();
        let rig = Rig::new(&cloud, terrain.env(cloud.sim()), &[0, 0], Sabotage::None);
        let points = Arc::new(AtomicUsize::new(0));
        let counted = points.clone();
        rig.hazards.set(move |call| {
            let point = (call != Call::StateRead).then(|| counted.fetch_add(1, Ordering::Relaxed));
            fault
                .filter(|(at, _)| point == Some(*at))
                .map_or(Fate::Pass, |(_, fate)| fate)
        });
        let is_met = begin(job, terrain, &rig).await;
        rig.start_timer();
        tokio::time::sleep(MINUTE / 10 * 9).await;
        let before_any_sweep = points.load(Ordering::Relaxed);
        rig.settle(MINUTE * 60, || is_met(cloud.sim())).await?;

        if !rig
            .records()
            .await
            .iter()
            .all(|record| record.notices.is_empty())
        {
            return Err("a refusal or failure is still reported".into());
        }
        match cloud
            .sim()
            .writes()
            .iter()
            .find(|write| terrain.read(write).is_none())
        {
            Some(write) => Err(format!("it sent {write}")),
            None => Ok(before_any_sweep),
        }
    })
}

fn survives_every_interruption(terrain: &'static dyn Terrain) {
    let past_the_lease = LEASE.duration() * 3;
    let fates = [
        Fate::Fail,
        Fate::LoseReply,
        Fate::Repeat,
        Fate::KillBefore,
        Fate::KillAfter,
        Fate::PauseBefore(past_the_lease),
    ];
    let mut broken = Vec::new();
    for job in [Job::Attach, Job::Grow] {
        let points = run(job, terrain, None).unwrap();
        assert!(points > 10);
        for fault in (0..points).flat_map(|point| fates.map(|fate| (point, fate))) {
            broken.extend(
                run(job, terrain, Some(fault))
                    .err()
                    .map(|error| format!("{job:?} {fault:?}: {error:.300}")),
            );
        }
        println!(
            "{} {job:?}: {points} points, {} runs",
            terrain.name(),
            points * fates.len()
        );
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn on_azure() {
    survives_every_interruption(&clouds::Azure);
}

#[test]
fn on_aws() {
    survives_every_interruption(&clouds::Aws);
}

#[test]
fn on_google() {
    survives_every_interruption(&clouds::Google);
}

#[test]
fn on_ibm() {
    survives_every_interruption(&clouds::Ibm);
}
