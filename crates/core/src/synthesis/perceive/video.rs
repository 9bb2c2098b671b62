//! A demonstration whose percepts are known only as probabilities.

use smallvec::SmallVec;

use crate::domain::{Action, Percept, Percepts};
use crate::dsl::{Code, Condition, Ending, Machine, Need};

/// No reading is taken to be surer than this, so that one misread frame costs at most 7 nats.
pub const LEAST_CHANCE: f64 = 1e-3;
/// Tests can fork a run at every step, so its operations are limited to this many for each.
const WORK_PER_STEP: usize = 200;

pub struct Video {
    pub actions: Vec<Action>,
    /// For each frame, the probability of each percept.
    pub chances: Vec<Vec<f32>>,
}

/// A step, a percept, and whether it is taken to hold there.
pub type Assumption = (usize, Percept, bool);

/// The likeliest readings under which a program does what a video shows.
pub struct Explanation {
    pub log_chance: f64,
    /// Those that go against the perception network.
    pub overruled: SmallVec<[Assumption; 2]>,
    /// What those cost, in nats.
    pub surprise: f64,
}

#[derive(Clone)]
struct Path<'a> {
    machine: Machine<'a>,
    log_chance: f64,
    /// Those of the present step, which a second test there must agree with.
    readings: SmallVec<[(Percept, bool); 4]>,
    overruled: SmallVec<[Assumption; 2]>,
    surprise: f64,
}

/// The likelier value of each percept.
pub fn likeliest(chances: &[f32]) -> Percepts {
    let bits = chances.iter().enumerate().map(|(index, chance)| u64::from(*chance > 0.5) << index);
    Percepts { holding: bits.sum(), unknown: 0 }
}

impl Video {
    /// `None` unless the chance is above `floor`. `condition` gives what each written one stands for;
    /// where it gives none, the test may go either way at no cost.
    pub fn explain(
        &self,
        code: &Code,
        condition: &dyn Fn(Condition) -> Option<Condition>,
        mut floor: f64,
    ) -> Option<Explanation> {
        let (readings, overruled) = Default::default();
        let machine = code.start(self.actions.len());
        let mut paths = vec![Path { machine, log_chance: 0.0, readings, overruled, surprise: 0.0 }];
        let mut best = None;
        for _ in 0..WORK_PER_STEP * self.chances.len() {
            let Some(mut path) = paths.pop() else { break };
            if path.log_chance <= floor {
                continue;
            }
            let step = path.machine.steps();
            match path.machine.need() {
                Need::Act(action) if action == self.actions[step] => {
                    path.machine.acted();
                    path.readings.clear();
                    paths.push(path);
                }
                Need::End(Ending::Finished) if step == self.actions.len() => {
                    floor = path.log_chance;
                    let Path { log_chance, overruled, surprise, .. } = path;
                    best = Some(Explanation { log_chance, overruled, surprise });
                }
                Need::Test(written) => self.fork(path, condition(written), &mut paths),
                Need::Act(_) | Need::End(_) => {}
            }
        }
        best
    }

    /// Pushes the path once for each way that its test may go, the likelier last.
    fn fork<'a>(
        &self,
        mut path: Path<'a>,
        condition: Option<Condition>,
        paths: &mut Vec<Path<'a>>,
    ) {
        let Some(condition) = condition else {
            let mut other = path.clone();
            other.machine.answer(false);
            path.machine.answer(true);
            return paths.extend([other, path]);
        };
        let (step, percept) = (path.machine.steps(), condition.percept);
        if let Some((_, holds)) = path.readings.iter().find(|(read, _)| *read == percept) {
            path.machine.answer(*holds != condition.is_negated());
            return paths.push(path);
        }
        let chance = f64::from(self.chances[step][percept.index()]);
        let (likelier, doubt) = (chance > 0.5, chance.min(1.0 - chance).max(LEAST_CHANCE));
        // What misled the network a step ago, such as a mask over the thing, is likely still there.
        let persists = step > 0 && path.overruled.contains(&(step - 1, percept, !likelier));
        let doubt = if persists { doubt.sqrt().min(0.5) } else { doubt };
        let mut other = path.clone();
        other.overruled.push((step, percept, !likelier));
        other.surprise -= doubt.ln();
        for (mut path, holds, chance) in [(other, !likelier, doubt), (path, likelier, 1.0 - doubt)]
        {
            path.log_chance += chance.ln();
            path.readings.push((percept, holds));
            path.machine.answer(holds != condition.is_negated());
            paths.push(path);
        }
    }
}
