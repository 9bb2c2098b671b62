//! Signs of life from the daemon's threads, which are all that feeds the watchdog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a thread with nothing to do waits between beats.
pub const TICK: Duration = Duration::from_millis(250);

/// `None` once its thread has died of a panic.
type LastBeat = Arc<Mutex<Option<Instant>>>;

#[derive(Default)]
pub struct Health(Mutex<Vec<(&'static str, LastBeat)>>);

/// One thread's sign of life. Dropping it signs the thread off, unless it is dying of a panic.
pub struct Pulse {
    beat: LastBeat,
    /// Only the original speaks for the thread: a copy may be dropped by a panic that is caught.
    is_original: bool,
}

impl Clone for Pulse {
    fn clone(&self) -> Self {
        Self { beat: self.beat.clone(), is_original: false }
    }
}

impl Health {
    pub fn pulse(&self, name: &'static str) -> Pulse {
        let beat = Arc::new(Mutex::new(Some(Instant::now())));
        self.0.lock().push((name, beat.clone()));
        Pulse { beat, is_original: true }
    }

    /// The threads that have not beaten since `time`, the dead ones too.
    pub fn silent_since(&self, time: Instant) -> Vec<&'static str> {
        self.named(|beat| beat.is_none_or(|beat| beat < time))
    }

    pub fn dead(&self) -> Vec<&'static str> {
        self.named(|beat| beat.is_none())
    }

    fn named(&self, is_meant: impl Fn(Option<Instant>) -> bool) -> Vec<&'static str> {
        let mut pulses = self.0.lock();
        pulses.retain(|(_, beat)| Arc::strong_count(beat) > 1 || beat.lock().is_none());
        pulses.iter().filter(|(_, beat)| is_meant(*beat.lock())).map(|(name, _)| *name).collect()
    }
}

impl Pulse {
    pub fn beat(&self) {
        self.excuse(Duration::ZERO);
    }

    /// Counts as beating for this long, or until the next beat: for work that cannot be divided.
    pub fn excuse(&self, time: Duration) {
        *self.beat.lock() = Some(Instant::now() + time);
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        if self.is_original && std::thread::panicking() {
            *self.beat.lock() = None;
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
        assert_eq!(health.dead(), ["dying"]);
    }
}
