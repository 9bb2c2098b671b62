//! Matching a drive's motions with a skeleton's leaves, by their kinds alone (Viterbi).

use smallvec::SmallVec;

use super::cut::Symbol;
use super::noise::{USUAL_COST, slip_cost};
use super::skeleton::{Node, size};

/// What is supposed, in nats, for the parts that are fitted only later.
const DECISION_COST: f32 = 0.3;
const STOPPED_COST: f32 = 1.0;
/// A motion is not made where its end holds from the start. For a wait before a call, that is as
/// usual as any choice.
const OMISSION_COST: f32 = 2.5;
/// A drive that was broken off before the program's end.
pub(super) const UNFINISHED_COST: f32 = 14.0;

/// A motion's kind, and its length in stations.
pub(super) type Token = (Symbol, f32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Event {
    /// The drive's next motion is this leaf's.
    Matched(usize),
    /// The drive's next motion is no leaf's.
    Slipped,
    Omitted(usize),
    /// This node took its first way or another turn, or did not.
    Decided(usize, bool),
    /// A person ended the endless loop.
    Stopped,
    Unfinished,
}

#[derive(Clone, Copy)]
enum Op {
    Leaf { id: usize, symbol: Symbol, next: usize },
    Decide { id: usize, ways: [usize; 2] },
    Turn { body: usize },
    End,
}

/// A way from one leaf to the next, or to the end.
struct Transition {
    to: usize,
    symbol: Option<Symbol>,
    cost: f32,
    events: SmallVec<[Event; 4]>,
}

pub(super) struct Automaton {
    /// From each op that is a leaf. Those from the start are at the end's index, 0.
    transitions: Vec<Vec<Transition>>,
}

impl Automaton {
    pub fn new(body: &[Node]) -> Self {
        let mut ops = vec![Op::End];
        let entry = compile(body, 0, 0, &mut ops);
        let endless = ops.iter().position(|op| matches!(op, Op::Turn { .. }));
        let endless = endless
            .zip(body.last())
            .map(|(first, node)| first..first + size(std::slice::from_ref(node)));
        let transitions = ops.iter().enumerate().map(|(index, op)| {
            let mut found = Vec::new();
            match *op {
                Op::End => explore(&ops, entry, 0.0, &mut Vec::new(), &mut found),
                Op::Leaf { next, .. } => explore(&ops, next, 0.0, &mut Vec::new(), &mut found),
                _ => return found,
            }
            let (cost, event) = match endless.as_ref().is_some_and(|ops| ops.contains(&index)) {
                true => (STOPPED_COST, Event::Stopped),
                false => (UNFINISHED_COST, Event::Unfinished),
            };
            found.push(Transition { to: 0, symbol: None, cost, events: [event][..].into() });
            found
        });
        Self { transitions: transitions.collect() }
    }

    pub fn cost(&self, tokens: &[Token]) -> f32 {
        self.viterbi(tokens, |_, _, _| {}).0
    }

    pub fn events(&self, tokens: &[Token]) -> Vec<Event> {
        let mut came = vec![vec![None; self.transitions.len()]; tokens.len()];
        let (_, mut state, last) = self.viterbi(tokens, |at, to, way| came[at][to] = Some(way));
        let mut events: Vec<Event> = last.iter().rev().copied().collect();
        for ways in came.iter().rev() {
            match ways[state] {
                Some((from, index)) => {
                    events.extend(self.transitions[from][index].events.iter().rev());
                    state = from;
                }
                None => events.push(Event::Slipped),
            }
        }
        events.reverse();
        events
    }

    /// The least cost, the last state and the events after it. `improved` is told of each better
    /// way into a state than a slip: the token, the state, and where from by which transition.
    fn viterbi(
        &self,
        tokens: &[Token],
        mut improved: impl FnMut(usize, usize, (usize, usize)),
    ) -> (f32, usize, &[Event]) {
        let mut costs: SmallVec<[f32; 32]> =
            SmallVec::from_elem(f32::INFINITY, self.transitions.len());
        costs[0] = 0.0;
        let mut before = costs.clone();
        for (at, (symbol, length)) in tokens.iter().enumerate() {
            before.copy_from_slice(&costs);
            let slip = slip_cost(*length) - USUAL_COST;
            costs.iter_mut().for_each(|cost| *cost += slip);
            for (from, (so_far, transitions)) in before.iter().zip(&self.transitions).enumerate() {
                for (index, way) in transitions.iter().enumerate() {
                    if way.symbol == Some(*symbol) && so_far + way.cost < costs[way.to] {
                        costs[way.to] = so_far + way.cost;
                        improved(at, way.to, (from, index));
                    }
                }
            }
        }
        let endings = self.transitions.iter().enumerate().flat_map(|(state, ways)| {
            let so_far = costs[state];
            ways.iter()
                .filter(|way| way.to == 0)
                .map(move |way| (so_far + way.cost, state, &way.events[..]))
        });
        endings.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or((f32::INFINITY, 0, &[]))
    }
}

/// Adds a body whose first node has the id `first` and which goes on to `next`; returns its entry.
fn compile(body: &[Node], first: usize, mut next: usize, ops: &mut Vec<Op>) -> usize {
    let mut id = first + size(body);
    for node in body.iter().rev() {
        id -= size(std::slice::from_ref(node));
        let own = ops.len();
        ops.push(Op::End);
        ops[own] = match node {
            Node::Leaf(symbol) => Op::Leaf { id, symbol: *symbol, next },
            Node::Branch(one, other) => {
                let ways = [
                    compile(other, id + 1 + size(one), next, ops),
                    compile(one, id + 1, next, ops),
                ];
                Op::Decide { id, ways }
            }
            Node::Loop(inner) => Op::Decide { id, ways: [next, compile(inner, id + 1, own, ops)] },
            Node::Endless(inner) => Op::Turn { body: compile(inner, id + 1, own, ops) },
        };
        next = own;
    }
    next
}

/// Finds the leaves that can come next from the op `at`, with at most one omitted on the way.
fn explore(ops: &[Op], at: usize, cost: f32, events: &mut Vec<Event>, found: &mut Vec<Transition>) {
    let mut steps: SmallVec<[(Event, usize, f32); 2]> = SmallVec::new();
    match ops[at] {
        Op::End => found.push(Transition { to: 0, symbol: None, cost, events: events[..].into() }),
        Op::Turn { body } => explore(ops, body, cost, events, found),
        // To come to one decision twice, a loop must have turned without a motion.
        Op::Decide { id, .. }
            if events.iter().any(|it| matches!(it, Event::Decided(own, _) if *own == id)) => {}
        Op::Decide { id, ways } => {
            steps.extend(
                [false, true].map(|taken| {
                    (Event::Decided(id, taken), ways[usize::from(taken)], DECISION_COST)
                }),
            );
        }
        Op::Leaf { id, symbol, next } => {
            let matched = events.iter().copied().chain([Event::Matched(id)]).collect();
            found.push(Transition { to: at, symbol: Some(symbol), cost, events: matched });
            let has_omitted = events.iter().any(|event| matches!(event, Event::Omitted(_)));
            if !has_omitted && !matches!(symbol, Symbol::Call(_)) {
                let is_before_call = matches!(ops[next], Op::Leaf { symbol: Symbol::Call(_), .. });
                let is_usual = symbol == Symbol::Wait && is_before_call;
                steps.push((
                    Event::Omitted(id),
                    next,
                    if is_usual { DECISION_COST } else { OMISSION_COST },
                ));
            }
        }
    }
    for (event, to, more) in steps {
        events.push(event);
        explore(ops, to, cost + more, events, found);
        events.pop();
    }
}
