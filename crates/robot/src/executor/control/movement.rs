//! One motion, from its start to its end. Travel is in metres, or in radians for a turn.

use evaps_core::error::Error;
use evaps_core::senses::Senses;
use evaps_core::skill::limits::{ALL_CLEAR, DEFAULT_SPEED, DEFAULT_TURN_SPEED, LONGEST_TURN};
use evaps_core::skill::{Motion, Skill, Test, Vocabulary};

use super::lookout::{Lookout, Sighting};
use super::steering::Steering;
use super::velocity::Braking;
use super::{Governor, Velocity};

/// Seconds. A base that obeys sooner merely comes in a little slowly.
const LAG: f32 = 0.3;
/// Seconds of commands after which a robot that has got nowhere is stuck.
const STUCK: f32 = 5.0;
/// How often a turn that overshot is taken back.
const CORRECTIONS: u8 = 2;

struct Axis {
    /// An end this near is reached.
    tolerance: f32,
    /// The least speed, which a base's dead band lets through.
    creep: f32,
    /// The least speed at which a condition is met. It carries the robot just past the limit, so
    /// that noise does not undo the condition.
    crossing: f32,
}

const STRAIGHT: Axis = Axis { tolerance: 0.005, creep: 0.04, crossing: 0.12 };
const TURN: Axis = Axis { tolerance: 0.01, creep: 0.1, crossing: 0.3 };

/// Why a step cannot go on.
pub(super) enum Hitch<'a> {
    Unknown(&'a Test),
    Failed(Error),
}

/// Standing still while a test holds, and for a moment after.
pub(super) struct Pause<'a> {
    pub test: &'a Test,
    false_for: f32,
}

impl<'a> Pause<'a> {
    pub fn new(test: &'a Test) -> Self {
        Self { test, false_for: ALL_CLEAR }
    }

    pub fn lasts(
        &mut self,
        vocabulary: &Vocabulary,
        senses: &Senses,
        elapsed: f32,
    ) -> Result<bool, Hitch<'a>> {
        let holds = self.test.holds(vocabulary, senses).ok_or(Hitch::Unknown(self.test))?;
        self.false_for = if holds { 0.0 } else { self.false_for + elapsed };
        Ok(self.false_for < ALL_CLEAR)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The robot is still coming to rest from something else.
    Stopping,
    Going,
    /// A turn is at its end, and waits to see where the robot comes to rest.
    Settling,
}

pub(super) enum Advance {
    Drive(Velocity),
    Wait,
    /// With the travel past its end, which a motion that flows on from it makes up for.
    Done(f32),
}

pub(super) struct Movement<'a> {
    pub motion: &'a Motion,
    skill: &'a Skill,
    stage: Stage,
    pause: Option<Pause<'a>>,
    lookout: Option<Lookout<'a>>,
    pub travel: f32,
    /// The travel at which it ends, once that is known.
    pub end: Option<f32>,
    corrections: u8,
    /// The travel at which the robot last got on, and the seconds of driving since.
    headway: (f32, f32),
}

/// A motion's amount as travel.
pub(super) fn amount(motion: &Motion) -> f32 {
    if motion.direction.is_turn() { motion.amount.to_radians() } else { motion.amount }
}

/// In radians a second.
pub(super) fn turn_speed(skill: &Skill, governor: &Governor) -> f32 {
    let degrees = skill.setup.turn_speed.unwrap_or(DEFAULT_TURN_SPEED);
    degrees.min(governor.settings.max_turn_speed).to_radians()
}

/// Half the acceleration leaves room to make up for a late measurement.
pub(super) fn braking(acceleration: f32) -> Braking {
    Braking { deceleration: acceleration / 2.0, lag: LAG }
}

impl<'a> Movement<'a> {
    /// `None` if there is nothing to do. `flowing` is the travel past the end of the last motion,
    /// if that went the same way.
    pub fn begin(
        motion: &'a Motion,
        skill: &'a Skill,
        senses: &Senses,
        flowing: Option<f32>,
    ) -> Result<Option<Self>, Hitch<'a>> {
        let mut lookout = None;
        if let Some(test) = &motion.until {
            let lookout = lookout.insert(Lookout::new(test, &skill.vocabulary));
            if let Sighting::Crossed(_) = lookout.look(senses, 0.0).ok_or(Hitch::Unknown(test))? {
                return Ok(None);
            }
        } else if motion.amount == 0.0 {
            return Ok(None);
        }
        Ok(Some(Self {
            motion,
            skill,
            stage: if flowing.is_some() { Stage::Going } else { Stage::Stopping },
            pause: motion.waiting_while.as_ref().map(Pause::new),
            end: lookout.is_none().then(|| amount(motion) - flowing.unwrap_or(0.0)),
            lookout,
            travel: 0.0,
            corrections: 0,
            headway: (0.0, 0.0),
        }))
    }

    /// Counts the robot's move since the last tick.
    pub fn note(&mut self, governor: &Governor) {
        if self.stage != Stage::Stopping {
            let direction = self.motion.direction;
            let step = if direction.is_turn() { governor.step.heading } else { governor.step.x };
            self.travel += direction.sign() * step;
        }
        let (mark, seconds) = self.headway;
        let towards_end = self.end.map_or(1.0, |end| (end - mark).signum());
        self.headway = if (self.travel - mark) * towards_end > self.axis().tolerance {
            (self.travel, 0.0)
        } else {
            (mark, seconds + if governor.sent == Velocity::REST { 0.0 } else { governor.elapsed })
        };
    }

    /// `run_on` takes the travel left in this motion, and gives that up to the robot's next rest.
    pub fn advance(
        &mut self,
        senses: &Senses,
        governor: &Governor,
        steering: &mut Steering,
        run_on: impl FnOnce(f32) -> f32,
    ) -> Result<Advance, Hitch<'a>> {
        if let Some(pause) = &mut self.pause
            && pause.lasts(&self.skill.vocabulary, senses, governor.elapsed)?
        {
            return Ok(Advance::Wait);
        }
        if self.stage != Stage::Going && !governor.is_at_rest() {
            return Ok(Advance::Drive(Velocity::REST));
        }
        let (direction, axis) = (self.motion.direction, self.axis());
        let stage = std::mem::replace(&mut self.stage, Stage::Going);
        if stage == Stage::Stopping && direction.is_turn() && self.lookout.is_none() {
            // An angle counts from the course, not from wherever steering had the robot point.
            let off_course = governor.pose.heading - steering.course(governor.pose);
            self.travel = direction.sign() * off_course;
            self.headway.0 = self.travel;
        }
        let left = self.left(senses, governor)?;
        let to_rest = run_on(left);
        // Only a turn with an angle of its own, and no turn after it, is closed from both sides.
        let is_closed = direction.is_turn() && self.motion.amount > 0.0 && to_rest <= left;
        let is_over = self.end.is_some()
            && match (stage, self.corrections) {
                (Stage::Settling, CORRECTIONS) => true,
                (Stage::Settling, _) => left.abs() <= 2.0 * axis.tolerance,
                (_, 1) => left >= -axis.tolerance,
                _ => left <= axis.tolerance,
            };
        if is_over && is_closed && stage != Stage::Settling {
            self.stage = Stage::Settling;
            return Ok(Advance::Drive(Velocity::REST));
        }
        if is_over {
            if direction.is_turn() {
                let course = governor.pose.heading + direction.sign() * left;
                *steering = Steering::on((self.motion.amount > 0.0).then_some(course));
            } else if let Some(thing) = &self.motion.target {
                steering.check_arrival(thing, self.travel).map_err(Hitch::Failed)?;
            }
            return Ok(Advance::Done(-left));
        }
        if stage == Stage::Settling {
            // The first correction goes back, and the second forward.
            self.corrections = if left < 0.0 && self.corrections == 0 { 1 } else { CORRECTIONS };
            self.headway = (self.travel, 0.0);
        }
        let speed = direction.sign() * self.speed(to_rest, governor)?;
        if direction.is_turn() {
            return Ok(Advance::Drive(Velocity::new(0.0, speed)));
        }
        let (pose, moved) = (governor.pose, governor.step.x.abs());
        if let Some(thing) = &self.motion.target {
            steering.aim_at(thing, senses, pose, moved).map_err(Hitch::Failed)?;
        }
        let turn_rate = steering.turn_rate(self.motion.guide, senses, pose, moved, speed.abs());
        let most = turn_speed(self.skill, governor);
        Ok(Advance::Drive(Velocity::new(speed, turn_rate.clamp(-most, most))))
    }

    /// The travel to its end, as far as that can be foreseen.
    fn left(&mut self, senses: &Senses, governor: &Governor) -> Result<f32, Hitch<'a>> {
        let (Some(test), Some(lookout), None) = (&self.motion.until, &mut self.lookout, self.end)
        else {
            return Ok(self.end.map_or(0.0, |end| end - self.travel));
        };
        let is_turn = self.motion.direction.is_turn();
        let cap = if is_turn { LONGEST_TURN } else { governor.settings.max_distance };
        match lookout.look(senses, self.travel).ok_or(Hitch::Unknown(test))? {
            Sighting::Crossed(at) => {
                Ok(*self.end.insert(at.min(self.travel) + amount(self.motion)) - self.travel)
            }
            Sighting::Ahead(more) if self.travel < cap => Ok(more + amount(self.motion)),
            Sighting::Ahead(_) => Err(Hitch::Failed(Error::world(if is_turn {
                "its condition did not come true in two whole turns; check its limit".to_owned()
            } else {
                format!(
                    "its condition did not come true in {cap} m; check its limit, or raise \
                     motion.max_distance"
                )
            }))),
        }
    }

    /// Negative while a turn is taken back.
    fn speed(&self, to_rest: f32, governor: &Governor) -> Result<f32, Hitch<'a>> {
        let (settings, axis, (_, stalled)) = (&governor.settings, self.axis(), self.headway);
        if stalled > STUCK {
            return Err(Hitch::Failed(Error::world(format!(
                "by its odometry the robot has got nowhere in {STUCK} s of commands; check that \
                 its motors are on, and that nothing holds it"
            ))));
        }
        let (cruise, acceleration) = if self.motion.direction.is_turn() {
            (turn_speed(self.skill, governor), settings.turn_acceleration.to_radians())
        } else {
            let speed = self.skill.setup.speed.unwrap_or(DEFAULT_SPEED);
            (speed.min(settings.max_speed), settings.acceleration)
        };
        // The least speed grows while the base ignores it.
        let least = (1.0 + stalled) * if self.end.is_some() { axis.creep } else { axis.crossing };
        if self.corrections > 0 {
            return Ok(least.min(cruise).copysign(to_rest));
        }
        Ok(braking(acceleration).speed_within(to_rest).max(least).min(cruise))
    }

    fn axis(&self) -> &'static Axis {
        if self.motion.direction.is_turn() { &TURN } else { &STRAIGHT }
    }
}
