//! Holding a heading, a distance from a wall, the middle between two walls, or the way to a thing.

use evaps_core::error::{Error, Result};
use evaps_core::senses::{Pose, Senses, Side, Wall};
use evaps_core::skill::{Appearance, Guide, Sighting, Thing};

use super::facing::absent;

/// Radians a second for each radian off course. More would ring on a base that lags by 0.2 s.
const HEADING_GAIN: f32 = 2.0;
/// The robot aims at a point on its lane this many metres ahead, or this many seconds if that is
/// farther. With the gain above, the damping ratio is about 0.9 at any speed.
const LOOK_AHEAD: f32 = 0.5;
const LOOK_AHEAD_SECONDS: f32 = 1.5;
/// Radians. At a steeper approach the sensors would take the wall beside for one ahead.
const STEEPEST: f32 = 0.35;
/// A wall that moves by more metres or radians than these from one tick to the next is another.
const JUMP: f32 = 0.15;
const KINK: f32 = 0.2;
/// Metres from the wanted distance within which a first wall is taken to be the one that is meant.
const PLAUSIBLE: f32 = 0.5;
/// Metres that another wall must last to be followed: more than a doorway is wide.
const DOORWAY: f32 = 1.5;
/// The weight of one measurement in a wall's direction.
const SMOOTHING: f32 = 0.3;
/// Metres that the robot keeps its heading after it has lost sight of its thing.
const LOST: f32 = 1.2;
/// Over so many of its last metres, a thing may be too close to be recognized.
const TOO_CLOSE: f32 = 0.5;

/// The heading that the robot means to have, which outlasts a motion so that errors do not add up.
#[derive(Debug, Default)]
pub(super) struct Steering {
    course: Option<f32>,
    guide: Option<Guide>,
    /// The left wall and the right.
    tracks: [Track; 2],
    /// The name of the thing that has been found, and the metres since it was last seen.
    found: Option<(String, f32)>,
}

impl Steering {
    pub fn on(course: Option<f32>) -> Self {
        Self { course, ..Self::default() }
    }

    pub fn facing(thing: &Thing) -> Self {
        Self { found: Some((thing.name.clone(), 0.0)), ..Self::default() }
    }

    /// Sets the course for a thing. Once that is found, no look-alike to the side can draw it away.
    pub fn aim_at(&mut self, thing: &Thing, senses: &Senses, pose: Pose, moved: f32) -> Result<()> {
        let unseen = self.found.take().filter(|it| it.0 == thing.name).map(|it| it.1 + moved);
        let (sector, least) = match unseen {
            Some(_) => (Appearance::FACED, Sighting::FOLLOWED),
            None => (Appearance::ANYWHERE, Sighting::FOUND),
        };
        let sighting = thing.appearance.find(senses, sector).unwrap_or_default();
        let unseen = match unseen {
            _ if sighting.matches > least => {
                let (course, seen) =
                    (self.course(pose), pose.heading + sighting.bearing.to_radians());
                self.course = Some(if unseen.is_some() {
                    course + SMOOTHING * (seen - course)
                } else {
                    seen
                });
                0.0
            }
            Some(metres) if metres < LOST => metres,
            Some(_) => return Err(lost(thing)),
            None => return Err(absent(thing, sighting.matches)),
        };
        self.found = Some((thing.name.clone(), unseen));
        Ok(())
    }

    /// Fails if the robot drove most of these metres to where the thing no longer was.
    pub fn check_arrival(&self, thing: &Thing, driven: f32) -> Result<()> {
        let unseen = self.found.as_ref().map_or(0.0, |(_, metres)| *metres);
        if unseen > TOO_CLOSE.max(0.7 * driven) { Err(lost(thing)) } else { Ok(()) }
    }

    pub fn course(&mut self, pose: Pose) -> f32 {
        *self.course.get_or_insert(pose.heading)
    }

    /// The angular velocity of a straight motion that has just gone `moved` metres.
    pub fn turn_rate(
        &mut self,
        guide: Option<Guide>,
        senses: &Senses,
        pose: Pose,
        moved: f32,
        speed: f32,
    ) -> f32 {
        if std::mem::replace(&mut self.guide, guide) != guide {
            self.tracks = Default::default();
        }
        let mut follow = |side: Side, wanted: Option<f32>| {
            let sensors = [&senses.laser, &senses.depth].into_iter().flatten();
            let wall = sensors.into_iter().find_map(|ranges| ranges.wall(side));
            self.tracks[side as usize].follow(side, wall, wanted, pose, moved)
        };
        let lane = match guide {
            None => None,
            Some(Guide::Wall(side, wanted)) => follow(side, wanted).map(|wall| wall.lane(wanted)),
            Some(Guide::Middle) => match [Side::Left, Side::Right].map(|side| follow(side, None)) {
                [Some(left), Some(right)] => {
                    let half = (left.distance(pose) + right.distance(pose)) / 2.0;
                    // Where one wall ends, the other leads on at the distance that it has then.
                    let walls = self.tracks.iter_mut().filter_map(|track| track.wall.as_mut());
                    walls.for_each(|wall| wall.kept = half);
                    let heading = left.line.heading.midpoint(right.line.heading);
                    Some(Pose { heading, ..left.lane(Some(half)) })
                }
                [left, right] => left.or(right).map(|wall| wall.lane(None)),
            },
        };
        self.course = lane.map(|lane| lane.heading).or(self.course);
        let look_ahead = LOOK_AHEAD.max(LOOK_AHEAD_SECONDS * speed);
        let approach = lane.map_or(0.0, |lane| (-lane.to(pose).y).atan2(look_ahead));
        HEADING_GAIN * (self.course(pose) + approach.clamp(-STEEPEST, STEEPEST) - pose.heading)
    }
}

/// A wall in the frame of the robot's pose, so that it is still known while out of sight.
#[derive(Clone, Copy, Debug)]
struct KnownWall {
    side: Side,
    /// A point on the wall, and its direction.
    line: Pose,
    /// The distance to keep where the skill names none.
    kept: f32,
}

impl KnownWall {
    fn new(side: Side, wall: Wall, pose: Pose) -> Self {
        let parallel = pose.then(Pose { heading: wall.angle, ..Pose::default() });
        let line = parallel.then(Pose { y: side.sign() * wall.distance, ..Pose::default() });
        Self { side, line, kept: wall.distance }
    }

    fn distance(self, pose: Pose) -> f32 {
        -self.side.sign() * self.line.to(pose).y
    }

    fn is_same(self, other: Self, pose: Pose) -> bool {
        (self.distance(pose) - other.distance(pose)).abs() < JUMP
            && (self.line.heading - other.line.heading).abs() < KINK
    }

    /// The line to drive on.
    fn lane(self, distance: Option<f32>) -> Pose {
        let y = -self.side.sign() * distance.unwrap_or(self.kept);
        self.line.then(Pose { y, ..Pose::default() })
    }
}

/// The wall on one side. The three lengths are metres driven.
#[derive(Debug, Default)]
struct Track {
    wall: Option<KnownWall>,
    confirmed: f32,
    unseen: f32,
    /// While some other wall was in sight.
    contested: f32,
}

impl Track {
    fn follow(
        &mut self,
        side: Side,
        measured: Option<Wall>,
        wanted: Option<f32>,
        pose: Pose,
        moved: f32,
    ) -> Option<KnownWall> {
        self.unseen += moved;
        match (&mut self.wall, measured.map(|wall| KnownWall::new(side, wall, pose))) {
            (Some(known), Some(seen)) if known.is_same(seen, pose) => {
                let heading = known.line.heading;
                let heading = heading + SMOOTHING * (seen.line.heading - heading);
                known.line = Pose { heading, ..seen.line };
                (self.confirmed, self.unseen, self.contested) = (self.confirmed + moved, 0.0, 0.0);
            }
            (_, Some(seen)) => {
                self.contested += moved;
                // A wall that was only glimpsed gives way as quickly.
                let is_plausible = wanted.is_none_or(|it| (seen.kept - it).abs() < PLAUSIBLE);
                let needed = if is_plausible { self.confirmed.min(DOORWAY) } else { DOORWAY };
                if self.contested >= needed {
                    *self = Self { wall: Some(seen), ..Self::default() };
                }
            }
            (_, None) if self.unseen > DOORWAY => *self = Self::default(),
            (_, None) => {}
        }
        self.wall
    }
}

fn lost(thing: &Thing) -> Error {
    Error::world(format!("{:?} was lost from sight", thing.name))
}
