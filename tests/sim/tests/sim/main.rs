//! The simulator's rules, checked with a frozen clock, and its server, checked over sockets.
#![cfg(test)]

mod attach;
mod grow;
mod platform;
mod sdks;
mod server;

use std::time::Duration;

use diskwarden_sim::azure::{Azure, TOKEN};
use diskwarden_sim::{Request, Response, Sim};
use serde_json::{Value, json};

const SECOND: Duration = Duration::from_secs(1);

fn frozen() -> (Sim, Azure) {
    let sim = Sim::start();
    sim.freeze();
    let azure = sim.azure();
    (sim, azure)
}

/// `target` is an id with an optional query, or a URL that the simulator gave.
fn request(method: &str, target: &str) -> Request {
    let target = &target[target.find("/subscriptions").unwrap()..];
    let target = match (target.contains("api-version"), target.contains('?')) {
        (true, _) => target.to_owned(),
        (false, true) => format!("{target}&api-version=2025-04-01"),
        (false, false) => format!("{target}?api-version=2025-04-01"),
    };
    Request::new(method, &target).with_header("Authorization", &format!("Bearer {TOKEN}"))
}

trait Client {
    fn get(&self, target: &str) -> Response;
    fn send(&self, method: &str, target: &str, body: Value) -> Response;
    /// Lets an accepted operation end, and returns its status document.
    fn finish(&self, accepted: &Response) -> Value;

    fn act(&self, vm: &str, action: &str) -> Response {
        self.send("POST", &format!("{vm}/{action}"), json!({}))
    }

    fn attach(&self, vm: &str, lun: i32, disk: &str) -> Response {
        let body = json!({"dataDisksToAttach": [{"diskId": disk, "lun": lun, "caching": "None"}]});
        self.send("POST", &format!("{vm}/attachDetachDataDisks"), body)
    }

    #[track_caller]
    fn succeed(&self, accepted: Response) -> Value {
        let status = self.finish(&accepted);
        assert_eq!(status["status"], "Succeeded", "{status}");
        status["properties"]["output"].clone()
    }
}

impl Client for Sim {
    fn get(&self, target: &str) -> Response {
        self.call(&request("GET", target))
    }

    fn send(&self, method: &str, target: &str, body: Value) -> Response {
        self.call(&request(method, target).with_json(&body))
    }

    #[track_caller]
    fn finish(&self, accepted: &Response) -> Value {
        self.advance(SECOND);
        let Some(url) = accepted.header("Azure-AsyncOperation") else {
            panic!("not accepted: {accepted:?}");
        };
        self.get(url).body
    }
}

#[track_caller]
fn refused(response: Response, status: u16, code: &str) {
    let actual = (response.status, response.body["error"]["code"].as_str());
    assert_eq!(actual, (status, Some(code)), "{}", response.body);
}
