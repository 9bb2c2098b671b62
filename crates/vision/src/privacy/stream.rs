//! Masks that outlast a missed detection, and go on moving as their face did.

use super::Rotation;
use super::region::Region;

/// The most faces that are remembered after they were last seen.
const MAX_HELD: usize = 256;

/// How much a held mask grows with each frame in which its face is not seen.
const DOUBT: f32 = 0.06;

/// What the gate remembers of one camera: places, never pixels.
#[derive(Debug)]
pub struct Stream {
    pub(super) rotation: Rotation,
    hold_frames: u32,
    size: (u32, u32),
    tracks: Vec<Track>,
}

#[derive(Clone, Copy, Debug)]
struct Track {
    last_seen: Region,
    /// Pixels a frame.
    velocity: (f32, f32),
    missed: u32,
}

impl Track {
    fn expected(&self) -> Region {
        let frames = self.missed as f32;
        self.last_seen.moved((self.velocity.0 * frames, self.velocity.1 * frames))
    }

    /// The face may have stopped or gone on, so the whole way is covered.
    fn cover(&self) -> Region {
        self.last_seen.joined(self.expected().grown(1.0 + DOUBT * self.missed.min(10) as f32))
    }

    /// Whether `face` may be this one again. A much smaller box is more likely a part of it.
    fn explains(&self, face: Region) -> bool {
        let reach = self.last_seen.width.max(self.last_seen.height);
        let distance = face.distance(self.expected()).min(face.distance(self.last_seen));
        distance < reach && (0.5..3.0).contains(&(face.area() / self.last_seen.area()))
    }
}

impl Stream {
    pub(super) fn new(rotation: Rotation, hold_frames: u32) -> Self {
        Self { rotation, hold_frames, size: (0, 0), tracks: Vec::new() }
    }

    /// For a camera that is not mounted as the gate's options say.
    #[must_use]
    pub fn mounted(self, rotation: Rotation) -> Self {
        Self { rotation, ..self }
    }

    /// Takes the next frame's faces, and returns them with those that are held over.
    pub(super) fn advance(&mut self, size: (u32, u32), faces: &[Region]) -> Vec<Region> {
        if std::mem::replace(&mut self.size, size) != size {
            self.tracks.clear();
        }
        let mut lost = std::mem::take(&mut self.tracks);
        lost.iter_mut().for_each(|track| track.missed += 1);
        // Nearest pairs first, so that a newcomer does not take a neighbour's track.
        let mut pairs = Vec::new();
        for (old, track) in lost.iter().enumerate() {
            let near = faces.iter().enumerate().filter(|(_, face)| track.explains(**face));
            pairs.extend(near.map(|(new, face)| (face.distance(track.expected()), old, new)));
        }
        pairs.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut found = vec![false; lost.len()];
        let mut velocities = vec![None; faces.len()];
        for (_, old, new) in pairs {
            if !found[old] && velocities[new].is_none() {
                found[old] = true;
                let (from, to, frames) = (lost[old].last_seen, faces[new], lost[old].missed as f32);
                velocities[new] = Some(((to.x - from.x) / frames, (to.y - from.y) / frames));
            }
        }
        let seen = faces.iter().zip(velocities).map(|(&last_seen, velocity)| Track {
            last_seen,
            velocity: velocity.unwrap_or_default(),
            missed: 0,
        });
        let held = (lost.into_iter().zip(found))
            .filter(|(track, found)| !found && track.missed <= self.hold_frames)
            .map(|(track, _)| track);
        self.tracks = seen.chain(held.take(MAX_HELD)).collect();
        self.tracks.iter().map(Track::cover).collect()
    }
}
