//! Sorting the drives' motions and choices by the statement that has to explain them.

use super::align::{Event, UNFINISHED_COST};
use super::cut::Symbol;
use super::evidence::{Ends, Evidence, Moment, Motions};
use super::noise::{USUAL_COST, slip_cost};
use super::skeleton::{self, Node};
use super::structure::Proposal;

/// The share of an endless drive within which a person feels that they have shown enough.
const LAST_PART: f32 = 0.3;
const UNREPEATED_COST: f32 = 3.0;

/// What the drives did at one node.
#[derive(Clone, Default)]
pub(super) struct NodeTally {
    /// A leaf's motions.
    pub ends: Ends,
    /// A branch's or a loop's choices, and whether each was for the first way or another turn.
    pub decisions: Vec<(Moment, bool)>,
    /// For each of those, the leaf whose motion came right before, if one did.
    pub after: Vec<Option<usize>>,
    /// How often a loop turned, each time that it ran to its end.
    pub counts: Vec<u32>,
}

pub(super) struct Tally {
    /// By node id.
    pub nodes: Vec<NodeTally>,
    /// Of the slips, and of the places where drives were broken off.
    pub cost: f32,
}

impl Tally {
    pub fn new(evidence: &Evidence<'_>, proposal: &Proposal, drives: &[&Motions]) -> Self {
        let nodes = skeleton::nodes(&proposal.body);
        let mut tally = Self { nodes: vec![NodeTally::default(); nodes.len()], cost: 0.0 };
        for (events, motions) in proposal.alignments.iter().zip(drives) {
            tally.add(evidence, &nodes, events, motions);
        }
        // A loop that nobody drove twice round is a guess, unless it only gives way to someone.
        let endless = nodes.iter().position(|node| matches!(node, Node::Endless(_)));
        if let Some(id) = endless.filter(|id| !nodes[*id..].contains(&&Node::Leaf(Symbol::Wait))) {
            let repeats = |events: &Vec<Event>| {
                let count = |leaf| events.iter().filter(|it| **it == Event::Matched(leaf)).count();
                (id..nodes.len()).map(|leaf| count(leaf).saturating_sub(1)).sum::<usize>()
            };
            if proposal.alignments.iter().all(|events| repeats(events) < 2) {
                tally.cost += UNREPEATED_COST;
            }
        }
        tally
    }

    fn add(
        &mut self,
        evidence: &Evidence<'_>,
        nodes: &[&Node],
        events: &[Event],
        motions: &Motions,
    ) {
        let Some(first) = motions.first() else { return };
        let mut moment = Moment { motion: first.clone(), is_after: false };
        let (mut remaining, mut last_leaf, mut turns) =
            (motions.iter(), None, vec![0; nodes.len()]);
        for (index, event) in events.iter().enumerate() {
            match *event {
                Event::Slipped => {
                    self.cost += remaining.next().map_or(0.0, |it| slip_cost(it.span.length))
                }
                Event::Matched(id) => {
                    let Some(motion) = remaining.next() else { return };
                    let ends = &mut self.nodes[id].ends;
                    let is_cut = events.get(index + 1) == Some(&Event::Stopped);
                    if is_cut { &mut ends.passed } else { &mut ends.stopped }.push(motion.clone());
                    (moment, last_leaf) =
                        (Moment { motion: motion.clone(), is_after: true }, Some(id));
                }
                Event::Omitted(id) => {
                    let Node::Leaf(symbol): &Node = nodes[id] else { continue };
                    let motion = evidence.omitted(*symbol, &moment);
                    self.nodes[id].ends.stopped.push(motion.clone());
                    (moment, last_leaf) = (Moment { motion, is_after: true }, Some(id));
                }
                Event::Decided(id, taken) => {
                    let node = &mut self.nodes[id];
                    node.decisions.push((moment.clone(), taken));
                    node.after.push(last_leaf.take());
                    if taken {
                        turns[id] += 1;
                    } else {
                        node.counts.push(std::mem::take(&mut turns[id]));
                    }
                }
                // A person may stop anywhere in a drive's last part, and that place has to be paid for
                // like any other end.
                Event::Stopped => {
                    let stations: f32 = motions.iter().map(|it| it.span.length + 1.0).sum();
                    self.cost += (LAST_PART * stations).ln().max(USUAL_COST);
                }
                Event::Unfinished => self.cost += UNFINISHED_COST,
            }
        }
    }
}
