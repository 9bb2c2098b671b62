//! What the camera shows: masked pictures, the encoder's features of them, and a detector's boxes.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::picture::Picture;

/// Degrees across a picture. A thing is steered to in closed loop, so another lens only changes
/// how briskly.
const FIELD_OF_VIEW: f32 = 70.0;
/// The mean sample, of 255, below which a picture is dark. A look is missed there, and that must not
/// pass for the thing's absence.
const DARK: usize = 32;

/// Turns a picture into patches. It is asked only for the pictures that a rule looks at.
pub trait Encode: Debug + Send + Sync {
    fn encode(&self, picture: &Picture) -> Result<Patches>;

    /// The patches of the same scene as it would look from elsewhere.
    fn encode_from(&self, _: Vantage, picture: &Picture) -> Result<Patches> {
        self.encode(picture)
    }
}

/// How else a scene may be met. A look is fitted to these too, since few drives show few of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vantage {
    /// From farther away, and in dimmer light.
    Farther,
    /// From nearer, and in brighter light.
    Nearer,
}

/// One patch's features, in 255ths.
pub type Features = [u8; Patches::CHANNELS];

/// A picture as a grid of patches, row by row from the top left.
#[derive(Clone, PartialEq)]
pub struct Patches(Box<[Features]>);

impl Patches {
    pub const COLUMNS: usize = 16;
    pub const ROWS: usize = 12;
    pub const COUNT: usize = Self::COLUMNS * Self::ROWS;
    /// The channels of each of the encoder's stages. Each stage is scaled to unit length by itself,
    /// so that the light's strength counts for little.
    pub const STAGES: [usize; 2] = [64, 128];
    pub const CHANNELS: usize = Self::STAGES[0] + Self::STAGES[1];

    /// `None` unless there is a finite number for each channel of each patch.
    pub fn new(values: &[f32]) -> Option<Self> {
        let is_whole = values.len() == Self::COUNT * Self::CHANNELS;
        let quantized = |patch: &[f32; Self::CHANNELS]| -> Features {
            let (first, second) = patch.split_at(Self::STAGES[0]);
            let lengths = [first, second].map(|it| it.iter().map(|x| x * x).sum::<f32>().sqrt());
            std::array::from_fn(|at| {
                (255.0 * patch[at] / lengths[usize::from(at >= first.len())]).round() as u8
            })
        };
        (is_whole && values.iter().all(|value| value.is_finite()))
            .then(|| Self(values.as_chunks().0.iter().map(quantized).collect()))
    }

    pub fn features(&self) -> &[Features] {
        &self.0
    }
}

impl Debug for Patches {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Patches")
    }
}

/// A camera frame, which is encoded when it is first looked at. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Sight {
    frame: Arc<Frame>,
    /// Degrees that the robot has turned anticlockwise since the frame was taken.
    turned: f32,
}

#[derive(Debug)]
struct Frame {
    picture: Picture,
    encoder: Arc<dyn Encode>,
    patches: OnceLock<Result<Patches>>,
    /// By [`Vantage`].
    copies: [OnceLock<Result<Patches>>; 2],
}

impl Sight {
    pub fn new(picture: Picture, encoder: Arc<dyn Encode>) -> Self {
        let frame =
            Frame { picture, encoder, patches: OnceLock::new(), copies: Default::default() };
        Self { frame: Arc::new(frame), turned: 0.0 }
    }

    pub fn picture(&self) -> &Picture {
        &self.frame.picture
    }

    pub fn patches(&self) -> Result<&Patches> {
        let Frame { picture, encoder, patches, .. } = &*self.frame;
        patches.get_or_init(|| encoder.encode(picture)).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn patches_from(&self, vantage: Vantage) -> Result<&Patches> {
        let Frame { picture, encoder, copies, .. } = &*self.frame;
        let copy = copies[vantage as usize].get_or_init(|| encoder.encode_from(vantage, picture));
        copy.as_ref().map_err(Clone::clone)
    }

    /// Whether the picture shows too little, as behind a lens cap or with the light off.
    pub fn is_dark(&self) -> bool {
        let samples = self.picture().rgb();
        samples.iter().map(|it| usize::from(*it)).sum::<usize>() < DARK * samples.len()
    }

    /// Why it could not be encoded, if that has been tried.
    pub fn fault(&self) -> Option<Error> {
        self.frame.patches.get()?.as_ref().err().cloned()
    }

    /// The same frame, after a further turn.
    #[must_use]
    pub fn after_turning(&self, radians: f32) -> Self {
        Self { frame: self.frame.clone(), turned: self.turned + radians.to_degrees() }
    }

    pub fn is_same_frame(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.frame, &other.frame)
    }

    /// Degrees anticlockwise from the robot's present heading, for a share of the picture's width.
    pub fn bearing(&self, across: f32) -> f32 {
        bearing_across(across) - self.turned
    }
}

/// Degrees anticlockwise from the camera's axis, for a share of its picture's width.
pub fn bearing_across(across: f32) -> f32 {
    ((1.0 - 2.0 * across) * (FIELD_OF_VIEW / 2.0).to_radians().tan()).atan().to_degrees()
}

/// A detector's box.
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    pub class: String,
    /// From 0 to 1.
    pub score: f32,
    /// Degrees anticlockwise from straight ahead.
    pub bearing: f32,
    /// The root of its area, as a share of the picture's width.
    pub size: f32,
}
