//! What the sensors would have shown from a pose near the one where they were.

use crate::senses::{BEARINGS, Detection, Pose, Ranges, Senses};

/// Where a bearing with nothing in range is put, in metres.
const FAR: f32 = 30.0;
/// Neighbouring readings that differ by less than this share lie on one surface.
const SAME_SURFACE: f32 = 0.15;

/// The view from `pose`. The first source gives all that it can, and the second fills its gaps.
pub(super) fn view(pose: Pose, sources: [(Pose, &Senses); 2]) -> Senses {
    let seen = |ranges: fn(&Senses) -> Option<&Ranges>| {
        let mut views = (sources.iter())
            .filter_map(|(from, senses)| Some(reproject(ranges(senses)?, pose.to(*from))));
        let mut metres = views.next()?;
        if metres.iter().filter(|it| it.is_nan()).count() > BEARINGS / 4 {
            let gaps = metres.iter_mut().zip(views.next().into_iter().flatten());
            gaps.filter(|(own, _)| own.is_nan()).for_each(|(own, other)| *own = other);
        }
        Some(Ranges::new(metres))
    };
    let (Senses { sight, detections, .. }, turned) = (sources[0].1, sources[0].0.to(pose).heading);
    let shifted =
        |it: &Detection| Detection { bearing: it.bearing - turned.to_degrees(), ..it.clone() };
    Senses {
        laser: seen(|senses| senses.laser.as_ref()),
        depth: seen(|senses| senses.depth.as_ref()),
        sight: sight.as_ref().map(|sight| sight.after_turning(turned)),
        detections: detections.as_ref().map(|all| all.iter().map(shifted).collect()),
        ..sources[0].1.clone()
    }
}

/// `origin` is where the ranges were measured, as seen from the new pose.
fn reproject(ranges: &Ranges, origin: Pose) -> [f32; BEARINGS] {
    let mut moved = [f32::NAN; BEARINGS];
    let mut previous: Option<(i32, f32)> = None;
    for degrees in 0..=BEARINGS as i16 {
        let measured = ranges.at(degrees);
        if measured.is_nan() {
            previous = None;
            continue;
        }
        let (sin, cos) = (origin.heading + f32::from(degrees).to_radians()).sin_cos();
        let reach = measured.clamp(0.0, FAR);
        let (x, y) = (origin.x + reach * cos, origin.y + reach * sin);
        let bearing = y.atan2(x).to_degrees().round() as i32;
        let metres = if measured < FAR { (x * x + y * y).sqrt() } else { f32::INFINITY };
        // A surface that has come closer covers more bearings than it had readings.
        let gap = previous
            .filter(|(_, before)| (before - metres).abs() < SAME_SURFACE * metres)
            .map(|(before, _)| (bearing - before).rem_euclid(BEARINGS as i32))
            .filter(|gap| *gap < 30);
        for back in 0..gap.unwrap_or(1).max(1) {
            let slot = &mut moved[(bearing - back).rem_euclid(BEARINGS as i32) as usize];
            *slot = slot.min(metres);
        }
        previous = Some((bearing, metres));
    }
    moved
}
