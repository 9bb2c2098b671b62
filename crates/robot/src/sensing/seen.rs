//! What was last seen. Pictures stay encoded until a step takes them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use evaps_core::domain::{Domain, Percept};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::picture::{Depth, Picture, size_within, within};
use evaps_vision::frame::{check_message, decode_depth};
use evaps_vision::privacy::{Gate, Stream};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::rules::Rules;
use super::{Fault, InputKey, MessageSource};

/// The longer side of a picture that is kept with a step. The networks need no more.
pub(super) const KEPT_SIDE: usize = 160;
/// An older frame from a camera's topic is not what the robot sees.
pub(super) const FRAME_MAX_AGE: Duration = Duration::from_secs(2);

struct Encoded {
    source: MessageSource,
    time: Duration,
    bytes: Arc<Vec<u8>>,
    /// A map comes once, and serves every step.
    decoded: OnceLock<Result<Decoded>>,
    /// The gate dropped it, and need not be asked again.
    is_refused: AtomicBool,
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
    /// Whether the observation's percepts came by name.
    pub has_percepts: bool,
    /// Why each unknown percept is so.
    pub reasons: Vec<(Percept, Error)>,
    encoded: Vec<(InputKey, Arc<Encoded>)>,
    /// The camera's recent masks, after the time of the frame that was masked last. A step's frame
    /// is masked from a clone, so the clones share them.
    masks: Arc<Mutex<Option<(Duration, Stream)>>>,
}

impl Seen {
    pub(super) fn whole(observation: Observation) -> Self {
        let Observation { camera, depth, map, .. } = &observation;
        let (camera, map) = (camera.as_ref().map(shrink), map.as_ref().map(shrink));
        let depth = depth.as_ref().map(shrink_depth);
        Self {
            observation: Observation { camera, depth, map, ..observation },
            has_percepts: true,
            ..Self::default()
        }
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
        let encoded = Encoded {
            source: source.clone(),
            time,
            bytes,
            decoded: OnceLock::new(),
            is_refused: false.into(),
        };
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

    /// Once its sensor has spoken, a rule alone decides: a name must not cover for a dead sensor.
    pub(super) fn gives(&self, percept: Percept, rules: &Rules) -> bool {
        self.has_percepts && !rules.has_heard(percept)
    }

    pub(super) fn holds(&self, percept: Percept, rules: &Rules, time: Duration) -> Result<bool> {
        if self.gives(percept, rules) {
            let given = self.observation.percepts.get(percept);
            return given.ok_or_else(|| Error::world("it was given as unknown"));
        }
        let by_rule = rules.holds(percept, time);
        by_rule.unwrap_or_else(|| Err(Error::world("nothing has come on `percepts`")))
    }

    /// As it stands at `time`, with the percepts of the rules.
    pub(super) fn sensed(&self, domain: &Domain, rules: &Rules, time: Duration) -> Self {
        let mut seen = self.at(time);
        for percept in domain.all_percepts() {
            let percepts = &mut seen.observation.percepts;
            *percepts = match self.holds(percept, rules, time) {
                Ok(holds) => percepts.with(percept, holds),
                Err(why) => {
                    seen.reasons.push((percept, why));
                    percepts.with_unknown(percept)
                }
            };
        }
        seen
    }

    /// The camera's frame or the map, masked and with its time, if it came later than `after`.
    pub(super) fn admit(
        &self,
        key: InputKey,
        after: Option<Duration>,
        side: usize,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Option<(Duration, Result<Picture, Fault>)> {
        self.newest(key, after, |encoded| {
            Ok(self.masked(key, encoded, domain, gate)?.map(|picture| within(&picture, side)))
        })
    }

    /// The same for a camera's frame that will be neither kept nor shown.
    pub(super) fn glimpse(
        &self,
        after: Option<Duration>,
        side: usize,
        gate: &mut Gate,
    ) -> Option<(Duration, Result<Picture, Fault>)> {
        self.newest(InputKey::Camera, after, |Encoded { time, bytes, .. }| {
            gate.glimpse(&mut self.held_masks(*time, gate), bytes, side)
        })
    }

    fn newest(
        &self,
        key: InputKey,
        after: Option<Duration>,
        mask: impl FnOnce(&Encoded) -> Result<Option<Picture>>,
    ) -> Option<(Duration, Result<Picture, Fault>)> {
        let (_, encoded) = self.encoded.iter().find(|(held, _)| *held == key)?;
        let Encoded { source, time, is_refused, .. } = &**encoded;
        if after >= Some(*time) || is_refused.load(Ordering::Relaxed) {
            return None;
        }
        let admitted = mask(encoded);
        is_refused.store(!matches!(admitted, Ok(Some(_))), Ordering::Relaxed);
        Some((
            *time,
            admitted.transpose()?.map_err(|error| Fault { source: source.clone(), error }),
        ))
    }

    /// Without the frames that are too old at `now`. The daemon's own keys never expire, since a
    /// world publishes only when it changes.
    fn at(&self, now: Duration) -> Self {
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
        let mut observation = self.observation.clone();
        for (key, encoded) in &self.encoded {
            let (key, Encoded { source, decoded, .. }) = (*key, &**encoded);
            let mut fault = |error| faults.push(Fault { source: source.clone(), error });
            match decoded.get_or_init(|| self.decode(key, encoded, domain, gate)).clone() {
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

    fn decode(
        &self,
        key: InputKey,
        encoded: &Encoded,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Result<Decoded> {
        Ok(match key {
            InputKey::Depth => {
                Decoded::Depth(shrink_depth(&decode_depth(&encoded.bytes, domain.depth_scale)?))
            }
            _ => Decoded::Colour(self.masked(key, encoded, domain, gate)?.as_ref().map(shrink)),
        })
    }

    fn masked(
        &self,
        key: InputKey,
        encoded: &Encoded,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Result<Option<Picture>> {
        match key {
            InputKey::Camera => {
                gate.admit_next(&mut self.held_masks(encoded.time, gate), &encoded.bytes)
            }
            _ => gate.admit_map_in(domain, &encoded.bytes),
        }
    }

    /// The masks to hold over a frame of this time. After a gap, the faces may be anywhere.
    fn held_masks(&self, time: Duration, gate: &Gate) -> MappedMutexGuard<'_, Stream> {
        MutexGuard::map(self.masks.lock(), |masks| {
            let recent = masks.take().filter(|(then, _)| then.abs_diff(time) <= FRAME_MAX_AGE);
            &mut masks.insert((time, recent.map_or_else(|| gate.stream(), |(_, it)| it))).1
        })
    }
}

pub(super) fn shrink(frame: &Picture) -> Picture {
    within(frame, KEPT_SIDE)
}

fn shrink_depth(depth: &Depth) -> Depth {
    let (width, height) = size_within(depth.width(), depth.height(), KEPT_SIDE);
    depth.resized(width, height)
}
