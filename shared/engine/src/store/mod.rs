//! A flat store of bytes with compare-and-swap: the only thing that workers share.

mod folder;
mod memory;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use sha2::{Digest, Sha256};

pub use folder::FolderStore;
pub use memory::MemoryStore;

/// Names one content of a key. Some stores derive it from the content alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

#[derive(Clone, Debug)]
pub enum Expect {
    Anything,
    Absent,
    Version(Version),
}

impl From<Option<Version>> for Expect {
    fn from(read: Option<Version>) -> Self {
        read.map_or(Self::Absent, Self::Version)
    }
}

impl Expect {
    fn allows(&self, present: Option<&Version>) -> bool {
        match self {
            Self::Anything => true,
            Self::Absent => present.is_none(),
            Self::Version(expected) => present == Some(expected),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub key: String,
    /// Changes when the content does. Not a [`Version`].
    pub stamp: String,
    pub bytes: u64,
}

pub type ByteStream = BoxStream<'static, std::io::Result<Bytes>>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another worker changed the state first")]
    Conflict,
    #[error("cannot reach {place}")]
    Unavailable {
        place: String,
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error(
        "{key} has format version {found}, and this diskwarden reads up to {known}; upgrade it"
    )]
    Newer { key: String, found: u32, known: u32 },
    #[error("{key} in the state is damaged")]
    Damaged {
        key: String,
        source: serde_json::Error,
    },
}

impl StoreError {
    /// Whether the trouble is one document's content, so that the others are still good.
    pub fn is_unreadable(&self) -> bool {
        matches!(self, Self::Newer { .. } | Self::Damaged { .. })
    }

    pub fn unavailable(
        place: impl ToString,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self::Unavailable {
            place: place.to_string(),
            source: source.into(),
        }
    }
}

/// Keys are paths with `/` between their parts.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>, StoreError>;

    /// Durable once it returns. Fails with [`StoreError::Conflict`] unless `expect` holds.
    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Version, StoreError>;

    /// Succeeds for an absent key. Not every store can delete conditionally, so this never does.
    async fn delete(&self, key: &str) -> Result<(), StoreError>;

    /// Everything under `folder` (empty for the root), at any depth, sorted by key.
    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError>;

    /// Like [`Store::get`], without holding the content in memory.
    async fn stream(&self, key: &str) -> Result<Option<(ByteStream, Version)>, StoreError> {
        let whole = self.get(key).await?;
        Ok(whole.map(|(bytes, version)| (futures::stream::iter([Ok(bytes)]).boxed(), version)))
    }
}

/// What every key under `folder` starts with.
fn key_prefix(folder: &str) -> String {
    if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    }
}

/// A short digest, safe in a key on any store.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(content)[..16])
}
