//! Telling an occupancy grid or a cost map from a photograph that was sent as one.

use evaps_core::error::{Error, Result};

use super::unmasked::Unmasked;
use super::{Gate, MAX_UNEXPLAINED, Rotation};
use crate::frame::Levels;

/// The score of a face in what looks like a map. The best face of a photograph gives 0.75 or more.
const SURE_FACE: f32 = 0.7;

/// Free, occupied and unknown.
const PLAIN_LEVELS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shading {
    None,
    /// As of a cost map, which is still mostly free, unknown, inscribed or lethal.
    Slight,
    Photographic,
}

impl Shading {
    pub fn of(cells: &[u8]) -> Self {
        let mut counts = [0; 256];
        cells.iter().for_each(|cell| counts[usize::from(*cell)] += 1);
        counts.sort_unstable_by(|one, other| other.cmp(one));
        if cells.len() <= MAX_UNEXPLAINED || counts[PLAIN_LEVELS] == 0 {
            Self::None
        } else if 2 * counts[..4].iter().sum::<usize>() > cells.len() {
            Self::Slight
        } else {
            Self::Photographic
        }
    }
}

/// Refuses a grid in which a face shows.
pub(super) fn check(gate: &mut Gate, size: (usize, usize), cells: &[u8]) -> Result<()> {
    // Occupancy counts darkness from the bottom row up, and a cost map may be a picture as it is.
    let (views, least) = match Shading::of(cells) {
        Shading::None => return Ok(()),
        Shading::Slight => (
            vec![(Rotation::None, false), (Rotation::Half, false), (Rotation::Half, true)],
            SURE_FACE,
        ),
        Shading::Photographic => {
            let views = Rotation::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]);
            (views.collect(), f32::MIN_POSITIVE)
        }
    };
    let top = cells.iter().copied().filter(|cell| *cell != u8::MAX).max().unwrap_or_default();
    for (rotation, inverted) in views {
        let level = |cell: &u8| f32::from(if inverted { top.saturating_sub(*cell) } else { *cell });
        let levels = Levels::new(size.0 as u32, size.1 as u32, cells.iter().map(level).collect())?;
        if gate.best_face(&Unmasked::of_levels(&levels)?, rotation)? >= least {
            return Err(Error::bad_input("a face shows in its grid"));
        }
    }
    Ok(())
}
