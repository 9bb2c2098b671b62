//! What was last seen. Pictures stay encoded until a step takes them.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use evaps_core::domain::{Domain, Percept};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::picture::{Depth, Picture};
use evaps_vision::frame::{check_message, decode_depth};
use evaps_vision::privacy::Gate;

use super::{Fault, InputKey, MessageSource};

/// The longer side of a picture that is kept with a step. The networks need no more.
const KEPT_SIDE: usize = 160;
/// An older frame from a camera's topic is not what the robot sees.
const FRAME_MAX_AGE: Duration = Duration::from_secs(2);

struct Encoded {
    source: MessageSource,
    time: Duration,
    bytes: Arc<Vec<u8>>,
    /// A map comes once, and serves every step.
    decoded: OnceLock<Result<Decoded>>,
}

#[derive(Clone)]
enum Decoded {
    Colour(Option<Picture>),
    Depth(Depth),
}

/// Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub observation: Observation,
    /// Why each unknown percept is so.
    pub reasons: Vec<(Percept, Error)>,
    encoded: Vec<(InputKey, Arc<Encoded>)>,
}

impl Seen {
    pub(super) fn whole(observation: Observation) -> Self {
        let Observation { camera, depth, map, .. } = &observation;
        let (camera, map) = (camera.as_ref().map(shrink), map.as_ref().map(shrink));
        let depth = depth.as_ref().map(shrink_depth);
        Self { observation: Observation { camera, depth, map, ..observation }, ..Self::default() }
    }

    /// Checks only what needs no decoding. The earlier picture is gone either way.
    pub(super) fn hold(
        &mut self,
        key: InputKey,
        source: &MessageSource,
        time: Duration,
        bytes: Arc<Vec<u8>>,
    ) -> Result<()> {
        self.forget(key);
        check_message(&bytes)?;
        let encoded = Encoded { source: source.clone(), time, bytes, decoded: OnceLock::new() };
        self.encoded.push((key, Arc::new(encoded)));
        Ok(())
    }

    pub(super) fn forget(&mut self, key: InputKey) {
        self.encoded.retain(|(held, _)| *held != key);
        match key {
            InputKey::Camera => self.observation.camera = None,
            InputKey::Depth => self.observation.depth = None,
            _ => self.observation.map = None,
        }
    }

    /// Without the frames that are too old at `now`. The daemon's own keys never expire, since a
    /// world publishes only when it changes.
    pub(super) fn at(&self, now: Duration) -> Self {
        let mut seen = self.clone();
        seen.encoded.retain(|(key, encoded)| {
            let lasts = *key == InputKey::Map || matches!(encoded.source, MessageSource::Own(_));
            lasts || now.saturating_sub(encoded.time) <= FRAME_MAX_AGE
        });
        seen
    }

    /// Decodes and masks. A picture that fails is missing, and is added to `faults`.
    pub(super) fn with_pictures(
        self,
        domain: &Domain,
        gate: &mut Gate,
        faults: &mut Vec<Fault>,
    ) -> Observation {
        let mut observation = self.observation;
        for (key, encoded) in self.encoded {
            let Encoded { source, bytes, decoded, .. } = &*encoded;
            let mut fault = |error| faults.push(Fault { source: source.clone(), error });
            match decoded.get_or_init(|| decode(key, bytes, domain, gate)).clone() {
                Ok(Decoded::Colour(frame)) if key == InputKey::Camera => observation.camera = frame,
                Ok(Decoded::Colour(frame)) => observation.map = frame,
                Ok(Decoded::Depth(depth)) => {
                    if depth.is_constant() {
                        fault(super::constant_depth());
                    }
                    observation.depth = Some(depth);
                }
                Err(error) => fault(error),
            }
        }
        observation
    }
}

fn decode(key: InputKey, bytes: &[u8], domain: &Domain, gate: &mut Gate) -> Result<Decoded> {
    Ok(match key {
        InputKey::Camera => Decoded::Colour(gate.admit(bytes)?.as_ref().map(shrink)),
        InputKey::Depth => Decoded::Depth(shrink_depth(&decode_depth(bytes, domain.depth_scale)?)),
        _ => Decoded::Colour(gate.admit_map(bytes, domain.map_rendered)?.as_ref().map(shrink)),
    })
}

fn kept_size(width: usize, height: usize) -> (usize, usize) {
    let longer = width.max(height).max(KEPT_SIDE);
    ((width * KEPT_SIDE / longer).max(1), (height * KEPT_SIDE / longer).max(1))
}

fn shrink(frame: &Picture) -> Picture {
    let (width, height) = kept_size(frame.width(), frame.height());
    frame.resized(width, height)
}

fn shrink_depth(depth: &Depth) -> Depth {
    let (width, height) = kept_size(depth.width(), depth.height());
    depth.resized(width, height)
}
