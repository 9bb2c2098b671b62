//! The demonstrations that a pass follows, laid end to end.

use rustc_hash::FxHashMap;

use super::Judge;
use super::costs::Costs;
use crate::domain::{Action, Domain, Percepts};
use crate::dsl::Condition;
use crate::example::Demonstration;
use crate::synthesis::TraceSettings;

#[derive(Clone, Copy)]
pub struct Step {
    pub percepts: Percepts,
    /// `None` at a demonstration's end.
    pub action: Option<Action>,
    /// The actions still to come, a bit each.
    pub actions_ahead: u64,
    /// The share of all that there is to explain that lies behind, in this demonstration.
    pub explained: f32,
    /// That share at the demonstration's end.
    pub total: f32,
}

/// A condition worth trying.
#[derive(Clone, Copy)]
pub struct Test {
    pub condition: Condition,
    pub cost: f32,
    /// Whether its opposite is cheaper, and so does the work of both in an `IFELSE`.
    pub is_mirror: bool,
}

pub struct Record {
    pub steps: Vec<Step>,
    pub starts: Vec<u32>,
    pub tests: Vec<Test>,
    pub costs: Costs,
    /// What it costs to set a demonstration aside, at the least.
    pub penalty: f32,
    pub settings: TraceSettings,
}

impl Record {
    /// The percepts without a bit in `tested` read as if they never held.
    pub fn new(judge: &Judge<'_>, demonstrations: &[&Demonstration], tested: u64) -> Self {
        let (domain, penalty, settings) = (judge.domain, judge.penalty as f32, judge.settings);
        let (mut steps, mut starts) = (Vec::new(), Vec::new());
        let mut seen: FxHashMap<_, f32> = FxHashMap::default();
        for turn in demonstrations.iter().flat_map(|demonstration| turns(demonstration)) {
            *seen.entry(turn).or_default() += 1.0;
        }
        for demonstration in demonstrations {
            let start = steps.len();
            starts.push(start as u32);
            let mut explained = 0.0;
            for (index, turn) in turns(demonstration).enumerate() {
                let Percepts { holding, unknown } = demonstration.observation(index).percepts;
                let percepts = Percepts { holding: holding & tested, unknown: unknown & tested };
                steps.push(Step {
                    percepts,
                    action: turn[2],
                    actions_ahead: 0,
                    explained,
                    total: 0.0,
                });
                // The hundredth turn of a loop tells less than its first.
                explained += seen[&turn].powf(-0.5);
            }
            let (mut actions_ahead, total) = (0, steps[steps.len() - 1].explained);
            for step in steps[start..].iter_mut().rev() {
                actions_ahead |= step.action.map_or(0, |action| 1 << action.0);
                (step.actions_ahead, step.total) = (actions_ahead, total);
            }
        }
        let costs = Costs::new(domain, steps.len() + 1);
        Self { tests: tests(domain, &steps), steps, starts, costs, penalty, settings }
    }

    /// Whether runs from these two steps see the same and yet act differently.
    pub fn clash(&self, one: u32, other: u32) -> bool {
        let pairs = self.steps[one as usize..].iter().zip(&self.steps[other as usize..]);
        for (one, other) in pairs.take(self.settings.clash_lookahead.unwrap_or(0)) {
            let known = !(one.percepts.unknown | other.percepts.unknown);
            if (one.percepts.holding ^ other.percepts.holding) & known != 0 {
                return false;
            }
            if one.action != other.action || one.action.is_none() {
                return one.action != other.action;
            }
        }
        false
    }
}

/// Each step's action, the end included, after the two before it.
fn turns(demonstration: &Demonstration) -> impl Iterator<Item = [Option<Action>; 3]> {
    let actions = demonstration.steps.iter().map(|(_, action)| Some(*action)).chain([None]);
    actions.scan([None; 3], |turn, action| {
        *turn = [turn[1], turn[2], action];
        Some(*turn)
    })
}

/// The conditions that vary. Of those that always agree, the cheapest stands for all.
fn tests(domain: &Domain, steps: &[Step]) -> Vec<Test> {
    let mut conditions: Vec<Condition> = [false, true]
        .into_iter()
        .flat_map(|negated| {
            domain.all_percepts().map(move |percept| Condition::new(percept, negated))
        })
        .collect();
    conditions.sort_by(|one, other| other.log_prior(domain).total_cmp(&one.log_prior(domain)));
    let mut columns: Vec<Vec<Option<bool>>> = Vec::new();
    let mut tests = Vec::new();
    for condition in conditions {
        let read =
            |step: &Step| Some(step.percepts.get(condition.percept)? != condition.is_negated());
        let column: Vec<Option<bool>> = steps.iter().map(read).collect();
        if column.contains(&Some(true))
            && column.contains(&Some(false))
            && !columns.contains(&column)
        {
            let opposite = column.iter().map(|held| held.map(|held| !held)).collect();
            let (cost, is_mirror) =
                (-condition.log_prior(domain) as f32, columns.contains(&opposite));
            tests.push(Test { condition, cost, is_mirror });
            columns.push(column);
        }
    }
    tests
}
