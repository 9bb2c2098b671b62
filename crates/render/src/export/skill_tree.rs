//! A skill as BehaviorTree.CPP v4 XML.
//!
//! A condition node has no third answer for "unknown". So a test is made in two parts: readings,
//! which put values on the blackboard or fail the tree, and a script that judges those.

use evaps_core::dsl::Spelling;
use evaps_core::error::Result;
use evaps_core::skill::limits::ALL_CLEAR;
use evaps_core::skill::{Motion, Skill, Statement, Step, Strictness, Test};

use super::host::{Host, Leg};
use super::xml::{self, Node, check, script};
use super::{Exported, UNVERIFIED, longest_search, may_idle};

const SUPPLY: &str = "Register the nodes that TreeNodesModel lists, at the end of this file.";
/// An amount under a millimetre or a thousandth of a degree is none. Nav2 refuses to drive 0 m.
const LEAST_AMOUNT: f32 = 0.001;

/// A tree that succeeds where the skill finishes, and otherwise fails.
pub(super) fn tree(
    skill: &Skill,
    host: impl Host,
    name: &str,
    max_actions: Option<usize>,
) -> Result<Exported> {
    let mut builder = Builder { skill, host, counts: max_actions.is_some(), entries: 0 };
    let limit = max_actions.map(|most| script(format!("steps := 0; max_actions := {most}")));
    let nodes = limit.into_iter().chain(builder.nodes(skill.program.statements())).collect();
    let (id, supplied) = (builder.host.tree_id(name), builder.host.supplied());
    let comments = [(skill.unverified, UNVERIFIED), (!supplied.models.is_empty(), SUPPLY)];
    let comments: Vec<_> = comments.iter().filter_map(|(is, text)| is.then_some(*text)).collect();
    let text = xml::document(&id, nodes, supplied.models, &comments)?;
    Ok(Exported { text, to_supply: supplied.duties })
}

/// A test, ready to be made.
#[derive(Default)]
struct Judgement<'a> {
    readings: Vec<Node>,
    /// For each `newly`, inner ones first: the entry that says whether its test has clearly failed,
    /// and the expression for its doing so now.
    armings: Vec<(&'a Test, String, String)>,
    expression: String,
}

impl Judgement<'_> {
    /// What must run each time before the expression is judged.
    fn preparation(&self) -> Vec<Node> {
        let armings = self.armings.iter();
        let armings =
            armings.map(|(_, entry, fails)| script(format!("{entry} := {entry} || {fails}")));
        self.readings.iter().cloned().chain(armings).collect()
    }

    fn condition(&self) -> Node {
        // Brackets around the whole are always a pair.
        let inner = self.expression.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        check(inner.unwrap_or(&self.expression).to_owned())
    }
}

struct Builder<'a, H> {
    skill: &'a Skill,
    host: H,
    counts: bool,
    entries: usize,
}

impl<'a, H: Host> Builder<'a, H> {
    fn nodes(&mut self, body: &'a [Statement]) -> Vec<Node> {
        body.iter().map(|statement| self.statement(statement)).collect()
    }

    fn body(&mut self, body: &'a [Statement]) -> Node {
        in_turn(self.nodes(body))
    }

    fn statement(&mut self, statement: &'a Statement) -> Node {
        let names = &self.skill.vocabulary;
        let (node, name) = match statement {
            Statement::Act(step) if self.counts => {
                let node = self.step(step).with("_failureIf", "steps == max_actions");
                (node.with("_onSuccess", "steps += 1"), names.action_text(step))
            }
            Statement::Act(step) => (self.step(step), names.action_text(step)),
            Statement::If(test, then) => {
                let branches = [self.body(then), Node::new("AlwaysSuccess", [])];
                (branch(&self.judge(test), branches), format!("IF {}", names.condition_text(test)))
            }
            Statement::IfElse(test, then, otherwise) => {
                let branches = [self.body(then), self.body(otherwise)];
                (branch(&self.judge(test), branches), format!("IF {}", names.condition_text(test)))
            }
            Statement::While(test, body) => (self.while_loop(test, body), names.loop_text(test)),
            Statement::Repeat(count, body) => {
                let node = Node::new("Repeat", [self.body(body)]);
                (node.with("num_cycles", count.to_string()), format!("REPEAT {count}"))
            }
        };
        node.with("name", name)
    }

    /// `KeepRunningUntilFailure` ends alike on a false condition and on a failure. An entry tells
    /// the two apart.
    fn while_loop(&mut self, test: &'a Test, body: &'a [Statement]) -> Node {
        if test.leaves().is_empty() {
            return Node::new("KeepRunningUntilFailure", [self.body(body)]);
        }
        let (ended, judgement) = (self.entry("ended"), self.judge(test));
        let mut turn = judgement.preparation();
        turn.push(judgement.condition().with("_onFailure", format!("{ended} := true")));
        // A skill's idle loop waits for the world to change. A listing's has stalled.
        let began = (self.skill.is_listing() && may_idle(body)).then(|| self.entry("began"));
        turn.extend(began.as_ref().map(|began| script(format!("{began} := steps"))));
        turn.extend(self.nodes(body));
        turn.extend(began.map(|began| check(format!("steps != {began}"))));
        let turns = Node::new("KeepRunningUntilFailure", [Node::new("Sequence", turn)]);
        let turns = Node::new("ForceSuccess", [turns]);
        Node::new("Sequence", [script(format!("{ended} := false")), turns, check(ended)])
    }

    fn step(&mut self, step: &'a Step) -> Node {
        match step {
            Step::Act(action) => self.host.action(*action),
            Step::Wait(seconds) => self.host.wait(*seconds),
            Step::WaitWhile(test) => self.pause(test),
            Step::Move(motion) => self.motion(motion),
        }
    }

    /// Succeeds at once unless the test holds, and else when it has been false for a moment.
    fn pause(&mut self, test: &'a Test) -> Node {
        let judgement = self.judge(test);
        let stand = Node::new("KeepRunningUntilFailure", [Node::new("AlwaysSuccess", [])]);
        let choice = [judgement.condition(), stand, self.host.wait(ALL_CLEAR)];
        let watch = judgement.preparation().into_iter().chain([Node::new("WhileDoElse", choice)]);
        branch(&judgement, [Node::new("ReactiveSequence", watch), Node::new("AlwaysSuccess", [])])
    }

    fn motion(&mut self, motion: &'a Motion) -> Node {
        let Some(until) = &motion.until else { return self.measured(motion) };
        let judgement = self.judge(until);
        let (begin, search) = self.leg(motion, longest_search(motion.direction), false);
        // A search that runs its whole length has failed.
        let search = [judgement.condition(), Node::new("ForceFailure", [search])];
        let pause = motion.waiting_while.as_ref().map(|test| self.pause(test));
        let watch = pause.into_iter().chain(judgement.preparation());
        let watch = watch.chain([Node::new("ReactiveFallback", search)]);
        let mut nodes: Vec<_> = begin.into_iter().collect();
        nodes.push(Node::new("ReactiveSequence", watch));
        nodes.extend((motion.amount >= LEAST_AMOUNT).then(|| self.measured(motion)));
        // Where the condition holds from the start, the robot neither waits nor goes any farther.
        if motion.amount >= LEAST_AMOUNT || motion.waiting_while.is_some() {
            nodes = vec![branch(&judgement, [Node::new("AlwaysSuccess", []), in_turn(nodes)])];
        }
        let entries = judgement.armings.iter();
        in_turn(
            entries.map(|(_, entry, _)| script(format!("{entry} := false"))).chain(nodes).collect(),
        )
    }

    /// The part of a motion that goes by its amount.
    fn measured(&mut self, motion: &'a Motion) -> Node {
        if motion.amount < LEAST_AMOUNT {
            return Node::new("AlwaysSuccess", []);
        }
        let (begin, mut leg) = self.leg(motion, motion.amount, true);
        if let Some(test) = &motion.waiting_while {
            leg = Node::new("ReactiveSequence", [self.pause(test), leg]);
        }
        in_turn(begin.into_iter().chain([leg]).collect())
    }

    fn leg(&mut self, motion: &Motion, amount: f32, is_measured: bool) -> (Option<Node>, Node) {
        let entry = motion.waiting_while.as_ref().map(|_| self.entry("remaining"));
        self.host.leg(Leg { motion, amount, is_measured, entry: entry.as_deref() })
    }

    fn judge(&mut self, test: &'a Test) -> Judgement<'a> {
        let mut judgement = Judgement::default();
        judgement.expression = self.expression(test, Strictness::Plainly, &mut judgement);
        judgement
    }

    /// Each is a name or in brackets, since the scripts give `&&` no precedence over `||`.
    fn expression(&mut self, test: &'a Test, how: Strictness, into: &mut Judgement<'a>) -> String {
        match test {
            Test::Stopped => "false".to_owned(),
            Test::Not(inner) => negation(&self.expression(inner, how.opposite(), into)),
            Test::All(tests) | Test::Any(tests) => {
                let parts: Vec<_> = tests.iter().map(|it| self.expression(it, how, into)).collect();
                let joiner = if matches!(test, Test::All(_)) { " && " } else { " || " };
                format!("({})", parts.join(joiner))
            }
            Test::Newly(inner) => {
                let known = into.armings.iter().find(|(it, ..)| std::ptr::eq(*it, test));
                let entry = known.map(|(_, entry, _)| entry.clone()).unwrap_or_else(|| {
                    let fails = negation(&self.expression(inner, Strictness::Nearly, into));
                    let entry = self.entry("has_failed");
                    into.armings.push((test, entry.clone(), fails));
                    entry
                });
                format!("({entry} && {})", self.expression(inner, how, into))
            }
            leaf => self.host.leaf(leaf, how, &mut into.readings),
        }
    }

    /// A blackboard entry of its own.
    fn entry(&mut self, purpose: &str) -> String {
        self.entries += 1;
        format!("{purpose}_{}", self.entries)
    }
}

fn negation(expression: &str) -> String {
    format!("(!{expression})")
}

/// With two children, `IfThenElse` would fail whenever the condition does.
fn branch(judgement: &Judgement<'_>, [then, otherwise]: [Node; 2]) -> Node {
    let choice = Node::new("IfThenElse", [judgement.condition(), then, otherwise]);
    Node::new("Sequence", judgement.preparation().into_iter().chain([choice]))
}

fn in_turn(nodes: Vec<Node>) -> Node {
    <[Node; 1]>::try_from(nodes).map_or_else(|nodes| Node::new("Sequence", nodes), |[only]| only)
}
