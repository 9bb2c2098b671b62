//! A network's tensors, by name.

use std::collections::BTreeMap;

use evaps_core::error::{Error, Result};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::{Device, Kind, Tensor};

/// One named tensor, shared between its layer and the [`Weights`].
#[derive(Debug)]
pub struct Param {
    pub name: String,
    pub tensor: Tensor,
}

impl Param {
    /// Matrices and kernels decay in training, and are stored in half precision.
    pub fn is_matrix(&self) -> bool {
        self.tensor.dim() > 1
    }
}

pub struct Weights {
    params: Vec<Param>,
    device: Device,
    /// Not libtorch's generator, which is shared by all threads and differs between devices.
    rng: ChaCha8Rng,
}

impl Weights {
    pub fn new(seed: u64, device: Device) -> Self {
        Self { params: Vec::new(), device, rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn scope(&mut self, name: &str) -> Scope<'_> {
        Scope { weights: self, path: name.to_owned() }
    }

    /// Learned tensors and running statistics.
    pub fn all(&self) -> &[Param] {
        &self.params
    }

    pub fn learned(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(|param| param.tensor.requires_grad())
    }

    /// A copy of every tensor, by name.
    pub fn snapshot(&self) -> BTreeMap<String, Tensor> {
        self.params.iter().map(|param| (param.name.clone(), param.tensor.detach().copy())).collect()
    }

    /// Overwrites every tensor with its namesake in `saved`.
    pub fn fill(&self, saved: &BTreeMap<String, Tensor>) -> Result<()> {
        self.params.iter().try_for_each(|param| fill(&param.name, &param.tensor, saved))
    }

    /// Rounds the matrices to what a bundle stores.
    pub fn round_to_half(&self) {
        for param in self.params.iter().filter(|param| param.is_matrix()) {
            param.tensor.detach().copy_(&param.tensor.detach().to_kind(Kind::Half));
        }
    }
}

pub(super) fn fill(name: &str, tensor: &Tensor, saved: &BTreeMap<String, Tensor>) -> Result<()> {
    let shape = tensor.size();
    let found = saved.get(name).filter(|found| found.size() == shape).ok_or_else(|| {
        Error::bad_input(format!("there is no tensor {name:?} of shape {shape:?}; train again"))
    })?;
    tensor.detach().copy_(found);
    Ok(())
}

/// Where a layer registers its tensors.
pub struct Scope<'a> {
    weights: &'a mut Weights,
    path: String,
}

impl Scope<'_> {
    pub fn at(&mut self, name: impl std::fmt::Display) -> Scope<'_> {
        Scope { path: format!("{}.{name}", self.path), weights: self.weights }
    }

    /// A learned tensor, drawn evenly from ±`bound`.
    pub fn uniform(&mut self, name: &str, shape: &[i64], bound: f64) -> Param {
        let mut draws = vec![0_i16; shape.iter().product::<i64>() as usize];
        self.weights.rng.fill(&mut draws[..]);
        let unit = Tensor::from_slice(&draws).view(shape).to_kind(Kind::Float);
        self.learned(name, &(unit * (bound / f64::from(i16::MAX))))
    }

    pub fn learned(&mut self, name: &str, initial: &Tensor) -> Param {
        let param = self.statistic(name, initial);
        Param { tensor: param.tensor.set_requires_grad(true), ..param }
    }

    /// A tensor that is saved, but that no gradient changes.
    pub fn statistic(&mut self, name: &str, initial: &Tensor) -> Param {
        let name = format!("{}.{name}", self.path);
        let tensor = initial.to_device(self.weights.device).copy();
        self.weights.params.push(Param { name: name.clone(), tensor: tensor.shallow_clone() });
        Param { name, tensor }
    }
}
