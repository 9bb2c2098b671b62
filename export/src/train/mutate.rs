//! Near misses of a program.

use evaps_core::domain::{Action, Domain, Percept};
use evaps_core::dsl::{Condition, Program, Statement};
use rand::{Rng, RngExt};

/// The program after so many random changes, which may undo each other.
pub fn mutate(
    program: &Program,
    changes: usize,
    domain: &Domain,
    rng: &mut impl Rng,
) -> Option<Program> {
    let mut statements = program.statements().to_vec();
    for _ in 0..changes {
        change_body(&mut statements, domain, rng);
    }
    Program::new(statements).ok()
}

fn change_body(body: &mut Vec<Statement>, domain: &Domain, rng: &mut impl Rng) {
    let (place, count) = (rng.random_range(0..body.len()), body.len());
    match (rng.random_range(0..10), &mut body[place]) {
        (0..2, Statement::IfElse(_, _, inner))
        | (
            0..4,
            Statement::If(_, inner)
            | Statement::IfElse(_, inner, _)
            | Statement::While(_, inner)
            | Statement::Repeat(_, inner),
        ) => change_body(inner, domain, rng),
        (4, _) => body.insert(rng.random_range(0..=count), any_action(domain, rng)),
        (5, _) if count > 1 => drop(body.remove(place)),
        (6, Statement::If(_, inner) | Statement::While(_, inner) | Statement::Repeat(_, inner)) => {
            let inner = std::mem::take(inner);
            body.splice(place..=place, inner);
        }
        (_, statement) => *statement = changed(statement.clone(), domain, rng),
    }
}

fn changed(statement: Statement, domain: &Domain, rng: &mut impl Rng) -> Statement {
    let changes_kind = rng.random_range(0..3) == 0;
    match statement {
        Statement::Act(_) if changes_kind && !domain.percepts.is_empty() => {
            Statement::If(Condition::new(any_percept(domain, rng), rng.random()), vec![statement])
        }
        Statement::Act(_) => any_action(domain, rng),
        Statement::Repeat(_, body) => Statement::Repeat(rng.random_range(2..=4), body),
        Statement::If(test, body) if changes_kind => Statement::While(test, body),
        Statement::While(test, body) | Statement::IfElse(test, body, _) if changes_kind => {
            Statement::If(test, body)
        }
        Statement::If(test, body) => Statement::If(other_condition(test, domain, rng), body),
        Statement::While(test, body) => Statement::While(other_condition(test, domain, rng), body),
        Statement::IfElse(test, then, otherwise) => {
            Statement::IfElse(other_condition(test, domain, rng), then, otherwise)
        }
    }
}

fn other_condition(test: Condition, domain: &Domain, rng: &mut impl Rng) -> Condition {
    if rng.random_range(0..4) == 0 {
        return Condition::new(test.percept, !test.is_negated());
    }
    Condition { percept: any_percept(domain, rng), ..test }
}

fn any_action(domain: &Domain, rng: &mut impl Rng) -> Statement {
    Statement::Act(Action(rng.random_range(0..domain.actions.len() as u8)))
}

fn any_percept(domain: &Domain, rng: &mut impl Rng) -> Percept {
    Percept(rng.random_range(0..domain.percepts.len() as u8))
}
