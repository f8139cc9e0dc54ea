//! `diskwarden init`: a first policy, from what a scope holds.

mod draft;

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use diskwarden_core::ResourceId;
use diskwarden_core::policy::{Policy, Source};
use diskwarden_core::text::shell_word;
use diskwarden_engine::cloud::Clouds;

use super::{fleet, output};
use crate::setup::{DEFAULT_POLICY, Setup};

#[derive(clap::Args)]
pub struct Args {
    /// A subscription, resource group, project or region; or one group or VM
    #[arg(required = true, value_name = "SCOPE")]
    scopes: Vec<ResourceId>,
    /// The file to create, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = DEFAULT_POLICY)]
    output: PathBuf,
}

pub async fn run(setup: &Setup, args: &Args) -> anyhow::Result<ExitCode> {
    let mut targets = BTreeMap::new();
    for scope in &args.scopes {
        let read = async {
            let cloud = setup.connector.get(scope.cloud())?;
            for unit in fleet::units(cloud.as_ref(), scope, |_| true).await? {
                let disks = unit.disks(cloud.as_ref(), Vec::new()).await?;
                targets.insert(
                    unit.id.clone(),
                    draft::target(&unit, &disks, cloud.capabilities()),
                );
            }
            anyhow::Ok(())
        };
        read.await.with_context(|| format!("cannot read {scope}"))?;
    }
    if targets.is_empty() {
        bail!(
            "found no VM or group there, so nothing was written; check the id, and that this identity may read it"
        );
    }
    let text = draft::policy(targets.values());
    let name = args.output.display().to_string();
    let checked = Policy::parse(&[Source {
        name: name.clone(),
        bytes: text.clone().into_bytes(),
    }]);
    if name == "-" {
        output::raw(&text);
    } else {
        create(&args.output, &text)?;
        let flag = if name == setup.policy_place() {
            String::new()
        } else {
            format!(" --policy {}", shell_word(&name))
        };
        output::say(&format!(
            "Wrote {name} with {}, in observe mode.",
            output::count(targets.len(), "target")
        ));
        output::say(&format!(
            "Read it, then run `diskwarden doctor{flag}` and `diskwarden reconcile{flag}`."
        ));
    }
    checked.context("the draft needs editing")?;
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    let written =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!(
                "{} exists, and was left as it is; name another with --output",
                path.display()
            )
        }
        _ => anyhow!("cannot write {}: {error}", path.display()),
    })
}
