use diskwarden_sim::Fault;
use diskwarden_sim::google::{Disk, Instance};
use serde_json::json;

use super::{assert_permissions_are_documented, boot_gb, web, world};

#[test]
fn a_boot_disk_goes_from_100_to_150_and_the_instance_never_stops() {
    let (world, google) = world();
    let vm = web(
        &world,
        json!({"size_gib": 150, "max_gib": 500, "downtime": "never", "snapshot": "1s"}),
    );
    world
        .run(&["reconcile", "--apply"])
        .exits(0)
        .says("0 done; 1 with disk grown, filesystem pending")
        .says("findmnt -nvo SOURCE /)")
        .says("a google provider before 7.22 replaces the instance");
    assert_eq!(
        (boot_gb(&google, &vm), google.instance(&vm).status),
        (150, "RUNNING")
    );
    assert_eq!(world.writes()[..2], ["createSnapshot", "resize"]);
    assert!(
        !world
            .sim
            .writes()
            .iter()
            .any(|write| write.is("*", "/instances/"))
    );

    world.run(&["reconcile", "--apply"]).exits(0);
    assert_eq!(world.writes()[2..], ["DELETE"]);
    assert_permissions_are_documented(&world);
}

#[test]
fn each_kind_of_data_disk_grows_by_its_own_call() {
    let (world, google) = world();
    let vm = google.add_instance(Instance::new("db", 100));
    let regional =
        google.add_disk(Disk::new("regional", 200).zones(&["us-central1-b", "us-central1-a"]));
    let tiny = google.add_disk(Disk::new("tiny", 4).kind("hyperdisk-balanced"));
    let grow = json!({"size_gib": 300, "max_gib": 300, "snapshot": false});
    world.targets(json!([{"id": vm, "disks": [
        {"name": "regional", "lun": 0, "disk": regional, "grow": grow},
        {"name": "tiny", "lun": 1, "disk": tiny, "grow": grow},
    ]}]));
    world
        .run(&["reconcile", "--apply"])
        .exits(0)
        .says("resize2fs /dev/disk/by-id/google-tiny");
    assert_eq!(
        (
            google.disk(&regional).size_gb,
            google.disk(&tiny).size_gb,
            google.disk(&tiny).iops
        ),
        (300, 300, Some(3000))
    );
    assert_eq!(world.writes()[2..], ["resize", "PATCH"]);
    assert_permissions_are_documented(&world);
}

#[test]
fn a_hyperdisk_waits_for_its_rate_whoever_used_it_up() {
    for ours in [true, false] {
        let (world, google) = world();
        let vm = web(&world, json!({"max_gib": 500, "snapshot": false}));
        let boot = google.boot_disk(&vm);
        google.edit_disk(&boot, |disk| disk.kind = "hyperdisk-extreme".to_owned());
        if ours {
            world.run(&["grow", &vm, "--to", "110", "--apply"]).exits(0);
        } else {
            google.resize(&boot, 110);
        }
        let reason = if ours {
            "the cloud allows 1 resizes in 4h"
        } else {
            "is asked again in 30m"
        };
        world
            .run(&["grow", &vm, "--to", "120", "--apply"])
            .exits(1)
            .says(reason);
        assert_eq!((boot_gb(&google, &vm), world.writes().len()), (110, 1));
    }
}

#[test]
fn a_boot_disk_that_may_be_mbr_stops_at_2_tib() {
    let (world, google) = world();
    let vm = web(&world, json!({"max_gib": 4000}));
    world.run(&["grow", &vm, "--to", "3000"]).exits(0);
    google.edit_disk(&google.boot_disk(&vm), |disk| {
        disk.image_features = Some(Vec::new())
    });
    world
        .run(&["grow", &vm, "--to", "3000"])
        .exits(1)
        .says("MBR");
}

#[test]
fn an_operation_that_is_done_with_an_error_has_failed() {
    let (world, google) = world();
    let vm = web(&world, json!({"max_gib": 500, "snapshot": false}));
    world
        .sim
        .inject(Fault::on("POST", "/resize").fail_operation("QUOTA_EXCEEDED"));
    world
        .run(&["grow", &vm, "--apply"])
        .exits(2)
        .says("QUOTA_EXCEEDED");
    assert_eq!((boot_gb(&google, &vm), world.writes().len()), (100, 1));
}

#[test]
fn a_rate_limit_403_passes_and_any_other_does_not() {
    let (world, google) = world();
    let vm = web(&world, json!({"max_gib": 500, "snapshot": false}));
    world
        .sim
        .inject(Fault::on("POST", "/resize").answer(403, "forbidden"));
    world
        .run(&["grow", &vm, "--to", "150", "--apply"])
        .exits(2)
        .says("403 forbidden");
    let read = world
        .sim
        .inject(Fault::on("GET", "/instances/").answer(403, "rateLimitExceeded"));
    let write = world.sim.inject(
        Fault::on("POST", "/resize")
            .answer(403, "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED")
            .retry_after(1),
    );
    let ran = world.run(&["grow", &vm, "--to", "150", "--apply"]).exits(0);
    assert_eq!(ran.stderr.matches("a request was throttled").count(), 2);
    assert_eq!(
        (boot_gb(&google, &vm), read.hits(), write.hits()),
        (150, 1, 1)
    );
}

#[test]
fn labels_merge_past_a_stale_fingerprint_with_a_warning() {
    let (world, google) = world();
    let vm = web(&world, json!({"labels": {"team": "edge"}}));
    let boot = google.boot_disk(&vm);
    google.edit_disk(&boot, |disk| {
        disk.labels = [("team".into(), "old".into()), ("env".into(), "prod".into())].into()
    });
    let (other, disk) = (google.clone(), boot.clone());
    world
        .sim
        .inject(Fault::on("POST", "/setLabels").run(move || {
            drop(other.edit_disk(&disk, |disk| {
                disk.labels.insert("backup".into(), "daily".into())
            }))
        }));
    world
        .run(&["reconcile"])
        .exits(0)
        .says("before 7.3 answers new ones by replacing the instance");
    world.run(&["reconcile", "--apply"]).exits(0);
    assert_eq!(
        json!(google.disk(&boot).labels),
        json!({"backup": "daily", "env": "prod", "team": "edge"})
    );
    assert_eq!(
        world
            .sim
            .writes()
            .iter()
            .map(|write| write.status)
            .collect::<Vec<_>>(),
        [412, 200]
    );
    assert_permissions_are_documented(&world);
}

#[test]
fn what_google_would_refuse_is_a_mistake_in_the_policy() {
    let (world, _) = world();
    world.targets(json!([{"id": "projects/123/zones/z/instances/web", "boot_disk": {"labels": {"Team": "edge"}}}]));
    world
        .run(&["policy", "check"])
        .exits(2)
        .says("label `Team`")
        .says("a number in place of a name");
    web(&world, json!({"max_gib": 200, "device": "/"}));
    world
        .run(&["policy", "check"])
        .exits(2)
        .says("`device` must be a block device");
}

#[test]
fn the_printed_command_is_valid_shell_and_keeps_a_mount_as_text() {
    let (world, google) = world();
    let vm = google.add_instance(Instance::new("db", 100));
    let (disk, mount) = (google.add_disk(Disk::new("data", 50)), "/srv/it's $(x)");
    google.attach(&vm, &disk, "data");
    world.targets(json!([{"id": vm, "disks": [{"name": "data", "lun": 0, "disk": disk, "mount": mount, "grow": {"max_gib": 100}}]}]));
    let preview = world
        .run(&["grow", &vm, "--disk", "data", "--format", "json"])
        .exits(0)
        .json();
    let advice = preview["instances"][0]["plans"][0]["growth"]["filesystem"]["manual"]
        .as_str()
        .unwrap();
    let stand_ins = r#"findmnt() { echo /dev/absent; }; resize2fs() { echo "$1"; false; }; xfs_growfs() { echo "$1"; }"#;
    let script = format!("{stand_ins}; {}", advice.split('`').nth(1).unwrap());
    let output = world
        .command_of("/bin/sh")
        .args(["-c", &script])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        format!("/dev/absent\n{mount}\n")
    );
}
