//! Follows a write by reading what it changes: EC2 has no operations to poll.

use diskwarden_core::job::{Failure, FailureKind};
use diskwarden_core::{Gib, ResourceId};
use diskwarden_engine::cloud::Progress;
use diskwarden_engine::guest::{self, GuestError};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Query;
use super::arn::Place;
use super::{Aws, errors, wire};
use crate::http::{Repeat, excerpt};
use crate::json::Lenient;
use crate::stored;

/// Reads lag behind writes. After this many without a trace of one, about a minute, it is lost.
const MAX_MISSES: u32 = 9;

/// Stored in records as JSON, with the number of misses so far.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Attachment {
        volume: ResourceId,
        instance: ResourceId,
    },
    Detachment {
        volume: ResourceId,
        instance: ResourceId,
    },
    Modification {
        volume: ResourceId,
        to: Gib,
        /// When the one before began, if it failed: reads may go on showing it in place of ours.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        earlier_failure: Option<Timestamp>,
    },
    Snapshot(ResourceId),
    Command {
        instance: ResourceId,
        id: String,
    },
}

impl Awaited {
    pub fn running(&self, misses: u32) -> Progress {
        stored::running(&(self, misses), None)
    }
}

enum Seen {
    Nothing,
    UnderWay,
    Ended(Progress),
}

const DONE: Seen = Seen::Ended(Progress::DONE);

fn failed(kind: FailureKind, what: &str, reason: Option<&str>) -> Seen {
    let reason = excerpt(reason.unwrap_or("AWS gave no reason"));
    Seen::Ended(Progress::Failed(Failure::new(
        kind,
        format!("{what}: {reason}"),
    )))
}

impl Aws {
    pub(super) async fn follow(&self, stored: &str) -> Result<Progress, Failure> {
        let (awaited, misses): (Awaited, u32) = stored::read(stored)?;
        let seen = match &awaited {
            Awaited::Attachment { volume, instance } => {
                match self.attachment(volume, instance).await? {
                    Some(attachment) if attachment.says("status", "attached") => DONE,
                    Some(_) => Seen::UnderWay,
                    None => Seen::Nothing,
                }
            }
            Awaited::Detachment { volume, instance } => self
                .attachment(volume, instance)
                .await?
                .map_or(DONE, |_| Seen::UnderWay),
            Awaited::Modification {
                volume,
                to,
                earlier_failure,
            } => self.modification(volume, *to, *earlier_failure).await?,
            Awaited::Snapshot(id) => self.snapshot_progress(id).await?,
            Awaited::Command { instance, id } => self.command(instance, id).await?,
        };
        Ok(match seen {
            Seen::Ended(progress) => progress,
            Seen::UnderWay => awaited.running(0),
            Seen::Nothing if misses < MAX_MISSES => awaited.running(misses + 1),
            Seen::Nothing => Progress::Failed(Failure::new(
                FailureKind::Temporary,
                "AWS accepted the request, and shows no trace of it",
            )),
        })
    }

    async fn attachment(
        &self,
        volume: &ResourceId,
        instance: &ResourceId,
    ) -> Result<Option<Value>, Failure> {
        let found = self
            .describe_volumes(Place::of(volume).region, &[volume.name()])
            .await?;
        Ok(found
            .iter()
            .flat_map(wire::holds)
            .find(|attachment| attachment.says("instanceId", instance.name()))
            .cloned())
    }

    /// The space is usable from `optimizing`, which can go on for hours.
    async fn modification(
        &self,
        volume: &ResourceId,
        to: Gib,
        earlier_failure: Option<Timestamp>,
    ) -> Result<Seen, Failure> {
        let latest = self
            .describe_modifications(Place::of(volume).region, &[volume.name()])
            .await?;
        let Some(ours) = latest
            .get(volume.name())
            .filter(|latest| latest.number("targetSize") >= Some(to.0))
            .filter(|latest| {
                earlier_failure.is_none_or(|began| latest.time("startTime") != Some(began))
            })
        else {
            return Ok(Seen::Nothing);
        };
        Ok(match ours.text("modificationState") {
            Some("optimizing" | "completed") => DONE,
            Some("failed") => failed(
                FailureKind::Permanent,
                "the modification failed",
                ours.text("statusMessage"),
            ),
            _ => Seen::UnderWay,
        })
    }

    /// A pending snapshot can still fail, so only a completed one is a way back.
    async fn snapshot_progress(&self, id: &ResourceId) -> Result<Seen, Failure> {
        let query = Query::ec2("DescribeSnapshots").with("SnapshotId.1", id.name());
        let found = match self
            .api
            .list(Place::of(id).region, query, "snapshotSet")
            .await
        {
            Err(failure) if errors::has_code(&failure, "InvalidSnapshot.NotFound") => Vec::new(),
            found => found?,
        };
        Ok(match found.first() {
            None => Seen::Nothing,
            Some(snapshot) if snapshot.says("status", "completed") => DONE,
            Some(snapshot) if snapshot.says("status", "error") => failed(
                FailureKind::Permanent,
                "the snapshot failed",
                snapshot.text("statusMessage"),
            ),
            Some(_) => Seen::UnderWay,
        })
    }

    async fn command(&self, instance: &ResourceId, id: &str) -> Result<Seen, Failure> {
        let body = json!({ "CommandId": id, "InstanceId": instance.name() });
        let invocation = match self
            .ssm(instance, "GetCommandInvocation", &body, Repeat::Safe)
            .await
        {
            Err(failure) if errors::has_code(&failure, "InvocationDoesNotExist") => {
                return Ok(Seen::Nothing);
            }
            invocation => invocation?,
        };
        let output = invocation.text("StandardOutputContent").unwrap_or_default();
        let has_verdict = !matches!(guest::parse(output), Err(GuestError::NoMarker { .. }));
        Ok(match wire::required(&invocation, "Status")? {
            "Pending" | "InProgress" | "Delayed" | "Cancelling" => Seen::UnderWay,
            status if status == "Success" || has_verdict => Seen::Ended(Progress::Done {
                output: output.to_owned(),
            }),
            status => failed(
                FailureKind::Temporary,
                &format!("the command ended as {status}"),
                invocation
                    .text("StandardErrorContent")
                    .or(invocation.text("StatusDetails")),
            ),
        })
    }
}
