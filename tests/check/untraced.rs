//! Ids that are unknown until the apply, and come through a local value.

use serde_json::{Value, json};

use crate::support::{Plan, assert_says, report, rules, text};

const VM: &[&str] = &["virtual_machine_id", "instance_id", "instance"];
const DISK: &[&str] = &["managed_disk_id", "volume_id", "disk", "source"];

/// The case with each of these attributes taken from a local value.
fn through_locals(case: &str, attributes: &[&str]) -> Plan {
    fn hide(node: &mut Value, attributes: &[&str]) {
        match node {
            Value::Array(items) => items.iter_mut().for_each(|item| hide(item, attributes)),
            Value::Object(members) => {
                for (name, member) in members {
                    if attributes.contains(&name.as_str()) && member["references"].is_array() {
                        member["references"] = json!([format!("local.{name}")]);
                    }
                    hide(member, attributes);
                }
            }
            _ => {}
        }
    }
    let mut plan = Plan::of(case);
    hide(&mut plan.0["configuration"], attributes);
    plan
}

#[test]
fn what_a_direct_reference_blocks_never_passes() {
    let both = [VM, DISK].concat();
    for (case, hidden) in [
        ("azurerm-create-duplicate-lun", VM),
        ("azurerm-module-duplicate-lun", VM),
        ("aws-foreach-duplicate-device", VM),
        ("google-create-two-writers", DISK),
    ] {
        assert_eq!(report(&Plan::of(case).bytes())["verdict"], "block");
        for attributes in [hidden, &both] {
            let found = rules(&report(&through_locals(case, attributes).bytes()));
            assert!(
                found.iter().any(|rule| rule == "warn value-unknown"),
                "{case} through {attributes:?}: {found:?}"
            );
        }
    }
}

#[test]
fn a_local_may_clash_with_a_direct_reference() {
    let path = "/configuration/root_module/resources/4/expressions/virtual_machine_id/references";
    for references in [
        json!(["local.vm"]),
        json!(["local.other", "azurerm_linux_virtual_machine.db.id"]),
    ] {
        let report = Plan::of("azurerm-create-duplicate-lun")
            .set(path, references)
            .finds(&["warn value-unknown"]);
        assert_says(
            text(&report["findings"][0]["message"]),
            "`azurerm_virtual_machine_data_disk_attachment.data`, both take `0`",
        );
    }
}

#[test]
fn a_cached_disk_may_be_the_shared_one() {
    let cached = |plan: Plan| {
        plan.change(1, "after/max_shares", json!(2))
            .change(1, "after_unknown/max_shares", json!(false))
            .change(3, "after/caching", json!("ReadWrite"))
    };
    cached(Plan::of("azurerm-create")).finds(&["block shared-disk-caching"]);
    cached(through_locals("azurerm-create", DISK)).finds(&["warn value-unknown"]);
}

#[test]
fn one_vms_disks_at_their_own_luns_pass() {
    through_locals("azurerm-create", &[VM, DISK].concat()).finds(&[]);
}
