//! The networks' shapes, and how they are trained.

use std::num::NonZeroU64;
use std::path::Path;

use clap::ValueEnum;
use evaps_core::error::{Error, Result};
use evaps_core::text;
use evaps_host::files;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Stage;
use crate::baselines::sed::DebuggerShape;
use crate::baselines::{
    InferredTraceShape, LatentExecutionShape, LgrlShape, Method, TransformerShape,
};
use crate::dataset::Noise;
use crate::networks::{EvapsShape, LookAheadShape, PerceptionShape, RepairShape};
use crate::nn::Rule;

const FORMAT: u32 = 1;
const SHIPPED: [(&str, &str); 5] = [
    ("cpu", include_str!("../../presets/cpu.toml")),
    ("small", include_str!("../../presets/small.toml")),
    ("large", include_str!("../../presets/large.toml")),
    ("shipped", include_str!("../../presets/shipped.toml")),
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub perception: Option<Taught<PerceptionShape>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub look_ahead: Option<Taught<LookAheadShape>>,
    #[serde(default, skip_serializing_if = "Baselines::is_empty")]
    pub baselines: Baselines,
}

/// The networks of the other methods. A preset needs only those that it is used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baselines {
    pub lgrl: Option<Taught<LgrlShape>>,
    pub sed: Option<Taught<LgrlShape>>,
    pub sed_debugger: Option<Taught<DebuggerShape>>,
    pub inferred_trace: Option<Taught<InferredTraceShape>>,
    pub latent_execution: Option<Taught<LatentExecutionShape>>,
    pub transformer: Option<Taught<TransformerShape>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Taught<Shape> {
    pub shape: Shape,
    pub schedule: Schedule,
}

impl Baselines {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stairs: Option<Stairs>,
    pub optimizer: Rule,
}

/// The rate is multiplied by `factor` after every so many steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stairs {
    pub every: NonZeroU64,
    pub factor: f64,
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
    /// The look-ahead gets no map in this share of scenes.
    pub ablated: f64,
    /// The most noise; each noisy task gets a random part of it.
    pub noise: Noise,
}

impl Schedule {
    /// The learning rate of step number `step`, from 1, when a share of the budget is `spent`.
    pub fn rate_at(&self, step: u64, spent: f64) -> f64 {
        let rising = step as f64 / self.warmup.max(1) as f64;
        let stairs = self
            .stairs
            .map_or(1.0, |Stairs { every, factor }| factor.powf(((step - 1) / every) as f64));
        self.rate * stairs * rising.min((1.0 - spent) / self.decay).clamp(0.0, 1.0)
    }
}

impl Preset {
    /// A shipped preset by its name, or a file by its path.
    pub fn load(name_or_path: &str) -> Result<Self> {
        let source = match SHIPPED.iter().find(|(name, _)| *name == text::fold(name_or_path)) {
            Some((_, source)) => (*source).to_owned(),
            None if Path::new(name_or_path).exists() => files::read_text(Path::new(name_or_path))?,
            None => {
                return Err(Error::bad_input(format!(
                    "there is no preset {name_or_path:?}; name a TOML file, `cpu`, `small`, `large`, `shipped` or `paper`"
                )));
            }
        };
        text::from_toml(&source).and_then(Self::checked).map_err(|error| error.at(name_or_path))
    }

    /// Without the baselines that a run of `method` does not need.
    #[must_use]
    pub fn narrowed_to(self, method: Method) -> Self {
        let all = self.baselines;
        let baselines = Baselines {
            lgrl: all.lgrl.filter(|_| method == Method::Lgrl),
            sed: all.sed.filter(|_| method == Method::Sed),
            sed_debugger: all.sed_debugger.filter(|_| method == Method::Sed),
            inferred_trace: all.inferred_trace.filter(|_| method == Method::InferredTrace),
            latent_execution: all.latent_execution.filter(|_| method == Method::LatentExecution),
            transformer: all.transformer.filter(|_| method == Method::Transformer),
        };
        Self { baselines, ..self }
    }

    /// That of one of a method's networks.
    pub fn schedule_mut(&mut self, method: Method, stage: Stage) -> Result<&mut Schedule> {
        let all = &mut self.baselines;
        let schedule = match (method, stage) {
            (_, Stage::Perception) => {
                let schedule = self.perception.as_mut().map(|one| &mut one.schedule);
                return schedule.ok_or_else(|| lacks_tables("perception"));
            }
            (_, Stage::LookAhead) => {
                let schedule = self.look_ahead.as_mut().map(|one| &mut one.schedule);
                return schedule.ok_or_else(|| lacks_tables("look_ahead"));
            }
            (Method::Evaps, Stage::Synthesizer) => Some(&mut self.schedule.synthesizer),
            (Method::Evaps, Stage::Repair) => Some(&mut self.schedule.repair),
            (Method::Sed, Stage::Synthesizer) => all.sed.as_mut().map(|one| &mut one.schedule),
            (Method::Sed, Stage::Repair) => all.sed_debugger.as_mut().map(|one| &mut one.schedule),
            (_, Stage::Repair) => {
                return Err(Error::bad_input(format!(
                    "{method} has no repair stage; leave --only out"
                )));
            }
            (Method::Lgrl, _) => all.lgrl.as_mut().map(|one| &mut one.schedule),
            (Method::InferredTrace, _) => all.inferred_trace.as_mut().map(|one| &mut one.schedule),
            (Method::LatentExecution, _) => {
                all.latent_execution.as_mut().map(|one| &mut one.schedule)
            }
            (Method::Transformer, _) => all.transformer.as_mut().map(|one| &mut one.schedule),
        };
        schedule.ok_or_else(|| lacks(method))
    }

    pub(super) fn checked(mut self) -> Result<Self> {
        text::check_format("preset", self.format, FORMAT)?;
        let shapes = [("synthesizer", json!(self.synthesizer)), ("repair", json!(self.repair))];
        shapes.iter().try_for_each(|(name, shape)| check_sizes(name, shape))?;
        check_sizes("perception.shape", &json!(self.perception)["shape"])?;
        check_sizes("look_ahead.shape", &json!(self.look_ahead)["shape"])?;
        let has_rays = self.look_ahead.is_none_or(|taught| taught.shape.ray >= 2);
        demand(has_rays, "look_ahead.shape: give a `ray` of 2 or more")?;
        for (name, taught) in json!(self.baselines).as_object().into_iter().flatten() {
            check_sizes(&format!("baselines.{name}.shape"), &taught["shape"])?;
        }
        let RepairShape { width, appraisal, .. } = self.repair;
        demand(width % 2 == 0, "repair: give an even `width`")?;
        demand(
            appraisal.is_none_or(|width| width >= 4),
            "repair: give an `appraisal` of 4 or more",
        )?;
        if let Some(Taught { shape, .. }) = self.baselines.transformer {
            demand(
                shape.pairs.encoder.width % shape.heads == 0 && (0.0..1.0).contains(&shape.dropout),
                "baselines.transformer.shape: give `heads` that divide the width, and a `dropout` from 0 to below 1",
            )?;
        }
        for method in Method::value_variants() {
            for stage in Stage::value_variants().iter().copied() {
                self.schedule_mut(*method, stage).map_or(Ok(()), |schedule| schedule.check())?;
            }
        }
        Ok(self)
    }
}

impl Schedule {
    fn check(self) -> Result<()> {
        let Self { batch, rate, decay, stairs, optimizer, .. } = self;
        demand((2..=65_536).contains(&batch), "schedule: give a `batch` from 2 to 65536")?;
        demand(rate > 0.0 && rate <= 1.0, "schedule: give a `rate` above 0 and up to 1")?;
        demand((0.0..=1.0).contains(&decay), "schedule: give a `decay` from 0 to 1")?;
        let is_falling = stairs.is_none_or(|stairs| stairs.factor > 0.0 && stairs.factor <= 1.0);
        demand(is_falling, "schedule: give `stairs` a `factor` above 0 and up to 1")?;
        let Rule { beta1, beta2, weight_decay, clip, .. } = optimizer;
        demand(
            [beta1, beta2, weight_decay].iter().all(|share| (0.0..1.0).contains(share))
                && clip.is_none_or(|clip| clip > 0.0),
            "optimizer: give betas and `weight_decay` from 0 to below 1, and a `clip` above 0",
        )
    }
}

pub(super) fn lacks(method: Method) -> Error {
    Error::bad_input(format!(
        "the preset lacks a table of `baselines` that {method} needs; copy it from the preset `cpu`"
    ))
}

pub(super) fn lacks_tables(name: &str) -> Error {
    Error::bad_input(format!(
        "the preset has no `{name}` tables; copy them from the preset `large`"
    ))
}

fn demand(holds: bool, remedy: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::bad_input(remedy)) }
}

/// Every whole number in a shape is a size.
fn check_sizes(key: &str, shape: &Value) -> Result<()> {
    let mut fields = shape.as_object().into_iter().flatten();
    fields.try_for_each(|(name, value)| check_sizes(&format!("{key}.{name}"), value))?;
    let is_size = shape.as_i64().is_none_or(|size| (1..=WIDEST).contains(&size));
    demand(is_size, &format!("{key}: give a size from 1 to {WIDEST}"))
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
        let sed = Preset::load("paper").unwrap().baselines.sed.unwrap().schedule;
        let rates = [20, 100_000, 100_001, 200_001].map(|step| sed.rate_at(step, 0.5));
        assert_eq!(rates, [5e-4, 1e-3, 5e-4, 2.5e-4]);
    }
}
