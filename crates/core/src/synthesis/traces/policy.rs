//! Demonstrations as a reactive policy: what each step's percepts say of its action.
//!
//! Both uses grow a decision tree by information gain, as ID3 does (Quinlan, 1986).

use crate::domain::{Action, Domain, Percept, Percepts};
use crate::dsl::{Condition, Program, Statement};
use crate::example::Demonstration;

/// A deeper tree is no rule that a person follows.
const MAX_DEPTH: usize = 8;

/// What was seen, and what was done upon it; `None` is to stop.
type Decision = (Percepts, Option<Action>);

fn decisions(demonstration: &Demonstration) -> impl Iterator<Item = Decision> {
    let steps = demonstration.steps.iter().map(|(seen, action)| (seen.percepts, Some(*action)));
    steps.chain([(demonstration.end.percepts, None)])
}

/// One loop that picks each action by that step's percepts, if such a loop fits. It runs while a
/// condition holds or, if none marks the ends, as often as every demonstration has steps.
pub fn program(domain: &Domain, demonstrations: &[&Demonstration]) -> Option<Program> {
    let all: Vec<Decision> = demonstrations.iter().flat_map(|one| decisions(one)).collect();
    let marks_ends = |condition: &Condition| {
        all.iter().all(|(percepts, action)| {
            percepts.get(condition.percept).is_some()
                && condition.holds(*percepts) == action.is_some()
        })
    };
    let length = demonstrations.first()?.steps.len();
    let condition = Condition::all(domain).find(marks_ends);
    if condition.is_none() && demonstrations.iter().any(|one| one.steps.len() != length) {
        return None;
    }
    let acting: Vec<Decision> = all.into_iter().filter(|(_, action)| action.is_some()).collect();
    let body = vec![tree(domain, &acting, 0)?];
    let only = match condition {
        Some(condition) => Statement::While(condition, body),
        None => Statement::Repeat(u32::try_from(length).ok().filter(|count| *count > 1)?, body),
    };
    Program::new(vec![only]).ok()
}

fn tree(domain: &Domain, decisions: &[Decision], depth: usize) -> Option<Statement> {
    let (_, first) = *decisions.first()?;
    if decisions.iter().all(|(_, action)| *action == first) {
        return first.map(Statement::Act);
    }
    let (percept, _) = best_split(domain, decisions).filter(|_| depth < MAX_DEPTH)?;
    let [on, off] = split(decisions, percept);
    let (then, otherwise) = (tree(domain, &on, depth + 1)?, tree(domain, &off, depth + 1)?);
    Some(Statement::IfElse(Condition::new(percept, false), vec![then], vec![otherwise]))
}

/// A bit for each percept that, given the action before, says more of the next than chance would.
pub fn informative_percepts(domain: &Domain, demonstrations: &[&Demonstration]) -> u64 {
    let mut groups = vec![Vec::new(); domain.actions.len() + 1];
    for demonstration in demonstrations {
        let mut before = None;
        for decision in decisions(demonstration) {
            groups[action_slot(std::mem::replace(&mut before, decision.1))].push(decision);
        }
    }
    let mut informative = 0;
    while let Some(group) = groups.pop() {
        // Twice the gain of a coin is χ², and the best of many coins gains their logarithm more.
        let classes = counts(domain, &group).iter().filter(|count| **count > 0.0).count();
        let by_chance = classes as f64 + (domain.percepts.len() as f64).ln();
        if let Some((percept, _)) = best_split(domain, &group).filter(|best| best.1 > by_chance) {
            informative |= 1 << percept.0;
            groups.extend(split(&group, percept));
        }
    }
    informative
}

/// Of the percepts that vary and are always known, the one that tells most, with its gain in nats.
fn best_split(domain: &Domain, decisions: &[Decision]) -> Option<(Percept, f64)> {
    let unknown = decisions.iter().fold(0, |bits, (percepts, _)| bits | percepts.unknown);
    let all = counts(domain, decisions);
    let gain = |percept: Percept| {
        let on = counts(domain, decisions.iter().filter(|(percepts, _)| percepts.holds(percept)));
        let off: Vec<f64> = all.iter().zip(&on).map(|(all, on)| all - on).collect();
        (on != all && off != all).then(|| (percept, entropy(&all) - entropy(&on) - entropy(&off)))
    };
    let known = domain.all_percepts().filter(|percept| unknown >> percept.0 & 1 == 0);
    known.filter_map(gain).max_by(|one, other| one.1.total_cmp(&other.1))
}

fn split(decisions: &[Decision], percept: Percept) -> [Vec<Decision>; 2] {
    let (on, off) = decisions.iter().partition(|(percepts, _)| percepts.holds(percept));
    [on, off]
}

/// An index in a table by action. The first is for no action: a demonstration's start, or its end.
fn action_slot(action: Option<Action>) -> usize {
    action.map_or(0, |action| action.index() + 1)
}

fn counts<'a>(domain: &Domain, decisions: impl IntoIterator<Item = &'a Decision>) -> Vec<f64> {
    let mut counts = vec![0.0; domain.actions.len() + 1];
    decisions.into_iter().for_each(|(_, action)| counts[action_slot(*action)] += 1.0);
    counts
}

/// In nats, of all the counted decisions together.
fn entropy(counts: &[f64]) -> f64 {
    let total: f64 = counts.iter().sum();
    counts.iter().filter(|count| **count > 0.0).map(|count| count * (total / count).ln()).sum()
}
