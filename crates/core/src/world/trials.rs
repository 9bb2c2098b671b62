//! Everything known about one task's examples: a tree of the action sequences tried in each.

use std::convert::Infallible;

use smallvec::SmallVec;

use super::{Episode, Pictures, World};
use crate::domain::{Action, Domain};
use crate::dsl::{Code, Ending, Trace};
use crate::error::{Error, Result};
use crate::example::{Example, Observation, Outcome};

/// Past this many tried steps a task stops as if its budget were spent.
const MAX_TRIED_STEPS: usize = 200_000;
/// Past this many bytes of pictures, trials go on without them.
const MAX_PICTURE_BYTES: usize = 64 << 20;

/// A node of [`Trials`]. Example `n` starts at `NodeId(n)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub usize);

/// What was seen after a sequence of actions in one example.
#[derive(Debug)]
pub struct Node {
    pub observation: Observation,
    pub parent: Option<(NodeId, Action)>,
    pub example: usize,
    /// Whether a program that stops here fits the example.
    pub at_goal: bool,
    children: SmallVec<[(Action, NodeId); 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Fits,
    Fails,
    /// The program leaves what has been tried.
    Unknown,
}

/// Why a trial was broken off.
#[derive(Debug, PartialEq)]
pub enum Interrupt {
    /// An ordinary end of a search, which still has its result.
    Limit(Limit),
    Error(Error),
}

impl From<Limit> for Interrupt {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<Error> for Interrupt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Budget,
    Deadline,
    NoWorld,
}

/// A program's path through one example, as far as it is known.
#[derive(Clone, Debug)]
pub struct Run {
    pub trace: Trace,
    /// The start, and the node after each action.
    pub nodes: Vec<NodeId>,
    pub verdict: Verdict,
}

/// The cache of trials. It meters the world: a step costs only the first time, or when it has to
/// be repeated after a reset.
pub struct Trials<'a> {
    domain: &'a Domain,
    examples: &'a [Example],
    world: Option<&'a mut dyn World>,
    pictures: Pictures,
    expired: &'a dyn Fn() -> bool,
    nodes: Vec<Node>,
    recorded_nodes: usize,
    /// Where the world's episode stands.
    position: Option<NodeId>,
    budget: u64,
    spent: u64,
    picture_bytes: usize,
}

impl<'a> Trials<'a> {
    /// Knows the starts and the demonstrations, and has no world.
    pub fn new(domain: &'a Domain, examples: &'a [Example], expired: &'a dyn Fn() -> bool) -> Self {
        let mut trials = Self {
            domain,
            examples,
            world: None,
            pictures: Pictures::None,
            expired,
            nodes: Vec::new(),
            recorded_nodes: 0,
            position: None,
            budget: 0,
            spent: 0,
            picture_bytes: 0,
        };
        for (index, example) in examples.iter().enumerate() {
            trials.add(index, None, example.first().clone());
        }
        for (index, example) in examples.iter().enumerate() {
            let Some(demonstration) = example.as_demonstration() else { continue };
            let mut node = NodeId(index);
            for (step, (_, action)) in demonstration.steps.iter().enumerate() {
                node = trials.add(
                    index,
                    Some((node, *action)),
                    demonstration.observation(step + 1).clone(),
                );
            }
            trials.nodes[node.0].at_goal = true;
        }
        trials.recorded_nodes = trials.nodes.len();
        trials
    }

    /// Lets trials take up to `budget` actions in `world`.
    #[must_use]
    pub fn in_world(self, world: &'a mut dyn World, budget: u64, pictures: Pictures) -> Self {
        Self { world: Some(world), budget, pictures, ..self }
    }

    pub fn domain(&self) -> &'a Domain {
        self.domain
    }

    pub fn examples(&self) -> &'a [Example] {
        self.examples
    }

    /// In the order in which they became known.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }

    pub fn child(&self, id: NodeId, action: Action) -> Option<NodeId> {
        self.node(id).children.iter().find(|(taken, _)| *taken == action).map(|(_, child)| *child)
    }

    /// The world actions taken so far.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub fn is_expired(&self) -> bool {
        (self.expired)()
    }

    /// Whether what one program met in this example holds for another that acts alike.
    pub fn repeats_itself(&self, example: usize) -> bool {
        self.examples[example].as_demonstration().is_some()
            || self.world.as_ref().is_none_or(|world| world.is_deterministic())
    }

    /// The most actions that a run may take in this example.
    pub fn max_actions(&self, example: usize) -> usize {
        let demonstration = self.examples[example].as_demonstration();
        demonstration.map_or(self.domain.max_actions, |demonstration| demonstration.steps.len())
    }

    /// What is known of a program on an example, at no cost.
    pub fn verdict(&self, code: &Code, example: usize) -> Verdict {
        let (mut machine, mut node) = (code.start(self.max_actions(example)), NodeId(example));
        loop {
            match machine.advance(self.node(node).observation.percepts, |_| {}) {
                Err(ending) => return self.judge(node, Some(ending)),
                Ok(action) => match self.child(node, action) {
                    Some(child) => node = child,
                    None => return self.judge(node, None),
                },
            }
        }
    }

    /// As [`Self::verdict`], with the path there.
    pub fn recall(&self, code: &Code, example: usize) -> Run {
        let (mut node, mut nodes) = (NodeId(example), vec![NodeId(example)]);
        let start = self.node(node).observation.percepts;
        let Ok(trace) = code.run(start, self.max_actions(example), |action| {
            Ok::<_, Infallible>(self.child(node, action).map(|child| {
                node = child;
                nodes.push(child);
                self.node(child).observation.percepts
            }))
        });
        Run { verdict: self.judge(node, trace.ending), trace, nodes }
    }

    /// The observations of a run.
    pub fn episode(&self, run: Run) -> Episode {
        let observations =
            run.nodes.iter().map(|node| self.node(*node).observation.clone()).collect();
        Episode { trace: run.trace, observations }
    }

    /// The actions that it takes to bring the world back to `node`.
    pub fn cost_to_reach(&self, node: NodeId) -> usize {
        self.path_to(node).1.len()
    }

    /// Runs a program on an example, using the world where the cache ends. After each new step
    /// `go_on` may give up, which leaves the verdict unknown.
    pub fn attempt(
        &mut self,
        code: &Code,
        example: usize,
        mut go_on: impl FnMut(&Self) -> bool,
    ) -> Result<Verdict, Interrupt> {
        let (mut machine, mut node) = (code.start(self.max_actions(example)), NodeId(example));
        if self.examples[example].as_demonstration().is_some() {
            return Ok(self.verdict(code, example));
        }
        if !self.repeats_itself(example) {
            self.position = None;
        }
        let mut stepped = false;
        loop {
            let action = match machine.advance(self.node(node).observation.percepts, |_| {}) {
                Ok(action) => action,
                Err(ending) => return Ok(self.judge(node, Some(ending))),
            };
            if let Some(child) = self.child(node, action).filter(|_| self.repeats_itself(example)) {
                node = child;
                continue;
            }
            if stepped && !go_on(self) {
                return Ok(Verdict::Unknown);
            }
            (node, stepped) = (self.extend(node, action)?, true);
        }
    }

    fn judge(&self, node: NodeId, ending: Option<Ending>) -> Verdict {
        let node = self.node(node);
        match ending {
            Some(Ending::Finished) if node.at_goal => Verdict::Fits,
            None if self.examples[node.example].as_demonstration().is_none() => Verdict::Unknown,
            _ => Verdict::Fails,
        }
    }

    /// Whether a reset is needed to reach `node`, and the actions to take from there, last first.
    fn path_to(&self, mut node: NodeId) -> (bool, Vec<Action>) {
        let mut actions = Vec::new();
        while Some(node) != self.position {
            let Some((parent, action)) = self.node(node).parent else { return (true, actions) };
            actions.push(action);
            node = parent;
        }
        (false, actions)
    }

    fn extend(&mut self, node: NodeId, action: Action) -> Result<NodeId, Interrupt> {
        let example = self.node(node).example;
        let (needs_reset, replay) = self.path_to(node);
        let is_full = self.nodes.len() - self.recorded_nodes >= MAX_TRIED_STEPS;
        let pictures =
            if self.picture_bytes < MAX_PICTURE_BYTES { self.pictures } else { Pictures::None };
        let (Some(world), Example::Outcome(outcome)) = (&mut self.world, &self.examples[example])
        else {
            return Err(Limit::NoWorld.into());
        };
        if is_full || self.spent + replay.len() as u64 >= self.budget {
            return Err(Limit::Budget.into());
        }
        if (self.expired)() {
            return Err(Limit::Deadline.into());
        }
        self.position = None;
        if needs_reset {
            let start = &mut self.nodes[example];
            let seen = world.reset(
                &outcome.scene,
                if start.children.is_empty() { pictures } else { Pictures::None },
            )?;
            check_start(self.domain, outcome, &seen)
                .map_err(|error| error.at(format_args!("examples[{example}]")))?;
            fill_gaps(&mut start.observation, seen);
            start.at_goal = outcome.is_reached_by(&start.observation, self.domain);
        }
        for repeated in replay.into_iter().rev() {
            world.step(repeated, Pictures::None)?;
            self.spent += 1;
            if (self.expired)() {
                return Err(Limit::Deadline.into());
            }
        }
        let seen = world.step(action, pictures)?;
        self.spent += 1;
        self.picture_bytes += picture_bytes(&seen);
        self.position = Some(self.add(example, Some((node, action)), seen));
        Ok(NodeId(self.nodes.len() - 1))
    }

    fn add(
        &mut self,
        example: usize,
        parent: Option<(NodeId, Action)>,
        observation: Observation,
    ) -> NodeId {
        let id = NodeId(self.nodes.len());
        if let Some((parent, action)) = parent {
            // In a world that does not repeat itself, the latest trial stands for the action.
            let children = &mut self.nodes[parent.0].children;
            children.retain(|(taken, _)| *taken != action);
            children.push((action, id));
        }
        let at_goal = match &self.examples[example] {
            Example::Outcome(outcome) => outcome.is_reached_by(&observation, self.domain),
            Example::Demonstration(_) => false,
        };
        self.nodes.push(Node { observation, parent, example, at_goal, children: SmallVec::new() });
        id
    }
}

fn check_start(domain: &Domain, outcome: &Outcome, seen: &Observation) -> Result<()> {
    let disagreement =
        if let Some(number) = domain.mismatches(&outcome.start.state, &seen.state).next() {
            let found = if number.found.is_nan() {
                "not reported".to_owned()
            } else {
                number.found.to_string()
            };
            format!("{:?} is {found}, where `start` has {}", number.name, number.wanted)
        } else if seen.percepts != outcome.start.percepts {
            let [found, wanted] =
                [seen, &outcome.start].map(|side| domain.percept_names(side.percepts));
            format!("the percepts are {found:?}, where `start` has {wanted:?}")
        } else if let Some(number) =
            domain.mismatches(&outcome.goal.state, &seen.state).find(|number| number.found.is_nan())
        {
            format!("{:?} is not reported, and the goal needs it", number.name)
        } else {
            return Ok(());
        };
    Err(Error::bad_input(format!(
        "after a reset to this scene {disagreement}; check the scene, and that this is the right world"
    )))
}

fn fill_gaps(start: &mut Observation, seen: Observation) {
    start.state = seen.state;
    start.camera = start.camera.take().or(seen.camera);
    start.depth = start.depth.take().or(seen.depth);
    start.map = start.map.take().or(seen.map);
}

fn picture_bytes(seen: &Observation) -> usize {
    let frames: usize = seen.camera.iter().chain(&seen.map).map(|frame| frame.rgb().len()).sum();
    frames + seen.depth.as_ref().map_or(0, |depth| size_of_val(depth.metres()))
}
