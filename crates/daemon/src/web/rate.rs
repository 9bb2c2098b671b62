//! A token bucket.

use std::time::Instant;

/// A burst may be worth this many seconds, as after a pause in the link.
const BURST_SECONDS: f32 = 5.0;

pub(super) struct Rate {
    per_second: f32,
    tokens: f32,
    counted: Instant,
}

impl Rate {
    pub fn per_second(count: u16) -> Self {
        let per_second = f32::from(count);
        Self { per_second, tokens: per_second * BURST_SECONDS, counted: Instant::now() }
    }

    pub fn allows(&mut self) -> bool {
        let now = Instant::now();
        let earned = (now - self.counted).as_secs_f32() * self.per_second;
        self.tokens = (self.tokens + earned).min(self.per_second * BURST_SECONDS);
        self.counted = now;
        let allows = self.tokens >= 1.0;
        self.tokens -= f32::from(allows);
        allows
    }
}
