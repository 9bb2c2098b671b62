//! The camera encoder: from a masked picture to the features of its patches.

pub mod resnet;

use std::sync::Arc;

use evaps_core::error::{Error, Result};
use evaps_core::picture::Picture;
use evaps_core::senses::{Encode, Patches, Vantage};
use evaps_host::{files, locate};
use evaps_neural::runtime::{Graph, Input, Runtime, Values};
use parking_lot::Mutex;

use crate::weights::Weights;

pub struct Encoder {
    graph: Box<dyn Graph>,
}

impl Encoder {
    /// `None` where its weights are not installed. Any others are refused, since a thing that was
    /// learned with one encoder means nothing to another.
    pub fn open(runtime: &Runtime) -> Result<Option<Self>> {
        let Some(found) = locate::camera_model(None)? else { return Ok(None) };
        let weights = files::read_bytes(&found.path).map_err(Error::not_found)?;
        Weights::Camera.check(&weights).map_err(|error| {
            Error::not_found(format!("{found}: {error}; run `evaps setup`, or name another file"))
        })?;
        let graph = runtime.load(Weights::Camera.title(), &resnet::graph(&weights)?)?;
        Ok(Some(Self { graph }))
    }

    /// One that threads can share, and that loads its weights only for its first picture.
    pub fn on_demand(runtime: &Runtime) -> Arc<dyn Encode> {
        Arc::new(OnDemand { runtime: runtime.clone(), loaded: Mutex::new(None) })
    }

    /// The same, but it loads at once, so that a wrong file is an error now.
    pub fn loaded(runtime: &Runtime) -> Result<Arc<dyn Encode>> {
        Ok(Arc::new(OnDemand { runtime: runtime.clone(), loaded: Self::open(runtime)?.into() }))
    }

    /// Says that the weights are missing, and how to get them.
    pub fn no_weights() -> Error {
        Error::not_found("the camera encoder's weights were not found; run `evaps setup`")
    }

    pub fn encode(&mut self, picture: &Picture) -> Result<Patches> {
        let [width, height] = resnet::SIZE;
        let picture = picture.resized(picture.width().min(width), picture.height().min(height));
        let pixels: Vec<f32> = picture.rgb().iter().map(|sample| f32::from(*sample)).collect();
        self.run(&pixels, [picture.width(), picture.height()])
    }

    /// The picture is scaled about its middle. Its outermost pixels fill any margin.
    fn encode_from(&mut self, vantage: Vantage, picture: &Picture) -> Result<Patches> {
        let (size, light): (f32, f32) = match vantage {
            Vantage::Farther => (0.75, 0.65),
            Vantage::Nearer => (4.0 / 3.0, 1.3),
        };
        let [width, height] = resnet::SIZE;
        // Even sides keep the middle in its place.
        let [across, down] =
            resnet::SIZE.map(|side| 2 * (size * side as f32 / 2.0).round() as usize);
        let scaled = picture.resized(across, down);
        let source = |at: usize, side: usize, scaled: usize| {
            (at + scaled / 2).saturating_sub(side / 2).min(scaled - 1)
        };
        let samples = (0..width * height).flat_map(|at| {
            let (x, y) = (source(at % width, width, across), source(at / width, height, down));
            &scaled.rgb()[3 * (y * across + x)..][..3]
        });
        let pixels: Vec<f32> = samples.map(|it| (light * f32::from(*it)).min(255.0)).collect();
        self.run(&pixels, resnet::SIZE)
    }

    fn run(&mut self, pixels: &[f32], [width, height]: [usize; 2]) -> Result<Patches> {
        let shape = [1, height, width, 3];
        let input = Input { name: resnet::INPUT, shape: &shape, values: Values::F32(pixels) };
        let output = self.graph.run(&[input], &[resnet::OUTPUT])?.pop().unwrap_or_default();
        Patches::new(&output.values)
            .ok_or_else(|| Error::internal("the camera encoder's output makes no sense"))
    }
}

struct OnDemand {
    runtime: Runtime,
    loaded: Mutex<Option<Encoder>>,
}

impl OnDemand {
    fn with(&self, encode: impl FnOnce(&mut Encoder) -> Result<Patches>) -> Result<Patches> {
        let mut loaded = self.loaded.lock();
        if loaded.is_none() {
            *loaded = Encoder::open(&self.runtime)?;
        }
        encode(loaded.as_mut().ok_or_else(Encoder::no_weights)?)
    }
}

impl Encode for OnDemand {
    fn encode(&self, picture: &Picture) -> Result<Patches> {
        self.with(|encoder| encoder.encode(picture))
    }

    fn encode_from(&self, vantage: Vantage, picture: &Picture) -> Result<Patches> {
        self.with(|encoder| encoder.encode_from(vantage, picture))
    }
}

impl std::fmt::Debug for OnDemand {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Encoder")
    }
}
