//! A moment, as ROS 2 and the world protocol write it.

use std::time::{Duration, SystemTime};

/// Time since the epoch of the sender's clock.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Stamp {
    pub sec: i32,
    pub nanosec: u32,
}

impl Stamp {
    pub fn now() -> Self {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into()
    }

    pub fn nanos(self) -> i64 {
        i64::from(self.sec) * 1_000_000_000 + i64::from(self.nanosec)
    }
}

impl From<Duration> for Stamp {
    fn from(since_epoch: Duration) -> Self {
        let sec = i32::try_from(since_epoch.as_secs()).unwrap_or(i32::MAX);
        Self { sec, nanosec: since_epoch.subsec_nanos() }
    }
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.{:09}", self.sec, self.nanosec)
    }
}
