//! Logs and metrics.

use diskwarden_sim::Fault;
use diskwarden_test_support::{events, wait_until};
use serde_json::{Value, json};

use crate::attach::{ATTACH, Cluster};

#[test]
fn logs_are_json_with_the_event_and_the_resource() {
    let cluster = Cluster::uniform(1);
    let mut server = cluster.world.handler();
    let event = events::scale_set_written(&cluster.set);
    server.event(&event);
    server.wait_for_log("verified");
    let lines: Vec<Value> = server
        .logs()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let write = lines.iter().find(|line| line["kind"] == "write").unwrap();
    assert_eq!(
        (&write["span"]["event"], &write["resource"]),
        (&event["id"], &json!(cluster.instances()[0]))
    );
}

#[test]
fn a_standalone_server_has_metrics() {
    let cluster = Cluster::uniform(4);
    cluster.world.sim.inject(
        Fault::on("POST", ATTACH)
            .answer(429, "OperationNotAllowed")
            .retry_after(1),
    );
    let server = cluster.world.serve();
    wait_until("three attaches and a refusal", || {
        let metrics = server.get("/metrics").is(200).text;
        metrics.contains("diskwarden_time_to_attach_seconds_count 3\n")
            && metrics.contains(r#"diskwarden_notices_total{kind="refused",code="pool-empty"}"#)
    });
    server
        .get("/metrics")
        .says("diskwarden_throttles_total 1\n")
        .says("diskwarden_cloud_writes_total 4\n")
        .says("diskwarden_sweep_age_seconds ")
        .says("diskwarden_open_work 0\n");
    cluster.world.handler().get("/metrics").is(404);
}
