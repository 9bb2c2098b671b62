//! Signs of life from the daemon's threads, which are all that feeds the watchdog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a thread with nothing to do waits between beats.
pub const TICK: Duration = Duration::from_millis(250);

type LastBeat = Arc<Mutex<Instant>>;

#[derive(Default)]
pub struct Health(Mutex<Vec<(&'static str, LastBeat)>>);

/// One thread's sign of life. Dropping it signs the thread off, unless it is dying of a panic.
#[derive(Clone)]
pub struct Pulse(LastBeat);

impl Health {
    pub fn pulse(&self, name: &'static str) -> Pulse {
        let pulse = Pulse(Arc::new(Mutex::new(Instant::now())));
        self.0.lock().push((name, pulse.0.clone()));
        pulse
    }

    /// The threads that have not beaten since `time`.
    pub fn silent_since(&self, time: Instant) -> Vec<&'static str> {
        let mut pulses = self.0.lock();
        pulses.retain(|(_, beat)| Arc::strong_count(beat) > 1);
        pulses.iter().filter(|(_, beat)| *beat.lock() < time).map(|(name, _)| *name).collect()
    }
}

impl Pulse {
    pub fn beat(&self) {
        self.excuse(Duration::ZERO);
    }

    /// Counts as beating for this long, or until the next beat: for work that cannot be divided.
    pub fn excuse(&self, time: Duration) {
        *self.0.lock() = Instant::now() + time;
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::mem::forget(self.0.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_missed_when_it_hangs_or_dies_and_not_when_it_ends() {
        let health = Health::default();
        let [beating, _hung, dying, ending] =
            ["beating", "hung", "dying", "ending"].map(|name| health.pulse(name));
        drop(ending);
        let death = std::thread::spawn(move || {
            let _held = dying;
            panic!("on purpose");
        });
        assert!(death.join().is_err());
        let time = Instant::now();
        beating.beat();
        assert_eq!(health.silent_since(time), ["hung", "dying"]);
    }
}
