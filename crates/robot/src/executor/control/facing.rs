//! Turning to a thing. The best match of a whole turn is far surer than the first that passes.

use std::f32::consts::{PI, TAU};

use evaps_core::error::{Error, Result};
use evaps_core::senses::Senses;
use evaps_core::skill::{Appearance, Direction, Sighting, Thing};

use super::velocity::Braking;
use super::{Governor, Velocity};

/// Radians of turning after which the camera has seen all round, with some overlap.
const SURVEY: f32 = TAU - 0.5;
/// A match like the best of those that were taught needs no rivals.
const UNMISTAKABLE: f32 = 0.97;
/// Radians within which the thing is faced, and the least speed, which a dead band lets through.
const FACED: f32 = 0.04;
const CREEP: f32 = 0.15;
/// Seconds at rest before the second look, so that its frame is of where the robot now points.
const FRESH_FRAME: f32 = 0.4;
/// Seconds beyond twice the time that it should take, after which the robot is stuck.
const SPARE_TIME: f32 = 15.0;

enum Stage {
    /// With the best match so far, and the heading that it was seen at.
    Surveying(f32, f32),
    /// To this heading. Frames lag, so it is mended once by a look from rest.
    Aiming {
        heading: f32,
        is_mended: bool,
    },
    Looking(f32),
}

pub(super) struct Facing<'a> {
    pub thing: &'a Thing,
    direction: Direction,
    stage: Stage,
    start: f32,
    seconds: f32,
}

impl<'a> Facing<'a> {
    pub fn new(thing: &'a Thing, direction: Direction, governor: &Governor) -> Self {
        let start = governor.pose.heading;
        Self { thing, direction, stage: Stage::Surveying(0.0, start), start, seconds: 0.0 }
    }

    /// `None` once the robot faces it. `cruise` is in radians a second.
    pub fn advance(
        &mut self,
        senses: &Senses,
        governor: &Governor,
        cruise: f32,
        braking: Braking,
    ) -> Result<Option<Velocity>> {
        let (now, thing) = (governor.pose.heading, self.thing);
        let find = |sector| thing.appearance.find(senses, sector).unwrap_or_default();
        self.seconds += governor.elapsed;
        if self.seconds > SPARE_TIME + 2.0 * (SURVEY + PI) / cruise {
            return Err(Error::world(
                "by its odometry the robot hardly turns; check that its motors are on",
            ));
        }
        if let Stage::Surveying(best, heading) = &mut self.stage {
            let Sighting { matches, bearing, .. } = find(Appearance::ANYWHERE);
            if matches > *best {
                (*best, *heading) = (matches, now + bearing.to_radians());
            }
            if *best < UNMISTAKABLE && (now - self.start).abs() < SURVEY {
                return Ok(Some(Velocity::new(0.0, self.direction.sign() * cruise)));
            }
            if *best <= Sighting::FOUND {
                return Err(absent(thing, *best));
            }
            let heading = now + (*heading - now + PI).rem_euclid(TAU) - PI;
            self.stage = Stage::Aiming { heading, is_mended: false };
        }
        match self.stage {
            Stage::Aiming { heading, .. } if (heading - now).abs() > FACED => {
                let speed = braking.speed_within((heading - now).abs()).max(CREEP).min(cruise);
                return Ok(Some(Velocity::new(0.0, speed.copysign(heading - now))));
            }
            Stage::Aiming { is_mended: true, .. } => return Ok(None),
            Stage::Aiming { .. } if governor.is_at_rest() => {
                self.stage = Stage::Looking(self.seconds)
            }
            Stage::Looking(since) if self.seconds - since >= FRESH_FRAME => {
                let Sighting { matches, bearing, .. } = find(Appearance::FACED);
                if matches <= Sighting::FOLLOWED {
                    return Err(absent(thing, matches));
                }
                self.stage = Stage::Aiming { heading: now + bearing.to_radians(), is_mended: true };
            }
            _ => {}
        }
        Ok(Some(Velocity::REST))
    }
}

pub(super) fn absent(thing: &Thing, best: f32) -> Error {
    Error::world(format!(
        "{:?} is not in sight: the best match was {:.0} %, and it needs {:.0} %; bring it into \
         view, or teach it in this place too",
        thing.name,
        100.0 * best,
        100.0 * Sighting::FOUND
    ))
}
