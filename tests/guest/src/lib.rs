//! Runs the guest scripts: on Linux in QEMU, in PowerShell, and against the simulator's model.
#![cfg(test)]

mod linux;
mod machine;
mod simulated;
mod windows;

use diskwarden_core::Lun;
use diskwarden_core::guest::{Backing, MountReport};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

fn lun(number: i64) -> Backing {
    Backing::Lun(Lun::try_from(number).unwrap())
}

#[track_caller]
fn assert_obstacle(report: &MountReport, words: &str) {
    let obstacle = report.obstacle.as_deref().unwrap_or_default();
    assert!(obstacle.contains(words), "no `{words}` in {report:?}");
}
