//! Wall time that a test can push forward or stop.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, de};

pub struct Clock {
    base: Timestamp,
    running_since: Option<Instant>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            base: Timestamp::now(),
            running_since: Some(Instant::now()),
        }
    }
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        let elapsed = self.running_since.map(|since| since.elapsed());
        after(self.base, elapsed.unwrap_or_default())
    }

    pub fn advance(&mut self, by: Duration) {
        self.base = after(self.base, by);
    }

    pub fn freeze(&mut self) {
        self.base = self.now();
        self.running_since = None;
    }
}

/// Saturates, so that `Duration::MAX` can stand for "never".
pub fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

/// Reads `50ms`, `2s` or `1h 30m`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let signed = SignedDuration::deserialize(deserializer)?;
    signed.try_into().map_err(de::Error::custom)
}
