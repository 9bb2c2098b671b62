//! The order of trials: by the probability that either network gives a candidate, weighed by
//! its appraisal.

use evaps_core::synthesis::Pool;
use evaps_core::world::Verdict;

#[derive(Default)]
pub(super) struct Queue {
    /// By id in the pool.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub proposed: f64,
    repaired: f64,
    pub taken: bool,
    /// What its context adds to its log-probability,
    pub appraisal: f64,
    /// as seen after this many world actions.
    pub appraised_at: Option<u64>,
}

impl Entry {
    fn support(&self) -> f64 {
        (self.proposed + self.repaired) * self.appraisal.exp()
    }
}

impl Queue {
    pub fn entry(&mut self, id: usize) -> &mut Entry {
        self.entries.resize(self.entries.len().max(id + 1), Entry::default());
        &mut self.entries[id]
    }

    /// By id in the pool.
    pub fn supports(&self) -> impl Iterator<Item = f64> {
        self.entries.iter().map(Entry::support)
    }

    /// Returns the probability of the beam's last program.
    pub fn add_beam(&mut self, pool: &Pool<'_>, beam: &[usize]) -> Option<f64> {
        let mut last = None;
        for &id in beam {
            last = pool.candidates[id].log_network.map(f64::exp);
            self.entry(id).proposed = last.unwrap_or(0.0);
        }
        last
    }

    pub fn add_corrections(&mut self, corrections: &[(usize, f64)], parents: usize) {
        // Repair knows that the tried candidates failed, so it shares out only what they left.
        let spent: f64 =
            self.entries.iter().filter(|entry| entry.taken).map(|entry| entry.proposed).sum();
        let share = (1.0 - spent).max(0.01) / parents as f64;
        for &(id, probability) in corrections {
            self.entry(id).repaired += share * probability;
        }
    }

    pub fn forget_appraisals(&mut self) {
        for entry in &mut self.entries {
            (entry.appraisal, entry.appraised_at) = (0.0, None);
        }
    }

    pub fn best(&self) -> Option<(usize, f64)> {
        self.open().max_by(|one, other| one.1.total_cmp(&other.1))
    }

    /// The best `count` that no known trial refutes.
    pub fn leaders(&self, pool: &mut Pool<'_>, count: usize) -> Vec<usize> {
        let mut open: Vec<_> = self.open().collect();
        open.sort_by(|one, other| one.1.total_cmp(&other.1));
        let best_first = open.into_iter().rev().map(|(id, _)| id);
        best_first.filter(|id| pool.status(*id) != Verdict::Fails).take(count).collect()
    }

    fn open(&self) -> impl Iterator<Item = (usize, f64)> {
        let untaken = self.entries.iter().enumerate().filter(|(_, entry)| !entry.taken);
        untaken.map(|(id, entry)| (id, entry.support())).filter(|(_, support)| *support > 0.0)
    }
}
