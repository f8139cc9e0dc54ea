//! The plan that a command is given: a file, or `-` for standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::bail;
use diskwarden_core::text::printable;
use diskwarden_plan::{DEFAULT_MAX_BYTES, ReadError};

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".to_owned()
    } else {
        printable(&path.to_string_lossy())
    }
}

pub fn open(path: &Path) -> anyhow::Result<Box<dyn Read>> {
    if path == Path::new("-") {
        let stdin = io::stdin().lock();
        if stdin.is_terminal() {
            bail!(
                "it is a terminal. Pipe a plan in: `terraform show -json tfplan | diskwarden check -`"
            );
        }
        return Ok(Box::new(stdin));
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        bail!("it is a folder. Name the file that `terraform show -json tfplan > plan.json` makes");
    }
    if metadata.len() > DEFAULT_MAX_BYTES {
        bail!(ReadError::TooLarge {
            limit: DEFAULT_MAX_BYTES
        });
    }
    Ok(Box::new(file))
}
