use std::collections::BTreeSet;
use std::time::Duration;

use diskwarden_sim::azure::*;
use diskwarden_sim::{Request, Response, Sim};
use serde_json::{Value, json};

use crate::{Client, SECOND, frozen, refused};

fn provider(tail: &str) -> String {
    format!("/subscriptions/{SUBSCRIPTION}/providers/Microsoft.Compute/{tail}")
}

fn list(sim: &Sim, target: &str) -> Vec<Value> {
    let (mut all, mut next) = (Vec::new(), Some(target.to_owned()));
    while let Some(url) = next {
        let mut page = sim.get(&url).body;
        all.append(page["value"].as_array_mut().unwrap());
        next = page["nextLink"].as_str().map(str::to_owned);
    }
    all
}

fn with_token(sim: &Sim, method: &str, path: &str, token: &Value) -> Response {
    let request = Request::new(method, &format!("{path}?api-version=2025-04-01"));
    let bearer = format!("Bearer {}", token.as_str().unwrap());
    sim.call(&request.with_header("Authorization", &bearer))
}

#[test]
fn managed_identity_tokens_have_an_audience_a_role_and_an_end() {
    let (sim, azure) = frozen();
    let vm = azure.add_vm(Vm::new("vm"));
    let token = |header: &str, resource: &str| {
        let target = format!("/msi/token?api-version=2019-08-01&resource={resource}");
        sim.call(&Request::new("GET", &target).with_header("X-IDENTITY-HEADER", header))
    };
    let (header, arm) = (
        azure.reader_env().remove(2).1,
        "https://management.azure.com/",
    );
    assert_eq!(token("guess", arm).status, 401);
    let storage = token(&header, "https://storage.azure.com/").body["access_token"].clone();
    refused(
        with_token(&sim, "GET", &vm, &storage),
        401,
        "InvalidAuthenticationTokenAudience",
    );

    let issued = token(&header, arm).body;
    assert_eq!(
        issued["expires_on"],
        (sim.now().as_second() + 86_400).to_string()
    );
    let reader = &issued["access_token"];
    assert_eq!(with_token(&sim, "GET", &vm, reader).status, 200);
    refused(
        with_token(&sim, "POST", &format!("{vm}/start"), reader),
        403,
        "AuthorizationFailed",
    );
    sim.advance(Duration::from_hours(24));
    refused(
        with_token(&sim, "GET", &vm, reader),
        401,
        "ExpiredAuthenticationToken",
    );
    azure.revoke_tokens();
    refused(
        with_token(&sim, "GET", &vm, reader),
        401,
        "InvalidAuthenticationToken",
    );
}

#[test]
fn client_credentials_are_checked_and_are_no_write() {
    let (sim, _) = frozen();
    let token = |secret: &str| {
        let mut request = Request::new("POST", &format!("/{TENANT}/oauth2/v2.0/token"));
        request.body = format!(
            "grant_type=client_credentials&client_id={CLIENT_ID}&client_secret={secret}\
             &scope=https%3A%2F%2Fmanagement.azure.com%2F.default"
        )
        .into();
        sim.call(&request)
    };
    assert_eq!(token("wrong").body["error"], "invalid_client");
    let issued = token(CLIENT_SECRET).body;
    assert_eq!(
        with_token(&sim, "GET", &provider("disks"), &issued["access_token"]).status,
        200
    );
    assert!(sim.writes().is_empty());
}

#[test]
fn requests_need_a_token_a_version_and_their_actions() {
    let (sim, azure) = frozen();
    let (vm, disk) = (azure.add_vm(Vm::new("vm")), azure.add_disk(Disk::new("d")));
    sim.succeed(sim.attach(&vm, 0, &disk));
    let needed = [
        "disks/write",
        "locations/operations/read",
        "virtualMachines/attachDetachDataDisks/action",
    ];
    assert_eq!(
        sim.actions(),
        needed.map(|a| format!("Microsoft.Compute/{a}")).into()
    );
    let role = sim.actions();
    azure.configure(|s| s.role = Some(role));
    refused(sim.get(&vm), 403, "AuthorizationFailed");

    let bare = Request::new("GET", &vm);
    refused(sim.call(&bare), 401, "AuthenticationFailed");
    let signed = bare.with_header("Authorization", &format!("Bearer {TOKEN}"));
    refused(sim.call(&signed), 400, "MissingApiVersionParameter");
    refused(
        sim.send("DELETE", &vm, json!(null)),
        405,
        "MethodNotAllowed",
    );
    assert!(sim.writes()[1].is("DELETE", "/VirtualMachines/vm"));
}

#[test]
fn lists_are_scoped_paged_and_expanded_only_where_allowed() {
    let (sim, azure) = frozen();
    azure.configure(|s| s.page_size = 2);
    let uniform = azure.add_scale_set(ScaleSet::uniform("u").instances(5));
    let flexible = azure.add_scale_set(ScaleSet::flexible("f").instances(3));
    azure.add_vm(Vm::new("elsewhere").group("rg2"));
    azure.add_vm(Vm::new("foreign").subscription("other"));
    let in_group = Vm::new("").id().trim_end_matches('/').to_uppercase();
    let in_group = in_group.replace("/SUBSCRIPTIONS", "/subscriptions");
    let filter = format!("$filter='virtualMachineScaleSet/id'%20eq%20'{flexible}'");
    for (target, count, expanded) in [
        (provider("virtualMachines"), 4, false),
        (provider("virtualMachines?statusOnly=true"), 4, true),
        (provider("disks"), 4, false),
        (provider("virtualMachineScaleSets"), 2, false),
        (in_group.clone(), 3, false),
        (format!("{in_group}?{filter}&$expand=instanceView"), 3, true),
        (
            format!("{uniform}/virtualMachines?$expand=instanceView"),
            5,
            true,
        ),
    ] {
        let all = list(&sim, &target);
        let ids: BTreeSet<_> = all.iter().map(|item| item["id"].to_string()).collect();
        assert_eq!((all.len(), ids.len()), (count, count), "{target}");
        assert_eq!(
            all[count - 1]["properties"]["instanceView"].is_object(),
            expanded
        );
    }
    refused(
        sim.get(&format!("{in_group}?$expand=instanceView")),
        400,
        "BadRequest",
    );
    refused(
        sim.get(&format!("{in_group}?$filter=name eq 'x'")),
        400,
        "BadRequest",
    );
}

#[test]
fn ten_thousand_instances_take_one_read_a_page() {
    let (sim, azure) = frozen();
    let set = azure.add_scale_set(ScaleSet::uniform("big").instances(10_000));
    let all = list(&sim, &format!("{set}/virtualMachines?$expand=instanceView"));
    let ids: BTreeSet<_> = all
        .iter()
        .map(|vm| vm["properties"]["vmId"].as_str())
        .collect();
    assert_eq!((ids.len(), sim.requests().len()), (10_000, 100));
}

#[test]
fn replies_can_be_as_sparse_as_azures() {
    let (sim, azure) = frozen();
    let vm = azure.add_vm(Vm::new("vm"));
    let shows = || {
        let text = sim
            .get(&format!("{vm}?$expand=instanceView"))
            .body
            .to_string();
        ["PowerState/running", "diskSizeGB", "/rg/"].map(|part| text.contains(part))
    };
    assert_eq!(shows(), [true; 3]);
    azure.configure(|s| {
        (
            s.omit_power_state,
            s.omit_vm_disk_sizes,
            s.upper_case_groups,
        ) = (true, true, true)
    });
    assert_eq!(shows(), [false; 3]);
}

#[test]
fn location_answers_202_until_the_end() {
    let (sim, azure) = frozen();
    azure.configure(|s| (s.polling, s.retry_after) = (Polling::LocationOnly, Some(7)));
    let vm = azure.add_vm(Vm::new("vm"));
    let accepted = sim.act(&vm, "deallocate");
    assert_eq!(accepted.header("Azure-AsyncOperation"), None);
    let url = accepted.header("Location").unwrap();
    let pending = sim.get(url);
    assert_eq!(
        (pending.status, pending.header("Retry-After")),
        (202, Some("7"))
    );
    sim.advance(SECOND);
    assert_eq!(sim.get(url).status, 200);

    azure.configure(|s| s.polled_errors = true);
    let doomed = sim.act(&vm, "powerOff");
    sim.advance(SECOND);
    refused(
        sim.get(doomed.header("Location").unwrap()),
        409,
        "OperationNotAllowed",
    );
    azure.configure(|s| s.polling = Polling::AsyncOperationOnly);
    assert_eq!(sim.act(&vm, "start").header("Location"), None);
}

#[test]
fn throttles_empty_and_refill() {
    let (sim, azure) = frozen();
    let [vm, other] = ["vm", "other"].map(|name| azure.add_vm(Vm::new(name)));
    let granted =
        |send: &dyn Fn() -> Response| (0..999).take_while(|_| send().status != 429).count();
    let update = |vm: &str| sim.send("PATCH", vm, json!({}));
    assert_eq!(granted(&|| update(&vm)), 12);
    assert_eq!(update(&vm).header("Retry-After"), Some("15"));
    let remaining = "Microsoft.Compute/UpdateVMResource;11,\
                     Microsoft.Compute/UpdateVMSubscriptionMaximum;1487";
    assert_eq!(
        update(&other).header("x-ms-ratelimit-remaining-resource"),
        Some(remaining)
    );
    assert_eq!(granted(&|| sim.get(&vm)), 36);
    let operation = sim.act(&other, "powerOff");
    assert_eq!(
        granted(&|| sim.get(operation.header("Location").unwrap())),
        45
    );

    sim.advance(30 * SECOND);
    assert_eq!(granted(&|| update(&vm)), 2);
    let read = || sim.get(&provider("disks"));
    assert_eq!(
        read().header("x-ms-ratelimit-remaining-subscription-reads"),
        Some("249")
    );
    assert_eq!(granted(&read), 249);
    sim.advance(SECOND);
    assert_eq!(granted(&read), 25);
    azure.configure(|s| s.throttle = false);
    assert_eq!(granted(&read), 999);
}
