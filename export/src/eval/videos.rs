//! `videos`: how often a program is recovered from pictures and actions, with no percepts.

use std::path::PathBuf;

use evaps_core::dsl::{Ending, Program};
use evaps_core::error::Result;
use evaps_core::example::{Demonstration, Engine, Example, Observation};
use evaps_core::picture::Picture;
use evaps_core::synthesis::{Pipeline, Settings};
use evaps_core::world::{Pictures, World};
use evaps_dataset::memo_file::Trajectory;
use evaps_neural::context::EXAMPLES;
use evaps_neural::model::Bundle;
use evaps_neural::runtime::{Runtime, RuntimeOptions};
use indicatif::ProgressIterator;
use rustc_hash::FxHashMap;

use super::{Figure, table};
use crate::dataset::{DataArgs, Dataset, Entry, Split, look};

/// A program must act like the true one in this many fresh scenes in which that ends,
const JUDGED_SCENES: usize = 20;
/// from among this many. As many of the split's are searched for videos.
const SCENES: u32 = 200;

/// Score the synthesis from videos: demonstrations with camera pictures in place of percepts.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// The bundle's folder.
    #[arg(long, default_value = "models")]
    models: PathBuf,
    #[arg(long, value_enum, default_value = "test")]
    split: Split,
    /// How many of the split's programs with a condition to score, spread evenly over it.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    programs: u32,
    /// The videos of each program; a row is scored for each count.
    #[arg(long, value_delimiter = ',', default_value = "5,10,25", value_parser = clap::value_parser!(u8).range(1..))]
    videos: Vec<u8>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut dataset = Dataset::open_with_cameras(&args.data)?;
    let bundle = Bundle::load(&args.models, &Runtime::open(&RuntimeOptions::default())?)?;
    bundle.manifest().check_fits(dataset.domain())?;
    let pipeline = evaps_neural::pipeline(dataset.domain().clone(), Some(Box::new(bundle)));
    let tasks = dataset.tasks(args.split);
    let has_condition = |entry: &&Entry| entry.program.compile().conditions().next().is_some();
    let all: Vec<&Entry> = tasks.iter().filter(has_condition).collect();
    let count = all.len().min(args.programs as usize);
    let mut studio = Studio { dataset: &mut dataset, pipeline, pictures: FxHashMap::default() };
    let mut hits = vec![[0; 2]; args.videos.len()];
    let most = args.videos.iter().copied().max().unwrap_or(1).into();
    for entry in (0..count).map(|number| all[number * all.len() / count]).progress() {
        let videos = studio.film(entry, args.split, most)?;
        for (shown, hits) in args.videos.iter().zip(&mut hits) {
            let videos = &videos[..videos.len().min((*shown).into())];
            for (hits, perceive) in hits.iter_mut().zip([true, false]) {
                *hits += usize::from(studio.recovers(&entry.program, videos, perceive)?);
            }
        }
        studio.dataset.save()?;
    }
    let rows = args.videos.iter().zip(hits).map(|(shown, hits)| {
        let figures = hits.map(|hits| Figure::share(hits, count).to_string());
        [shown.to_string()].into_iter().chain(figures).collect()
    });
    let title = format!("Percent of {count} programs that act like the true one");
    print!("{}", table(&title, "Videos | From pictures | From the true percepts", rows));
    Ok(())
}

struct Studio<'a> {
    dataset: &'a mut Dataset,
    pipeline: Pipeline,
    pictures: FxHashMap<Trajectory, Option<Picture>>,
}

impl Studio<'_> {
    /// The task's own five scenes, which take every branch, and then others in which it ends.
    fn film(&mut self, entry: &Entry, split: Split, count: usize) -> Result<Vec<Example>> {
        let own = &entry.scenes[..EXAMPLES];
        let others = split.scenes(SCENES).filter(|seed| !own.contains(seed));
        let mut videos = Vec::new();
        for seed in own.iter().copied().chain(others) {
            if videos.len() == count {
                break;
            }
            let mut episode = self.dataset.play(&entry.program, seed, Pictures::None)?;
            if episode.trace.ending != Some(Ending::Finished) {
                continue;
            }
            for (taken, seen) in episode.observations.iter_mut().enumerate() {
                let actions = episode.trace.actions[..taken].to_vec();
                *seen = Observation {
                    camera: self.picture(Trajectory { seed, actions })?,
                    ..seen.clone()
                };
            }
            let end = episode.end().clone();
            let steps = episode.observations.into_iter().zip(episode.trace.actions).collect();
            videos.push(Example::Demonstration(Demonstration { steps, end }));
        }
        Ok(videos)
    }

    fn picture(&mut self, trajectory: Trajectory) -> Result<Option<Picture>> {
        if let Some(known) = self.pictures.get(&trajectory) {
            return Ok(known.clone());
        }
        let world: &mut dyn World = self.dataset.world().live()?;
        let camera = look(world, trajectory.seed, &trajectory.actions, Pictures::All)?.camera;
        Ok(self.pictures.entry(trajectory).or_insert(camera).clone())
    }

    /// With `perceive`, the pipeline replaces every percept with what it reads from the picture.
    fn recovers(&mut self, truth: &Program, videos: &[Example], perceive: bool) -> Result<bool> {
        let settings = Settings { engine: Engine::Search, top: 1, perceive, ..Settings::default() };
        let synthesis = self.pipeline.synthesize(videos, &settings, None, &|| false)?;
        let Some(found) = synthesis.programs.first() else { return Ok(false) };
        let mut judged = 0;
        for seed in Split::fresh_scenes(SCENES) {
            if judged == JUDGED_SCENES || found.program == *truth {
                break;
            }
            let wanted = self.dataset.play(truth, seed, Pictures::None)?.trace;
            if wanted.ending == Some(Ending::Finished) {
                let trace = self.dataset.play(&found.program, seed, Pictures::None)?.trace;
                if (trace.ending, trace.actions) != (wanted.ending, wanted.actions) {
                    return Ok(false);
                }
                judged += 1;
            }
        }
        Ok(true)
    }
}
