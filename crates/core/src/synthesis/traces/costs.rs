//! The prior as costs, in nats, that a program pays piece by piece as it is written.

use crate::domain::{Domain, Kind, Weights};

/// The cost of a length that is learned one item at a time.
pub struct Lengths {
    /// By length, from zero.
    exactly: Vec<f32>,
    /// The least that this length or a greater one costs.
    at_least: Vec<f32>,
}

impl Lengths {
    fn new(weights: &Weights, longest: usize) -> Self {
        let listed = (0..=longest).map(|index| -weights.log(index) as f32);
        let exactly: Vec<f32> = std::iter::once(f32::INFINITY).chain(listed).collect();
        let mut at_least = exactly.clone();
        for length in (1..at_least.len()).rev() {
            at_least[length - 1] = at_least[length - 1].min(at_least[length]);
        }
        at_least[0] = 0.0;
        Self { exactly, at_least }
    }

    /// What it costs to go on past `length`.
    pub fn grow(&self, length: u32) -> f32 {
        let longer = self.at_least.get(length as usize + 1);
        longer.map_or(f32::INFINITY, |longer| longer - self.at_least[length as usize])
    }

    /// What is left to pay for stopping at `length`.
    pub fn stop(&self, length: u32) -> f32 {
        self.exactly[length as usize] - self.at_least[length as usize]
    }
}

pub struct Costs {
    pub actions: Vec<f32>,
    /// By [`Kind`].
    pub top_level: [f32; 5],
    pub in_body: [f32; 5],
    pub parts: Lengths,
    pub runs: Lengths,
    pub bodies: Lengths,
    pub counts: Lengths,
    pub cheapest_action: f32,
    /// The least that a condition, with the header of its statement, adds to a program.
    pub cheapest_test: f32,
}

impl Costs {
    /// For programs in which no length or count is over `longest`.
    pub fn new(domain: &Domain, longest: usize) -> Self {
        let prior = &domain.prior;
        let least = |costs: &[f32]| costs.iter().copied().fold(f32::INFINITY, f32::min);
        let actions: Vec<f32> =
            domain.all_actions().map(|action| -prior.actions.log(action.index()) as f32).collect();
        let top_level = Kind::ALL.map(|kind| -prior.log_top_level(kind) as f32);
        let in_body = Kind::ALL.map(|kind| -prior.log_in_body(kind) as f32);
        let bodies = Lengths::new(&prior.body_lengths, longest);
        let tests = Kind::If as usize..=Kind::While as usize;
        let polarity = prior.negated.log(0).max(prior.negated.log(1));
        let condition = (domain.percepts.len().max(1) as f64).ln() - polarity;
        Self {
            cheapest_action: least(&actions),
            cheapest_test: least(&top_level[tests.clone()]).min(least(&in_body[tests]))
                + condition as f32
                + bodies.grow(0),
            parts: Lengths::new(&prior.program_lengths, longest),
            runs: Lengths::new(&prior.run_lengths, longest),
            counts: Lengths::new(&prior.repeat_counts, longest),
            actions,
            top_level,
            in_body,
            bodies,
        }
    }
}
