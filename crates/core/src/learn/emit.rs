//! Writing a fitted model as a skill's program, with names for its conditions.

use std::sync::Arc;

use super::amount::rounded;
use super::choice::Criterion;
use super::cut::{Cutting, Symbol, Waits};
use super::evidence::Evidence;
use super::fit::Part;
use super::model::Model;
use super::pause::Pause;
use super::signal::{Rule, SignalSource};
use super::skeleton::{self, Node};
use super::steering;
use super::trigger::Trigger;
use crate::senses::Statistic;
use crate::skill::{
    Appearance, Comparison, Definition, Direction, Distance, Gauge, Guide, Motion, Sighting,
    Statement, Step, Test, Thing, Vocabulary, check_name,
};
use crate::text;

/// A wait's onward seconds below this are the person's reaction, which the robot need not copy.
const REACTION: f32 = 1.8;
/// The nats that a wait's end may cost more, to be told by the signal that began it.
const SAME_SIGNAL_FAVOUR: f32 = 6.0;
/// The least metres by which a pause comes before its leg's end.
const PAUSE_LEAD: f32 = 0.1;

pub(super) struct Emitter<'a> {
    evidence: &'a Evidence<'a>,
    model: &'a Model,
    cutting: Cutting,
    nodes: Vec<&'a Node>,
    steers: bool,
    pub vocabulary: Vocabulary,
    /// Each statement that stands for a node, in the order of the text; `None` for the others.
    pub origins: Vec<Option<usize>>,
    next_id: usize,
    /// What ended the last leg, while nothing but a turn or a wait has followed.
    blocked_by: Option<Trigger>,
    /// The thing that the last motion turned to.
    faced: Option<usize>,
    /// The drive that things are to be known without.
    pub left_out: Option<usize>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        evidence: &'a Evidence<'a>,
        model: &'a Model,
        cutting: Cutting,
        vocabulary: Vocabulary,
        steers: bool,
    ) -> Self {
        let nodes = skeleton::nodes(&model.fitted.body);
        Self {
            evidence,
            model,
            cutting,
            nodes,
            steers,
            vocabulary,
            origins: Vec::new(),
            next_id: 0,
            blocked_by: None,
            faced: None,
            left_out: None,
        }
    }

    pub fn body(&mut self, body: &[Node]) -> Vec<Statement> {
        let mut statements = Vec::new();
        for node in body {
            let id = self.next_id;
            self.next_id += 1;
            self.origins.push(Some(id));
            match (node, self.model.fitted.parts[id]) {
                (Node::Leaf(symbol), part) => statements.extend(self.leaf(id, *symbol, part)),
                (Node::Endless(inner), _) => {
                    // Its first statement follows its last.
                    if let (Some(Node::Leaf(last)), Part::Until(end)) =
                        (inner.last(), self.model.fitted.parts[id + skeleton::size(inner)])
                    {
                        self.blocked_by = Some(end).filter(|_| last.is_leg());
                    }
                    statements.push(Statement::While(Test::Stopped.negated(), self.body(inner)))
                }
                (Node::Loop(inner), Part::Count(count)) => {
                    statements.push(Statement::Repeat(count, self.body(inner)))
                }
                (Node::Loop(inner), part) => {
                    let test = self.decision(part);
                    statements.push(Statement::While(test, self.way(id, true, inner)));
                    statements.extend(self.way(id, false, &[]));
                }
                (Node::Branch(..), part @ Part::Facing(_)) => {
                    self.next_id += 2;
                    statements.extend(self.leaf(id, Symbol::Move(Direction::TurnLeft), part));
                }
                (Node::Branch(first, second), part) => {
                    statements.push(self.branch(id, part, [second, first]))
                }
            }
        }
        statements
    }

    fn branch(&mut self, id: usize, part: Part, ways: [&[Node]; 2]) -> Statement {
        let (test, start) = (self.decision(part), self.origins.len());
        let then = self.way(id, true, ways[1]);
        let middle = self.origins.len() - start;
        match (test, self.way(id, false, ways[0])) {
            (test, otherwise) if otherwise.is_empty() => Statement::If(test, then),
            (Test::Not(test), otherwise) => {
                self.origins[start..].rotate_left(middle);
                Statement::IfElse(*test, otherwise, then)
            }
            (test, otherwise) => Statement::IfElse(test, then, otherwise),
        }
    }

    /// One way of a decision. After a race it begins with the winner's onward amount.
    fn way(&mut self, id: usize, taken: bool, body: &[Node]) -> Vec<Statement> {
        let mut statements = Vec::new();
        self.blocked_by = None;
        let racer = self.model.fitted.tally.nodes[id].after.iter().flatten().next();
        if let (Part::Race(triggers), Some(Node::Leaf(symbol @ Symbol::Move(direction)))) =
            (self.model.fitted.parts[id], racer.map(|leaf| self.nodes[*leaf]))
        {
            let trigger = triggers[usize::from(taken)];
            self.blocked_by = Some(trigger).filter(|_| symbol.is_leg());
            if trigger.onward > 0.0 {
                self.origins.push(None);
                statements.push(Statement::Act(Step::Move(Motion::by(
                    *direction,
                    rounded(*symbol, trigger.onward),
                ))));
            }
        }
        statements.extend(self.body(body));
        statements
    }

    fn decision(&mut self, part: Part) -> Test {
        let is_abeam = |it: Trigger| self.evidence.catalogue.signals[it.rule.signal].is_abeam();
        match part {
            Part::Choice(choice) => match choice.criterion {
                Criterion::Limit(rule, limit) => self.level(rule, limit),
                Criterion::Exceeds(one, other) => {
                    let distances =
                        [one, other].map(|at| self.evidence.catalogue.signals[at].distance());
                    let [Some(one), Some(other)] = distances else { return Test::Stopped };
                    self.define(Comparison::Exceeds(one, other))
                }
            },
            // What passes by at the side may also hold when the other condition ends the motion.
            Part::Race([against, taken]) if is_abeam(taken) && !is_abeam(against) => {
                self.level(against.rule, against.limit).negated()
            }
            Part::Race([_, taken]) => self.level(taken.rule, taken.limit),
            _ => Test::Stopped,
        }
    }

    fn leaf(&mut self, id: usize, symbol: Symbol, part: Part) -> Vec<Statement> {
        let blocked_by = self.blocked_by.take();
        let direction = match (symbol, part) {
            (Symbol::Call(action), _) => return vec![Statement::Act(Step::Act(action))],
            (Symbol::Wait, Part::Until(trigger)) => return self.wait(id, trigger, blocked_by),
            (Symbol::Wait, Part::Amount(seconds)) => {
                return vec![Statement::Act(Step::Wait(seconds))];
            }
            (Symbol::Wait, _) => return Vec::new(),
            (Symbol::Move(direction), _) => direction,
        };
        let mut motion = Motion::by(direction, 0.0);
        let approached = self.faced.take().filter(|it| self.was_approached(id, *it));
        motion.target =
            approached.filter(|_| direction == Direction::Forward).map(|it| self.thing(it));
        match part {
            Part::Facing(thing) => {
                (motion.target, self.faced) = (Some(self.thing(thing)), Some(thing))
            }
            Part::Amount(amount) => motion.amount = amount,
            Part::Until(trigger) => {
                let end = self.end(trigger);
                motion.amount = rounded(symbol, trigger.onward);
                motion.until = Some(
                    match blocked_by
                        .filter(|it| symbol.is_turn() && self.may_both_hold(*it, trigger))
                    {
                        Some(it) => Test::All(vec![end, self.level(it.rule, it.limit).negated()]),
                        None => end,
                    },
                );
                self.blocked_by = Some(trigger).filter(|_| symbol.is_leg());
            }
            Part::Racing(decision) => {
                if let Part::Race([against, taken]) = self.model.fitted.parts[decision] {
                    let ends = [taken, against].map(|trigger| self.racing_end(id, trigger));
                    motion.until = Some(Test::Any(ends.into()));
                }
            }
            _ => {}
        }
        let steers = self.steers && motion.target.is_none();
        motion.guide =
            (direction == Direction::Forward && steers).then(|| self.guide(id)).flatten();
        let pause = self.model.pause.as_ref().filter(|_| symbol.is_leg() && self.was_paused(id));
        motion.waiting_while = pause.map(|pause| self.pause(pause, part));
        vec![Statement::Act(Step::Move(motion))]
    }

    /// `end` is that of the leg which pauses.
    fn pause(&mut self, pause: &Pause, end: Part) -> Test {
        let Trigger { rule, mut limit, .. } = pause.trigger;
        let Some(stands_free) = pause.stands_free.clone() else { return self.level(rule, limit) };
        // Or the leg would end at someone before it had paused for them.
        if let Part::Until(end) = end
            && end.rule.is_below
            && self.evidence.catalogue.signals[end.rule.signal].bearing() == Some(0)
        {
            limit = limit.max(end.limit + PAUSE_LEAD);
        }
        Test::All(vec![self.level(rule, limit), self.define(stands_free)])
    }

    /// A turn that ends while the leg before it is still blocked would leave a loop stuck.
    fn may_both_hold(&self, leg: Trigger, turn: Trigger) -> bool {
        let distance = |it: Trigger| self.evidence.catalogue.signals[it.rule.signal].distance();
        let (Some(blocked), Some(clear)) = (distance(leg), distance(turn)) else { return false };
        let is_covered = !turn.rule.is_below
            && turn.limit >= leg.limit
            && (clear.sensor, clear.statistic) == (blocked.sensor, Statistic::Nearest)
            && clear.sector.from <= blocked.sector.from
            && clear.sector.to >= blocked.sector.to;
        leg.rule.is_below && blocked.sector.bearing() == 0 && !is_covered
    }

    fn wait(&mut self, id: usize, free: Trigger, blocked_by: Option<Trigger>) -> Vec<Statement> {
        let ends = &self.model.fitted.tally.nodes[id].ends;
        let same = blocked_by.and_then(|leg| {
            let own = self.evidence.trigger(Symbol::Wait, ends, Some(leg.rule.signal))?;
            let limit =
                if leg.rule.is_below { own.limit.max(leg.limit) } else { own.limit.min(leg.limit) };
            Some(Trigger { limit, ..own }).filter(|own| own.cost < free.cost + SAME_SIGNAL_FAVOUR)
        });
        let trigger = same.unwrap_or(free);
        let mut steps = vec![Step::WaitWhile(self.level(trigger.rule, trigger.limit).negated())];
        if trigger.onward >= REACTION {
            self.origins.push(None);
            steps.push(Step::Wait(rounded(Symbol::Wait, trigger.onward)));
        }
        steps.into_iter().map(Statement::Act).collect()
    }

    fn guide(&self, id: usize) -> Option<Guide> {
        let ends = &self.model.fitted.tally.nodes[id].ends;
        let walls = ends.stopped.iter().chain(&ends.passed).filter_map(|motion| motion.walls());
        steering::guide(&walls.collect::<Vec<_>>())
    }

    /// Whether the thing was still ahead halfway through most of a leaf's motions.
    fn was_approached(&self, id: usize, thing: usize) -> bool {
        let appearance = self.evidence.catalogue.things[thing].appearance(None);
        let legs = &self.model.fitted.tally.nodes[id].ends.stopped;
        let halfway = legs.iter().map(|leg| leg.span.at(leg.span.length / 2.0));
        let sightings = halfway.filter_map(|senses| appearance.find(senses, Appearance::AHEAD));
        2 * sightings.filter(|it| it.matches > Sighting::FOLLOWED).count() > legs.len()
    }

    fn thing(&mut self, index: usize) -> Arc<Thing> {
        let appearance = self.evidence.catalogue.things[index].appearance(self.left_out).clone();
        let things = &mut self.vocabulary.things;
        things.iter().find(|it| it.appearance == appearance).cloned().unwrap_or_else(|| {
            let name = match &appearance {
                Appearance::Class(class) if is_plain_name(class) => class.clone(),
                _ => format!("thing {}", things.len() + 1),
            };
            let thing = Arc::new(Thing { name, appearance });
            things.push(thing.clone());
            thing
        })
    }

    fn was_paused(&self, id: usize) -> bool {
        let ends = &self.model.fitted.tally.nodes[id].ends;
        ends.stopped.iter().chain(&ends.passed).any(|leg| {
            let runs = Cutting { waits: Waits::ForChange, ..self.cutting }
                .cut(&self.evidence.paths[leg.drive]);
            runs.iter()
                .any(|run| run.symbol == Symbol::Wait && leg.span.ticks.contains(&run.ticks.start))
        })
    }

    /// An opening that a turn has just led into must not end the next leg too.
    fn racing_end(&mut self, id: usize, mut trigger: Trigger) -> Test {
        let was_omitted =
            self.model.fitted.tally.nodes[id].ends.stopped.iter().any(|it| it.span.length == 0.0);
        let signal = &self.evidence.catalogue.signals[trigger.rule.signal];
        trigger.rule.is_newly |= signal.is_abeam() && !trigger.rule.is_below && !was_omitted;
        self.end(trigger)
    }

    fn end(&mut self, trigger: Trigger) -> Test {
        let level = self.level(trigger.rule, trigger.limit);
        if trigger.rule.is_newly { Test::Newly(Box::new(level)) } else { level }
    }

    fn level(&mut self, rule: Rule, limit: f32) -> Test {
        let limit = (limit * 100.0).round() / 100.0;
        match (self.evidence.catalogue.signals[rule.signal].source, rule.is_below) {
            (SignalSource::Percept(percept), true) => Test::Percept(percept).negated(),
            (SignalSource::Percept(percept), false) => Test::Percept(percept),
            (SignalSource::Thing(index, gauge), is_below) => {
                let thing = self.thing(index);
                let seen = self.define(Comparison::Sees(thing, gauge, (100.0 * limit).round()));
                if is_below { seen.negated() } else { seen }
            }
            (SignalSource::Distance(distance), true) => {
                self.define(Comparison::Below(distance, limit))
            }
            (SignalSource::Distance(distance), false) => {
                self.define(Comparison::Above(distance, limit))
            }
        }
    }

    fn define(&mut self, comparison: Comparison) -> Test {
        let Vocabulary { definitions, domain, .. } = &mut self.vocabulary;
        if let Some(index) = definitions.iter().position(|it| it.comparison == comparison) {
            return Test::Defined(index);
        }
        let is_taken = |name: &str| {
            definitions.iter().any(|it| it.name == name)
                || domain.iter().flat_map(|it| it.percepts.iter()).any(|it| text::fold(it) == name)
        };
        let plain = name(&comparison);
        let numbered = (2..).map(|number| format!("{plain} {number}"));
        let name = [plain.clone()]
            .into_iter()
            .chain(numbered)
            .find(|it| !is_taken(it))
            .unwrap_or_default();
        definitions.push(Definition { name, comparison });
        Test::Defined(definitions.len() - 1)
    }
}

fn name(comparison: &Comparison) -> String {
    let place = |distance: &Distance| {
        let side = if distance.sector.bearing() > 0 { "left" } else { "right" };
        match distance.sector.bearing().abs() {
            0 => "ahead".to_owned(),
            1..60 => format!("ahead on the {side}"),
            60..=120 => format!("on the {side}"),
            180 => "behind".to_owned(),
            _ => format!("behind on the {side}"),
        }
    };
    match comparison {
        Comparison::Below(distance, _) => format!("something {}", place(distance)),
        Comparison::Above(Distance { statistic: Statistic::Median, sector, .. }, _)
            if sector.bearing() == 0 =>
        {
            "room ahead".to_owned()
        }
        Comparison::Above(distance, _) if distance.sector.bearing() == 0 => {
            "clear ahead".to_owned()
        }
        Comparison::Above(distance, _) => format!("open {}", place(distance)),
        Comparison::Exceeds(distance, _) => format!("more room {}", place(distance)),
        Comparison::Sees(thing, Gauge::Size, _) => format!("{} near", thing.name),
        Comparison::Sees(thing, Gauge::Match(Appearance::AHEAD), _) => {
            format!("{} ahead", thing.name)
        }
        Comparison::Sees(thing, ..) => format!("{} in view", thing.name),
    }
}

/// A detector's class may be any text, or only a number.
fn is_plain_name(class: &str) -> bool {
    class.len() <= 40
        && class.chars().all(|it| it.is_ascii_lowercase() || it == '_')
        && check_name(class).is_ok()
}
