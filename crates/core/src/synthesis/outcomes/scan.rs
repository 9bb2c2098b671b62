//! Looking through the sketches for programs that the forecast favours.

use rustc_hash::FxHashSet;

use super::forecast::{Conditions, Forecast};
use crate::dsl::{Condition, Program};
use crate::synthesis::ScanSettings;
use crate::synthesis::sketches::{Sketch, best_condition};
use crate::world::Trials;

/// A program, as a sketch's number and its conditions.
type Filling = (usize, Vec<Condition>);

/// What one task's scans leave to the next.
#[derive(Default)]
pub(super) struct Scanned {
    returned: FxHashSet<Filling>,
    /// For each sketch, the most that its other programs could score when it was last looked at,
    /// less the hindsight of that time.
    ceilings: Vec<f32>,
}

impl Scanned {
    /// Has the next scan look again at every sketch with one of these actions, a bit for each.
    pub fn reopen(&mut self, sketches: &[Sketch], actions: u64) {
        for (ceiling, sketch) in self.ceilings.iter_mut().zip(sketches) {
            if sketch.actions & actions != 0 {
                *ceiling = f32::INFINITY;
            }
        }
    }
}

/// One pass. Scores are log prior plus log chance.
pub(super) struct Scan<'a, 't> {
    pub forecast: Forecast<'a, 't>,
    pub trials: &'a Trials<'t>,
    /// The examples that the forecast is asked about, the most telling first.
    pub examples: &'a [usize],
    pub scanned: &'a mut Scanned,
    pub settings: ScanSettings,
    /// The score to beat, which rises as better programs are found.
    pub floor: f64,
    /// How far below the best that it finds the scan still looks.
    pub margin: f64,
}

impl Scan<'_, '_> {
    pub fn run(mut self, sketches: &[Sketch]) -> Vec<Program> {
        let known = self.scanned.ceilings.len().max(sketches.len());
        self.scanned.ceilings.resize(known, f32::INFINITY);
        if self.settings.hindsight.is_none() {
            self.scanned.ceilings.fill(f32::INFINITY);
        }
        // Batches of growing size let early finds raise the floor for the long tail.
        let (mut found, mut first) = (Vec::new(), 0);
        while sketches.get(first).is_some_and(|sketch| sketch.log > self.floor)
            && !self.trials.is_expired()
        {
            let end = sketches.len().min(first + (3 * first).clamp(500, 10_000));
            self.batch(&sketches[..end], first, &mut found);
            first = end;
        }
        found.retain(|(score, _)| *score > self.floor);
        found.sort_by(|one, other| other.0.total_cmp(&one.0));
        let taken = found.into_iter().take(self.settings.max_taken).filter_map(
            |(_, (number, conditions))| {
                let program = sketches[number].fill(&conditions);
                self.scanned.returned.insert((number, conditions));
                program
            },
        );
        taken.collect()
    }

    fn batch(&mut self, sketches: &[Sketch], first: usize, found: &mut Vec<(f64, Filling)>) {
        let doublings = (self.trials.nodes().len() as f64).log2();
        let hindsight = self.settings.hindsight.unwrap_or(0.0) * doublings;
        let mut hopeful = Vec::new();
        for (number, sketch) in sketches.iter().enumerate().skip(first) {
            if sketch.log.min(f64::from(self.scanned.ceilings[number]) + hindsight) > self.floor {
                let ceiling = self.score(sketch, &[], sketch.log);
                self.scanned.ceilings[number] = (ceiling - hindsight) as f32;
                hopeful.extend((ceiling > self.floor).then_some((ceiling, number)));
            }
        }
        hopeful.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (ceiling, number) in hopeful.into_iter().take(self.settings.max_filled) {
            if ceiling > self.floor && !self.trials.is_expired() {
                let (sketch, filling) = (&sketches[number], &mut (number, Vec::new()));
                let ceiling = self.fill(sketch, filling, (sketch.log, ceiling), found);
                self.scanned.ceilings[number] = (ceiling - hindsight) as f32;
            }
        }
    }

    fn score(&mut self, sketch: &Sketch, filled: &[Condition], log_prior: f64) -> f64 {
        let (conditions, floor) = (Conditions::Filled(filled), self.floor - log_prior);
        log_prior + self.forecast.log_chance(&sketch.code, conditions, self.examples, floor)
    }

    /// Chooses the next condition, leaving the later ones open. Returns the most that a program
    /// which no scan has returned could score.
    fn fill(
        &mut self,
        sketch: &Sketch,
        filling: &mut Filling,
        (log_prior, score): (f64, f64),
        found: &mut Vec<(f64, Filling)>,
    ) -> f64 {
        let depth = filling.1.len();
        if depth == sketch.conditions {
            if self.scanned.returned.contains(filling) {
                return f64::NEG_INFINITY;
            }
            self.floor = self.floor.max(score - self.margin);
            found.push((score, filling.clone()));
            return score;
        }
        let domain = self.trials.domain();
        let (best, mut options) = (best_condition(domain), Vec::new());
        for condition in Condition::all(domain) {
            let log_prior = log_prior + condition.log_prior(domain) - best;
            filling.1.push(condition);
            options.push((self.score(sketch, &filling.1, log_prior), log_prior, condition));
            filling.1.pop();
        }
        options.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut ceiling = f64::NEG_INFINITY;
        for (score, log_prior, condition) in
            options.into_iter().take(self.settings.conditions_tried >> depth.min(3))
        {
            if score <= self.floor {
                return ceiling.max(score);
            }
            filling.1.push(condition);
            ceiling = ceiling.max(self.fill(sketch, filling, (log_prior, score), found));
            filling.1.pop();
        }
        ceiling
    }
}
