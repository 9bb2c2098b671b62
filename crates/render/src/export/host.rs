//! The leaves of a skill's tree, which differ from host to host.

use evaps_core::domain::Action;
use evaps_core::skill::{Comparison, Distance, Motion, Skill, Strictness, Test};

use super::xml::{self, Node, real};
use super::{direction_name, guide_parts, speed};

/// A stretch of one motion.
#[derive(Clone, Copy)]
pub(super) struct Leg<'a> {
    pub motion: &'a Motion,
    /// Metres or degrees.
    pub amount: f32,
    /// Whether it ends at its amount, and not earlier on a condition.
    pub is_measured: bool,
    /// For a leg that may be halted and then goes on: a blackboard entry that is free for its use.
    pub entry: Option<&'a str>,
}

pub(super) trait Host {
    /// The node that drives the leg, and the script that must run once before it.
    fn leg(&mut self, leg: Leg<'_>) -> (Option<Node>, Node);

    fn wait(&mut self, seconds: f32) -> Node;

    fn action(&mut self, action: Action) -> Node;

    /// A script's expression for a definition or a percept. It adds to `readings` the nodes that
    /// must succeed first, and that fail where a sensor has no reading.
    fn leaf(&mut self, test: &Test, strictness: Strictness, readings: &mut Vec<Node>) -> String;

    /// An ID for the tree that no node has.
    fn tree_id(&self, name: &str) -> String;

    fn supplied(self) -> Supplied;
}

/// A node that the tree's user writes.
pub(super) struct Model {
    pub id: &'static str,
    pub duty: &'static str,
    /// Each port's tag, name, type and meaning.
    pub ports: &'static [[&'static str; 4]],
}

pub(super) const MOVE: Model = Model {
    id: "EvapsMove",
    duty: "drives or turns by an amount; it may steer along a wall, or be halted and go on",
    ports: &[
        ["input_port", "direction", "std::string", "forward, backward, left or right"],
        ["input_port", "amount", "double", "Metres, or degrees of a turn. Read at the start."],
        ["input_port", "speed", "double", "Metres or degrees a second"],
        ["input_port", "along", "std::string", "If given: left wall, right wall or middle"],
        ["input_port", "wall_distance", "double", "Metres. If not given, as at the start."],
        ["output_port", "remaining", "double", "What is left of the amount. Set it when halted."],
    ],
};
const WAIT: Model = Model {
    id: "EvapsWait",
    duty: "stands still",
    ports: &[["input_port", "seconds", "double", "On the clock of the robot"]],
};
const DISTANCE: Model = Model {
    id: "EvapsDistance",
    duty: "measures a sector at once, and fails if it has no fresh reading",
    ports: &[
        ["input_port", "sensor", "std::string", "laser or depth"],
        ["input_port", "statistic", "std::string", "nearest or median"],
        ["input_port", "from", "int", "Degrees anticlockwise from straight ahead"],
        ["input_port", "to", "int", "Degrees. Both ends are included."],
        ["output_port", "metres", "double", "From the centre of the robot, and 20 at most"],
    ],
};

/// The nodes that the user must supply, in the order of their first use.
#[derive(Default)]
pub(super) struct Supplied {
    pub models: Vec<Node>,
    /// Each one's ID and duty.
    pub duties: Vec<(String, String)>,
}

impl Supplied {
    /// A use of `model`.
    pub fn node(&mut self, model: &Model) -> Node {
        let ports = model.ports.iter().map(|[tag, name, type_name, meaning]| {
            Node::new(tag, []).with("name", *name).with("type", *type_name).saying(meaning)
        });
        self.note(Node::new("Action", ports), model.id, model.duty);
        Node::new(model.id, [])
    }

    /// A use of an `Action` or `Condition` that has no ports.
    pub fn named(&mut self, tag: &'static str, id: &str, duty: &str) -> Node {
        self.note(Node::new(tag, []), id, duty);
        Node::new(tag, []).with("ID", id)
    }

    fn note(&mut self, model: Node, id: &str, duty: &str) {
        if self.duties.iter().all(|(known, _)| known != id) {
            self.models.push(model.with("ID", id));
            self.duties.push((id.to_owned(), duty.to_owned()));
        }
    }

    pub fn leg(&mut self, skill: &Skill, leg: Leg<'_>) -> (Option<Node>, Node) {
        let Motion { direction, guide, .. } = *leg.motion;
        let entry = leg.entry.map(|entry| format!("{{{entry}}}"));
        let mut node = (self.node(&MOVE))
            .with("direction", direction_name(direction))
            .with("amount", entry.clone().unwrap_or_else(|| real(leg.amount)))
            .with("speed", real(speed(skill, direction)));
        if let Some((along, metres)) = guide.map(guide_parts) {
            node = node.with("along", along);
            node = metres.into_iter().fold(node, |node, it| node.with("wall_distance", real(it)));
        }
        let begin = leg.entry.map(|entry| xml::script(format!("{entry} := {}", real(leg.amount))));
        (begin, entry.into_iter().fold(node, |node, entry| node.with("remaining", entry)))
    }
}

/// Adds a reading unless it is there already.
pub(super) fn read(readings: &mut Vec<Node>, reading: Node) {
    if !readings.contains(&reading) {
        readings.push(reading);
    }
}

/// A host that has nothing but BehaviorTree.CPP, and so supplies every leaf.
pub(super) struct Plain<'a> {
    skill: &'a Skill,
    /// For the domain's actions and then its percepts, as in a listing's tree.
    ids: Vec<String>,
    distances: Vec<Distance>,
    supplied: Supplied,
}

impl<'a> Plain<'a> {
    const OWN: [&'static str; 3] = [MOVE.id, WAIT.id, DISTANCE.id];

    pub fn new(skill: &'a Skill) -> Self {
        let domain = skill.vocabulary.domain.iter();
        let names = domain.flat_map(|it| it.actions.iter().chain(&*it.percepts));
        let mut ids = xml::identifiers(Self::OWN.into_iter().chain(names.map(String::as_str)));
        let ids = ids.split_off(Self::OWN.len());
        Self { skill, ids, distances: Vec::new(), supplied: Supplied::default() }
    }

    /// The blackboard entry that holds it.
    fn distance(&mut self, distance: Distance, readings: &mut Vec<Node>) -> String {
        let index = self.distances.iter().position(|it| *it == distance).unwrap_or_else(|| {
            self.distances.push(distance);
            self.distances.len() - 1
        });
        let entry = format!("distance_{}", index + 1);
        let reading = (self.supplied.node(&DISTANCE))
            .with("sensor", distance.sensor.name())
            .with("statistic", distance.statistic.name())
            .with("from", distance.sector.from.to_string())
            .with("to", distance.sector.to.to_string())
            .with("metres", format!("{{{entry}}}"));
        read(readings, reading);
        entry
    }

    fn compare(
        &mut self,
        comparison: &Comparison,
        margin: f32,
        readings: &mut Vec<Node>,
    ) -> String {
        match *comparison {
            Comparison::Sees(..) => unreachable!("a skill with things is refused"),
            Comparison::Below(distance, limit) => {
                format!("{} < {}", self.distance(distance, readings), real(limit - margin))
            }
            Comparison::Above(distance, limit) => {
                format!("{} > {}", self.distance(distance, readings), real(limit + margin))
            }
            Comparison::Exceeds(one, other) => {
                let [one, other] = [one, other].map(|it| self.distance(it, readings));
                format!("{one} - {other} > {}", real(margin))
            }
        }
    }
}

impl Host for Plain<'_> {
    fn leg(&mut self, leg: Leg<'_>) -> (Option<Node>, Node) {
        self.supplied.leg(self.skill, leg)
    }

    fn wait(&mut self, seconds: f32) -> Node {
        self.supplied.node(&WAIT).with("seconds", real(seconds))
    }

    fn action(&mut self, action: Action) -> Node {
        self.supplied.named("Action", &self.ids[action.index()], "takes the domain's action")
    }

    fn leaf(&mut self, test: &Test, strictness: Strictness, readings: &mut Vec<Node>) -> String {
        let vocabulary = &self.skill.vocabulary;
        match (test, &vocabulary.domain) {
            (Test::Defined(index), _) => {
                let comparison = &vocabulary.definitions[*index].comparison;
                format!("({})", self.compare(comparison, strictness.margin(), readings))
            }
            (Test::Percept(percept), Some(domain)) => {
                let (id, entry) = (
                    &self.ids[domain.actions.len() + percept.index()],
                    format!("percept_{}", percept.index() + 1),
                );
                let condition = (self.supplied.named("Condition", id, "tests the percept"))
                    .with("_onSuccess", format!("{entry} := true"))
                    .with("_onFailure", format!("{entry} := false"));
                read(readings, Node::new("ForceSuccess", [condition]));
                entry
            }
            _ => unreachable!("a leaf is a definition, or a percept of the skill's domain"),
        }
    }

    fn tree_id(&self, name: &str) -> String {
        let taken = Self::OWN.into_iter().chain(self.ids.iter().map(String::as_str));
        xml::identifiers(taken.chain([name])).pop().unwrap_or_default()
    }

    fn supplied(self) -> Supplied {
        self.supplied
    }
}
