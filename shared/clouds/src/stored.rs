//! What a write leaves to wait for. A record keeps it as JSON, so any worker can go on waiting.

use std::time::Duration;

use diskwarden_core::job::Failure;
use diskwarden_engine::cloud::Progress;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub fn running(operation: &impl Serialize, retry_after: Option<Duration>) -> Progress {
    Progress::Running {
        operation: json!(operation).to_string(),
        retry_after,
    }
}

pub fn read<T: DeserializeOwned>(operation: &str) -> Result<T, Failure> {
    serde_json::from_str(operation)
        .map_err(|error| Failure::permanent(format!("a stored operation is damaged: {error}")))
}
