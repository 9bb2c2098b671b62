//! Giving a skeleton its amounts, conditions and counts, and the whole its cost.

use super::choice::Choice;
use super::cut::Symbol;
use super::evidence::{Ends, Evidence, Motions};
use super::skeleton::{self, Body, Node};
use super::structure::Proposal;
use super::tally::{NodeTally, Tally};
use super::trigger::Trigger;

/// In nats: a loop's count beside its logarithm, a drive with another count, a loop that nothing
/// ends, two ends that race, and a leaf's using the end of another.
const COUNT_COST: f32 = 1.0;
const MISCOUNT_COST: f32 = 8.0;
const ENDLESS_COST: f32 = 2.0;
const RACE_COST: f32 = 0.5;
const SHARING_COST: f32 = 1.0;
/// Sharing is tried between pairs of leaves, so only in a skeleton of this many statements.
const MAX_SHARING: usize = 12;

/// What a node of the skeleton turned out to be.
#[derive(Clone, Copy, Debug)]
pub(super) enum Part {
    /// A call, or an endless loop.
    Plain,
    /// A leaf of so many metres, degrees or seconds.
    Amount(f32),
    /// A leaf that a condition ends.
    Until(Trigger),
    /// A turn that ends facing one of the catalogue's things, or a choice of two such turns.
    Facing(usize),
    /// A leaf that either of the race's conditions ends, at the node with this id.
    Racing(usize),
    Count(u32),
    Choice(Choice),
    /// A decision that goes by which condition ended the motion before it: against the first way
    /// or another turn, and for it.
    Race([Trigger; 2]),
}

pub(super) struct Fitted {
    pub body: Body,
    /// By node id.
    pub parts: Vec<Part>,
    pub tally: Tally,
    pub cost: f32,
}

impl Fitted {
    /// `None` if some choice has no condition at all to go by, or the program begins by idling.
    pub fn new(
        evidence: &Evidence<'_>,
        proposal: Proposal,
        drives: &[&Motions],
        may_race: bool,
    ) -> Option<Self> {
        let tally = Tally::new(evidence, &proposal, drives);
        let nodes = skeleton::nodes(&proposal.body);
        let alone =
            nodes.iter().zip(&tally.nodes).map(|(node, tally)| fit_node(evidence, node, tally));
        let parts = alone.collect::<Option<_>>()?;
        let mut fitter = Fitter { evidence, nodes, tally: &tally.nodes, parts };
        for id in (0..tally.nodes.len()).filter(|_| may_race) {
            fitter.try_either_turn(id);
            fitter.try_race(id);
        }
        if tally.nodes.len() <= MAX_SHARING {
            fitter.share_ends();
        }
        let (costs, parts): (Vec<f32>, Vec<Part>) = fitter.parts.into_iter().unzip();
        // Time passes before any drive begins, and that teaches nothing.
        let idles = |((node, tally), part): ((&&Node, &NodeTally), &Part)| {
            matches!((node, part), (Node::Leaf(Symbol::Wait), Part::Amount(_)))
                && tally
                    .ends
                    .stopped
                    .iter()
                    .all(|it| it.span.ticks.start == 0 || it.span.length == 0.0)
        };
        if fitter.nodes.iter().zip(&tally.nodes).zip(&parts).any(idles) {
            return None;
        }
        let cost = skeleton::cost(&proposal.body) + tally.cost + costs.iter().sum::<f32>();
        Some(Self { body: proposal.body, parts, tally, cost })
    }
}

fn fit_node(evidence: &Evidence<'_>, node: &Node, tally: &NodeTally) -> Option<(f32, Part)> {
    let choice = |first_turn| {
        evidence.choice(&tally.decisions, first_turn).map(|it| (it.cost, Part::Choice(it)))
    };
    match node {
        Node::Leaf(Symbol::Call(_)) => Some((0.0, Part::Plain)),
        Node::Leaf(symbol) => Some(fit_end(evidence, *symbol, &tally.ends)),
        Node::Endless(_) => Some((ENDLESS_COST, Part::Plain)),
        Node::Branch(first, second) => choice(match first[0] {
            Node::Leaf(Symbol::Move(turn))
                if first.first() == skeleton::mirrored(second).first() =>
            {
                Some(turn).filter(|it| it.is_turn())
            }
            _ => None,
        }),
        Node::Loop(_) => {
            let counted = tally.counts.iter().filter(|count| **count >= 2).map(|count| {
                let others = tally.counts.iter().filter(|other| *other != count).count();
                (
                    COUNT_COST + (*count as f32).ln() + MISCOUNT_COST * others as f32,
                    Part::Count(*count),
                )
            });
            counted.chain(choice(None)).min_by(|one, other| one.0.total_cmp(&other.0))
        }
    }
}

fn fit_end(evidence: &Evidence<'_>, symbol: Symbol, ends: &Ends) -> (f32, Part) {
    let amount = evidence.amount(symbol, ends);
    // One motion cannot show that its end follows the surroundings.
    let trigger = (ends.stopped.len() >= 2).then(|| evidence.trigger(symbol, ends, None)).flatten();
    let facing = trigger.filter(|_| symbol.is_turn()).and_then(|_| evidence.facing(ends));
    let rivals = [
        trigger.map(|trigger| (trigger.cost, Part::Until(trigger))),
        facing.map(|(cost, thing)| (cost, Part::Facing(thing))),
    ];
    let fixed = (amount.cost, Part::Amount(amount.value));
    rivals
        .into_iter()
        .flatten()
        .fold(fixed, |best, other| if other.0 < best.0 { other } else { best })
}

struct Fitter<'a> {
    evidence: &'a Evidence<'a>,
    nodes: Vec<&'a Node>,
    tally: &'a [NodeTally],
    /// Each with its cost.
    parts: Vec<(f32, Part)>,
}

impl Fitter<'_> {
    fn symbol(&self, id: usize) -> Option<Symbol> {
        if let Node::Leaf(symbol @ (Symbol::Move(_) | Symbol::Wait)) = self.nodes[id] {
            Some(*symbol)
        } else {
            None
        }
    }

    /// People turn to a thing whichever way is shorter, and that is one statement with no choice.
    fn try_either_turn(&mut self, id: usize) -> Option<()> {
        self.nodes[id].is_either_turn().then_some(())?;
        let turns = self.tally[id + 1].ends.joined(&self.tally[id + 2].ends);
        let (cost, thing) = self.evidence.facing(&turns)?;
        let cost = cost + turns.stopped.len() as f32 * 2_f32.ln() - 2.0 * skeleton::STATEMENT_COST;
        let parts = &mut self.parts[id..=id + 2];
        if cost < parts.iter().map(|part| part.0).sum() {
            parts.fill((0.0, Part::Facing(thing)));
            parts[0].0 = cost;
        }
        Some(())
    }

    /// A motion that one condition ended shows that the other had not fired.
    fn try_race(&mut self, id: usize) -> Option<()> {
        let tally =
            Some(&self.tally[id]).filter(|_| !matches!(self.parts[id].1, Part::Facing(_)))?;
        let mut leaves: Vec<usize> = tally.after.iter().copied().collect::<Option<_>>()?;
        leaves.sort_unstable();
        leaves.dedup();
        let symbol = self.symbol(*leaves.first()?).filter(|symbol| *symbol != Symbol::Wait)?;
        let is_free = |leaf: &usize| {
            self.symbol(*leaf) == Some(symbol) && !matches!(self.parts[*leaf].1, Part::Racing(_))
        };
        leaves.iter().all(is_free).then_some(())?;
        let cut_short: Motions =
            leaves.iter().flat_map(|leaf| self.tally[*leaf].ends.passed.clone()).collect();
        let taking = |way: bool| {
            tally.decisions.iter().filter(move |it| it.1 == way).map(|it| it.0.motion.clone())
        };
        let trigger = |way: bool| {
            let ends = Ends {
                stopped: taking(way).collect(),
                passed: taking(!way).chain(cut_short.clone()).collect(),
            };
            self.evidence.trigger(symbol, &ends, None).filter(|_| !ends.stopped.is_empty())
        };
        let triggers = [trigger(false)?, trigger(true)?];
        // Two rules that watch the same place would part the motions by chance alone.
        let watched = |it: Trigger| {
            (self.evidence.catalogue.signals[it.rule.signal].bearing(), it.rule.is_below)
        };
        let [one, other] = triggers.map(watched);
        (one != other || one.0.is_none()).then_some(())?;
        let cost = RACE_COST + triggers[0].cost + triggers[1].cost;
        if cost < self.parts[id].0 + leaves.iter().map(|leaf| self.parts[*leaf].0).sum::<f32>() {
            self.parts[id] = (cost, Part::Race(triggers));
            leaves.iter().for_each(|leaf| self.parts[*leaf] = (0.0, Part::Racing(id)));
        }
        Some(())
    }

    /// Lets leaves of one kind have the same end, where that explains them at a lower cost.
    fn share_ends(&mut self) {
        let mut groups: Vec<(Symbol, Vec<usize>, Ends)> = Vec::new();
        for id in 0..self.nodes.len() {
            let is_bound = matches!(self.parts[id].1, Part::Racing(_) | Part::Facing(_));
            let Some(symbol) = self.symbol(id).filter(|_| !is_bound) else { continue };
            let own = &self.tally[id].ends;
            let shared = groups.iter_mut().filter(|group| group.0 == symbol).find_map(|group| {
                let ends = group.2.joined(own);
                let (cost, part) = fit_end(self.evidence, symbol, &ends);
                let apart = self.parts[group.1[0]].0 + self.parts[id].0;
                (cost + SHARING_COST < apart).then_some((group, ends, cost, part))
            });
            let Some((group, ends, cost, part)) = shared else {
                groups.push((symbol, vec![id], own.clone()));
                continue;
            };
            group.1.push(id);
            group.2 = ends;
            group.1.iter().for_each(|leaf| self.parts[*leaf].1 = part);
            (self.parts[group.1[0]].0, self.parts[id].0) = (cost, SHARING_COST);
        }
    }
}
