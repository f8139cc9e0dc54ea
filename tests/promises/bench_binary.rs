//! Figures of the built binary, in real time. `make bench` prints them.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use diskwarden_sim::Logged;
use diskwarden_sim::azure::{Azure, Disk, ScaleSet};
use diskwarden_test_support::{
    Answer, Process, Server, World, events, http, repo, tool, wait_until,
};
use serde_json::{Value, json};

use crate::bench::{goal, throttled};

fn status_kib(process: &Process, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    status
        .split_once(field)
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// Time on a processor, summed over the threads that are still alive.
fn cpu_seconds(process: &Process) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id()))
        .unwrap()
        .flatten();
    let nanoseconds = |text: String| text.split(' ').next()?.parse::<f64>().ok();
    threads
        .filter_map(|thread| {
            nanoseconds(std::fs::read_to_string(thread.path().join("schedstat")).ok()?)
        })
        .sum::<f64>()
        / 1e9
}

/// A Uniform set of 100 whose instances each hold a pool disk.
fn with_pool_disks(azure: &Azure, group: usize) -> Value {
    let set = azure.add_scale_set(ScaleSet::uniform(&format!("set{group}")).instances(100));
    let attach = |(number, vm): (usize, &String)| {
        let disk = azure.add_disk(Disk::new(&format!("data-{group}-{number}")));
        azure.attach(vm, 0, &disk);
        disk
    };
    let pool: Vec<_> = azure
        .instances(&set)
        .iter()
        .enumerate()
        .map(attach)
        .collect();
    json!({"id": set, "disks": [{"name": "data", "lun": 0, "pool": pool}]})
}

/// A Flexible set of 100 whose boot disks must all be read. Every set is in one resource group.
fn with_labelled_boot_disks(azure: &Azure, group: usize) -> Value {
    let set = azure.add_scale_set(ScaleSet::flexible(&format!("set{group}")).instances(100));
    for vm in azure.instances(&set) {
        azure.edit_disk(&azure.os_disk(&vm), |disk| {
            disk.tags.insert("team".into(), "db".into())
        });
    }
    json!({"id": set, "boot_disk": {"labels": {"team": "db"}}})
}

struct Sweep {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    requests: Vec<Logged>,
}

/// The first sweep of a new server, with Azure's quota full.
fn sweep(world: &World, groups: usize) -> Sweep {
    world.sim.advance(Duration::from_secs(60));
    world.sim.clear_requests();
    let (mut command, start) = (world.command(), Instant::now());
    command.args(["serve", "--listen", "127.0.0.1:0"]);
    let server = Server::start(command.env("DISKWARDEN_LOG", "debug"));
    wait_until("the sweep", || {
        server.logs().matches("surveyed").count() == groups
    });
    assert!(world.writes().is_empty());
    Sweep {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: cpu_seconds(&server.process),
        peak_mib: status_kib(&server.process, "VmHWM:") / 1024.0,
        requests: world.sim.requests(),
    }
}

/// The median of five sweeps, by CPU time.
fn measure_sweeps(groups: usize, target: fn(&Azure, usize) -> Value) -> Sweep {
    let world = World::new();
    world.targets(
        (0..groups)
            .map(|group| target(&world.azure, group))
            .collect(),
    );
    // The first pass also claims the pool disks; the figures are of an ordinary one.
    world.azure.configure(|settings| settings.throttle = false);
    world.run(&["reconcile", "--apply"]).exits(0);
    world.azure.configure(|settings| settings.throttle = true);

    let mut sweeps = [(); 5].map(|()| sweep(&world, groups));
    let throttled: usize = sweeps.iter().map(|sweep| throttled(&sweep.requests)).sum();
    sweeps.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
    let [_, _, median, ..] = sweeps;
    println!(
        "  {} instances: {:.2} s, {:.2} s CPU, {:.0} MiB, {} requests, {throttled} throttled",
        groups * 100,
        median.seconds,
        median.cpu_seconds,
        median.peak_mib,
        median.requests.len(),
    );
    assert!(
        median.requests.len() <= groups * 4,
        "reads must follow pages"
    );
    goal("within Azure's throttles", throttled == 0);
    goal(
        "all of it in a tenth of one function timeout",
        median.seconds < 60.0,
    );
    median
}

#[test]
#[ignore = "a benchmark"]
fn sweep_of_a_converged_fleet() {
    for (layout, target) in [
        ("pool disks", with_pool_disks as fn(&Azure, usize) -> Value),
        ("labelled boot disks", with_labelled_boot_disks),
    ] {
        println!("sweep with {layout}:");
        let (small, large) = (measure_sweeps(10, target), measure_sweeps(100, target));
        let (time, memory) = (
            large.cpu_seconds / small.cpu_seconds,
            large.peak_mib / small.peak_mib,
        );
        println!("  ten times the fleet: {time:.1} times the CPU, {memory:.1} times the memory");
        goal("linear, give or take a fifth", time.max(memory) <= 12.0);
    }
}

#[test]
#[ignore = "a benchmark"]
fn acknowledging_10_000_alerts() {
    let world = World::new();
    let set = world
        .azure
        .add_scale_set(ScaleSet::flexible("db").instances(500));
    world.targets(json!([{"id": set, "boot_disk": {"max_gib": 512, "downtime": "allowed"}}]));
    let (vms, server, start) = (world.azure.instances(&set), world.serve(), Instant::now());
    let sender = || {
        let timed = |vm: &String| {
            let sent = Instant::now();
            server.event(&events::disk_alert(vm, "/"));
            sent.elapsed()
        };
        vms.iter().map(timed).collect::<Vec<_>>()
    };
    let mut waits = std::thread::scope(|scope| {
        [(); 20]
            .map(|()| scope.spawn(sender))
            .map(|thread| thread.join().unwrap())
            .concat()
    });
    waits.sort();
    println!(
        "{} alerts acknowledged in {:.1?}: median {:.1?}, slowest {:.1?}",
        waits.len(),
        start.elapsed(),
        waits[waits.len() / 2],
        waits[waits.len() - 1]
    );
    goal(
        "the slowest in a tenth of Event Grid's 30 s",
        waits[waits.len() - 1] < Duration::from_secs(3),
    );
}

/// The median time to the first answer, and the memory then.
fn cold_start(mut command: Command, path: &str) -> (Duration, f64) {
    let mut runs = [(); 9].map(|()| {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let start = Instant::now();
        let process =
            Process::start(command.env("FUNCTIONS_CUSTOMHANDLER_PORT", address.port().to_string()));
        while TcpStream::connect(address).is_err() {
            assert!(start.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_micros(200));
        }
        Answer::to(http().get(format!("http://{address}{path}"))).is(200);
        (start.elapsed(), status_kib(&process, "VmRSS:") / 1024.0)
    });
    runs.sort_by_key(|(time, _)| *time);
    runs[runs.len() / 2]
}

#[test]
#[ignore = "a benchmark"]
fn cold_start_beside_python() {
    let world = World::new();
    let (mut ours, mut theirs) = (
        world.command(),
        world.command_of(tool("python-handler").unwrap().join("bin/python")),
    );
    ours.arg("serve");
    theirs.arg(repo().join("tests/bench/handler.py"));
    let ((time, memory), (python_time, python_memory)) =
        (cold_start(ours, "/api/health"), cold_start(theirs, "/"));
    let ratio = python_time.as_secs_f64() / time.as_secs_f64();
    println!(
        "cold start: {time:.1?} and {memory:.0} MiB; Python {python_time:.1?} and {python_memory:.0} MiB; {ratio:.0} times faster"
    );
    goal(
        "a tenth of Python's time, under 25 MiB",
        ratio >= 10.0 && memory < 25.0,
    );
}
