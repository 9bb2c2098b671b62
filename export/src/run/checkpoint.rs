//! One network's training so far, in one safetensors file.

use std::collections::BTreeMap;
use std::path::Path;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;
use serde::{Deserialize, Serialize};
use tch::Tensor;

pub type Tensors = BTreeMap<String, Tensor>;

const PROGRESS: &str = "progress";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub steps: u64,
    pub samples: u64,
    pub seconds: f64,
    pub validations: Vec<Validation>,
    /// For repair: the samples behind the synthesizer whose failures it learned from.
    pub teacher: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub samples: u64,
    /// Nats for each program.
    pub loss: f64,
    /// Further figures, which choose nothing.
    pub others: BTreeMap<String, f64>,
}

impl Progress {
    pub fn best(&self) -> Option<&Validation> {
        self.validations.iter().min_by(|one, other| one.loss.total_cmp(&other.loss))
    }

    /// The samples behind the best weights.
    pub fn best_samples(&self) -> u64 {
        self.best().map_or(0, |best| best.samples)
    }
}

#[derive(Default)]
pub struct Checkpoint {
    pub progress: Progress,
    /// The weights that did best in validation.
    pub best: Tensors,
    /// Empty, like `optimizer`, if training is yet to start from `best`.
    pub latest: Tensors,
    pub optimizer: Tensors,
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self> {
        let damaged = || {
            Error::bad_input(format!("{} is damaged; delete it and train again", path.display()))
        };
        let (mut checkpoint, mut progress) = (Self::default(), None);
        for (name, tensor) in Tensor::read_safetensors(path).map_err(|_| damaged())? {
            match name.split_once('/') {
                Some(("best", name)) => drop(checkpoint.best.insert(name.into(), tensor)),
                Some(("latest", name)) => drop(checkpoint.latest.insert(name.into(), tensor)),
                Some(("optimizer", name)) => drop(checkpoint.optimizer.insert(name.into(), tensor)),
                None if name == PROGRESS => progress = Vec::<u8>::try_from(&tensor).ok(),
                _ => return Err(damaged()),
            }
        }
        checkpoint.progress =
            text::from_json(&progress.ok_or_else(damaged)?).map_err(|_| damaged())?;
        Ok(checkpoint)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let progress =
            serde_json::to_vec(&self.progress).or_fail(ErrorCode::Internal, path.display())?;
        let mut tensors = vec![(PROGRESS.to_owned(), Tensor::from_slice(&progress))];
        for (group, members) in
            [("best", &self.best), ("latest", &self.latest), ("optimizer", &self.optimizer)]
        {
            tensors.extend(
                members
                    .iter()
                    .map(|(name, tensor)| (format!("{group}/{name}"), tensor.contiguous())),
            );
        }
        super::replace(path, |partial| {
            Tensor::write_safetensors(&tensors, partial).map_err(std::io::Error::other)
        })
    }
}
