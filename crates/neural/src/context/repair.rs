//! The environmental context: each token of a candidate with what was seen when it ran.

use evaps_core::domain::{Percept, Percepts};
use evaps_core::dsl::{Ending, Program, Token};
use evaps_core::example::Observation;
use evaps_core::synthesis::Ablation;
use evaps_core::world::{NodeId, Run, Trials, Verdict};
use rustc_hash::FxHashMap;

use super::examples::FEATURES_PER_NUMBER;
use super::graph::{adjacency, owners};
use super::progress::progress;
use super::{EXAMPLES, Frames, Layout, PROGRESS_FEATURES, Vocabulary, reading, sign};

/// Before the token, after it, and the example's goal.
pub const FRAMES_PER_EXAMPLE: usize = 3;
const FLAGS: usize = 9;
const PERCEPT_SETS: usize = 3;
const CHANGES: usize = 3;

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
    /// `[tokens, EXAMPLES, PROGRESS_FEATURES]`
    pub progress: Vec<f32>,
}

impl RepairContext {
    /// For tokens that the networks know, of which nothing has been seen.
    pub fn blank(layout: &Layout, tokens: &[Token]) -> Self {
        let (vocabulary, places) = (layout.vocabulary(), tokens.len() * EXAMPLES);
        Self {
            tokens: tokens.iter().filter_map(|token| vocabulary.id(*token)).collect(),
            adjacency: adjacency(tokens),
            readings: vec![0.0; places * layout.reading_features()],
            frames: vec![0; places * FRAMES_PER_EXAMPLE],
            progress: vec![0.0; places * PROGRESS_FEATURES],
        }
    }

    pub fn ablate(&mut self, keep: Ablation) {
        if !keep.pictures {
            self.frames.fill(0);
        }
        if !keep.readings {
            self.readings.fill(0.0);
            self.progress.fill(0.0);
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
enum FrameSource {
    Node(NodeId),
    Goal(usize),
}

impl FrameSource {
    fn observation<'a>(self, trials: &'a Trials<'_>) -> &'a Observation {
        match self {
            Self::Node(node) => &trials.node(node).observation,
            Self::Goal(example) => trials.examples()[example].last(),
        }
    }
}

/// Builds the contexts of one task, and collects their distinct frames.
pub struct ContextBuilder {
    layout: Layout,
    vocabulary: Vocabulary,
    frames: Frames,
    numbers: FxHashMap<FrameSource, usize>,
    /// The features of three sets of percepts and of the changes between them, which most tokens
    /// share with others. A trial may fill in a start, so they last only until the next.
    surroundings: FxHashMap<[NodeId; 3], Vec<f32>>,
    known_nodes: usize,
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
        let (frames, numbers, surroundings, known_nodes) = Default::default();
        Self { layout, vocabulary, frames, numbers, surroundings, known_nodes }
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
        if std::mem::replace(&mut self.known_nodes, trials.nodes().len()) != trials.nodes().len() {
            self.surroundings.clear();
        }
        let runs: Vec<_> = (group.iter().cycle().take(EXAMPLES))
            .map(|&example| {
                let run = trials.recall(&code, example);
                let pending = run.trace.visits.last().filter(|_| run.verdict == Verdict::Unknown);
                let progress = progress(&tokens, &owners, pending.map(|visit| visit.token));
                (example, spans(&run, &owners), progress, run)
            })
            .collect();
        let places = tokens.len() * EXAMPLES;
        let mut context = RepairContext {
            tokens: ids,
            adjacency: adjacency(&tokens),
            readings: Vec::with_capacity(places * self.layout.reading_features()),
            frames: Vec::with_capacity(places * FRAMES_PER_EXAMPLE),
            progress: Vec::with_capacity(places * PROGRESS_FEATURES),
        };
        for (index, token) in tokens.iter().enumerate() {
            for (example, spans, progress, run) in &runs {
                let span = spans[index];
                let nodes =
                    [span.before, span.after, run.nodes.len() - 1].map(|step| run.nodes[step]);
                let goal_percepts = trials.examples()[*example].last_percepts();
                context.readings.extend(flags(run, span, *token, goal_percepts));
                context.readings.extend_from_slice(self.surroundings(trials, nodes));
                let frames = [
                    FrameSource::Node(nodes[0]),
                    FrameSource::Node(nodes[1]),
                    FrameSource::Goal(*example),
                ];
                context.frames.extend(frames.map(|source| self.frame(trials, source)));
                context.progress.extend(progress[index]);
            }
        }
        Some(context)
    }

    fn frame(&mut self, trials: &Trials<'_>, source: FrameSource) -> i64 {
        let number = self.numbers.entry(source).or_default();
        // A start's pictures may come later, with its first reset.
        if *number == 0 {
            *number = self.frames.push(source.observation(trials));
        }
        *number as i64
    }

    /// Of the nodes before a token, after it, and at the end of what is known of its run.
    fn surroundings(&mut self, trials: &Trials<'_>, nodes: [NodeId; 3]) -> &[f32] {
        self.surroundings.entry(nodes).or_insert_with(|| {
            let [before, after, end] = nodes.map(|node| &trials.node(node).observation);
            let example = &trials.examples()[trials.node(nodes[0]).example];
            let mut features = Vec::with_capacity(self.layout.reading_features());
            let sets: [Option<Percepts>; PERCEPT_SETS] =
                [Some(before.percepts), Some(after.percepts), example.last_percepts()];
            for set in sets {
                let percepts = (0..self.layout.percepts as u8).map(Percept);
                features.extend(percepts.map(|percept| reading(set, percept)));
            }
            let goal = example.last();
            let changes: [_; CHANGES] = [(before, after), (before, goal), (end, goal)];
            for (from, to) in changes {
                let change = trials.domain().change(&from.state, &to.state);
                features.extend(self.layout.change_features(&change));
            }
            features
        })
    }
}

fn flags(run: &Run, span: Span, token: Token, goal: Option<Percepts>) -> [f32; FLAGS] {
    [
        sign(span.visits > 0),
        (span.visits as f32 / 4.0).min(4.0),
        span.first_held.map_or(0.0, sign),
        if let Token::Percept(percept) = token { reading(goal, percept) } else { 0.0 },
        f32::from(run.verdict == Verdict::Fits),
        f32::from(run.verdict == Verdict::Fails),
        f32::from(run.verdict == Verdict::Unknown),
        f32::from(run.trace.ending == Some(Ending::Overran)),
        (run.trace.actions.len() as f32 / 4.0).min(4.0),
    ]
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
