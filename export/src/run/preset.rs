//! The networks' shapes, and how they are trained.

use std::path::Path;

use evaps::internals::error::{Error, Result};
use evaps::internals::text;
use serde::{Deserialize, Serialize};

use crate::dataset::Noise;
use crate::networks::{EvapsShape, RepairShape};
use crate::nn::Rule;

const FORMAT: u32 = 1;
const SHIPPED: [(&str, &str); 2] = [
    ("cpu", include_str!("../../presets/cpu.toml")),
    ("paper", include_str!("../../presets/paper.toml")),
];
const WIDEST: i64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub format: u32,
    pub synthesizer: EvapsShape,
    pub repair: RepairShape,
    pub schedule: Schedules,
    pub variety: Variety,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedules {
    pub synthesizer: Schedule,
    pub repair: Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The budget, unless the command line gives one.
    pub samples: u64,
    pub batch: usize,
    pub rate: f64,
    /// The steps over which the rate rises.
    pub warmup: u64,
    /// The last share of the budget, over which the rate falls to nothing.
    pub decay: f64,
    pub optimizer: Rule,
}

/// The share of training tasks that gets each treatment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variety {
    /// Drawn anew from the cached steps, and not taken from the index.
    pub fresh: f64,
    pub fewer_examples: f64,
    /// Goals give numbers, and no percepts.
    pub bare_goals: f64,
    pub noisy_readings: f64,
    pub demonstrations: f64,
    /// Repair is shown mutants of the true program, and not the synthesizer's failures.
    pub mutations: f64,
    pub pictured: f64,
    pub noisy_pictures: f64,
    /// The readings are left out of this share of candidates, and so are the graph's edges.
    pub ablated: f64,
    /// The most noise; each noisy task gets a random part of it.
    pub noise: Noise,
}

impl Schedule {
    /// The learning rate of step number `step`, from 1, when a share of the budget is `spent`.
    pub fn rate_at(&self, step: u64, spent: f64) -> f64 {
        let rising = step as f64 / self.warmup.max(1) as f64;
        self.rate * rising.min((1.0 - spent) / self.decay).clamp(0.0, 1.0)
    }
}

impl Preset {
    /// A shipped preset by its name, or a file by its path.
    pub fn load(name_or_path: &str) -> Result<Self> {
        let source = match SHIPPED.iter().find(|(name, _)| *name == text::fold(name_or_path)) {
            Some((_, source)) => (*source).to_owned(),
            None if Path::new(name_or_path).exists() => text::read(Path::new(name_or_path))?,
            None => {
                return Err(Error::bad_input(format!(
                    "there is no preset {name_or_path:?}; name a TOML file, `cpu` or `paper`"
                )));
            }
        };
        text::from_toml(&source).and_then(Self::checked).map_err(|error| error.at(name_or_path))
    }

    pub(super) fn checked(self) -> Result<Self> {
        text::check_format("preset", self.format, FORMAT)?;
        let demand =
            |holds: bool, remedy: &str| if holds { Ok(()) } else { Err(Error::bad_input(remedy)) };
        let EvapsShape { encoder, bridge, embedding, width, depth, syntax, .. } = self.synthesizer;
        let sizes = [
            encoder.stem,
            encoder.channels,
            encoder.width,
            embedding,
            width,
            depth,
            syntax.width,
            syntax.depth,
        ];
        let is_size = |size: i64| (1..=WIDEST).contains(&size);
        demand(
            sizes.into_iter().chain(bridge).all(is_size),
            "synthesizer: give sizes from 1 to 4096",
        )?;
        let RepairShape { embedding, head, stride, picture, evidence, width } = self.repair;
        demand(
            [embedding, head, stride, picture, evidence, width].into_iter().all(is_size)
                && width % 2 == 0,
            "repair: give sizes from 1 to 4096, and an even `width`",
        )?;
        for Schedule { batch, rate, decay, optimizer, .. } in
            [self.schedule.synthesizer, self.schedule.repair]
        {
            demand((2..=65_536).contains(&batch), "schedule: give a `batch` from 2 to 65536")?;
            demand(rate > 0.0 && rate <= 1.0, "schedule: give a `rate` above 0 and up to 1")?;
            demand((0.0..=1.0).contains(&decay), "schedule: give a `decay` from 0 to 1")?;
            let Rule { beta1, beta2, weight_decay, clip, .. } = optimizer;
            demand(
                [beta1, beta2, weight_decay].iter().all(|share| (0.0..1.0).contains(share))
                    && clip.is_none_or(|clip| clip > 0.0),
                "optimizer: give betas and `weight_decay` from 0 to below 1, and a `clip` above 0",
            )?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_holds_and_falls_with_the_budget() {
        let [cpu, paper] = ["cpu", "PAPER"].map(|name| Preset::load(name).unwrap().schedule.repair);
        let schedule = Schedule { rate: 1.0, warmup: 10, decay: 0.5, ..cpu };
        let rates =
            [(5, 0.0), (50, 0.4), (99, 0.75)].map(|(step, spent)| schedule.rate_at(step, spent));
        assert_eq!(rates, [0.5, 1.0, 0.5]);
        assert_eq!([paper.rate_at(1, 0.0), paper.rate_at(999, 0.99)], [1e-4; 2]);
    }
}
