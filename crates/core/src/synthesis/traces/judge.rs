//! The one score of a program on demonstrations, and what must be set aside for it to fit.

use super::coverage::Coverage;
use crate::domain::{Domain, Percept};
use crate::dsl::{Code, Ending, Need, Program, Token, Visit};
use crate::example::Demonstration;
use crate::synthesis::TraceSettings;

/// How many readings before a departure are doubted, one at a time.
const MAX_DOUBTED: usize = 64;

/// A step, and a percept.
pub type ReadingId = (usize, Percept);

/// What is disregarded of one demonstration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetAside {
    pub example: usize,
    /// The step and percept of the one reading to blame, if there is one; else the whole example.
    pub reading: Option<ReadingId>,
}

#[derive(Clone, Debug)]
pub struct Judged {
    pub program: Program,
    /// Its log-probability, up to a constant.
    pub score: f64,
    pub set_aside: Vec<SetAside>,
    /// Whether it has a statement that no demonstration runs, or runs only by a doubted reading.
    pub has_dead_code: bool,
}

pub struct Judge<'a> {
    pub domain: &'a Domain,
    pub demonstrations: &'a [&'a Demonstration],
    pub tolerate: usize,
    /// The cost of calling one reading wrong: that of saying which.
    pub penalty: f64,
    pub settings: TraceSettings,
}

impl<'a> Judge<'a> {
    /// At least one demonstration is always kept.
    pub fn new(
        domain: &'a Domain,
        demonstrations: &'a [&'a Demonstration],
        tolerate: usize,
    ) -> Self {
        let steps: usize =
            demonstrations.iter().map(|demonstration| demonstration.steps.len() + 1).sum();
        let penalty = ((steps * domain.percepts.len()).max(20) as f64).ln();
        Self {
            domain,
            demonstrations,
            tolerate: tolerate.min(demonstrations.len().saturating_sub(1)),
            penalty,
            settings: TraceSettings::default(),
        }
    }

    #[must_use]
    pub fn with(self, settings: TraceSettings) -> Self {
        Self { settings, ..self }
    }

    /// The program with its score, or else the demonstrations that refute it. `work` counts the
    /// statements run.
    pub fn judge(&self, program: Program, work: &mut u64) -> Result<Judged, Vec<usize>> {
        let code = program.compile();
        let (mut failed, mut visits) = (Vec::new(), Vec::new());
        let tokens = program.tokens();
        let mut coverage = Coverage::new(&tokens);
        for (example, demonstration) in self.demonstrations.iter().enumerate() {
            let fits = replay(&code, demonstration, None, &mut visits) > demonstration.steps.len();
            *work += 8 * visits.len() as u64;
            if fits {
                coverage.add(&visits, None);
            } else {
                failed.push(example);
                if failed.len() > self.tolerate {
                    return Err(failed);
                }
            }
        }
        let (mut set_aside, mut penalties) = (Vec::new(), 0.0);
        for example in failed {
            let demonstration = self.demonstrations[example];
            let doubted = doubt(&code, demonstration, work);
            let unexplained = demonstration.steps.len() + 1 - doubted.map_or(0, |(_, reach)| reach);
            let reading = doubted.filter(|_| unexplained == 0).map(|(reading, _)| reading);
            penalties += self.penalty;
            if reading.is_none() {
                penalties +=
                    self.settings.example_penalty + self.settings.step_penalty * unexplained as f64;
            } else {
                replay(&code, demonstration, reading, &mut visits);
                coverage.add(&visits, reading);
            }
            set_aside.push(SetAside { example, reading });
        }
        let loops = tokens.iter().filter(|token| **token == Token::While).count();
        let shown_loops = coverage.shown_loops();
        let bonus = if shown_loops > 0 { self.settings.loop_bonus } else { 0.0 }
            - self.settings.unshown_loop_penalty * (loops - shown_loops) as f64;
        Ok(Judged {
            score: program.log_prior(self.domain) + bonus - penalties,
            has_dead_code: coverage.has_dead_code(&program),
            program,
            set_aside,
        })
    }
}

/// How many of its steps and its end a demonstration shares with the code's run, with one reading
/// reversed if `reversed` names it.
fn replay(
    code: &Code,
    demonstration: &Demonstration,
    reversed: Option<ReadingId>,
    visits: &mut Vec<Visit>,
) -> usize {
    visits.clear();
    let mut machine = code.start(demonstration.steps.len());
    loop {
        let step = machine.steps();
        let mut percepts = demonstration.observation(step).percepts;
        if let Some((_, percept)) = reversed.filter(|(at, _)| *at == step) {
            percepts = percepts.with(percept, !percepts.holds(percept));
        }
        match machine.advance(percepts, |visit| visits.push(visit)) {
            Ok(action) if action == demonstration.steps[step].1 => {}
            Err(Ending::Finished) if step == demonstration.steps.len() => return step + 1,
            _ => return step,
        }
    }
}

/// Of the readings that the code tests, the last whose reversal lets it follow the demonstration
/// furthest, and how far that is.
pub fn doubt(
    code: &Code,
    demonstration: &Demonstration,
    work: &mut u64,
) -> Option<(ReadingId, usize)> {
    let mut tested = Vec::new();
    let mut machine = code.start(demonstration.steps.len());
    loop {
        let (step, percepts) =
            (machine.steps(), demonstration.observation(machine.steps()).percepts);
        match machine.need() {
            Need::Act(action) if action == demonstration.steps[step].1 => machine.acted(),
            Need::Test(condition) if percepts.get(condition.percept).is_some() => {
                tested.push((step, condition.percept));
                machine.answer(condition.holds(percepts));
            }
            _ => break,
        }
    }
    let (mut visits, mut best) = (Vec::new(), None::<(ReadingId, usize)>);
    for reading in tested.into_iter().rev().take(MAX_DOUBTED) {
        let reach = replay(code, demonstration, Some(reading), &mut visits);
        *work += 8 * visits.len() as u64;
        best = best.filter(|(_, furthest)| *furthest >= reach).or(Some((reading, reach)));
        if reach > demonstration.steps.len() {
            break;
        }
    }
    best
}
