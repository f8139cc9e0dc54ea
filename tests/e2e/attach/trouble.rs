//! Instances that come and go, a cloud that misbehaves, and workers that die or compete.

use std::time::Duration;

use diskwarden_sim::Fault;
use diskwarden_sim::azure::{Polling, ScaleSet};
use diskwarden_test_support::{events, wait_until};

use super::{ATTACH, Cluster};

#[test]
fn an_instance_that_is_still_provisioning_is_waited_for() {
    let cluster = Cluster::uniform(0);
    cluster
        .world
        .azure
        .scale_out_slowly(&cluster.set, 1, Duration::from_secs(3));
    cluster.apply().exits(0);
    assert!(cluster.is_complete());
    assert_eq!(cluster.world.writes(), [ATTACH]);
}

#[test]
fn overprovisioned_surplus_never_gets_a_disk() {
    let cluster = Cluster::new(ScaleSet::uniform("db").overprovision(true).instances(2));
    let surplus = cluster
        .world
        .azure
        .overprovision(&cluster.set, 1, Duration::from_secs(4));
    let server = cluster.world.serve();
    server.event(&events::resource_written(
        &surplus[0],
        "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/write",
    ));
    cluster.world.nth_entry(2, "verified");
    assert!(cluster.is_complete());
    assert!(
        cluster
            .world
            .sim
            .writes()
            .iter()
            .all(|write| !write.is("POST", &surplus[0]))
    );
}

#[test]
fn an_instance_that_vanishes_midway_frees_what_it_had_claimed() {
    for as_400 in [false, true] {
        let cluster = Cluster::uniform(1);
        let (azure, doomed) = (cluster.world.azure.clone(), cluster.instances().remove(0));
        azure.configure(|settings| settings.scaled_in_instance_is_400 = as_400);
        cluster
            .world
            .sim
            .inject(Fault::on("POST", ATTACH).run(move || azure.scale_in(&doomed)));
        cluster.apply().exits(0).says("it was deleted before");
        let new = cluster.world.azure.scale_out(&cluster.set, 1).remove(0);
        cluster.apply().exits(0);
        assert_eq!(cluster.data_of(&new).as_ref(), Some(&cluster.pool[0]));
    }
}

#[test]
fn a_new_instance_under_an_old_id_inherits_nothing_but_the_disk() {
    let cluster = Cluster::uniform(1);
    let instance = &cluster.instances()[0];
    cluster.apply().exits(0);
    cluster
        .world
        .run(&["detach", instance, "--disk", "data", "--apply"])
        .exits(0);
    cluster.world.azure.recreate(instance);
    cluster.apply().exits(0);
    assert_eq!(cluster.data_of(instance).as_ref(), Some(&cluster.pool[0]));
}

#[test]
fn a_lost_reply_is_settled_by_reading_back() {
    let cluster = Cluster::uniform(1);
    cluster
        .world
        .sim
        .inject(Fault::on("POST", ATTACH).drop_reply());
    cluster.apply().exits(0);
    assert_eq!(cluster.world.writes(), [ATTACH]);
}

#[test]
fn a_success_that_reading_back_does_not_show_is_a_failure() {
    let cluster = Cluster::uniform(1);
    cluster
        .world
        .sim
        .inject(Fault::on("POST", ATTACH).answer(200, "Lie"));
    cluster
        .apply()
        .exits(2)
        .says("reading back does not show it");
}

#[test]
fn a_disk_that_is_listed_after_a_failed_attach_does_not_count() {
    let cluster = Cluster::ordered(ScaleSet::uniform("db").instances(1), "strict");
    cluster
        .world
        .azure
        .configure(|settings| settings.failed_attach_stays_listed = true);
    cluster
        .world
        .sim
        .inject(Fault::on("POST", ATTACH).fail_operation("DiskBlobNotFound"));
    cluster.apply().exits(2);
    cluster
        .apply()
        .exits(2)
        .says("lists quorum, but attaching it failed");
    assert_eq!(cluster.world.writes(), [ATTACH]);
}

#[test]
fn conflicts_are_tried_again_however_operations_are_reported() {
    for polling in [
        Polling::Both,
        Polling::LocationOnly,
        Polling::AsyncOperationOnly,
    ] {
        let cluster = Cluster::uniform(1);
        cluster
            .world
            .azure
            .configure(|settings| (settings.polling, settings.upper_case_groups) = (polling, true));
        cluster
            .world
            .sim
            .inject(Fault::on("POST", ATTACH).fail_operation("OperationPreempted"));
        cluster.apply().exits(0);
        assert!(cluster.is_complete());
    }
}

#[test]
fn competing_commands_attach_each_disk_once() {
    let cluster = Cluster::uniform(3);
    let commands = [(); 3].map(|()| cluster.world.start(&["reconcile", "--apply"]));
    commands
        .into_iter()
        .for_each(|command| drop(command.finish().exits(0)));
    assert!(cluster.is_complete());
    assert_eq!(cluster.world.writes(), [ATTACH; 3]);
}

#[test]
fn a_killed_workers_job_is_resumed_after_its_lease() {
    let mut cluster = Cluster::uniform(2);
    cluster.world.set("DISKWARDEN_LEASE_SECONDS", "2");
    let held = cluster
        .world
        .sim
        .inject(Fault::on("POST", ATTACH).hold_reply());
    let doomed = cluster.world.start(&["reconcile", "--apply"]);
    wait_until("the first attach", || held.hits() > 0);
    drop(doomed);
    held.release();
    cluster.apply().exits(0).says("taking over");
    assert!(cluster.is_complete());
    assert_eq!(cluster.world.writes(), [ATTACH; 2]);
}

#[test]
fn a_detach_that_is_asked_for_during_the_attach_follows_it() {
    let cluster = Cluster::uniform(1);
    let (world, instance) = (&cluster.world, &cluster.instances()[0]);
    let held = world.sim.inject(Fault::on("POST", ATTACH).hold());
    let attach = world.start(&["reconcile", "--apply"]);
    held.wait();
    let detach = world.start(&["detach", instance, "--disk", "data", "--apply"]);
    wait_until("the request", || {
        world.history().iter().any(|entry| entry["kind"] == "asked")
    });
    held.release();
    detach.finish().exits(0);
    attach.finish().exits(0);
    assert_eq!(world.azure.luns(instance), [(0, cluster.quorum.clone())]);
}
