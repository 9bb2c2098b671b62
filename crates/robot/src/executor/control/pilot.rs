//! Running a skill's program, one tick at a time.

use std::time::Duration;

use evaps_core::domain::Action;
use evaps_core::dsl::{self, Code, Line, Machine, Need};
use evaps_core::error::{Error, Result};
use evaps_core::senses::Senses;
use evaps_core::skill::limits::{IDLE_LIMIT, PATIENCE};
use evaps_core::skill::{Direction, Motion, Skill, Step, Test, Watch};
use smallvec::SmallVec;

use super::facing::Facing;
use super::movement::{self, Advance, Hitch, Movement, Pause};
use super::steering::Steering;
use super::{Governor, Moment, Velocity};
use crate::executor::{Ending, NearestLimit, Phase};

/// Seconds of a loop that turns without moving after which that is worth a word.
const IDLE_WARNING: f32 = 5.0;
/// How many steps and tests ahead the pilot looks for motions that flow on from this one.
const FORESIGHT: usize = 24;
/// Seconds. A timed step with less than this left is over.
const INSTANT: f32 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Drive(Velocity),
    /// Make this call, then say [`Pilot::called`]. The robot is at rest.
    Call(Action),
    /// A skill has come to rest; a listing's last command is still in force.
    End(Ending),
}

enum Activity<'a> {
    Moving(Movement<'a>),
    Facing(Facing<'a>),
    /// A step of the domain's `[drive]`, with the seconds that are left of it.
    Stepping(Action, Velocity, f32),
    Resting(f32),
    Pausing(Pause<'a>),
    Calling(Action),
}

/// What the last step leaves to one of its own kind that follows at once.
#[derive(Clone, Copy)]
enum Overrun {
    Travel(Direction, f32),
    Seconds(Action, f32),
}

pub struct Pilot<'a> {
    skill: &'a Skill,
    lines: Vec<Line>,
    machine: Machine<'a, &'a Step, &'a Test>,
    governor: Governor,
    steering: Steering,
    activity: Option<Activity<'a>>,
    phase: Phase,
    /// Whether the last command came from a timed step, which stops as abruptly as it starts.
    is_abrupt: bool,
    /// The times at which a doubt arose, and at which the program began to turn idly.
    doubt_since: Option<Duration>,
    idle_since: Option<Duration>,
    now: Duration,
    taken: Vec<usize>,
}

impl<'a> Pilot<'a> {
    /// `code` is [`Skill::compile`]d from `skill`.
    pub fn new(
        skill: &'a Skill,
        code: &'a Code<&'a Step, &'a Test>,
        governor: Governor,
        max_actions: usize,
    ) -> Self {
        Self {
            skill,
            lines: skill.lines(),
            machine: code.start(max_actions),
            governor,
            steering: Steering::default(),
            activity: None,
            phase: Phase::Running,
            is_abrupt: false,
            doubt_since: None,
            idle_since: None,
            now: Duration::ZERO,
            taken: Vec::new(),
        }
    }

    /// `doubt` is a reason not to move that the senses do not show. After an error, stop the robot.
    pub fn tick(&mut self, moment: Moment<'_>, doubt: Option<Error>) -> Result<Order> {
        self.now = moment.time;
        self.governor.observe(moment);
        let Governor { elapsed, pace, .. } = self.governor;
        match &mut self.activity {
            Some(Activity::Moving(movement)) => movement.note(&self.governor),
            Some(Activity::Stepping(.., left)) => *left -= elapsed * pace,
            Some(Activity::Resting(left)) => *left -= elapsed,
            _ => {}
        }
        let doubt = match doubt {
            Some(doubt) => doubt,
            None => match self.advance(moment.senses) {
                // A listing's steps rely only on the sensors that it tests.
                Ok(order) => match self.governor.blindness().filter(|_| !self.is_abrupt) {
                    Some(doubt) => doubt,
                    None => {
                        self.doubt_since = None;
                        return self.governor.impasse().map_or(Ok(order), Err);
                    }
                },
                Err(Hitch::Unknown(test)) => self.why_unknown(test, moment.senses),
                Err(Hitch::Failed(error)) => return Err(error),
            },
        };
        self.phase = Phase::Waiting;
        let since = *self.doubt_since.get_or_insert(self.now);
        let order = Order::Drive(self.governor.halt());
        if (self.now - since).as_secs_f32() < PATIENCE { Ok(order) } else { Err(doubt) }
    }

    /// Follows [`Order::Call`].
    pub fn called(&mut self) {
        // The call may have driven the robot.
        self.steering = Steering::default();
        self.finish_step();
    }

    /// Gives up the program, and keeps what is known of the robot's surroundings.
    pub fn into_governor(self) -> Governor {
        self.governor
    }

    /// Takes steps until one has something to do in this tick.
    fn advance(&mut self, senses: &Senses) -> Result<Order, Hitch<'a>> {
        let (mut overrun, mut begun) = (None, SmallVec::<[Option<usize>; 8]>::new());
        loop {
            if self.activity.is_some() {
                if let Some(order) = self.carry_on(senses, &mut overrun)? {
                    self.idle_since = None;
                    return Ok(order);
                }
                self.finish_step();
            }
            match self.machine.need() {
                Need::Test(test) => {
                    let holds = test.holds(&self.skill.vocabulary, senses);
                    self.machine.answer(holds.ok_or(Hitch::Unknown(test))?);
                }
                // On the same senses it would again have nothing to do.
                Need::Act(_) if begun.contains(&self.machine.token()) => return Ok(self.idle()),
                Need::Act(step) => {
                    begun.push(self.machine.token());
                    self.activity = self.begin(step, senses, overrun)?;
                    if self.activity.is_none() {
                        self.machine.pass();
                    }
                }
                Need::End(dsl::Ending::Stalled) if !self.skill.is_listing() => {
                    self.machine.go_round();
                    return Ok(self.idle());
                }
                Need::End(dsl::Ending::Finished) => return Ok(self.end(Ending::Finished)),
                Need::End(dsl::Ending::Overran) => return Ok(self.end(Ending::Overran)),
                Need::End(_) => return Ok(self.end(Ending::Stalled)),
            }
        }
    }

    /// `None` for a step with nothing to do.
    fn begin(
        &mut self,
        step: &'a Step,
        senses: &Senses,
        overrun: Option<Overrun>,
    ) -> Result<Option<Activity<'a>>, Hitch<'a>> {
        Ok(match step {
            Step::Move(Motion { direction, target: Some(thing), .. }) if direction.is_turn() => {
                Some(Activity::Facing(Facing::new(thing, *direction, &self.governor)))
            }
            Step::Move(motion) => {
                let flowing = match overrun {
                    Some(Overrun::Travel(direction, past)) if direction == motion.direction => {
                        Some(past)
                    }
                    _ => None,
                };
                Movement::begin(motion, self.skill, senses, flowing)?.map(Activity::Moving)
            }
            Step::Wait(seconds) => Some(Activity::Resting(*seconds)),
            Step::WaitWhile(test) => {
                let mut pause = Pause::new(test);
                pause
                    .lasts(&self.skill.vocabulary, senses, 0.0)?
                    .then_some(Activity::Pausing(pause))
            }
            &Step::Act(action) => {
                let drive =
                    self.skill.vocabulary.domain.as_ref().and_then(|it| it.robot.drive.as_ref());
                let Some(motion) = drive.and_then(|drive| drive.motion(action)) else {
                    return Ok(Some(Activity::Calling(action)));
                };
                let [linear, lateral, angular] = motion.velocity;
                let early = match overrun {
                    Some(Overrun::Seconds(last, seconds)) if last == action => seconds,
                    _ => 0.0,
                };
                let left = (motion.duration.as_secs_f32() - early).max(2.0 * INSTANT);
                self.steering = Steering::default();
                Some(Activity::Stepping(action, Velocity { linear, lateral, angular }, left))
            }
        })
    }

    /// `None` once the step is over.
    fn carry_on(
        &mut self,
        senses: &Senses,
        overrun: &mut Option<Overrun>,
    ) -> Result<Option<Order>, Hitch<'a>> {
        let Self { skill, machine, governor, steering, .. } = self;
        let (phase, wish) = match &mut self.activity {
            Some(Activity::Moving(movement)) => {
                let (direction, is_sure) = (movement.motion.direction, movement.end.is_some());
                let run_on =
                    |left| run_on(machine.clone(), skill, senses, direction, is_sure, left);
                match movement.advance(senses, governor, steering, run_on)? {
                    Advance::Drive(velocity) => (Phase::Running, velocity),
                    Advance::Wait => (Phase::Waiting, Velocity::REST),
                    Advance::Done(past) => {
                        *overrun = Some(Overrun::Travel(direction, past));
                        return Ok(None);
                    }
                }
            }
            Some(Activity::Facing(facing)) => {
                let braking = movement::braking(governor.settings.turn_acceleration.to_radians());
                let turning = facing.advance(
                    senses,
                    governor,
                    movement::turn_speed(skill, governor),
                    braking,
                );
                let Some(velocity) = turning.map_err(Hitch::Failed)? else {
                    (*steering, *overrun) = (Steering::facing(facing.thing), None);
                    return Ok(None);
                };
                (Phase::Running, velocity)
            }
            Some(Activity::Stepping(action, _, left)) if *left <= INSTANT => {
                *overrun = Some(Overrun::Seconds(*action, -*left));
                return Ok(None);
            }
            Some(Activity::Stepping(_, velocity, _)) => {
                (self.phase, self.is_abrupt) = (Phase::Running, true);
                return Ok(Some(Order::Drive(governor.exactly(*velocity))));
            }
            Some(Activity::Resting(left)) if *left > INSTANT => (Phase::Waiting, Velocity::REST),
            Some(Activity::Pausing(pause)) => {
                if !pause.lasts(&skill.vocabulary, senses, governor.elapsed)? {
                    return Ok(None);
                }
                (Phase::Waiting, Velocity::REST)
            }
            Some(Activity::Calling(action)) if governor.is_at_rest() => {
                self.phase = Phase::Running;
                return Ok(Some(Order::Call(*action)));
            }
            Some(Activity::Calling(_)) => (Phase::Running, Velocity::REST),
            Some(Activity::Resting(_)) | None => return Ok(None),
        };
        self.phase = phase;
        Ok(Some(self.drive(wish)))
    }

    fn drive(&mut self, wish: Velocity) -> Order {
        let is_cut_off = std::mem::take(&mut self.is_abrupt) && wish == Velocity::REST;
        Order::Drive(if is_cut_off { self.governor.halt() } else { self.governor.smoothly(wish) })
    }

    fn finish_step(&mut self) {
        self.taken.extend(self.line());
        self.activity = None;
        self.machine.acted();
    }

    fn idle(&mut self) -> Order {
        self.phase = Phase::Waiting;
        self.idle_since.get_or_insert(self.now);
        if self.idle_for() < IDLE_LIMIT {
            self.drive(Velocity::REST)
        } else {
            self.end(Ending::Stalled)
        }
    }

    fn idle_for(&self) -> f32 {
        self.idle_since.map_or(0.0, |since| (self.now - since).as_secs_f32())
    }

    fn end(&mut self, ending: Ending) -> Order {
        if self.is_abrupt || self.governor.is_at_rest() {
            return Order::End(ending);
        }
        self.drive(Velocity::REST)
    }

    fn why_unknown(&self, test: &Test, senses: &Senses) -> Error {
        let vocabulary = &self.skill.vocabulary;
        let unknown = test.leaves().into_iter().find(|it| it.holds(vocabulary, senses).is_none());
        let name = dsl::Spelling::condition_text(vocabulary, unknown.unwrap_or(test));
        Error::world(format!(
            "{name:?} is unknown: its sensor has too few readings there; check it with `evaps doctor`"
        ))
    }
}

/// What the pilot tells of its run.
impl Pilot<'_> {
    pub fn phase(&self) -> Phase {
        if self.governor.is_blocked() { Phase::Blocked } else { self.phase }
    }

    /// The running line, in [`Skill::lines`].
    pub fn line(&self) -> Option<usize> {
        let token = self.machine.token()?;
        Some(self.lines.partition_point(|line| line.tokens.end <= token))
    }

    /// The lines of the steps that were taken to their end.
    pub fn taken(&self) -> &[usize] {
        &self.taken
    }

    /// When a timed step ends, so that a tick can fall on it.
    pub fn due_in(&self) -> Option<Duration> {
        let Some(Activity::Stepping(.., left)) = self.activity else { return None };
        Duration::try_from_secs_f32(left / self.governor.pace).ok()
    }

    pub fn warning(&self) -> Option<String> {
        (self.idle_for() >= IDLE_WARNING).then(|| {
            format!(
                "a loop turns without moving the robot; the run ends after {IDLE_LIMIT} s of that"
            )
        })
    }

    /// The number that the running step waits for.
    pub fn reading(&self, senses: &Senses) -> Option<NearestLimit> {
        let test = match self.activity.as_ref()? {
            Activity::Moving(Movement { motion, .. }) if self.phase == Phase::Waiting => {
                motion.waiting_while.as_ref()?
            }
            Activity::Moving(Movement { motion, travel, end: Some(end), .. }) => {
                let scale = if motion.direction.is_turn() { 1_f32.to_degrees() } else { 1.0 };
                return Some(NearestLimit {
                    name: if motion.direction.is_turn() { "turned" } else { "driven" }.to_owned(),
                    number: motion.amount - (end - travel) * scale,
                    limit: motion.amount,
                    unit: motion.direction.unit(),
                });
            }
            Activity::Moving(Movement { motion, .. }) => motion.until.as_ref()?,
            Activity::Pausing(pause) => pause.test,
            _ => return None,
        };
        let readings = test.leaves().into_iter().filter_map(|leaf| {
            let Test::Defined(index) = leaf else { return None };
            let definition = self.skill.vocabulary.definitions.get(*index)?;
            let [number, limit] = definition.comparison.measure(senses)?;
            Some(NearestLimit {
                name: definition.name.clone(),
                number,
                limit,
                unit: definition.comparison.unit(),
            })
        });
        let gap = |reading: &NearestLimit| (reading.number - reading.limit).abs();
        readings.min_by(|one, other| gap(one).total_cmp(&gap(other)))
    }
}

/// The travel up to the robot's next rest: what is `left` of this motion, and of those that will
/// flow on from it. Until its end `is_sure`, the senses here say nothing of the tests that follow.
fn run_on(
    mut machine: Machine<'_, &Step, &Test>,
    skill: &Skill,
    senses: &Senses,
    direction: Direction,
    is_sure: bool,
    mut left: f32,
) -> f32 {
    /// Travel that a motion is trusted with while its condition does not hold yet.
    const SOME_WAY: f32 = 0.1;
    let margin = |test| Watch::new(test, &skill.vocabulary).margin(senses);
    machine.acted();
    for _ in 0..FORESIGHT {
        match machine.need() {
            Need::Test(test) if is_sure || test.leaves().is_empty() => {
                let Some(margin) = margin(test) else { break };
                machine.answer(margin > 0.0);
            }
            Need::Act(Step::Move(next)) if next.direction == direction => {
                match next.until.as_ref().map(margin) {
                    None => left += movement::amount(next),
                    Some(Some(margin)) if margin < 0.0 && !direction.is_turn() => {
                        return (left + SOME_WAY).max(if is_sure { -margin } else { 0.0 });
                    }
                    Some(_) => break,
                }
                machine.acted();
            }
            _ => break,
        }
    }
    left
}
