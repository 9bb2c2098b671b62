//! `export`: turns a run's best weights into a bundle.

mod parity;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_neural::model::{Bundle, GraphFile, Manifest, Part};
use evaps_neural::runtime::{self, Runtime, RuntimeOptions};
pub use parity::TOLERANCE;
use serde_json::json;
use tch::Device;

use crate::baselines::Method;
use crate::networks::{Evaps, LookAhead, Perception, Repair};
use crate::onnx;
use crate::run::{self, Checkpoint, Model, Run, Stage};

/// Write a run's best weights as a bundle of ONNX graphs, if they compute what libtorch does.
#[derive(clap::Args)]
pub struct Args {
    /// The folder that `train` wrote.
    #[arg(long, default_value = "runs/default")]
    run: PathBuf,
    /// The bundle's folder.
    #[arg(long)]
    out: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    tch::set_num_threads(1);
    let mut run = Run::open(&args.run)?;
    if let Some(part) = run.record.without {
        return Err(Error::bad_input(format!(
            "this run was trained without {part}, which a bundle would be given; score it with `eval --run`"
        )));
    }
    run.record.commands.push(run::this_command());
    let (export, runtime) = (Export::of(&run)?, cpu_runtime()?);
    let difference = export.write(&run, &args.out, &runtime)?;
    println!(
        "{}: {}, {:.1} MB, within {difference:.1e} of libtorch on {}",
        args.out.display(),
        export.manifest.id(),
        export.files.values().map(Vec::len).sum::<usize>() as f64 / 1e6,
        runtime.describe()
    );
    Ok(())
}

/// Reduced precision would hide a faulty graph, and a GPU gains nothing on small beams.
pub fn cpu_runtime() -> Result<Runtime> {
    let device = runtime::Device::Cpu;
    Runtime::open(&RuntimeOptions { device, int8: false, ..RuntimeOptions::default() })
}

/// A bundle in memory, beside the networks that it was made of.
pub struct Export {
    pub synthesizer: Model<Evaps>,
    pub repair: Option<Model<Repair>>,
    pub perception: Option<Model<Perception>>,
    pub look_ahead: Option<Model<LookAhead>>,
    manifest: Manifest,
    files: BTreeMap<String, Vec<u8>>,
}

impl Export {
    /// The run's best synthesizer and the best of each other network that it has.
    pub fn of(run: &Run) -> Result<Self> {
        let (mut export, teacher) = Self::of_synthesizer(run)?;
        if run.path(Stage::Perception).exists() {
            let model = run.perception(Device::Cpu)?;
            let progress = run.load_best(Stage::Perception, &model.weights)?;
            export.manifest.training["perception"] =
                json!(run.best_validation(Stage::Perception, &progress));
            let graph = onnx::perception_graph(&model.network, &run.record.layout);
            export.add(Part::Perception, "perception.onnx", graph);
            export.perception = Some(model);
        }
        if run.path(Stage::LookAhead).exists() {
            let model = run.look_ahead(Device::Cpu)?;
            let progress = run.load_best(Stage::LookAhead, &model.weights)?;
            export.manifest.training[Stage::LookAhead.name()] =
                json!(run.best_validation(Stage::LookAhead, &progress));
            export.add(Part::Map, "map.onnx", onnx::map_graph(&model.network));
            let graph = onnx::look_ahead_graph(&model.network, &run.record.layout);
            export.add(Part::LookAhead, "look_ahead.onnx", graph);
            export.look_ahead = Some(model);
        }
        let Some(Checkpoint { progress, .. }) = run.checkpoint(Stage::Repair)? else {
            return Ok(export);
        };
        if progress.teacher != Some(teacher) {
            return Err(Error::bad_input(
                "the synthesizer has changed since repair was trained on it; run `train --only repair`",
            ));
        }
        let repair = run.repair(Device::Cpu);
        run.load_best(Stage::Repair, &repair.weights)?;
        export.manifest.training["repair"] = json!(run.best_validation(Stage::Repair, &progress));
        export.add(Part::Frames, "frames.onnx", onnx::frames_graph(&repair.network));
        export.add(
            Part::Repair,
            "repair.onnx",
            onnx::repair_graph(&repair.network, &run.record.layout),
        );
        if let Some(head) = &repair.network.appraiser {
            let graph = onnx::appraisal_graph(&repair.network, head, &run.record.layout);
            export.add(Part::Appraisal, "appraisal.onnx", graph);
        }
        Ok(Self { repair: Some(repair), ..export })
    }

    /// The run's best synthesizer alone, and the samples behind it.
    pub fn of_synthesizer(run: &Run) -> Result<(Self, u64)> {
        if run.record.method != Method::Evaps {
            return Err(Error::bad_input(format!(
                "this is a run of the baseline {}, and only EVAPS is exported; score it with `eval --run`",
                run.record.method
            )));
        }
        let (synthesizer, layout) = (run.synthesizer(Device::Cpu), &run.record.layout);
        let progress = run.load_best(Stage::Synthesizer, &synthesizer.weights)?;
        let mut manifest = Manifest::new(&run.domain, layout.clone());
        manifest.skips_forced = synthesizer.network.skips_forced;
        manifest.commands = run.record.commands.clone();
        let validation = run.best_validation(Stage::Synthesizer, &progress);
        manifest.training = json!({ "run": run.record, "synthesizer": validation });
        let encoder = onnx::encoder_graph(&synthesizer.network, layout);
        let decoder = onnx::decoder_graph(&synthesizer.network, layout);
        let (repair, perception, look_ahead, files) = Default::default();
        let mut export = Self { synthesizer, repair, perception, look_ahead, manifest, files };
        export.add(Part::Encoder, "encoder.onnx", encoder);
        export.add(Part::Decoder, "decoder.onnx", decoder);
        Ok((export, progress.best_samples()))
    }

    fn add(&mut self, part: Part, file: &str, bytes: Vec<u8>) {
        self.manifest.graphs.insert(part, GraphFile::new(file, &bytes));
        self.files.insert(file.to_owned(), bytes);
    }

    fn manifest_text(&self) -> Result<Vec<u8>> {
        let text = serde_json::to_string_pretty(&self.manifest)
            .or_fail(ErrorCode::Internal, Manifest::FILE)?;
        Ok((text + "\n").into_bytes())
    }

    /// Loads the graphs as `evaps` would.
    pub fn load(&self, runtime: &Runtime) -> Result<Bundle> {
        let read = |file: &str| {
            self.files.get(file).cloned().map_or_else(|| self.manifest_text(), Ok).map(Cow::Owned)
        };
        Bundle::from_files("the new bundle", read, runtime)
    }

    /// The largest difference between libtorch's logits and the graphs' on `runtime`.
    pub fn difference(&self, run: &Run, runtime: &Runtime) -> Result<f32> {
        parity::difference(self, &run.domain, &mut self.load(runtime)?)
    }

    /// Writes the bundle and returns its [difference](Self::difference), or refuses.
    pub fn write(&self, run: &Run, folder: &Path, runtime: &Runtime) -> Result<f32> {
        let difference = self.difference(run, runtime)?;
        if difference > TOLERANCE {
            return Err(Error::internal(format!(
                "the graphs differ from libtorch by {difference:.1e} on {}, over the limit of {TOLERANCE:.0e}, so nothing was written; try another ONNX Runtime, or train again",
                runtime.describe()
            )));
        }
        let manifest = (&Manifest::FILE.to_owned(), &self.manifest_text()?);
        for (file, bytes) in self.files.iter().chain([manifest]) {
            run::replace(&folder.join(file), |partial| std::fs::write(partial, bytes))?;
        }
        Ok(difference)
    }
}
