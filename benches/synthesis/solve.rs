//! Solving a folder of tasks, with a line of JSON for each.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::{Action, Domain};
use evaps_core::error;
use evaps_core::example::{Engine, Example, Observation};
use evaps_core::synthesis::{NetworkSettings, Settings};
use evaps_core::world::{Pictures, World};
use evaps_neural::context::EXAMPLES;
use evaps_neural::model::{Bundle, Networks};
use evaps_neural::runtime::{Device, Runtime, RuntimeOptions};
use evaps_vision::document::{PictureReader, TaskDocument};
use evaps_vision::privacy::Gate;
use serde_json::{Value, json};

use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
    #[arg(long)]
    models: PathBuf,
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// Use the built-in engine, with the padded shapes that a GPU gets
    #[arg(long)]
    builtin: bool,
    /// Compute in floats on a CPU too, as the other devices and engines do
    #[arg(long)]
    floats: bool,
    /// Compute in floats, and without the limits that only save time
    #[arg(long)]
    thorough: bool,
    #[arg(long, default_value = "evaps")]
    engine: Engine,
    /// Make both beams so many times as wide
    #[arg(long, default_value_t = 1)]
    beam_times: usize,
    /// Give all pictures so many times the pixels
    #[arg(long, default_value_t = 1.0)]
    pixel_times: f64,
}

pub fn run(args: &Args, domain: &Arc<Domain>, world: impl World) -> Result<()> {
    let runtime = Runtime::open(&RuntimeOptions {
        device: args.device,
        builtin: args.builtin,
        int8: !(args.floats || args.thorough),
        ..Default::default()
    })?;
    let mut bundle = Bundle::load(&args.models, &runtime)?;
    bundle.buckets_shapes |= args.builtin;
    let vocabulary = bundle.layout().vocabulary();
    let mut pipeline = evaps_neural::pipeline(domain.clone(), Some(Box::new(bundle)));
    let mut world = Timed { world, spent: Duration::ZERO, zoom: args.pixel_times.sqrt() };
    let mut files =
        args.folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| !file.ends_with("rules.json"));
    files.sort();
    for file in files {
        let (document, mut gate) = (TaskDocument::parse(&std::fs::read(file)?)?, Gate::dropping());
        let mut examples =
            document.resolve(domain, &mut PictureReader::for_message(&mut gate))?.examples;
        for example in &mut examples {
            let Example::Outcome(outcome) = example else { continue };
            [&mut outcome.start, &mut outcome.goal]
                .into_iter()
                .for_each(|seen| enlarge(seen, world.zoom));
        }
        let mut settings = Settings { engine: args.engine, ..Settings::default() };
        if args.thorough {
            settings.networks = NetworkSettings::thorough();
        }
        settings.budget *= examples.len().div_ceil(EXAMPLES) as u64;
        settings.networks.beam *= args.beam_times;
        settings.networks.wide_beam *= args.beam_times;

        let in_library = || runtime.time_in_library().unwrap_or_default();
        let (library_before, began) = (in_library(), Instant::now());
        let found = pipeline.synthesize(&examples, &settings, Some(&mut world), &|| false)?;
        let (whole, in_world) = (began.elapsed(), std::mem::take(&mut world.spent));
        let line = json!({
            "program": found.programs.first().and_then(|best| vocabulary.encode(&best.program)),
            "actions": found.world_actions,
            "own": (whole - in_world).as_secs_f64(),
            "world": in_world.as_secs_f64(),
            "library": (in_library() - library_before).as_secs_f64(),
            "peak_kb": peak_kilobytes()?,
        });
        println!("{line}");
    }
    Ok(())
}

fn peak_kilobytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(peak.ok_or("the kernel reports no peak memory")?.parse()?)
}

fn enlarge(seen: &mut Observation, zoom: f64) {
    let scaled = |side: usize| (side as f64 * zoom).round() as usize;
    seen.depth =
        seen.depth.take().map(|one| one.resized(scaled(one.width()), scaled(one.height())));
    seen.map = seen.map.take().map(|one| one.resized(scaled(one.width()), scaled(one.height())));
}

struct Timed<W> {
    world: W,
    spent: Duration,
    zoom: f64,
}

impl<W> Timed<W> {
    fn observe(
        &mut self,
        ask: impl FnOnce(&mut W) -> error::Result<Observation>,
    ) -> error::Result<Observation> {
        let began = Instant::now();
        let mut seen = ask(&mut self.world)?;
        enlarge(&mut seen, self.zoom);
        self.spent += began.elapsed();
        Ok(seen)
    }
}

impl<W: World> World for Timed<W> {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> error::Result<Observation> {
        self.observe(|world| world.reset(scene, pictures))
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> error::Result<Observation> {
        self.observe(|world| world.step(action, pictures))
    }
}
