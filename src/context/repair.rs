//! The environmental context: each token of a candidate with what was seen when it ran.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::examples::FEATURES_PER_NUMBER;
use super::graph::{adjacency, owners};
use super::{EXAMPLES, Frames, Layout, Vocabulary, reading, sign};
use crate::domain::{Percept, Percepts};
use crate::dsl::{Ending, Program, Token};
use crate::world::{NodeId, Run, Trials, Verdict};

/// Before the token, after it, and the example's goal.
pub const FRAMES_PER_EXAMPLE: usize = 3;
const FLAGS: usize = 9;
const PERCEPT_SETS: usize = 3;
const CHANGES: usize = 3;

/// Which inputs of the repair network are left in. The default is all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ablation {
    /// The depth and map pictures.
    pub pictures: bool,
    /// The percepts, states and verdicts met while the candidate ran.
    pub readings: bool,
    /// The edges of the program graph.
    pub alignment: bool,
}

impl Default for Ablation {
    fn default() -> Self {
        Self { pictures: true, readings: true, alignment: true }
    }
}

/// The repair network's input for one candidate.
#[derive(Clone, Debug)]
pub struct RepairContext {
    /// `[tokens]`
    pub tokens: Vec<i64>,
    /// `[tokens, tokens]`
    pub adjacency: Vec<f32>,
    /// `[tokens, EXAMPLES, reading_features]`
    pub readings: Vec<f32>,
    /// `[tokens, EXAMPLES, FRAMES_PER_EXAMPLE]`, numbers in the builder's [`Frames`].
    pub frames: Vec<i64>,
}

impl RepairContext {
    pub fn ablate(&mut self, keep: Ablation) {
        if !keep.pictures {
            self.frames.fill(0);
        }
        if !keep.readings {
            self.readings.fill(0.0);
        }
        if !keep.alignment {
            self.adjacency.fill(0.0);
            self.adjacency.iter_mut().step_by(self.tokens.len() + 1).for_each(|edge| *edge = 1.0);
        }
    }
}

impl Layout {
    pub fn reading_features(&self) -> usize {
        FLAGS + PERCEPT_SETS * self.percepts + CHANGES * FEATURES_PER_NUMBER * self.scales.len()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Node(NodeId),
    Goal(usize),
}

/// Builds the contexts of one task, and collects their distinct frames.
pub struct ContextBuilder {
    layout: Layout,
    vocabulary: Vocabulary,
    frames: Frames,
    numbers: FxHashMap<Source, usize>,
}

/// When a token ran in one example.
#[derive(Clone, Copy, Default)]
struct Span {
    before: usize,
    after: usize,
    visits: usize,
    first_held: Option<bool>,
}

impl ContextBuilder {
    pub fn new(layout: &Layout) -> Self {
        let (vocabulary, layout) = (layout.vocabulary(), layout.clone());
        Self { layout, vocabulary, frames: Frames::default(), numbers: FxHashMap::default() }
    }

    /// Only ever grows, so frame numbers stay valid.
    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    /// The context of `program` on a group of examples, from what the trials know. `None` if the
    /// networks cannot read the program.
    pub fn build(
        &mut self,
        trials: &Trials<'_>,
        group: &[usize],
        program: &Program,
    ) -> Option<RepairContext> {
        let ids =
            self.vocabulary.encode(program).filter(|ids| ids.len() <= self.layout.max_tokens)?;
        let (tokens, code) = (program.tokens(), program.compile());
        let owners = owners(&tokens);
        let runs: Vec<_> = (group.iter().cycle().take(EXAMPLES))
            .map(|&example| {
                let run = trials.recall(&code, example);
                (example, spans(&run, &owners), run)
            })
            .collect();
        let mut context = RepairContext {
            tokens: ids,
            adjacency: adjacency(&tokens),
            readings: Vec::with_capacity(tokens.len() * EXAMPLES * self.layout.reading_features()),
            frames: Vec::new(),
        };
        for (index, token) in tokens.iter().enumerate() {
            for (example, spans, run) in &runs {
                let span = spans[index];
                self.push_readings(&mut context.readings, trials, *example, run, span, *token);
                let [before, after] =
                    [span.before, span.after].map(|step| Source::Node(run.nodes[step]));
                let frames = [before, after, Source::Goal(*example)]
                    .map(|source| self.frame(trials, source));
                context.frames.extend(frames);
            }
        }
        Some(context)
    }

    fn frame(&mut self, trials: &Trials<'_>, source: Source) -> i64 {
        let number = self.numbers.entry(source).or_default();
        // A start's pictures may come later, with its first reset.
        if *number == 0 {
            *number = self.frames.push(match source {
                Source::Node(node) => &trials.node(node).observation,
                Source::Goal(example) => trials.examples()[example].last(),
            });
        }
        *number as i64
    }

    fn push_readings(
        &self,
        out: &mut Vec<f32>,
        trials: &Trials<'_>,
        example: usize,
        run: &Run,
        span: Span,
        token: Token,
    ) {
        let seen = |step: usize| &trials.node(run.nodes[step]).observation;
        let (before, after, end) = (seen(span.before), seen(span.after), seen(run.nodes.len() - 1));
        let example = &trials.examples()[example];
        let own_percept = match token {
            Token::Percept(percept) => reading(example.last_percepts(), percept),
            _ => 0.0,
        };
        let flags: [f32; FLAGS] = [
            sign(span.visits > 0),
            (span.visits as f32 / 4.0).min(4.0),
            span.first_held.map_or(0.0, sign),
            own_percept,
            f32::from(run.verdict == Verdict::Fits),
            f32::from(run.verdict == Verdict::Fails),
            f32::from(run.verdict == Verdict::Unknown),
            f32::from(run.trace.ending == Some(Ending::Overran)),
            (run.trace.actions.len() as f32 / 4.0).min(4.0),
        ];
        out.extend(flags);
        let sets: [Option<Percepts>; PERCEPT_SETS] =
            [Some(before.percepts), Some(after.percepts), example.last_percepts()];
        for set in sets {
            let percepts = (0..self.layout.percepts as u8).map(Percept);
            out.extend(percepts.map(|percept| reading(set, percept)));
        }
        let goal = example.last();
        let changes: [_; CHANGES] = [(before, after), (before, goal), (end, goal)];
        for (from, to) in changes {
            out.extend(
                self.layout.change_features(&trials.domain().change(&from.state, &to.state)),
            );
        }
    }
}

/// A token that did not run takes the moment at which it was passed over.
fn spans(run: &Run, owners: &[usize]) -> Vec<Span> {
    let last = run.nodes.len() - 1;
    let mut statements = vec![Span::default(); owners.len()];
    for visit in &run.trace.visits {
        let span = &mut statements[visit.token];
        if span.visits == 0 {
            (span.before, span.first_held) = (visit.step, visit.held);
        }
        span.after = (visit.step + usize::from(visit.held.is_none())).min(last);
        span.visits += 1;
    }
    let mut reached = 0;
    let spans = owners.iter().map(|owner| {
        let span = statements[*owner];
        reached = reached.max(span.after);
        if span.visits > 0 { span } else { Span { before: reached, after: reached, ..span } }
    });
    spans.collect()
}
