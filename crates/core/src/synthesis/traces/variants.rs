//! The programs one edit away from a program.
//!
//! A pass keeps one of several beginnings that leave the demonstrations in the same places, and
//! writes no test that all of them pass. These edits bring such rivals back.

use crate::dsl::{Condition, Statement};

/// The most statements that one edit puts under a new test.
const MAX_WRAPPED: usize = 3;

/// Calls `emit` with each variant of `body`. Some may be empty, or nest too deep.
pub fn each(body: &[Statement], conditions: &[Condition], emit: &mut dyn FnMut(Vec<Statement>)) {
    for (index, statement) in body.iter().enumerate() {
        let mut replace = |length: usize, new: &[Statement]| {
            emit([&body[..index], new, &body[index + length..]].concat());
        };
        replace(1, &[]);
        for length in 1..=MAX_WRAPPED.min(body.len() - index) {
            let block = &body[index..index + length];
            guard(block, conditions, &mut |new| replace(length, &[new]));
            // A pass prefers a short loop written out, since it does not count the loop's bonus.
            let copies = body[index..].chunks(length).take_while(|next| *next == block).count();
            for &condition in conditions.iter().filter(|_| copies > 1) {
                replace(copies * length, &[Statement::While(condition, block.to_vec())]);
            }
        }
        let bodies: Vec<&[Statement]> = statement.bodies().collect();
        for (side, inner) in bodies.iter().enumerate() {
            let rebuilt = |inner| with_body(statement, side, inner);
            replace(1, inner);
            each(inner, conditions, &mut |inner| replace(1, &[rebuilt(inner)]));
            // A statement moves out of the body's end, or into it.
            if let Some((last, others)) = inner.split_last() {
                replace(1, &[rebuilt(others.to_vec()), last.clone()]);
            }
            if let Some(following) = body.get(index + 1) {
                replace(2, &[rebuilt([inner, std::slice::from_ref(following)].concat())]);
            }
        }
        match (statement, &bodies[..]) {
            (_, [inner]) => guard(inner, conditions, &mut |new| replace(1, &[new])),
            (Statement::IfElse(old, ..), [then, otherwise]) => {
                let opposite = Condition::new(old.percept, !old.is_negated());
                for &new in conditions {
                    replace(1, &[Statement::IfElse(new, then.to_vec(), otherwise.to_vec())]);
                    let first = [
                        Statement::If(*old, then.to_vec()),
                        Statement::If(new, otherwise.to_vec()),
                    ];
                    let second = [
                        Statement::If(opposite, otherwise.to_vec()),
                        Statement::If(new, then.to_vec()),
                    ];
                    replace(1, &first);
                    replace(1, &second);
                }
            }
            _ => {}
        }
    }
}

fn guard(body: &[Statement], conditions: &[Condition], emit: &mut dyn FnMut(Statement)) {
    for &condition in conditions {
        emit(Statement::If(condition, body.to_vec()));
        emit(Statement::While(condition, body.to_vec()));
    }
}

fn with_body(statement: &Statement, side: usize, body: Vec<Statement>) -> Statement {
    match statement {
        Statement::Act(_) => statement.clone(),
        Statement::If(condition, _) => Statement::If(*condition, body),
        Statement::While(condition, _) => Statement::While(*condition, body),
        Statement::Repeat(count, _) => Statement::Repeat(*count, body),
        Statement::IfElse(condition, _, otherwise) if side == 0 => {
            Statement::IfElse(*condition, body, otherwise.clone())
        }
        Statement::IfElse(condition, then, _) => Statement::IfElse(*condition, then.clone(), body),
    }
}
