//! Telling that the camera failed while a person drove. A skill would otherwise be learned without
//! the thing that they were looking at, and nobody would know why.

use super::Lesson;
use crate::senses::{DriveLog, Sight};

/// Only a drive's first ticks are judged, since a long one does not keep all of its pictures.
const JUDGED_TICKS: usize = 300;
/// Metres and radians over which even a slow camera's picture changes.
const FROZEN: [f32; 2] = [1.0, 1.5];

/// A warning for the camera, and one for a detector, if it was heard and could not be used.
pub(super) fn unused(Lesson { drives, setup, .. }: &Lesson<'_>) -> impl Iterator<Item = String> {
    let mut ticks = drives.iter().flat_map(|drive| drive.ticks.iter());
    let pictures = (setup.camera.is_some() && ticks.all(|tick| tick.senses.camera.is_none()))
        .then_some("the camera: none of its pictures was kept, and `evaps doctor` says why");
    let boxes = (setup.detections.is_some() && setup.camera_width.is_none())
        .then_some("the detector: set `camera width` to the width of its pictures");
    pictures.into_iter().chain(boxes).map(|what| format!("It was learned without {what}."))
}

/// A warning for the first drive with such a fault. None if no drive has a picture.
pub(super) fn warning(drives: &[DriveLog]) -> Option<String> {
    drives.iter().flat_map(|it| it.ticks.iter()).find(|tick| tick.senses.sight.is_some())?;
    // A correction may have been saved without its pictures.
    let mut shown = drives.iter().zip(1..).filter(|(drive, _)| drive.takeover.is_none());
    let (fault, number) = shown.find_map(|(drive, number)| Some((fault(drive)?, number)))?;
    Some(format!(
        "In demonstration {number} the camera {fault}. If the job depends on what it sees, mend \
         that and show the job again."
    ))
}

fn fault(drive: &DriveLog) -> Option<&'static str> {
    let ticks = &drive.ticks[..drive.ticks.len().min(JUDGED_TICKS)];
    let seen = ticks.iter().filter_map(|tick| Some((tick.senses.sight.as_ref()?, tick.pose)));
    let seen: Vec<_> = seen.collect();
    let is_same = |one: &Sight, other: &Sight| {
        one.is_same_frame(other) || one.picture().rgb() == other.picture().rgb()
    };
    let is_frozen = seen.chunk_by(|one, next| is_same(one.0, next.0)).any(|same| {
        let steps = same.windows(2).map(|pair| pair[0].1.to(pair[1].1));
        steps.clone().map(|step| step.x.abs()).sum::<f32>() > FROZEN[0]
            || steps.map(|step| step.heading.abs()).sum::<f32>() > FROZEN[1]
    });
    if 2 * seen.len() < ticks.len() {
        Some("sent no picture for most of the time")
    } else if seen.iter().step_by(10).all(|(sight, _)| sight.is_dark()) {
        Some("was dark")
    } else {
        is_frozen.then_some("was frozen")
    }
}
