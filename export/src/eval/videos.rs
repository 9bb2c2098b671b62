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
use indicatif::ProgressBar;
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
    let tasks = dataset.tasks(args.split);
    let has_condition = |entry: &&Entry| entry.program.compile().conditions().next().is_some();
    let all: Vec<&Entry> = tasks.iter().filter(has_condition).collect();
    let count = all.len().min(args.programs as usize);
    let chosen: Vec<&Entry> = (0..count).map(|number| all[number * all.len() / count]).collect();
    let bar = ProgressBar::new(count as u64);
    let hits = dataset.share_out(&chosen, |dataset, share| {
        let bundle = Bundle::load(&args.models, &Runtime::open(&RuntimeOptions::default())?)?;
        bundle.manifest().check_fits(dataset.domain())?;
        let pipeline = evaps_neural::pipeline(dataset.domain().clone(), Some(Box::new(bundle)));
        let mut studio = Studio { dataset, pipeline, pictures: FxHashMap::default() };
        share.into_iter().map(|entry| studio.score(entry, args)).inspect(|_| bar.inc(1)).collect()
    });
    bar.finish_and_clear();
    dataset.save()?;
    let hits = hits?;
    let rows = args.videos.iter().enumerate().map(|(row, shown)| {
        let share =
            |way: usize| Figure::share(hits.iter().filter(|it| it[row][way]).count(), count);
        vec![shown.to_string(), share(0).to_string(), share(1).to_string()]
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
    /// For each count of videos, whether the program is recovered from pictures, and from percepts.
    fn score(&mut self, entry: &Entry, args: &Args) -> Result<Vec<[bool; 2]>> {
        let most = args.videos.iter().copied().max().unwrap_or(1);
        let videos = self.film(entry, args.split, most.into())?;
        let row = |shown: &u8| {
            let (truth, videos) = (&entry.program, &videos[..videos.len().min((*shown).into())]);
            Ok([self.recovers(truth, videos, true)?, self.recovers(truth, videos, false)?])
        };
        args.videos.iter().map(row).collect()
    }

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
