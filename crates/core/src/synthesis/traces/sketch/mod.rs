//! A program with holes, and how far each demonstration gets in it.
//!
//! Every demonstration is a thread that runs until it reaches a hole. Only a hole where a thread
//! waits is filled, so a branch that a loop first takes in its tenth turn is written then, from
//! what the record shows there.

mod choices;
mod estimate;
mod run;

pub use estimate::Estimate;

use super::record::Record;
use crate::domain::{Action, Kind};
use crate::dsl::{Condition, Program, Statement};

/// A place in [`PartialProgram::ops`].
type Place = u8;

/// How deep the search nests bodies. Each level has a bit of [`Thread::idle`].
const MAX_DEPTH: u8 = 6;
/// Each `REPEAT` that a thread is in takes this many bits of [`Thread::turns`].
const TURN_BITS: u32 = 10;
const MAX_REPEAT_DEPTH: u8 = (u32::BITS / TURN_BITS) as u8;

/// One way to fill a hole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Act(Action),
    /// A statement of this kind, with a condition of [`Record::tests`].
    Test(Kind, u8),
    Repeat,
    /// Raises the count of a `REPEAT` whose threads have used it up.
    Again,
    /// Ends a body, a count or the program.
    Close,
}

/// The statement that follows an op's own is at `next`. A compound's bodies are at the places after.
#[derive(Clone, Copy)]
enum Op {
    Hole,
    Act { action: Action, next: Place },
    Test { kind: Kind, condition: Condition, depth: u8, next: Place },
    Repeat { count: u16, is_open: bool, next: Place },
    End { of: Place },
}

#[derive(Clone, Copy, Default)]
struct Hole {
    at: Place,
    /// The statement whose body this hole continues.
    owner: Place,
    /// The statements before it in that body.
    length: u8,
    depth: u8,
    repeats: u8,
    in_loop: bool,
}

#[derive(Clone, Copy)]
struct Thread {
    /// Its place in [`Record::steps`].
    step: u32,
    /// The turns done of each enclosing `REPEAT`, the innermost lowest.
    turns: u32,
    at: Place,
    /// By depth, the `WHILE` loops in whose present turn it has not acted.
    idle: u8,
}

#[derive(Clone, Default)]
pub struct PartialProgram {
    /// The top-level statement being written. Those before it no longer matter.
    ops: Vec<Op>,
    /// In the order of the text, so the last is at the top level.
    holes: Vec<Hole>,
    threads: Vec<Thread>,
    /// The first hole at which a thread waits.
    focus: usize,
    /// Top-level statements, a run of actions counting as one.
    parts: u32,
    /// The length of the run of actions that the top level ends in.
    run: u32,
    /// The actions in [`Self::ops`] that a loop may come back to.
    looped_actions: u64,
    /// How many more demonstrations may be set aside.
    spare: usize,
    pub cost: f32,
}

impl PartialProgram {
    pub fn new(record: &Record, spare: usize) -> Self {
        let start = |step: &u32| Thread { step: *step, turns: 0, at: 0, idle: 0 };
        Self {
            ops: vec![Op::Hole],
            holes: vec![Hole::default()],
            threads: record.starts.iter().map(start).collect(),
            spare,
            ..Self::default()
        }
    }

    /// Becomes a copy of `other` without allocating.
    pub fn copy_from(&mut self, other: &Self) {
        let Self { mut ops, mut holes, mut threads, .. } = std::mem::take(self);
        ops.clone_from(&other.ops);
        holes.clone_from(&other.holes);
        threads.clone_from(&other.threads);
        *self = Self { ops, holes, threads, ..*other };
    }

    pub fn is_complete(&self) -> bool {
        self.holes.is_empty()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.ops)
            + size_of_val(&*self.holes)
            + size_of_val(&*self.threads)
    }

    /// Fills the hole in focus and runs the threads on. `None` if the sketch then fits no more.
    /// `work` counts the ops run.
    pub fn apply(&mut self, choice: Choice, record: &Record, work: &mut u64) -> Option<()> {
        if self.holes[self.focus].depth == 0 {
            self.forget_finished();
        }
        self.cost += self.price(choice, record);
        let waited_at = self.holes[self.focus].at;
        self.write(choice, record)?;
        self.run_threads(waited_at, record, work)?;
        let waits = |hole: &Hole| self.threads.iter().any(|thread| thread.at == hole.at);
        self.focus = self.holes.iter().position(waits).unwrap_or(0);
        // Once all have left a statement, a hole in it is a branch that nothing called for.
        let has_dead_branch = self.focus > 0 && self.focus + 1 == self.holes.len();
        (!has_dead_branch && self.cost.is_finite()).then_some(())
    }

    /// The program that these choices write, from this sketch to completion.
    pub fn finish(mut self, choices: &[Choice], record: &Record) -> Option<Program> {
        let mut statements = Vec::new();
        for choice in choices {
            if self.holes[self.focus].depth == 0 {
                statements.extend(self.read_body(0));
            }
            self.apply(*choice, record, &mut 0)?;
        }
        Program::new(statements).ok()
    }

    fn forget_finished(&mut self) {
        self.ops.clear();
        self.ops.push(Op::Hole);
        (self.holes[0].at, self.looped_actions) = (0, 0);
        self.threads.iter_mut().for_each(|thread| thread.at = 0);
    }

    fn price(&self, choice: Choice, record: &Record) -> f32 {
        let (costs, hole) = (&record.costs, self.holes[self.focus]);
        let end_run = if self.run == 0 { 0.0 } else { costs.runs.stop(self.run) };
        let (kind, own) = match (choice, self.open_count(hole)) {
            (Choice::Again, count) => return costs.counts.grow(count.unwrap_or(0)),
            (Choice::Close, Some(count)) => return costs.counts.stop(count),
            (Choice::Close, None) if hole.depth > 0 => {
                return costs.bodies.stop(hole.length.into());
            }
            (Choice::Close, None) => return end_run + costs.parts.stop(self.parts),
            (Choice::Act(action), _) => (Kind::Actions, costs.actions[action.index()]),
            (Choice::Test(kind, test), _) => (kind, record.tests[usize::from(test)].cost),
            (Choice::Repeat, _) => (Kind::Repeat, costs.counts.grow(0) + costs.counts.grow(1)),
        };
        let new_part = costs.parts.grow(self.parts) + costs.top_level[kind as usize];
        own + match kind {
            _ if hole.depth > 0 => {
                costs.bodies.grow(hole.length.into()) + costs.in_body[kind as usize]
            }
            Kind::Actions if self.run > 0 => costs.runs.grow(self.run),
            Kind::Actions => new_part + costs.runs.grow(0),
            _ => end_run + new_part,
        }
    }

    /// The count so far, if all that is open at this hole is how often a `REPEAT` turns.
    fn open_count(&self, hole: Hole) -> Option<u32> {
        match (self.ops[usize::from(hole.at)], self.ops[usize::from(hole.owner)]) {
            (Op::End { .. }, Op::Repeat { count, .. }) => Some(count.into()),
            _ => None,
        }
    }

    fn write(&mut self, choice: Choice, record: &Record) -> Option<()> {
        let hole = self.holes[self.focus];
        let next = Place::try_from(self.ops.len() + 2).ok()? - 2;
        let (op, kind) = match choice {
            Choice::Again | Choice::Close => return self.write_end(choice, hole),
            Choice::Act(action) => {
                self.looped_actions |= u64::from(hole.in_loop) << action.0;
                (Op::Act { action, next }, Kind::Actions)
            }
            Choice::Test(kind, test) => {
                let condition = record.tests[usize::from(test)].condition;
                (Op::Test { kind, condition, depth: hole.depth, next }, kind)
            }
            Choice::Repeat => (Op::Repeat { count: 2, is_open: true, next }, Kind::Repeat),
        };
        self.ops[usize::from(hole.at)] = op;
        self.ops.push(Op::Hole);
        self.holes[self.focus] = Hole { at: next, length: hole.length.saturating_add(1), ..hole };
        let bodies = match kind {
            Kind::Actions => 0,
            Kind::IfElse => 2,
            _ => 1,
        };
        for body in 0..bodies {
            let inner = Hole {
                at: next + 1 + body,
                owner: hole.at,
                length: 0,
                depth: hole.depth + 1,
                repeats: hole.repeats + u8::from(kind == Kind::Repeat),
                in_loop: hole.in_loop || matches!(kind, Kind::While | Kind::Repeat),
            };
            self.ops.push(Op::Hole);
            self.holes.insert(self.focus + usize::from(body), inner);
        }
        if hole.depth == 0 {
            self.parts += u32::from(kind != Kind::Actions || self.run == 0);
            self.run = if kind == Kind::Actions { self.run + 1 } else { 0 };
        }
        Some(())
    }

    fn write_end(&mut self, choice: Choice, hole: Hole) -> Option<()> {
        let is_count = self.open_count(hole).is_some();
        self.ops[usize::from(hole.at)] = Op::End { of: hole.owner };
        match &mut self.ops[usize::from(hole.owner)] {
            Op::Repeat { count, .. } if choice == Choice::Again => {
                *count += 1;
                return (*count < 1 << TURN_BITS).then_some(());
            }
            // The hole stays, for the count.
            Op::Repeat { .. } if !is_count => return Some(()),
            Op::Repeat { is_open, .. } => *is_open = false,
            _ => {}
        }
        self.holes.remove(self.focus);
        Some(())
    }

    fn read_body(&self, mut at: Place) -> Vec<Statement> {
        let mut body = Vec::new();
        loop {
            let (statement, next) = match self.ops[usize::from(at)] {
                Op::Hole | Op::End { .. } => return body,
                Op::Act { action, next } => (Statement::Act(action), next),
                Op::Repeat { count, next, .. } => {
                    (Statement::Repeat(count.into(), self.read_body(next + 1)), next)
                }
                Op::Test { kind, condition, next, .. } => {
                    let first = self.read_body(next + 1);
                    let statement = match kind {
                        Kind::While => Statement::While(condition, first),
                        Kind::IfElse => {
                            Statement::IfElse(condition, first, self.read_body(next + 2))
                        }
                        _ => Statement::If(condition, first),
                    };
                    (statement, next)
                }
            };
            body.push(statement);
            at = next;
        }
    }
}
