//! Proposing skeletons for the drives' strings of motions, by a best-first local search.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::align::{Automaton, Event, Token};
use super::cut::Symbol;
use super::skeleton::{self, Body, Node};

/// How many skeletons are edited, how many drives start the search, and how many judge it.
const EXPANSIONS: usize = 14;
const SEEDS: usize = 6;
const JUDGES: usize = 12;
/// How many skeletons past those that are fitted may still hold a plainer endless one.
const LOOKED_THROUGH: usize = 60;
/// A skeleton of more statements is only folded: it has too many neighbours, and is a transcript.
const MAX_EDITED: usize = 14;
/// A skeleton that trails the best by this many nats, and this many for each motion, cannot win.
const TRAILING: (f32, f32) = (10.0, 0.25);

/// A skeleton, and each drive's way through it.
pub(super) struct Proposal {
    pub body: Body,
    pub alignments: Vec<Vec<Event>>,
}

/// About `count` skeletons of which the drives use every part, the most promising first.
pub(super) fn propose(
    drives: &[Vec<Token>],
    count: usize,
    may_be_endless: bool,
    expired: &dyn Fn() -> bool,
) -> Vec<Proposal> {
    let alphabet = BTreeSet::from_iter(drives.iter().flatten().map(|(symbol, _)| *symbol));
    let alphabet: Vec<Symbol> = alphabet.into_iter().collect();
    let judges: Vec<&Vec<Token>> =
        drives.iter().step_by(drives.len().div_ceil(JUDGES).max(1)).collect();
    let weight = drives.len() as f32 / judges.len() as f32;
    let (mut seen, mut open, mut closed) = (FxHashSet::default(), Vec::new(), Vec::new());
    let pairs = drives.iter().flat_map(|tokens| tokens.windows(2).map(|two| [two[0].0, two[1].0]));
    let pairs = BTreeSet::from_iter(pairs);
    let is_sound = |body: &Body| {
        skeleton::is_canonical(body, may_be_endless)
            && !skeleton::has_joined(body, &|pair| pairs.contains(&pair))
    };
    let mut pending = seeds(drives);
    for _ in 0..=EXPANSIONS {
        for body in pending.drain(..) {
            if is_sound(&body) && seen.insert(body.clone()) {
                let automaton = Automaton::new(&body);
                let fit: f32 = judges.iter().map(|tokens| automaton.cost(tokens)).sum();
                open.push((skeleton::cost(&body) + weight * fit, body));
            }
        }
        open.sort_by(|one: &(f32, Body), other| other.0.total_cmp(&one.0));
        let Some((cost, body)) = open.pop() else { break };
        if !expired() {
            pending = match skeleton::size(&body) {
                0..=MAX_EDITED => skeleton::edits(&body, &alphabet),
                _ => skeleton::foldings(&body),
            };
        }
        closed.push((cost, body));
    }
    closed.extend(open);
    closed.sort_by(|one, other| one.0.total_cmp(&other.0));
    let motions = drives.iter().map(Vec::len).sum::<usize>() as f32;
    let shown = closed.into_iter().filter_map(|(cost, body)| {
        let automaton = Automaton::new(&body);
        let alignments = drives.iter().map(|tokens| automaton.events(tokens)).collect();
        Some((cost, Proposal { body, alignments })).filter(|(_, proposal)| proposal.is_shown())
    });
    let mut best = None;
    let close = shown.take_while(|(cost, _)| {
        *cost <= *best.get_or_insert(*cost) + TRAILING.0 + TRAILING.1 * motions
    });
    let mut close = close.map(|(_, proposal)| proposal);
    let mut chosen: Vec<Proposal> = close.by_ref().take(count).collect();
    // Choices look cheap until they are fitted, so tangles of them can crowd out a plain loop.
    let sizes = chosen
        .iter()
        .filter(|it| skeleton::is_endless(&it.body))
        .map(|it| skeleton::size(&it.body));
    let mut smallest = sizes.min().unwrap_or(usize::MAX);
    chosen.extend(close.take(LOOKED_THROUGH).filter(|Proposal { body, .. }| {
        let is_plainer = skeleton::is_endless(body) && skeleton::size(body) < smallest;
        smallest = if is_plainer { skeleton::size(body) } else { smallest };
        is_plainer
    }));
    chosen
}

/// The drives as they are, two of them joined by a branch, and their beginnings as endless loops.
fn seeds(drives: &[Vec<Token>]) -> Vec<Body> {
    let mut strings: Vec<Body> = Vec::new();
    for tokens in drives {
        let string = tokens.iter().map(|(symbol, _)| Node::Leaf(*symbol)).collect();
        if strings.len() < SEEDS && !strings.contains(&string) {
            strings.push(string);
        }
    }
    let mut seeds = strings.clone();
    for (index, string) in strings.iter().enumerate() {
        seeds.extend(skeleton::foldings(string));
        seeds.extend(skeleton::rolled_up(string));
        seeds.extend(strings[..index].iter().map(|other| skeleton::either(string, other)));
        for beginning in (2..string.len().min(9)).map(|end| &string[..end]) {
            seeds.push(vec![Node::Endless(beginning.to_vec())]);
            // The search would reach this only through a loop that fits badly.
            let (last, before) =
                (&beginning[beginning.len() - 1..], &beginning[..beginning.len() - 1]);
            let either_way = [before, &skeleton::either(last, &skeleton::mirrored(last))].concat();
            let is_turn = matches!(last, [Node::Leaf(symbol)] if symbol.is_turn());
            seeds.extend(is_turn.then(|| vec![Node::Endless(either_way)]));
        }
    }
    seeds
}

impl Proposal {
    /// Whether each leaf was driven, each branch taken both ways, and each loop driven round.
    fn is_shown(&self) -> bool {
        let has = |event: Event| self.alignments.iter().any(|events| events.contains(&event));
        skeleton::nodes(&self.body).into_iter().enumerate().all(|(id, node)| match node {
            Node::Leaf(_) => has(Event::Matched(id)),
            Node::Branch(..) => has(Event::Decided(id, true)) && has(Event::Decided(id, false)),
            Node::Loop(body) | Node::Endless(body) => self.alignments.iter().any(|events| {
                let count = |leaf| events.iter().filter(|it| **it == Event::Matched(leaf)).count();
                (id + 1..=id + skeleton::size(body)).any(|leaf| count(leaf) >= 2)
            }),
        })
    }
}
