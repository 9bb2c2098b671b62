//! Running a program. The machine asks for what it needs, so one interpreter serves worlds,
//! records, and searches that follow both ways of a condition.

use smallvec::SmallVec;

use super::{Condition, Program, Statement, Width};
use crate::domain::{Action, Percepts};

#[derive(Clone, Copy, Debug)]
enum Op<A, C> {
    Act(A),
    /// Goes to `otherwise` if the condition is false. True begins a turn if `loops`.
    Test {
        condition: C,
        otherwise: u32,
        loops: bool,
    },
    Jump(u32),
    EndWhile {
        test: u32,
    },
    BeginRepeat {
        count: u32,
        after: u32,
    },
    EndRepeat {
        body: u32,
    },
}

/// A program compiled for running.
#[derive(Clone, Debug)]
pub struct Code<A = Action, C = Condition> {
    /// Each with the first token of its statement.
    ops: Vec<(Op<A, C>, u32)>,
}

/// What a machine waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need<A = Action, C = Condition> {
    /// Take the action, then call [`Machine::acted`].
    Act(A),
    /// Call [`Machine::answer`] with whether the condition holds.
    Test(C),
    End(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// A `WHILE` turned without acting, and so would never end.
    Stalled,
    /// The program wanted an action past the limit.
    Overran,
    /// The program tested a percept whose value was unknown.
    Blind,
}

/// An action taken or a condition tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Visit {
    /// The statement's first token in [`Program::tokens`].
    pub token: usize,
    /// How many actions came before: the index of the observation that it ran under.
    pub step: usize,
    /// How a condition came out; `None` for an action.
    pub held: Option<bool>,
}

/// What a run did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub actions: Vec<Action>,
    pub visits: Vec<Visit>,
    /// `None` if the run was broken off.
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug)]
struct Turn {
    began_at_step: u32,
    remaining: u32,
}

/// A run in progress. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Machine<'a, A = Action, C = Condition> {
    ops: &'a [(Op<A, C>, u32)],
    next: usize,
    steps: u32,
    max_actions: usize,
    turns: SmallVec<[Turn; 2]>,
}

impl<A: Clone, C: Clone + Width> Program<A, C> {
    pub fn compile(&self) -> Code<A, C> {
        let mut code = Code { ops: Vec::with_capacity(8) };
        code.body(&self.0, &mut 0);
        code
    }
}

impl Code {
    /// Runs from `percepts`. `act` takes an action and returns what holds after it, or `None` to
    /// break off, in which case the trace has the action's visit but not the action.
    pub fn run<E>(
        &self,
        mut percepts: Percepts,
        max_actions: usize,
        mut act: impl FnMut(Action) -> Result<Option<Percepts>, E>,
    ) -> Result<Trace, E> {
        let (mut machine, mut trace) = (self.start(max_actions), Trace::default());
        loop {
            match machine.advance(percepts, |visit| trace.visits.push(visit)) {
                Ok(action) => {
                    let Some(after) = act(action)? else { return Ok(trace) };
                    trace.actions.push(action);
                    percepts = after;
                }
                Err(ending) => return Ok(Trace { ending: Some(ending), ..trace }),
            }
        }
    }

    /// The first tokens of the statements that have a condition.
    pub fn conditions(&self) -> impl Iterator<Item = usize> {
        let tests = self.ops.iter().filter(|(op, _)| matches!(op, Op::Test { .. }));
        tests.map(|(_, token)| *token as usize)
    }
}

impl<A: Clone, C: Clone + Width> Code<A, C> {
    /// A run that may take `max_actions` actions.
    pub fn start(&self, max_actions: usize) -> Machine<'_, A, C> {
        Machine { ops: &self.ops, next: 0, steps: 0, max_actions, turns: SmallVec::new() }
    }

    fn body(&mut self, body: &[Statement<A, C>], token: &mut u32) {
        *token += 1;
        for statement in body {
            let (first, head) = (*token, self.here());
            *token += statement.header_len() as u32;
            // The jump's target is known once the bodies are compiled.
            self.ops.push((Op::Jump(0), first));
            self.ops[head as usize].0 = match statement {
                Statement::Act(action) => Op::Act(action.clone()),
                Statement::If(condition, then) => {
                    self.body(then, token);
                    Op::Test { condition: condition.clone(), otherwise: self.here(), loops: false }
                }
                Statement::IfElse(condition, then, other) => {
                    self.body(then, token);
                    self.ops.push((Op::Jump(0), first));
                    let otherwise = self.here();
                    *token += 1;
                    self.body(other, token);
                    self.ops[otherwise as usize - 1].0 = Op::Jump(self.here());
                    Op::Test { condition: condition.clone(), otherwise, loops: false }
                }
                Statement::While(condition, body) => {
                    self.body(body, token);
                    self.ops.push((Op::EndWhile { test: head }, first));
                    Op::Test { condition: condition.clone(), otherwise: self.here(), loops: true }
                }
                &Statement::Repeat(count, ref body) => {
                    self.body(body, token);
                    self.ops.push((Op::EndRepeat { body: head + 1 }, first));
                    Op::BeginRepeat { count, after: self.here() }
                }
            };
        }
        *token += 1;
    }

    fn here(&self) -> u32 {
        self.ops.len() as u32
    }
}

impl<A: Clone, C: Clone> Machine<'_, A, C> {
    /// The actions taken so far.
    pub fn steps(&self) -> usize {
        self.steps as usize
    }

    /// Equal for two runs of one program that, after their next action, will do the same.
    pub fn position(&self) -> SmallVec<[u32; 4]> {
        self.turns.iter().map(|turn| turn.remaining).chain([self.next as u32]).collect()
    }

    /// Runs until something is needed. Asking again changes nothing.
    pub fn need(&mut self) -> Need<A, C> {
        loop {
            let Some((op, _)) = self.ops.get(self.next) else {
                return Need::End(Ending::Finished);
            };
            let idle = self.turns.last().is_some_and(|turn| turn.began_at_step == self.steps);
            self.next = match *op {
                Op::Act(_) if self.steps() >= self.max_actions => {
                    return Need::End(Ending::Overran);
                }
                Op::Act(ref action) => return Need::Act(action.clone()),
                Op::Test { ref condition, .. } => return Need::Test(condition.clone()),
                Op::Jump(target) | Op::BeginRepeat { count: 0, after: target } => target as usize,
                Op::EndWhile { .. } if idle => return Need::End(Ending::Stalled),
                Op::EndWhile { test } => {
                    self.turns.pop();
                    test as usize
                }
                Op::BeginRepeat { count, .. } => {
                    self.turns.push(Turn { began_at_step: self.steps, remaining: count - 1 });
                    self.next + 1
                }
                // After an idle turn the others would be idle too.
                Op::EndRepeat { body } => match self.turns.pop() {
                    Some(Turn { remaining: remaining @ 1.., .. }) if !idle => {
                        self.turns
                            .push(Turn { began_at_step: self.steps, remaining: remaining - 1 });
                        body as usize
                    }
                    _ => self.next + 1,
                },
            };
        }
    }

    /// Follows [`Need::Act`].
    pub fn acted(&mut self) {
        self.steps += 1;
        self.next += 1;
    }

    /// Follows [`Need::Act`] for an action that had nothing to do, and so leaves its loop idle.
    pub fn pass(&mut self) {
        self.next += 1;
    }

    /// Follows [`Ending::Stalled`] where the world changes by itself: the loop turns once more.
    pub fn go_round(&mut self) {
        if let Some(&(Op::EndWhile { test }, _)) = self.ops.get(self.next) {
            self.turns.pop();
            self.next = test as usize;
        }
    }

    /// Follows [`Need::Test`].
    pub fn answer(&mut self, holds: bool) {
        let Some(&(Op::Test { otherwise, loops, .. }, _)) = self.ops.get(self.next) else { return };
        if holds && loops {
            self.turns.push(Turn { began_at_step: self.steps, remaining: 0 });
        }
        self.next = if holds { self.next + 1 } else { otherwise as usize };
    }

    /// The first token of the statement that [`Self::need`] last asked about.
    pub fn token(&self) -> Option<usize> {
        self.ops.get(self.next).map(|(_, token)| *token as usize)
    }
}

impl Machine<'_> {
    /// Runs under `percepts` up to and including the next action, or to the ending.
    pub fn advance(
        &mut self,
        percepts: Percepts,
        mut visit: impl FnMut(Visit),
    ) -> Result<Action, Ending> {
        loop {
            match self.need() {
                Need::End(ending) => return Err(ending),
                Need::Act(action) => {
                    visit(self.visit(None));
                    self.acted();
                    return Ok(action);
                }
                Need::Test(condition) if percepts.get(condition.percept).is_none() => {
                    return Err(Ending::Blind);
                }
                Need::Test(condition) => {
                    let holds = condition.holds(percepts);
                    visit(self.visit(Some(holds)));
                    self.answer(holds);
                }
            }
        }
    }

    fn visit(&self, held: Option<bool>) -> Visit {
        Visit { token: self.ops[self.next].1 as usize, step: self.steps(), held }
    }
}
