//! `diskwarden history`.

use std::process::ExitCode;

use diskwarden_core::ResourceId;
use diskwarden_core::period::clock_text;
use diskwarden_engine::state::{Entry, EntryKind};
use serde::Serialize;

use super::output::{self, BOLD, DIM, Format, FormatArg, PLAIN};
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    /// Only these VMs, groups or scopes
    #[arg(value_name = "TARGET_ID")]
    targets: Vec<ResourceId>,
    /// Only the newest entries
    #[arg(long, value_name = "COUNT")]
    last: Option<usize>,
    #[command(flatten)]
    output: FormatArg,
}

#[derive(Serialize)]
struct Row<'a> {
    resource: &'a ResourceId,
    #[serde(flatten)]
    entry: &'a Entry,
}

pub async fn run(setup: &Setup, args: &Args) -> anyhow::Result<ExitCode> {
    let (mut records, gap) = setup.state().await?.records().await?;
    records.retain(|record| {
        args.targets.is_empty()
            || args
                .targets
                .iter()
                .any(|target| target.contains(&record.id) || record.group.as_ref() == Some(target))
    });
    let mut rows: Vec<_> = records
        .iter()
        .flat_map(|record| {
            record.history.iter().map(|entry| Row {
                resource: &record.id,
                entry,
            })
        })
        .collect();
    rows.sort_by_key(|row| row.entry.at);
    let rows = &rows[args.last.map_or(0, |last| rows.len().saturating_sub(last))..];
    match args.output.format {
        Format::Json => output::json(&rows),
        Format::Text if rows.is_empty() && gap.is_none() => {
            output::say("Nothing has happened yet.")
        }
        Format::Text => rows.iter().for_each(print),
    }
    gap.map_or(Ok(ExitCode::SUCCESS), |error| {
        Err(anyhow::Error::new(error).context("the history is incomplete"))
    })
}

fn print(Row { resource, entry }: &Row) {
    let style = match entry.kind {
        EntryKind::Notice(kind) => output::style_of(kind),
        EntryKind::Asked | EntryKind::Write => BOLD,
    };
    let by = entry
        .by
        .as_ref()
        .map(|by| format!("  [{by}]"))
        .unwrap_or_default();
    let start = format!("{}  {}  ", clock_text(entry.at), resource.short_name());
    output::line(&[
        (PLAIN, &start),
        (style, &format!("{:<9}", entry.kind)),
        (PLAIN, &entry.message),
        (DIM, &by),
    ]);
    if let Some(next) = &entry.next {
        output::line(&[
            (
                DIM,
                &format!("{:width$}next: ", "", width = start.len() + 9),
            ),
            (PLAIN, next),
        ]);
    }
}
