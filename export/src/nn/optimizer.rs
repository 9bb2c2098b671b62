//! SGD, and Adam plain or as SOAP (Vyas et al., 2024). Unlike those of `tch`, its state can be saved.

use std::collections::BTreeMap;

use evaps_core::error::Result;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::rotation::Rotation;
use super::weights::fill;
use super::{Param, Weights};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub beta1: f64,
    pub beta2: f64,
    /// Decoupled, and of the matrices only.
    pub weight_decay: f64,
    /// The largest norm of a gradient.
    pub clip: Option<f64>,
    /// Each side of a matrix that is no longer than this gets a `Rotation`. 0 is plain Adam.
    pub rotated_up_to: i64,
    /// Plain gradient descent, for which only `clip` counts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sgd: bool,
}

const EPSILON: f64 = 1e-8;

struct Slot {
    param: Param,
    mean: Tensor,
    square: Tensor,
    rotations: Vec<Rotation>,
}

pub struct Optimizer {
    rule: Rule,
    slots: Vec<Slot>,
}

impl Optimizer {
    pub fn new(weights: &Weights, rule: Rule) -> Self {
        let slot = |param: &Param| {
            let (name, tensor) = (param.name.clone(), param.tensor.shallow_clone());
            let zeros = || tensor.zeros_like().view([tensor.size()[0], -1]);
            let (mean, square) = (zeros(), zeros());
            let sides = (0..)
                .zip(mean.size())
                .filter(|(_, size)| param.is_matrix() && *size <= rule.rotated_up_to);
            let rotations =
                sides.map(|(side, size)| Rotation::new(side, size, tensor.device())).collect();
            Slot { param: Param { name, tensor }, mean, square, rotations }
        };
        Self { rule, slots: weights.learned().map(slot).collect() }
    }

    /// Takes step number `step`, from 1, down the gradient of `loss`. Returns false, and changes
    /// nothing, if that gradient is not finite.
    pub fn descend(&mut self, loss: &Tensor, rate: f64, step: u64) -> bool {
        loss.backward();
        let _no_grad = tch::no_grad_guard();
        let slots = self.slots.iter_mut().map(|slot| (slot.param.tensor.grad(), slot));
        let slots: Vec<_> = slots.filter(|(gradient, _)| gradient.defined()).collect();
        let norms: Vec<_> = slots.iter().map(|(gradient, _)| gradient.norm()).collect();
        let norm = Tensor::stack(&norms, 0).norm().double_value(&[]);
        let scale = self.rule.clip.map_or(1.0, |clip| (clip / norm).min(1.0));
        for (mut gradient, slot) in slots {
            if norm.is_finite() {
                gradient *= scale;
                slot.update(&gradient, self.rule, rate, step);
            }
            let _ = gradient.zero_();
        }
        norm.is_finite()
    }

    pub fn state(&self) -> impl Iterator<Item = (String, &Tensor)> {
        self.slots.iter().flat_map(|Slot { param, mean, square, rotations }| {
            let tensors =
                [mean, square].into_iter().chain(rotations.iter().flat_map(Rotation::state));
            tensors
                .zip(0..)
                .map(move |(tensor, number)| (format!("{}.{number}", param.name), tensor))
        })
    }

    pub fn restore(&mut self, saved: &BTreeMap<String, Tensor>) -> Result<()> {
        self.state().try_for_each(|(name, tensor)| fill(&name, tensor, saved))
    }
}

impl Slot {
    fn update(&mut self, gradient: &Tensor, rule: Rule, rate: f64, step: u64) {
        if rule.sgd {
            return self.param.tensor -= gradient * rate;
        }
        let gradient = gradient.reshape(self.mean.size());
        let rotated =
            self.rotations.iter().fold(gradient.shallow_clone(), |x, rotation| rotation.apply(&x));
        let _ = self.mean.lerp_(&rotated, 1.0 - rule.beta1);
        let mut change = rotated.square();
        let _ = self.square.lerp_(&change, 1.0 - rule.beta2);
        // In place from here on: new tensors would cost more than the arithmetic.
        let [mean_share, square_share] =
            [rule.beta1, rule.beta2].map(|beta| 1.0 - beta.powf(step as f64));
        let _ = self.square.sqrt_out(&change);
        change += EPSILON * square_share.sqrt();
        let _ = self.mean.div_out(&change, &change);
        change *= rate * square_share.sqrt() / mean_share;
        if rule.weight_decay > 0.0 && self.param.is_matrix() {
            self.param.tensor *= 1.0 - rate * rule.weight_decay;
        }
        let change = self.rotations.iter().fold(change, |x, rotation| rotation.undo(&x));
        self.param.tensor -= change.view_as(&self.param.tensor);
        for rotation in &mut self.rotations {
            rotation.follow(&gradient, step, [&mut self.mean, &mut self.square]);
        }
    }
}

#[cfg(test)]
mod tests {
    use tch::Device;
    use tch::nn::{AdamW, OptimizerConfig, VarStore};

    use super::*;

    const ADAM: Rule = Rule {
        beta1: 0.9,
        beta2: 0.99,
        weight_decay: 0.1,
        clip: Some(1.0),
        rotated_up_to: 0,
        sgd: false,
    };

    #[test]
    fn adam_takes_the_steps_of_libtorchs_own() {
        let mut weights = Weights::new(4, Device::Cpu);
        let ours = weights.scope("test").uniform("matrix", &[3, 4], 1.0).tensor;
        let store = VarStore::new(Device::Cpu);
        let theirs = store.root().var_copy("matrix", &ours);
        let mut reference = AdamW::default().beta2(0.99).wd(0.1).build(&store, 0.05).unwrap();
        let mut optimizer = Optimizer::new(&weights, ADAM);
        let loss = |matrix: &Tensor| (matrix - 0.5_f64).square().sum(None);
        for step in 1..=8 {
            assert!(optimizer.descend(&loss(&ours), 0.05, step));
            reference.backward_step_clip_norm(&loss(&theirs), 1.0);
        }
        assert!(!optimizer.descend(&(loss(&ours) * f64::NAN), 0.05, 9));
        assert!(ours.allclose(&theirs, 0.0, 1e-5, false));
    }

    #[test]
    fn sgd_steps_down_the_clipped_gradient() {
        let mut weights = Weights::new(4, Device::Cpu);
        let point =
            weights.scope("test").learned("point", &Tensor::from_slice(&[3_f32, 4.0])).tensor;
        let mut optimizer = Optimizer::new(&weights, Rule { sgd: true, ..ADAM });
        optimizer.descend(&point.square().sum(None), 0.5, 1);
        assert!(point.allclose(&Tensor::from_slice(&[2.7_f32, 3.6]), 0.0, 1e-6, false));
    }

    #[test]
    fn rotation_solves_correlated_inputs_sooner() {
        let loss_after = |rotated_up_to| {
            let mut weights = Weights::new(4, Device::Cpu);
            let mut draw = |shape| weights.scope("test").uniform("matrix", shape, 1.0).tensor;
            let inputs = (draw(&[64, 8]) * 0.1_f64 + draw(&[64, 1])).detach();
            let (truth, matrix) = (draw(&[8, 6]).detach(), draw(&[8, 6]));
            // A short memory, so that the steps before the first rotation are soon forgotten.
            let rule = Rule { rotated_up_to, weight_decay: 0.0, beta2: 0.9, ..ADAM };
            let mut optimizer = Optimizer::new(&weights, rule);
            let loss = || inputs.matmul(&(&matrix - &truth)).square().mean(None);
            // The rate falls to nothing, as in training, or both would end in their own noise.
            for step in 1..=200 {
                optimizer.descend(&loss(), 0.0005 * (201 - step) as f64, step);
            }
            loss().double_value(&[])
        };
        let (rotated, plain) = (loss_after(8), loss_after(0));
        assert!(rotated < plain / 2.0, "{rotated} against {plain}");
    }
}
