//! A skill in a form that runs without evaps.
//!
//! A listing, which has only a domain's actions and percepts, needs no more of its host than those.
//! Any other skill needs motions and distances too, and so has writers of its own.

mod host;
mod listing_python;
mod listing_tree;
mod nav2;
mod skill_python;
mod skill_tree;
mod xml;

use evaps_core::domain::Domain;
use evaps_core::dsl::{self, Condition, Statement};
use evaps_core::error::{Error, Result};
use evaps_core::senses::Side;
use evaps_core::skill::limits::{DEFAULT_SPEED, DEFAULT_TURN_SPEED, LONGEST_SEARCH, LONGEST_TURN};
use evaps_core::skill::{Direction, Guide, Skill, Step, Test};
pub use listing_python::python;
pub use listing_tree::behavior_tree;

/// CPython compiles no function with more loops inside each other.
const MAX_NESTED_LOOPS: usize = 20;
const UNVERIFIED: &str = "NOT VERIFIED: this skill may not do what it was shown.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// BehaviorTree.CPP v4 XML, whose leaves the host supplies.
    Tree,
    /// The same, with Nav2's own nodes where it has one.
    Nav2,
    Python,
}

#[derive(Clone, Debug)]
pub struct Exported {
    pub text: String,
    /// The nodes that a Nav2 tree needs beyond Nav2's own, each as its ID and what it must do.
    pub to_supply: Vec<(String, String)>,
}

/// A tree is called `name`. Without `max_actions` a listing has its domain's limit, and any other
/// skill has none, as in a run.
pub fn export(
    skill: &Skill,
    form: Form,
    name: &str,
    max_actions: Option<usize>,
) -> Result<Exported> {
    check_things(skill, form)?;
    let listing = as_listing(skill);
    let limit = max_actions.or(listing.as_ref().map(|(_, domain)| domain.max_actions));
    let text = match (form, listing.zip(limit)) {
        (Form::Nav2, _) => return skill_tree::tree(skill, nav2::Nav2::new(skill), name, limit),
        (Form::Tree, Some(((program, domain), limit))) => {
            behavior_tree(&program, domain, name, limit)?
        }
        (Form::Tree, None) => skill_tree::tree(skill, host::Plain::new(skill), name, limit)?.text,
        (Form::Python, Some(((program, domain), limit))) => python(&program, domain, limit)?,
        (Form::Python, None) => skill_python::module(skill, limit)?,
    };
    Ok(Exported { text, to_supply: Vec::new() })
}

/// Only evaps can find a thing. A Nav2 tree asks it, by the topics of its conditions.
fn check_things(skill: &Skill, form: Form) -> Result<()> {
    let goes_to_one = skill.steps().any(|it| matches!(it, Step::Move(it) if it.target.is_some()));
    let remedy = match skill.sought().first() {
        Some(thing) if goes_to_one => format!("steer to {:?}; use `evaps run`", thing.name),
        Some(thing) if form != Form::Nav2 => {
            format!("find {:?}; use `evaps run`, or export it to nav2", thing.name)
        }
        _ => return Ok(()),
    };
    Err(Error::bad_input(format!("this export has no camera encoder, and so cannot {remedy}")))
}

fn as_listing(skill: &Skill) -> Option<(dsl::Program, &Domain)> {
    fn condition(test: &Test) -> Option<Condition> {
        match test {
            Test::Percept(percept) => Some(Condition::new(*percept, false)),
            Test::Not(test) => condition(test)
                .map(|it| Condition { negations: it.negations.wrapping_add(1), ..it }),
            _ => None,
        }
    }
    fn body(statements: &[Statement<Step, Test>]) -> Option<Vec<Statement>> {
        let plain = statements.iter().map(|statement| {
            Some(match statement {
                Statement::Act(Step::Act(action)) => Statement::Act(*action),
                Statement::Act(_) => return None,
                Statement::If(test, then) => Statement::If(condition(test)?, body(then)?),
                Statement::IfElse(test, then, otherwise) => {
                    Statement::IfElse(condition(test)?, body(then)?, body(otherwise)?)
                }
                Statement::While(test, turn) => Statement::While(condition(test)?, body(turn)?),
                Statement::Repeat(count, turn) => Statement::Repeat(*count, body(turn)?),
            })
        });
        plain.collect()
    }
    let program = dsl::Program::new(body(skill.program.statements())?).ok()?;
    Some((program, skill.vocabulary.domain.as_deref()?))
}

/// Whether some way through `body` takes no action, so that a `WHILE` around it can stall.
fn may_idle<A, C>(body: &[Statement<A, C>]) -> bool {
    body.iter().all(|statement| match statement {
        Statement::Act(_) => false,
        Statement::If(..) | Statement::While(..) => true,
        Statement::IfElse(_, then, otherwise) => may_idle(then) || may_idle(otherwise),
        Statement::Repeat(count, body) => *count == 0 || may_idle(body),
    })
}

fn check_fits_python<A, C>(body: &[Statement<A, C>]) -> Result<()> {
    fn nested_loops<A, C>(body: &[Statement<A, C>]) -> usize {
        let depths = body.iter().map(|statement| {
            let loops = matches!(statement, Statement::While(..) | Statement::Repeat(..));
            usize::from(loops) + statement.bodies().map(nested_loops).max().unwrap_or(0)
        });
        depths.max().unwrap_or(0)
    }
    if nested_loops(body) > MAX_NESTED_LOOPS {
        return Err(Error::too_large(format!(
            "Python allows {MAX_NESTED_LOOPS} loops inside each other; use fewer, or export a tree"
        )));
    }
    Ok(())
}

/// Python reads a JSON string as the same text.
fn python_literal(name: &str) -> serde_json::Value {
    name.into()
}

/// Metres or degrees a second.
fn speed(skill: &Skill, direction: Direction) -> f32 {
    match direction.is_turn() {
        true => skill.setup.turn_speed.unwrap_or(DEFAULT_TURN_SPEED),
        false => skill.setup.speed.unwrap_or(DEFAULT_SPEED),
    }
}

/// The metres or degrees that a motion may go in search of its condition.
fn longest_search(direction: Direction) -> f32 {
    if direction.is_turn() { LONGEST_TURN.to_degrees().round() } else { LONGEST_SEARCH }
}

fn direction_name(direction: Direction) -> &'static str {
    ["forward", "backward", "left", "right"][direction as usize]
}

/// What a guide steers by, and at how many metres.
fn guide_parts(guide: Guide) -> (&'static str, Option<f32>) {
    match guide {
        Guide::Wall(Side::Left, metres) => ("left wall", metres),
        Guide::Wall(Side::Right, metres) => ("right wall", metres),
        Guide::Middle => ("middle", None),
    }
}
