//! Motions as the fixed steps of a hand-written `[drive]` table, and those steps as motions.

use crate::domain::{Action, Domain};
use crate::dsl::{self, Condition};
use crate::skill::{Direction, Motion, Statement, Step, Test};

/// An onward amount below this many metres or degrees is the person's
/// delay. A step's own overshoot covers it.
const DELAY_METRES: f32 = 0.3;
const DELAY_DEGREES: f32 = 25.0;
/// Up to this many equal steps are written out.
const WRITTEN_OUT: u32 = 2;

/// What one step of an action does, if it drives straight or turns on the spot.
pub(super) fn motion_of(domain: &Domain, action: Action) -> Option<Motion> {
    let step = domain.robot.drive.as_ref()?.motion(action)?;
    let (direction, rate) = match step.velocity {
        [linear, 0.0, 0.0] if linear > 0.0 => (Direction::Forward, linear),
        [linear, 0.0, 0.0] if linear < 0.0 => (Direction::Backward, -linear),
        [0.0, 0.0, angular] if angular > 0.0 => (Direction::TurnLeft, angular.to_degrees()),
        [0.0, 0.0, angular] if angular < 0.0 => (Direction::TurnRight, -angular.to_degrees()),
        _ => return None,
    };
    Some(Motion::by(direction, (rate * step.duration.as_secs_f64()) as f32))
}

/// `None` if the domain has no step for one of the motions.
pub(super) fn program(body: &[Statement], domain: &Domain) -> Option<dsl::Program> {
    dsl::Program::new(statements(body, domain)?).ok()
}

fn statements(body: &[Statement], domain: &Domain) -> Option<Vec<dsl::Statement>> {
    let (mut stepped, inner) = (Vec::new(), |body: &[Statement]| statements(body, domain));
    for statement in body {
        match statement {
            Statement::Act(Step::Act(action)) => stepped.push(dsl::Statement::Act(*action)),
            Statement::Act(Step::Move(motion)) => stepped.extend(steps(motion, domain)?),
            Statement::Act(Step::WaitWhile(test)) => {
                stepped.push(dsl::Statement::While(
                    condition(test)?,
                    vec![dsl::Statement::Act(rest(domain)?.0)],
                ));
            }
            Statement::Act(Step::Wait(seconds)) => {
                let (action, each) = rest(domain)?;
                stepped.extend(repeated(action, (seconds / each).round().max(1.0) as u32));
            }
            Statement::If(test, then) => {
                stepped.push(dsl::Statement::If(condition(test)?, inner(then)?))
            }
            Statement::IfElse(test, then, otherwise) => {
                stepped.push(dsl::Statement::IfElse(
                    condition(test)?,
                    inner(then)?,
                    inner(otherwise)?,
                ));
            }
            Statement::While(test, body) => {
                stepped.push(dsl::Statement::While(condition(test)?, inner(body)?))
            }
            Statement::Repeat(count, body) => {
                stepped.push(dsl::Statement::Repeat(*count, inner(body)?))
            }
        }
    }
    Some(stepped)
}

/// The action that stands still, and its seconds.
pub(super) fn rest(domain: &Domain) -> Option<(Action, f32)> {
    let step =
        domain.robot.drive.as_ref()?.motions.iter().find(|step| step.velocity == [0.0; 3])?;
    Some((step.action, step.duration.as_secs_f32()))
}

fn steps(motion: &Motion, domain: &Domain) -> Option<Vec<dsl::Statement>> {
    let mut own =
        domain.all_actions().filter_map(|action| Some((action, motion_of(domain, action)?)));
    let (action, step) = own.find(|(_, step)| step.direction == motion.direction)?;
    let count = motion.amount / step.amount;
    let Some(end) = &motion.until else {
        return Some(repeated(action, count.round().max(1.0) as u32));
    };
    let is_delay =
        motion.amount < if motion.direction.is_turn() { DELAY_DEGREES } else { DELAY_METRES };
    let looped = dsl::Statement::While(
        condition(&end.clone().negated())?,
        vec![dsl::Statement::Act(action)],
    );
    Some([vec![looped], repeated(action, if is_delay { 0 } else { count as u32 })].concat())
}

fn repeated(action: Action, count: u32) -> Vec<dsl::Statement> {
    let step = dsl::Statement::Act(action);
    if count <= WRITTEN_OUT {
        vec![step; count as usize]
    } else {
        vec![dsl::Statement::Repeat(count, vec![step])]
    }
}

fn condition(test: &Test) -> Option<Condition> {
    match test {
        Test::Percept(percept) => Some(Condition::new(*percept, false)),
        Test::Not(test) => {
            condition(test).map(|inner| Condition::new(inner.percept, !inner.is_negated()))
        }
        _ => None,
    }
}
