//! What version 1 stored must open in every later release. These fixtures are never regenerated.

use std::process::Command;
use std::sync::Arc;

use diskwarden_clouds::Connector;
use diskwarden_clouds::http::{Http, Network};
use diskwarden_core::ResourceId;
use diskwarden_engine::cloud::Clouds;
use diskwarden_engine::queue::Message;
use diskwarden_sim::Sim;
use diskwarden_sim::azure::{Power, Vm};
use diskwarden_test_support::{Say, StandIn, World, clouds, plan, repo, wait_for, wait_until};
use serde_json::{Value, json};

use crate::attach::Cluster;
use crate::grow::rules;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repo().join("tests/fixtures/formats/1").join(name)).unwrap()
}

/// A later release may add fields, but drops and changes none.
#[track_caller]
fn assert_whole(stored: &Value, opened: &Value) {
    match (stored, opened) {
        (Value::Object(fields), _) => fields
            .iter()
            .for_each(|(name, value)| assert_whole(value, &opened[name])),
        (Value::Array(items), Value::Array(kept)) if items.len() == kept.len() => items
            .iter()
            .zip(kept)
            .for_each(|(item, kept)| assert_whole(item, kept)),
        _ => assert_eq!(stored, opened),
    }
}

/// The fleet of the stored state. The simulator gives it the same ids every time.
fn fleet() -> (Cluster, String) {
    let cluster = Cluster::uniform(1);
    let vm = cluster.world.azure.add_vm(Vm::new("web"));
    let disks = json!([{"name": "quorum", "lun": 0, "shared": cluster.quorum}, {"name": "data", "lun": 1, "pool": cluster.pool}]);
    let boot = rules(json!({"snapshot": "1s", "cooldown": "0s", "downtime": "approval"}));
    cluster
        .world
        .targets(json!([{"id": cluster.set, "disks": disks}, {"id": vm, "boot_disk": boot}]));
    (cluster, vm)
}

/// The state was left paused, by a worker that died while it deallocated `web` for a second growth.
#[test]
fn a_state_of_version_1_is_carried_on() {
    let (cluster, vm) = fleet();
    let (world, azure) = (&cluster.world, &cluster.world.azure);
    let copied = Command::new("cp")
        .arg("-R")
        .arg(repo().join("tests/fixtures/formats/1/state"))
        .arg(world.path("state"))
        .status();
    assert!(copied.unwrap().success());
    azure.attach(&cluster.instances()[0], 0, &cluster.quorum);
    azure.set_power(&vm, Power::Deallocated);
    azure.resize(&azure.os_disk(&vm), 160);

    world
        .run(&["status"])
        .exits(0)
        .says("an upgrade")
        .says("under way: grow boot from 160 to 200 GiB")
        .says("data was detached");
    world.run(&["history"]).exits(0).says("approve downtime");
    world.run(&["reconcile"]).says("Past their retention");
    world.run(&["resume"]).exits(0);
    let new = azure.scale_out(&cluster.set, 1).remove(0);
    let mut server = world.serve();
    world.nth_entry(2, "grown");
    assert_eq!(
        (azure.os_disk_gib(&vm), azure.power(&vm)),
        (200, Power::Running)
    );
    wait_until("the new instance's disks", || {
        cluster.data_of(&new).is_some()
    });
    assert_eq!(
        cluster.data_of(&new).as_ref(),
        Some(&cluster.pool[1]),
        "the first disk is still claimed"
    );
    wait_until("the stored alert and upload", || {
        !world.state_text().contains("plans/a.json") && !world.state_text().contains("fires_once")
    });
    wait_until("the launch hook to be given up", || {
        !world.state_text().contains("group_name")
    });
    server.wait_for_log("nothing-to-do");
    assert!(!server.logs().contains("damaged"), "{}", server.logs());
}

#[test]
fn every_queue_message_of_version_1_opens_whole() {
    let lines = fixture("messages.jsonl");
    assert!(lines.lines().count() >= 7);
    for line in lines.lines() {
        let opened = Message::from_json(line.as_bytes()).unwrap();
        assert_whole(
            &serde_json::from_str::<Value>(line).unwrap()["work"],
            &json!(opened.work),
        );
    }
}

#[test]
fn a_policy_of_version_1_means_what_it_meant() {
    let world = World::new();
    world.write("diskwarden.yaml", fixture("policy.yaml"));
    let shown = world.run(&["policy", "show", "--format", "json"]).exits(0);
    assert_whole(
        &serde_json::from_str(&fixture("policy-shown.json")).unwrap(),
        &shown.json(),
    );
}

/// A job stores each cloud's own note of the operation that it waits for.
#[tokio::test]
async fn every_stored_operation_of_version_1_is_followed() {
    let sim = Sim::start();
    let environment = clouds::ALL.iter().flat_map(|cloud| cloud.env(&sim));
    let connector = Connector::new(environment.collect(), Http::new(Arc::new(Network)));
    let lines = fixture("operations.jsonl").replace("ORIGIN", sim.url());
    assert!(lines.lines().count() >= 18);
    for line in lines.lines() {
        let stored: Value = serde_json::from_str(line).unwrap();
        let instance: ResourceId = stored["instance"].as_str().unwrap().parse().unwrap();
        let cloud = connector.get(instance.cloud()).unwrap();
        sim.clear_requests();
        // This simulator never began the operation, so only the asking counts.
        let answer = cloud.poll(stored["operation"].as_str().unwrap()).await;
        assert!(!sim.requests().is_empty(), "{line}: {answer:?}");
    }
}

#[test]
fn a_stored_run_task_of_version_1_is_answered() {
    let api = StandIn::start(|_| Say::bytes(plan("google-boot-drift-stale-v6")));
    let mut world = World::new();
    world.set("DISKWARDEN_RUN_TASK_ORIGINS", &api.url);
    let task = fixture("run-task.json")
        .replace("ORIGIN", &api.url)
        .replace("NOW", &jiff::Timestamp::now().to_string());
    world.write("state/errands/1.json", task);
    let _server = world.serve();
    let callback = wait_for("the callback", || {
        api.heard()
            .into_iter()
            .find(|heard| heard.method == "PATCH")
    });
    assert_eq!(callback.path, "/results/1");
    assert_eq!(callback.header("authorization"), Some("Bearer run-t0ken"));
    let data = &callback.json()["data"];
    assert_eq!(data["attributes"]["status"], "failed");
    assert!(data["relationships"]["outcomes"].is_object(), "{data}");
}
