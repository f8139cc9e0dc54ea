//! Sorts Resource Manager's errors by whether trying again can help.

use diskwarden_core::job::{Failure, FailureKind};
use serde_json::Value;

use crate::http::{Reply, excerpt};
use crate::json::Lenient;

/// Whether the reply says that the resource does not exist.
pub fn is_gone(reply: &Reply) -> bool {
    let body = reply.json();
    match reply.status.as_u16() {
        // A proxy's bare 404 says nothing about the resource, and a lost subscription is a lost permission.
        404 => body
            .text("error.code")
            .is_some_and(|code| code != "SubscriptionNotFound"),
        400 => body.text("error.message").is_some_and(|message| {
            message.contains("not an active Virtual Machine Scale Set VM instanceId")
        }),
        _ => false,
    }
}

pub fn from_reply(reply: &Reply) -> Failure {
    let by_status = if is_gone(reply) {
        FailureKind::Temporary
    } else {
        reply.failure_kind()
    };
    classify(
        reply.json().at("error"),
        by_status,
        &format!("Azure answered {}", reply.status),
    )
}

/// For the body of an operation that ended as `Failed` or `Canceled`.
pub fn from_operation(operation: &Value) -> Failure {
    let by_status = if operation.says("status", "Canceled") {
        FailureKind::Temporary
    } else {
        FailureKind::Permanent
    };
    classify(operation.at("error"), by_status, "the operation failed")
}

fn classify(error: &Value, by_status: FailureKind, fallback: &str) -> Failure {
    let nested = [error.at("innererror")]
        .into_iter()
        .chain(error.items("details"));
    let codes: Vec<_> = [error]
        .into_iter()
        .chain(nested)
        .filter_map(|error| error.text("code"))
        .collect();
    let has = |names: &[&str]| codes.iter().any(|code| names.contains(code));
    let message = error.text("message").unwrap_or(fallback);
    let lower = message.to_lowercase();
    let kind = match by_status {
        FailureKind::Throttled(_) | FailureKind::Unknown => by_status,
        _ if has(&["ChangeDiskSizeWhileAttachedNotAllowed"]) => FailureKind::NeedsStop,
        _ if has(&[
            "ConflictingUserInput",
            "InvalidResizeForLargeDisks",
            "LiveResizeSharedDiskNotAllowed",
            "ChangeDiskSizeWhileActiveSasNotAllowed",
        ]) =>
        {
            FailureKind::Permanent
        }
        _ if ["maximum number", "maxshares", "quota", "network spine"]
            .iter()
            .any(|limit| lower.contains(limit)) =>
        {
            FailureKind::Permanent
        }
        _ if has(&["OperationNotAllowed", "Conflict"]) => FailureKind::Busy,
        _ if has(&[
            "OperationPreempted",
            "AttachDiskWhileBeingDetached",
            "RetryableError",
            "InternalExecutionError",
            "InternalOperationError",
            "NotFound",
            "ResourceNotFound",
        ]) =>
        {
            FailureKind::Temporary
        }
        _ => by_status,
    };
    let message = excerpt(message);
    Failure::new(
        kind,
        if codes.is_empty() {
            message
        } else {
            format!("{}: {message}", codes.join("/"))
        },
    )
}
