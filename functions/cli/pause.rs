//! `diskwarden pause` and `resume`: the emergency stop. Neither needs a working policy.

use std::process::ExitCode;
use std::time::Duration;

use diskwarden_engine::Engine;
use diskwarden_engine::queue::Visit;
use diskwarden_engine::state::Record;
use serde_json::json;

use super::output::{self, Format, FormatArg};
use super::session;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    /// Why, for `status` to show
    #[arg(long)]
    reason: Option<String>,
    /// How many seconds to wait for work under way to end
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    wait: u32,
    #[command(flatten)]
    output: FormatArg,
}

pub async fn pause(setup: &Setup, args: &Args) -> anyhow::Result<ExitCode> {
    let format = args.output.format;
    let engine = session::worker(setup, format).await?;
    engine
        .pause(&session::operator(setup), args.reason.clone())
        .await?;
    if format == Format::Text {
        output::say(
            "Paused: nothing new starts, and instances that diskwarden stopped are restarted.",
        );
    }
    // A mistyped state pauses and drains like the real one, while the server carries on.
    if matches!(engine.state.last_sweep().await, Ok(None)) {
        output::warn(
            "no server has swept this state. One that uses another state is not paused: check --state and DISKWARDEN_STATE",
        );
    }
    if args.wait > 0 {
        tokio::time::timeout(Duration::from_secs(args.wait.into()), drain(&engine))
            .await
            .unwrap_or(Ok(()))?;
    }
    let busy: Vec<_> = under_way(&engine)
        .await?
        .into_iter()
        .map(|record| record.id)
        .collect();
    match format {
        Format::Json => {
            output::json(&json!({ "paused": true, "drained": busy.is_empty(), "under_way": busy }))
        }
        Format::Text if busy.is_empty() => {
            output::say("Drained: no work is under way. End the pause with: diskwarden resume")
        }
        Format::Text => busy
            .iter()
            .for_each(|id| output::say(&format!("Not drained: work on {id} is still under way."))),
    }
    Ok(ExitCode::from(u8::from(!busy.is_empty())))
}

async fn under_way(engine: &Engine) -> anyhow::Result<Vec<Record>> {
    Ok(engine
        .state
        .find_open_records(|record| record.job.is_some())
        .await?)
}

/// Finishes the jobs itself where it can reach the cloud, in case no server is running; else it watches.
async fn drain(engine: &Engine) -> anyhow::Result<()> {
    loop {
        let mut visits = Vec::new();
        let busy = under_way(engine).await?;
        if busy.is_empty() {
            return Ok(());
        }
        for record in busy {
            if engine.can_reach(&record.id).await {
                visits.push(Visit::to_finish(record));
            }
        }
        engine.drive(visits).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

pub async fn resume(setup: &Setup, format: Format) -> anyhow::Result<ExitCode> {
    let was_paused = session::messenger(setup).await?.resume().await?;
    match format {
        Format::Json => output::json(&json!({ "paused": false, "was_paused": was_paused })),
        Format::Text => output::say(if was_paused {
            "Resumed."
        } else {
            "It was not paused."
        }),
    }
    Ok(ExitCode::SUCCESS)
}
