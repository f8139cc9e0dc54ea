//! What only the library's callers control: grown sizes, the date, and the resizes in a plan.

use diskwarden_core::Gib;
use diskwarden_core::grown::GrownDisk;
use diskwarden_core::plan_policy::PlanPolicy;
use diskwarden_plan::{Context, DEFAULT_MAX_BYTES, check, resizes};
use serde_json::{Value, json};

use crate::support::{Plan, assert_says, bytes, rules, text};

const GCE: &str = "projects/demo-project/zones/us-central1-a";
const ARM: &str = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/demo-rg/providers/Microsoft.Compute";
const EC2: &str = "arn:aws:ec2:us-east-1:123456789012";

fn with_grown(plan: &Plan, disk: &str, instance: &str, boot: bool, gib: u32) -> Value {
    let grown = GrownDisk {
        disk: disk.into(),
        instance: instance.into(),
        boot,
        size_gib: Gib(gib),
    };
    on_new_years_day(plan, &PlanPolicy::default(), &[grown])
}

fn on_new_years_day(plan: &Plan, policy: &PlanPolicy, grown: &[GrownDisk]) -> Value {
    let context = Context {
        policy,
        grown,
        today: jiff::civil::date(2027, 1, 1),
        max_bytes: DEFAULT_MAX_BYTES,
    };
    serde_json::to_value(check(&plan.bytes()[..], &context).unwrap()).unwrap()
}

#[test]
fn a_planned_growth_below_the_grown_size_is_a_shrink() {
    let upper = |id: String| id.to_uppercase();
    for (case, disk, instance, boot) in [
        (
            "google-boot-grow",
            String::new(),
            format!("{GCE}/instances/db-1"),
            true,
        ),
        (
            "google-boot-grow-v6",
            format!("{GCE}/disks/db-1"),
            String::new(),
            true,
        ),
        (
            "google-disk-grow",
            format!("{GCE}/disks/db-data"),
            String::new(),
            false,
        ),
        (
            "azurerm-disk-grow",
            upper(format!("{ARM}/disks/db-data")),
            String::new(),
            false,
        ),
        (
            "azurerm-linux-osdisk-grow",
            String::new(),
            upper(format!("{ARM}/virtualMachines/db-1")),
            true,
        ),
        (
            "azurerm-vmss-osdisk-grow-manual-noroll",
            String::new(),
            format!("{ARM}/virtualMachineScaleSets/web"),
            true,
        ),
        (
            "aws-root-grow",
            format!("{EC2}:volume/vol-063a9f0ea7bb98050"),
            String::new(),
            true,
        ),
        (
            "aws-volume-grow",
            "vol-08d777f385d3dfec8".to_owned(),
            String::new(),
            false,
        ),
    ] {
        let report = with_grown(&Plan::of(case), &disk, &instance, boot, 3000);
        assert_eq!(rules(&report), ["block growth-undone"], "{case}");
        assert_says(text(&report["findings"][0]["remedy"]), "= 3000");
    }
}

#[test]
fn other_disks_and_smaller_growths_change_nothing() {
    let (plan, instance) = (
        Plan::of("google-boot-grow"),
        format!("{GCE}/instances/db-1"),
    );
    assert_eq!(
        with_grown(&plan, "other", &instance, true, 150)["verdict"],
        "pass"
    );
    assert_eq!(
        with_grown(&plan, "other", &instance, false, 3000)["verdict"],
        "pass"
    );
}

#[test]
fn an_unrefreshed_plan_warns_if_the_configuration_pins_the_size() {
    let (plan, disk) = (Plan::of("google-noop"), format!("{GCE}/disks/db-data"));
    assert_eq!(
        rules(&with_grown(&plan, &disk, "", false, 3000)),
        ["warn growth-undone"]
    );
    let unpinned = plan.set(
        "/configuration/root_module/resources/0/expressions/size",
        json!(null),
    );
    assert_eq!(
        with_grown(&unpinned, &disk, "", false, 3000)["verdict"],
        "pass"
    );
}

#[test]
fn a_waiver_lasts_through_its_last_day() {
    let verdict = |until| {
        let waiver = json!({"rule": "disk-shrink", "address": "aws_ebs_volume.data", "reason": "r", "until": until});
        let policy = serde_json::from_value(json!({"waivers": [waiver]})).unwrap();
        on_new_years_day(&Plan::of("aws-volume-shrink"), &policy, &[])["verdict"].clone()
    };
    assert_eq!(
        [verdict("2027-01-01"), verdict("2026-12-31")],
        ["pass", "block"]
    );
}

#[test]
fn resizes_name_the_instance_and_disk_as_commands_take_them() {
    let wanted = |case| serde_json::to_value(resizes(&bytes(case)[..]).unwrap()).unwrap();
    let google = json!([{
        "address": "google_compute_instance.db", "boot": true, "from": 100, "to": 150,
        "instance": format!("{GCE}/instances/db-1"), "disk": format!("{GCE}/disks/db-1"),
    }]);
    assert_eq!(wanted("google-boot-grow"), google);
    assert_eq!(wanted("google-boot-grow-v6"), google);
    let azure = json!([{
        "address": "azurerm_managed_disk.data", "boot": false, "from": 512, "to": 1024,
        "instance": format!("{ARM}/virtualMachines/db-1"), "disk": format!("{ARM}/disks/db-data"),
    }]);
    assert_eq!(wanted("azurerm-disk-grow"), azure);
    assert_eq!(
        wanted("aws-root-grow")[0]["instance"],
        format!("{EC2}:instance/i-0d77d5e503ad1439f")
    );
    for case in [
        "google-disk-shrink",
        "google-create",
        "google-boot-size-unknown",
    ] {
        assert_eq!(wanted(case), json!([]), "{case}");
    }
    let sensitive = Plan::of("google-sensitive").change(
        0,
        "after/boot_disk/0/initialize_params/0/size",
        json!(173),
    );
    assert_eq!(resizes(&sensitive.bytes()[..]).unwrap(), []);
}

#[test]
fn a_disk_does_not_take_the_size_of_another_that_shifts_into_its_place() {
    let replaced = |after| {
        let before = json!({"id": format!("{GCE}/disks/logs"), "name": "logs", "size": 100});
        let plan = Plan::empty().with("google_compute_disk.d[0]", "delete,create", before, after);
        resizes(&plan.bytes()[..]).unwrap().len()
    };
    assert_eq!(replaced(json!({"size": 2000})), 1);
    assert_eq!(replaced(json!({"size": 2000, "name": "data"})), 0);
}
