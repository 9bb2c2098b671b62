//! The gate: encoded pictures go in, and masked ones or nothing come out.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::picture::{Picture, within};
use evaps_host::files;
use evaps_host::locate::{self, FACE_MODEL, Found, FoundBy};
use evaps_neural::runtime::{Graph, Runtime};
use image::RgbImage;

use super::detector::{Detector, FULL_SIZE};
use super::grid::{self, Shading};
use super::unmasked::{Covered, Unmasked};
use super::{Mask, Mode, PrivacyOptions, Rotation, Stream};
use crate::frame::Payload;
use crate::weights::Weights;

/// What a gate has done since it was made. Each picture is admitted, or dropped for one cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counters {
    pub admitted: u64,
    /// Masks painted, held ones included.
    pub faces: u64,
    pub dropped_by_mode: u64,
    pub dropped_no_weights: u64,
    pub dropped_undecodable: u64,
    pub dropped_too_large: u64,
    pub dropped_detector_error: u64,
}

impl Counters {
    /// The pictures dropped, by cause.
    pub fn dropped(&self) -> [(&'static str, u64); 5] {
        [
            ("mode", self.dropped_by_mode),
            ("no_weights", self.dropped_no_weights),
            ("undecodable", self.dropped_undecodable),
            ("too_large", self.dropped_too_large),
            ("detector_error", self.dropped_detector_error),
        ]
    }
}

/// Hides faces, or drops the picture.
///
/// Each `admit` takes a picture file or a ROS 2 message in CDR. `Ok(None)` is a picture dropped by
/// the mode or for want of weights; an error is one that did not decode or that the detector failed
/// on. The gate serves on after either.
pub struct Gate {
    detector: Option<Detector>,
    options: PrivacyOptions,
    counters: Counters,
}

impl Gate {
    /// Loads the face detector and tries it once. Without weights the gate drops camera pictures.
    pub fn open(runtime: &Runtime, options: &PrivacyOptions) -> Result<Self> {
        options.check()?;
        if options.mode == Mode::Drop {
            return Ok(Self::dropping());
        }
        let Some(weights) = locate::face_model(options.model.as_deref())? else {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!("camera pictures are dropped: {}", Self::no_weights());
            });
            return Ok(Self::new(None, options));
        };
        let name = weights.path.display().to_string();
        let onnx = files::read_bytes(&weights.path).map_err(Error::not_found)?;
        if let Some(doubt) = Self::doubt_about(&weights, &onnx)? {
            tracing::warn!("{doubt}");
        }
        let mut detector = Detector::new(runtime.load(&name, &onnx)?, options);
        (detector.find(&[RgbImage::new(64, 32)], Rotation::None, FULL_SIZE)).or_fail(
            ErrorCode::Internal,
            format_args!("{weights} does not run as {FACE_MODEL} does"),
        )?;
        Ok(Self::new(Some(detector), options))
    }

    /// Damaged weights still run, and miss faces. So other weights than those that were pinned are
    /// refused, unless the user named them: then this is a warning.
    pub fn doubt_about(weights: &Found, onnx: &[u8]) -> Result<Option<String>> {
        let Err(fault) = Weights::Faces.check(onnx) else { return Ok(None) };
        match weights.source {
            FoundBy::Named | FoundBy::Environment(_) => Ok(Some(format!(
                "{weights} is not the {FACE_MODEL} that evaps was measured with, so it may miss faces"
            ))),
            _ => Err(Error::not_found(format!("{weights}: {}; run `evaps setup`", fault.message))),
        }
    }

    /// A gate in `drop` mode. It needs no runtime.
    pub fn dropping() -> Self {
        Self::new(None, &PrivacyOptions { mode: Mode::Drop, ..PrivacyOptions::default() })
    }

    /// A masking gate around a graph with YuNet's inputs and outputs.
    pub fn with_graph(graph: Box<dyn Graph>, options: &PrivacyOptions) -> Self {
        Self::new(Some(Detector::new(graph, options)), options)
    }

    fn new(detector: Option<Detector>, options: &PrivacyOptions) -> Self {
        Self { detector, options: options.clone(), counters: Counters::default() }
    }

    /// Says that the weights are missing, and how to get them.
    pub fn no_weights() -> Error {
        Error::not_found(format!(
            "the face detector's weights were not found; run `evaps setup`, or name {FACE_MODEL} in \
             EVAPS_FACE_MODEL"
        ))
    }

    /// Whether camera pictures can pass at all.
    pub fn is_masking(&self) -> bool {
        self.detector.is_some()
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// A new memory for one camera's frames, for [`Gate::admit_next`].
    pub fn stream(&self) -> Stream {
        Stream::new(self.options.rotation, self.options.hold_frames)
    }

    /// A camera picture that stands alone.
    pub fn admit(&mut self, bytes: &[u8]) -> Result<Option<Picture>> {
        self.admit_next(&mut self.stream(), bytes)
    }

    /// A camera's next frame. The masks of its recent frames are held, and move on.
    pub fn admit_next(&mut self, stream: &mut Stream, bytes: &[u8]) -> Result<Option<Picture>> {
        Ok(self
            .cover(stream, Payload::sniff(bytes), FULL_SIZE)?
            .map(|(picture, _)| picture.into_frame()))
    }

    /// As [`Gate::admit_next`], shrunk to `side`, for a reader that neither keeps nor shows it.
    /// Faces are sought at twice that size, which finds any that is five pixels wide once shrunk.
    pub fn glimpse(
        &mut self,
        stream: &mut Stream,
        bytes: &[u8],
        side: usize,
    ) -> Result<Option<Picture>> {
        let covered = self.cover(stream, Payload::sniff(bytes), 2 * side)?;
        Ok(covered.map(|(picture, _)| within(&picture.into_frame(), side)))
    }

    /// A map. An `OccupancyGrid`, or a picture that is declared `rendered`, is no photograph: it
    /// needs no detector, and passes in any mode. Any other is treated as a camera's. A grid that
    /// is shaded like a photograph passes only if the detector finds no face in it.
    pub fn admit_map(&mut self, bytes: &[u8], rendered: bool) -> Result<Option<Picture>> {
        let payload = Payload::sniff(bytes);
        let grid = if let Ok(Payload::Grid(grid)) = &payload { Some(grid) } else { None };
        let doubted = (grid.filter(|it| Shading::of(it.data) == Shading::Photographic))
            .map(|it| ((it.width as usize, it.height as usize), it.data));
        if (rendered || grid.is_some()) && (doubted.is_none() || self.is_masking()) {
            let picture = decode(payload, &mut self.counters)?;
            if let Some((size, cells)) = doubted {
                grid::check(self, size, cells)
                    .inspect_err(|_| self.counters.dropped_undecodable += 1)?;
            }
            self.counters.admitted += 1;
            return Ok(Some(picture.cover(&[]).into_frame()));
        }
        let mut stream = self.stream().mounted(Rotation::None);
        Ok(self.cover(&mut stream, payload, FULL_SIZE)?.map(|(picture, _)| picture.into_frame()))
    }

    /// A map as a domain declares it. Whoever uses a shipped domain has declared nothing, so there
    /// a picture must also look drawn to count as rendered.
    pub fn admit_map_in(&mut self, domain: &Domain, bytes: &[u8]) -> Result<Option<Picture>> {
        let is_grid = matches!(Payload::sniff(bytes), Ok(Payload::Grid(_)));
        if is_grid
            || !(domain.map_rendered && Domain::shipped_names().contains(&domain.name.as_str()))
        {
            return self.admit_map(bytes, domain.map_rendered);
        }
        let picture = decode(Payload::sniff(bytes), &mut self.counters)?;
        if !picture.looks_drawn() {
            return self.admit_map(bytes, false);
        }
        self.counters.admitted += 1;
        Ok(Some(picture.cover(&[]).into_frame()))
    }

    pub(super) fn cover(
        &mut self,
        stream: &mut Stream,
        payload: Result<Payload<'_>>,
        finest: usize,
    ) -> Result<Option<(Covered, Vec<Mask>)>> {
        if !self.is_masking() {
            match self.options.mode {
                Mode::Drop => self.counters.dropped_by_mode += 1,
                Mode::Mask => self.counters.dropped_no_weights += 1,
            }
            return Ok(None);
        }
        let picture = decode(payload, &mut self.counters)?;
        let masks = self.masks(stream, &picture, finest)?;
        Ok(Some((picture.cover(&masks), masks)))
    }

    pub(super) fn masks(
        &mut self,
        stream: &mut Stream,
        picture: &Unmasked,
        finest: usize,
    ) -> Result<Vec<Mask>> {
        let detector = self.detector.as_mut().ok_or_else(Self::no_weights)?;
        let faces = contained(|| detector.find(&picture.views(), stream.rotation, finest))
            .inspect_err(|_| self.counters.dropped_detector_error += 1)?;
        let regions = stream.advance(picture.size(), &faces);
        let masks: Vec<Mask> = regions.iter().filter_map(|one| one.mask(picture.size())).collect();
        self.counters.admitted += 1;
        self.counters.faces += masks.len() as u64;
        Ok(masks)
    }

    /// The score of the likeliest face, or 0 where there is none.
    pub(super) fn best_face(&mut self, picture: &Unmasked, mounting: Rotation) -> Result<f32> {
        let detector = self.detector.as_mut().ok_or_else(Self::no_weights)?;
        contained(|| detector.best_score(&picture.views(), mounting))
    }
}

fn decode(payload: Result<Payload<'_>>, counters: &mut Counters) -> Result<Unmasked> {
    contained(|| Unmasked::decode(&payload?)).inspect_err(|error| match error.code {
        ErrorCode::TooLarge => counters.dropped_too_large += 1,
        _ => counters.dropped_undecodable += 1,
    })
}

/// A panic in a codec or an engine costs one picture, not the thread that serves the camera.
fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("the privacy gate failed on this picture")))
}
