//! Teaching the perception network to read a world's percepts from its masked camera pictures.

use std::sync::Arc;

use evaps_core::domain::Percepts;
use evaps_core::error::{Error, Result};
use evaps_core::world::{Episode, Pictures, World};
use evaps_neural::context::{CAMERA, camera_pixels};
use rand::seq::IndexedRandom;
use tch::{Kind, Reduction, Tensor};

use super::album::Album;
use super::fit::{Course, rng_for};
use super::loader::{Loader, Worker};
use super::tasks::Tasks;
use crate::dataset::scene;
use crate::networks::Perception;
use crate::nn::Pass;
use crate::run::Validation;

/// New scenes teach more than further pictures of one, so each is visited by this few programs.
const PROGRAMS_PER_SCENE: usize = 3;
const VALIDATED_AT_ONCE: usize = 128;

/// A picture's pixels, and the percepts that held.
pub type Photograph = (Vec<u8>, Percepts);

/// The pictures that some programs of `tasks` come upon in a scene.
pub fn photograph(tasks: &Tasks, world: &mut dyn World, seed: u32) -> Result<Vec<Photograph>> {
    let (rng, mut pictures) = (&mut rng_for(0, seed.into()), Vec::new());
    for task in tasks.listed.sample(rng, PROGRAMS_PER_SCENE) {
        let (code, most) = (task.program.compile(), tasks.domain.max_actions);
        for seen in Episode::play(world, &scene(seed), &code, most, Pictures::All)?.observations {
            let picture = seen.camera.map(|camera| (camera_pixels(&camera), seen.percepts));
            pictures.extend(picture.filter(|picture| !pictures.contains(picture)));
        }
    }
    if pictures.is_empty() {
        return Err(Error::world(format!(
            "scene {seed} gave no camera picture; the perception network needs a world with a camera"
        )));
    }
    Ok(pictures)
}

/// `[pictures, rows, columns, 3]`, and for each picture and percept its truth and whether it is known.
#[derive(Default)]
struct Batch {
    pixels: Vec<u8>,
    labels: Vec<f32>,
    known: Vec<f32>,
}

impl Batch {
    fn new<'a>(pictures: impl Iterator<Item = &'a Photograph>, percepts: usize) -> Self {
        let mut batch = Self::default();
        for (pixels, seen) in pictures {
            let bits = |mask: u64| (0..percepts).map(move |bit| (mask >> bit & 1) as f32);
            batch.pixels.extend_from_slice(pixels);
            batch.labels.extend(bits(seen.holding));
            batch.known.extend(bits(!seen.unknown));
        }
        batch
    }

    /// For each picture, the loss in nats and whether all its percepts are read right.
    fn score(&self, network: &Perception, pass: Pass) -> [Tensor; 2] {
        let [rows, columns] = CAMERA.map(|size| size as i64);
        let pictures = Tensor::from_slice(&self.pixels).view([-1, rows, columns, 3]);
        let logits = network.forward(&pictures.to_device(pass.device), pass.train);
        let [labels, known] =
            [&self.labels, &self.known].map(|all| pass.floats(all, &logits.size()));
        let losses =
            logits.binary_cross_entropy_with_logits(&labels, Some(&known), None, Reduction::None);
        let wrong = (logits.gt(0.0).to_kind(Kind::Float) - labels).abs() * known;
        [losses.sum_dim_intlist(1, false, None), wrong.sum_dim_intlist(1, false, None).eq(0.0)]
    }
}

pub struct PerceptionCourse<'a> {
    network: &'a Perception,
    training: &'a Album<Photograph>,
    validation: &'a Album<Photograph>,
    percepts: usize,
    pass: Pass,
    loader: Loader<Batch>,
}

impl<'a> PerceptionCourse<'a> {
    pub fn new(
        network: &'a Perception,
        [training, validation]: &'a [Arc<Album<Photograph>>; 2],
        (batch, seed, loaders): (usize, u64, usize),
        pass: Pass,
    ) -> Self {
        let percepts = network.output.bias.tensor.numel();
        let worker = |_| -> Worker<Batch> {
            let album = Arc::clone(training);
            Box::new(move |step| {
                let (rng, all) = (&mut rng_for(seed, step), album.all());
                Ok(Batch::new((0..batch).filter_map(|_| all.choose(rng)), percepts))
            })
        };
        let loader = Loader::new((0..loaders).map(worker).collect());
        Self { network, training, validation, percepts, pass, loader }
    }
}

impl Course for PerceptionCourse<'_> {
    fn loss(&mut self, step: u64, _: f64) -> Result<Tensor> {
        let [losses, _] = self.loader.get(step)?.score(self.network, self.pass);
        Ok(losses.mean(None))
    }

    fn validate(&mut self, _: bool) -> Result<Validation> {
        let (all, mut sums) = (self.validation.all(), [0.0; 2]);
        for pictures in all.chunks(VALIDATED_AT_ONCE) {
            let batch = Batch::new(pictures.iter(), self.percepts);
            for (sum, each) in
                sums.iter_mut().zip(batch.score(self.network, self.pass.evaluating()))
            {
                *sum += each.sum(None).double_value(&[]);
            }
        }
        let [loss, all_right] = sums.map(|sum| sum / all.len() as f64);
        let others = [("all right", all_right), ("pictures", self.training.all().len() as f64)];
        let others = others.map(|(name, value)| (name.to_owned(), value)).into();
        Ok(Validation { samples: 0, loss, others })
    }
}
