//! Acknowledged work that the host does itself, such as checking an uploaded plan.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{State, named_key};
use crate::store::{Expect, StoreError, Version, digest};

const ERRANDS: &str = "errands";

fn key(name: &str) -> String {
    named_key(ERRANDS, name)
}

impl State {
    /// Stores an errand, unless one with the same `identity` is waiting. Returns its name.
    pub async fn add_errand(
        &self,
        identity: &str,
        errand: &impl Serialize,
    ) -> Result<String, StoreError> {
        let name = digest(identity);
        match self.write(&key(&name), errand, Expect::Absent).await {
            Ok(_) | Err(StoreError::Conflict) => Ok(name),
            Err(error) => Err(error),
        }
    }

    pub async fn errand<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<(T, Version)>, StoreError> {
        self.read(&key(name)).await
    }

    pub async fn replace_errand(
        &self,
        name: &str,
        errand: &impl Serialize,
        version: Version,
    ) -> Result<Version, StoreError> {
        self.write(&key(name), errand, Expect::Version(version))
            .await
    }

    pub async fn finish_errand(&self, name: &str) -> Result<(), StoreError> {
        self.remove(&key(name)).await
    }

    pub(crate) async fn errands(&self) -> Result<Vec<String>, StoreError> {
        self.names(ERRANDS).await
    }
}
