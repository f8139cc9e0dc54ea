use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use diskwarden_sim::azure::{Power, ScaleSet, TOKEN, Vm};
use diskwarden_sim::{Fault, Sim};

use crate::{SECOND, frozen};

fn open(url: &str, method: &str, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let head = format!(
        "{method} {path}?api-version=2025-04-01 HTTP/1.1\r\nHost: sim\r\nConnection: close\r\n\
         Authorization: Bearer {TOKEN}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

fn reply(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn post(sim: &Sim, vm: &str, action: &str) -> String {
    reply(open(sim.url(), "POST", &format!("{vm}/{action}")))
}

#[test]
fn an_injected_answer_applies_nothing_and_wears_off() {
    let (sim, azure) = frozen();
    let vm = azure.add_vm(Vm::new("vm"));
    let fault = Fault::on("post", "/DEALLOCATE")
        .times(2)
        .answer(503, "Busy");
    let fault = sim.inject(fault.retry_after(3));
    for _ in 0..2 {
        assert!(post(&sim, &vm, "deallocate").contains("retry-after: 3"));
        assert_eq!(azure.power(&vm), Power::Running);
    }
    post(&sim, &vm, "deallocate");
    sim.inject(Fault::on("*", "").skip(1).answer(500, "Oops"));
    post(&sim, &vm, "start");
    post(&sim, &vm, "start");
    let statuses: Vec<_> = sim.writes().iter().map(|write| write.status).collect();
    assert_eq!((statuses, fault.hits()), (vec![503, 503, 202, 409, 500], 2));
}

#[test]
fn a_dropped_reply_is_applied_and_a_failed_operation_is_not() {
    let (sim, azure) = frozen();
    let vm = azure.add_vm(Vm::new("vm"));
    sim.inject(Fault::on("POST", "/deallocate").drop_reply());
    sim.inject(Fault::on("POST", "/start").fail_operation("AllocationFailed"));
    assert_eq!(post(&sim, &vm, "deallocate"), "");
    sim.advance(SECOND);
    for outcome in [Power::Deallocated, Power::Running] {
        assert!(post(&sim, &vm, "start").starts_with("HTTP/1.1 202"));
        sim.advance(SECOND);
        assert_eq!(azure.power(&vm), outcome);
    }
}

#[test]
fn a_held_request_outlives_its_sender() {
    let (sim, azure) = frozen();
    let vm = azure.add_vm(Vm::new("vm"));
    let held = sim.inject(Fault::on("POST", "/deallocate").hold());
    let sender = open(sim.url(), "POST", &format!("{vm}/deallocate"));
    held.wait();
    drop(sender);
    assert!(reply(open(sim.url(), "GET", &vm)).contains("Succeeded"));
    assert_eq!(azure.power(&vm), Power::Running);
    held.release();
    while sim.writes().is_empty() {
        std::thread::yield_now();
    }
    assert!(reply(open(sim.url(), "GET", &vm)).contains("Updating"));
}

#[test]
fn a_held_reply_shows_the_past() {
    let (sim, azure) = frozen();
    let vm = azure.add_vm(Vm::new("vm"));
    let held = sim.inject(Fault::on("GET", "/vm").hold_reply());
    let reader = open(sim.url(), "GET", &vm);
    while sim.requests().is_empty() {
        std::thread::yield_now();
    }
    azure.scale_in(&vm);
    held.release();
    assert!(reply(reader).starts_with("HTTP/1.1 200"));
}

#[test]
fn a_closure_runs_first_and_links_can_point_elsewhere() {
    let ((sim, azure), elsewhere) = (frozen(), Sim::start());
    azure.configure(|s| s.page_size = 1);
    let set = azure.add_scale_set(ScaleSet::uniform("db").instances(1));
    let grown = set.clone();
    let fault = Fault::on("*", "").times(2).link_to(elsewhere.url());
    sim.inject(fault.run(move || drop(azure.scale_out(&grown, 1))));
    let page = reply(open(sim.url(), "GET", &format!("{set}/virtualMachines")));
    assert!(page.contains(&format!("\"nextLink\":\"{}/", elsewhere.url())));
    let accepted = post(&sim, &format!("{set}/virtualMachines/2"), "deallocate");
    assert!(accepted.contains(&format!("azure-asyncoperation: {}/", elsewhere.url())));
}

#[test]
fn dropping_the_simulator_ends_held_requests() {
    let sim = Sim::start();
    let held = sim.inject(Fault::on("*", "").hold());
    let waiting = open(sim.url(), "GET", "/");
    held.wait();
    drop(sim);
    assert_eq!(reply(waiting), "");
}

#[test]
fn the_binary_serves_the_example_fleet() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_diskwarden-sim"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/fleet.yaml"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let exports = lines
        .map(Result::unwrap)
        .filter(|l| l.starts_with("export"));
    let exports: Vec<_> = exports.take(3).collect();
    let url = exports[0].trim_start_matches("export DISKWARDEN_AZURE_ENDPOINT=");
    let web = reply(open(url, "GET", &Vm::new("web").id()));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(web.contains("/disks/logs"), "{web}");
}

#[test]
fn the_binary_names_a_fleets_mistake() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/mistaken-fleet.json");
    for (azure, words) in [
        (r#"{"disks": [{"name": "d", "sise": 1}]}"#, "sise"),
        (r#"{"disks": [{"name": "d", "max_shares": 4}]}"#, "1 to 3"),
        (r#"{"vms": [{"name": "v"}, {"name": "V"}]}"#, "exists"),
        (
            r#"{"vms": [{"name": "v", "disks": {"0": "gone"}}]}"#,
            "disks/gone",
        ),
    ] {
        std::fs::write(file, format!("\u{feff}{{\"azure\": {azure}}}\r\n")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_diskwarden-sim"));
        let output = command.arg(file).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(message.contains(words), "{message}");
    }
}
