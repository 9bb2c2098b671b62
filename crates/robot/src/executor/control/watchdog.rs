//! Noticing a range sensor that still sends, but no longer guards the robot.

use std::collections::BTreeSet;

use evaps_core::senses::{BEARINGS, Pose, Ranges, Sector, Statistic};

/// Metres and radians over which a working sensor's readings change.
const FROZEN: [f32; 2] = [0.3, 0.35];
/// With fewer different readings, a scan may well be the same from another place.
const VARIED: usize = 16;
const AHEAD: Sector = Sector { from: -15, to: 15 };

#[derive(Debug, Default)]
pub(super) struct Watchdog {
    /// The newest scan, and the pose at which it first read so.
    last: Option<(Ranges, Pose)>,
    has_seen_ahead: bool,
}

impl Watchdog {
    /// Whether `ranges` is a new message.
    pub fn observe(&mut self, ranges: &Ranges, pose: Pose) -> bool {
        let last = self.last.take();
        let is_new = last.as_ref().is_none_or(|(last, _)| !last.is_same_scan(ranges));
        let same = last.filter(|(last, _)| readings(last).eq(readings(ranges)));
        self.last = Some((ranges.clone(), same.map_or(pose, |(_, since)| since)));
        self.has_seen_ahead |= self.sees_ahead() == Some(true);
        is_new
    }

    /// `None` for a sensor that never has.
    pub fn sees_ahead(&self) -> Option<bool> {
        let sees = self.last.as_ref()?.0.measure(AHEAD, Statistic::Nearest).is_some();
        (sees || self.has_seen_ahead).then_some(sees)
    }

    /// Along a corridor whose end is out of range, a scan need not change.
    pub fn is_frozen(&self, pose: Pose) -> bool {
        self.last.as_ref().is_some_and(|(ranges, since)| {
            let step = since.to(pose);
            let has_neared = step.x.abs() > FROZEN[0] && ranges.at(0).is_finite();
            (has_neared || step.heading.abs() > FROZEN[1])
                && BTreeSet::from_iter(readings(ranges)).len() >= VARIED
        })
    }
}

fn readings(ranges: &Ranges) -> impl Iterator<Item = u32> {
    (0..BEARINGS as i16).map(|degrees| ranges.at(degrees).to_bits())
}
