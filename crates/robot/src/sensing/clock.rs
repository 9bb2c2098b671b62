//! The robot's time: a simulator's `/clock` where there is one, and else the time of arrival.

use std::time::Duration;

use evaps_wire::Stamp;

/// Once `/clock` has been silent for this long, time runs on without it, so that sensors go stale.
const PATIENCE: Duration = Duration::from_secs(2);
/// A longer step, like any step back, is a simulator that was reset.
const LONGEST_STEP: Duration = Duration::from_secs(60);
/// Between ticks that are farther apart, time is interpolated.
const COARSE_STEP: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(super) struct Clock {
    last: Option<ClockTick>,
}

#[derive(Clone, Copy)]
struct ClockTick {
    arrival: Duration,
    stamp: Stamp,
    time: Duration,
    /// The step that led here, and how long it took to arrive.
    step: Duration,
    interval: Duration,
}

impl Clock {
    pub(super) fn tick(&mut self, arrival: Duration, stamp: Stamp) {
        let (mut time, [mut step, mut interval]) = (self.time(arrival), [Duration::ZERO; 2]);
        if let Some(last) = self.last {
            let nanos = u64::try_from(stamp.nanos() - last.stamp.nanos()).ok();
            step = nanos.map(Duration::from_nanos).filter(|it| *it <= LONGEST_STEP).unwrap_or(step);
            (time, interval) = (time.max(last.time + step), arrival.saturating_sub(last.arrival));
        }
        self.last = Some(ClockTick { arrival, stamp, time, step, interval });
    }

    /// It never runs backwards, and counts from where arrival times do.
    pub(super) fn time(&self, now: Duration) -> Duration {
        let Some(ClockTick { arrival, time, step, interval, .. }) = self.last else { return now };
        let silence = now.saturating_sub(arrival);
        let share = if step > COARSE_STEP && !interval.is_zero() {
            silence.div_duration_f64(interval).min(1.0)
        } else {
            0.0
        };
        time + step.mul_f64(share) + silence.saturating_sub(PATIENCE)
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        self.last.map(|last| last.stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_follows_the_clock_through_a_reset_and_runs_on_when_it_falls_silent() {
        let (mut clock, millis) = (Clock::default(), Duration::from_millis);
        let times = [(1000, 500), (1200, 600), (1400, 0), (1600, 100)].map(|(arrival, stamp)| {
            clock.tick(millis(arrival), millis(stamp).into());
            clock.time(millis(arrival + 50)).as_millis()
        });
        assert_eq!(times, [1000, 1100, 1100, 1200]);
        assert_eq!(clock.time(millis(5600)), millis(3200));
    }
}
