//! A training run's folder: its settings, and a checkpoint of each network.

mod checkpoint;
mod preset;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use checkpoint::{Checkpoint, Progress, Tensors, Validation};
use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text;
use evaps_host::files;
use evaps_neural::context::Layout;
use evaps_neural::model::{GraphFile, Manifest, Part};
pub use preset::{Baselines, Preset, Schedule, Variety};
use serde::{Deserialize, Serialize};
use tch::Device;

use crate::baselines::sed::Debugger;
use crate::baselines::{InferredTrace, LatentExecution, Lgrl, Method, Transformer};
use crate::eval::Without;
use crate::networks::{Evaps, LookAhead, Perception, Repair, Synthesizer};
use crate::nn::Weights;
use crate::onnx;

const FORMAT: u32 = 1;
const FILE: &str = "run.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    Synthesizer,
    Repair,
    Perception,
    LookAhead,
}

impl Stage {
    pub fn name(self) -> &'static str {
        ["synthesizer", "repair", "perception", "look-ahead"][self as usize]
    }
}

/// What stays the same throughout a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The domain file's text.
    domain: String,
    pub layout: Layout,
    #[serde(default)]
    pub method: Method,
    pub preset: Preset,
    pub seed: u64,
    pub commands: Vec<String>,
    /// The input that repair and the look-ahead never see, in a run that measures its worth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub without: Option<Without>,
    /// By stage, the validation of the weights that were taken over from a bundle.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inherited: BTreeMap<String, Validation>,
}

/// A network and its tensors.
pub struct Model<T> {
    pub network: T,
    pub weights: Weights,
}

pub struct Run {
    folder: PathBuf,
    pub domain: Domain,
    pub record: Record,
}

impl Run {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// A run that has learned nothing, and is not saved yet.
    pub fn new(
        folder: &Path,
        domain: &Domain,
        layout: Layout,
        method: Method,
        preset: Preset,
        seed: u64,
    ) -> Self {
        let record = Record {
            format: FORMAT,
            domain: domain.source.clone(),
            layout,
            method,
            preset: preset.narrowed_to(method),
            seed,
            commands: Vec::new(),
            without: None,
            inherited: BTreeMap::new(),
        };
        Self { folder: folder.to_owned(), domain: domain.clone(), record }
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !Self::exists(folder) {
            return Err(Error::not_found(format!(
                "there is no {}; run `evaps-train train` first, or correct --run",
                path.display()
            )));
        }
        let record = text::from_json(&files::read_bytes(&path)?);
        record
            .and_then(|record| Self::with_record(folder, record))
            .map_err(|error| error.at(path.display()))
    }

    /// Starts a run in `folder` with the weights of a bundle, whose layout and shapes it keeps.
    /// `without` an input, the networks that have seen it start anew.
    pub fn from_bundle(folder: &Path, bundle: &Path, without: Option<Without>) -> Result<Self> {
        let path = bundle.join(Manifest::FILE);
        let at_manifest = |error: Error| error.at(path.display());
        let manifest = Manifest::parse(&files::read_bytes(&path)?).map_err(at_manifest)?;
        let record = Record::deserialize(&manifest.training["run"])
            .or_fail(ErrorCode::BadInput, "training.run");
        let mut run =
            record.and_then(|record| Self::with_record(folder, record)).map_err(at_manifest)?;
        let stages = [
            (Stage::Synthesizer, &[Part::Encoder, Part::Decoder][..]),
            (Stage::Repair, &[Part::Frames, Part::Repair, Part::Appraisal]),
            (Stage::Perception, &[Part::Perception]),
            (Stage::LookAhead, &[Part::Map, Part::LookAhead]),
        ];
        for (stage, parts) in stages {
            let has_seen_it = match stage {
                Stage::Repair => without.is_some(),
                Stage::LookAhead => !Without::ablation(without).pictures,
                Stage::Synthesizer | Stage::Perception => false,
            };
            if has_seen_it {
                continue;
            }
            let validation = Validation::deserialize(&manifest.training[stage.name()]).ok();
            run.record.inherited.extend(validation.map(|best| (stage.name().to_owned(), best)));
            let mut checkpoint = Checkpoint::default();
            for listed in parts.iter().filter_map(|part| manifest.graphs.get(part)) {
                let path = bundle.join(&listed.file);
                let bytes = files::read_bytes(&path)?;
                if GraphFile::new(&listed.file, &bytes) != *listed {
                    return Err(Error::bad_input(format!(
                        "{} does not match its checksum; copy the bundle again",
                        path.display()
                    )));
                }
                checkpoint
                    .best
                    .extend(onnx::read_weights(&bytes).map_err(|error| error.at(path.display()))?);
            }
            if !checkpoint.best.is_empty() {
                checkpoint.progress.teacher = (stage == Stage::Repair).then_some(0);
                checkpoint.write(&run.path(stage))?;
            }
        }
        Ok(run)
    }

    fn with_record(folder: &Path, record: Record) -> Result<Self> {
        text::check_format("training run", record.format, FORMAT)?;
        record.preset.checked()?;
        Ok(Self { folder: folder.to_owned(), domain: Domain::parse(&record.domain)?, record })
    }

    pub fn save(&self) -> Result<()> {
        replace(&self.folder.join(FILE), |partial| {
            std::fs::write(partial, serde_json::to_vec_pretty(&self.record)?)
        })
    }

    /// Where a stage's checkpoint is kept.
    pub fn path(&self, stage: Stage) -> PathBuf {
        self.folder.join(format!("{}.safetensors", stage.name()))
    }

    /// `None` if the stage has not begun.
    pub fn checkpoint(&self, stage: Stage) -> Result<Option<Checkpoint>> {
        let path = self.path(stage);
        path.exists().then(|| Checkpoint::read(&path)).transpose()
    }

    /// The synthesizer of the run's method, with its first, random weights.
    pub fn proposer(&self, device: Device) -> Result<Model<Box<dyn Synthesizer>>> {
        fn boxed(network: impl Synthesizer + 'static) -> Box<dyn Synthesizer> {
            Box::new(network)
        }
        let Record { layout, method, preset, seed, .. } = &self.record;
        let (mut weights, all) = (Weights::new(*seed, device), preset.baselines);
        let scope = weights.scope("synthesizer");
        let network = match method {
            Method::Evaps => Some(boxed(Evaps::new(scope, layout, preset.synthesizer))),
            Method::Lgrl => all.lgrl.map(|one| boxed(Lgrl::new(scope, layout, one.shape))),
            Method::Sed => all.sed.map(|one| boxed(Lgrl::new(scope, layout, one.shape))),
            Method::InferredTrace => (all.inferred_trace).map(|one| {
                boxed(InferredTrace::new(scope, layout, self.domain.max_actions, one.shape))
            }),
            Method::LatentExecution => all
                .latent_execution
                .map(|one| boxed(LatentExecution::new(scope, layout, one.shape))),
            Method::Transformer => {
                all.transformer.map(|one| boxed(Transformer::new(scope, layout, one.shape)))
            }
        };
        Ok(Model { network: network.ok_or_else(|| preset::lacks(*method))?, weights })
    }

    /// SED's, with its first, random weights.
    pub fn debugger(&self, device: Device) -> Result<Model<Debugger>> {
        let Record { layout, preset, seed, .. } = &self.record;
        let taught = preset.baselines.sed_debugger.ok_or_else(|| preset::lacks(Method::Sed))?;
        let mut weights = Weights::new(!*seed, device);
        Ok(Model {
            network: Debugger::new(weights.scope("debugger"), layout, taught.shape),
            weights,
        })
    }

    /// That of EVAPS, with its first, random weights.
    pub fn synthesizer(&self, device: Device) -> Model<Evaps> {
        let Record { layout, preset, seed, .. } = &self.record;
        let mut weights = Weights::new(*seed, device);
        Model {
            network: Evaps::new(weights.scope("synthesizer"), layout, preset.synthesizer),
            weights,
        }
    }

    /// With its first, random weights.
    pub fn repair(&self, device: Device) -> Model<Repair> {
        let Record { layout, preset, seed, .. } = &self.record;
        let (mut weights, summary) =
            (Weights::new(!*seed, device), preset.synthesizer.encoder.width);
        Model {
            network: Repair::new(weights.scope("repair"), layout, summary, preset.repair),
            weights,
        }
    }

    /// With its first, random weights.
    pub fn perception(&self, device: Device) -> Result<Model<Perception>> {
        let Record { layout, preset, seed, .. } = &self.record;
        let shape = preset.perception.ok_or_else(|| preset::lacks_tables("perception"))?.shape;
        let mut weights = Weights::new(*seed, device);
        Ok(Model {
            network: Perception::new(weights.scope("perception"), layout.percepts, shape),
            weights,
        })
    }

    /// With its first, random weights.
    pub fn look_ahead(&self, device: Device) -> Result<Model<LookAhead>> {
        let Record { layout, preset, seed, .. } = &self.record;
        let shape = preset.look_ahead.ok_or_else(|| preset::lacks_tables("look_ahead"))?.shape;
        let step = self.domain.pose.map_or(1.0, |pose| layout.scales[pose.x]);
        let mut weights = Weights::new(*seed, device);
        Ok(Model {
            network: LookAhead::new(weights.scope("look_ahead"), layout, step, shape),
            weights,
        })
    }

    /// The validation of a stage's best weights, for the manifest.
    pub fn best_validation<'a>(
        &'a self,
        stage: Stage,
        progress: &'a Progress,
    ) -> Option<&'a Validation> {
        progress.best().or(self.record.inherited.get(stage.name()))
    }

    /// Gives `weights` the stage's best, rounded as a bundle stores them.
    pub fn load_best(&self, stage: Stage, weights: &Weights) -> Result<Progress> {
        let checkpoint = self.checkpoint(stage)?.ok_or_else(|| {
            Error::not_found(format!(
                "there is no {}; train the {} first",
                self.path(stage).display(),
                stage.name()
            ))
        })?;
        weights.fill(&checkpoint.best).map_err(|error| error.at(self.path(stage).display()))?;
        weights.round_to_half();
        Ok(checkpoint.progress)
    }
}

/// The command line of this process, as a manifest records it.
pub fn this_command() -> String {
    let arguments =
        std::env::args_os().skip(1).map(|argument| format!(" {}", argument.to_string_lossy()));
    format!("evaps-train{}", arguments.collect::<String>())
}

/// Replaces a file in one step, so that a stop at any moment leaves a whole one.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| write(&partial))
        .and_then(|()| std::fs::File::open(&partial)?.sync_all())
        .and_then(|()| std::fs::rename(&partial, path))
        .or_fail(ErrorCode::Internal, format_args!("cannot write {}", path.display()))
}
