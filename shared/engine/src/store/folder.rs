//! A store in a local folder, safe for several processes on one machine.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;

use super::{Expect, Listed, Store, StoreError, Version, digest, key_prefix};

/// Holds locks and half-written files. Hidden names are never listed.
const WORK_FOLDER: &str = ".work";
/// Far above any document or policy, so that naming the wrong file fails quickly.
const MAX_FILE_BYTES: u64 = 32 << 20;
/// Stops a listing that follows a loop of links.
const MAX_DEPTH: usize = 16;

/// Creates nothing until the first write.
pub struct FolderStore {
    root: PathBuf,
}

impl FolderStore {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let path = self.root.join(key);
        let place = path.display().to_string();
        let result = tokio::task::spawn_blocking(move || work(&path))
            .await
            .unwrap_or_else(|error| Err(error.into()));
        result.map_err(|error| StoreError::unavailable(place, error))
    }
}

#[async_trait]
impl Store for FolderStore {
    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>, StoreError> {
        self.on_disk(key, read).await
    }

    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Version, StoreError> {
        let work = self.root.join(WORK_FOLDER);
        let lock = format!("{}.lock", &digest(key)[..2]);
        let version = Version(digest(&bytes));
        let swapped = self
            .on_disk(key, move |path| swap(path, &bytes, &expect, &work, &lock))
            .await?;
        if swapped {
            Ok(version)
        } else {
            Err(StoreError::Conflict)
        }
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        self.on_disk(key, |path| if_present(fs::remove_file(path)).map(drop))
            .await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let prefix = key_prefix(folder);
        self.on_disk(folder, move |path| {
            let mut listed = Vec::new();
            walk(path, &prefix, MAX_DEPTH, &mut listed)?;
            listed.sort();
            Ok(listed)
        })
        .await
    }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn read(path: &Path) -> io::Result<Option<(Bytes, Version)>> {
    let Some(file) = if_present(File::open(path))? else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)? as u64 == MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    let version = Version(digest(&bytes));
    Ok(Some((bytes.into(), version)))
}

/// The slow syncs stay outside the lock, so that a frozen process is unlikely to hold it.
fn swap(path: &Path, bytes: &[u8], expect: &Expect, work: &Path, lock: &str) -> io::Result<bool> {
    let parent = path.parent().unwrap_or(work);
    fs::create_dir_all(work)?;
    fs::create_dir_all(parent)?;
    let mut draft = tempfile::NamedTempFile::new_in(work)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    {
        let lock = File::options()
            .create(true)
            .append(true)
            .open(work.join(lock))?;
        lock.lock()?;
        if !expect.allows(read(path)?.as_ref().map(|(_, version)| version)) {
            return Ok(false);
        }
        draft.persist(path)?;
    }
    #[cfg(unix)]
    File::open(parent)?.sync_all()?;
    Ok(true)
}

fn walk(folder: &Path, prefix: &str, depth: usize, listed: &mut Vec<Listed>) -> io::Result<()> {
    for entry in if_present(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(metadata) =
            if_present(fs::metadata(entry.path()))?.filter(|_| !name.starts_with('.'))
        else {
            continue;
        };
        if !metadata.is_dir() {
            let stamp = format!("{:?}/{}", metadata.modified()?, metadata.len());
            listed.push(Listed {
                key: format!("{prefix}{name}"),
                stamp,
                bytes: metadata.len(),
            });
        } else if depth > 0 {
            walk(
                &entry.path(),
                &format!("{prefix}{name}/"),
                depth - 1,
                listed,
            )?;
        }
    }
    Ok(())
}
