//! A store that forgets everything with the process: for previews without a state, and simulations.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::Mutex;

use super::{Expect, Listed, Store, StoreError, Version, digest, key_prefix};

#[derive(Default)]
pub struct MemoryStore(Mutex<BTreeMap<String, (Bytes, Version)>>);

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, key: &str) -> Result<Option<(Bytes, Version)>, StoreError> {
        Ok(self.0.lock().await.get(key).cloned())
    }

    async fn put(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Version, StoreError> {
        let mut items = self.0.lock().await;
        if !expect.allows(items.get(key).map(|(_, version)| version)) {
            return Err(StoreError::Conflict);
        }
        let version = Version(digest(&bytes));
        items.insert(key.to_owned(), (bytes, version.clone()));
        Ok(version)
    }

    async fn delete(&self, key: &str) -> Result<(), StoreError> {
        self.0.lock().await.remove(key);
        Ok(())
    }

    async fn list(&self, folder: &str) -> Result<Vec<Listed>, StoreError> {
        let prefix = key_prefix(folder);
        let items = self.0.lock().await;
        let under = items
            .range(prefix.clone()..)
            .take_while(|(key, _)| key.starts_with(&prefix));
        Ok(under
            .map(|(key, (bytes, version))| Listed {
                key: key.clone(),
                stamp: version.0.clone(),
                bytes: bytes.len() as u64,
            })
            .collect())
    }
}
