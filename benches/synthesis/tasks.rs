//! Test tasks of the benchmark as task files.

use std::path::PathBuf;

use evaps_core::domain::Domain;
use evaps_core::dsl::{Ending, Program};
use evaps_core::example::{Example, Outcome, Task};
use evaps_core::synthesis::Settings;
use evaps_core::world::{Episode, Pictures, World};
use evaps_neural::context::EXAMPLES;
use evaps_neural::proposer::APPRAISED;
use evaps_vision::document::ToDocument;
use serde::Deserialize;
use serde_json::json;

use crate::Result;

const INDEX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benchmark/index.jsonl.zst");
/// Further examples come from these scenes, which no task of the benchmark has.
const MORE_SCENES: std::ops::Range<u32> = 4_000_000_000..4_000_001_000;

/// Write tasks, and in `rules.json` what another program needs to solve them alike
#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
    /// The first so many of each bucket
    #[arg(long)]
    per_bucket: usize,
    #[arg(long, default_value_t = EXAMPLES)]
    examples: usize,
}

#[derive(Deserialize)]
struct Entry {
    split: String,
    program: String,
    scenes: Vec<u32>,
    steps: usize,
}

pub fn write(args: &Args, domain: &Domain, mut world: impl World) -> Result<()> {
    std::fs::create_dir_all(&args.folder)?;
    let index = String::from_utf8(zstd::decode_all(std::fs::File::open(INDEX)?)?)?;
    let mut counts = [0; 8];
    for line in index.lines().skip(1) {
        let entry: Entry = serde_json::from_str(line)?;
        let bucket = entry.steps.min(7);
        if entry.split == "test" && counts[bucket] < args.per_bucket {
            let task = Task {
                examples: examples(&entry, args.examples, domain, &mut world)?,
                ..Task::default()
            };
            let file = args.folder.join(format!("task-{:04}-{bucket}.json", counts[bucket]));
            std::fs::write(file, serde_json::to_vec(&task.document(domain)?)?)?;
            counts[bucket] += 1;
        }
    }
    let Settings { budget, networks, outcomes, .. } = Settings::default();
    let (model, sight) = (outcomes.model, outcomes.look_ahead.ok_or("the look-ahead is off")?);
    let rules = json!({
        "tolerances": Vec::from_iter(domain.numbers.iter().map(|number| number.tolerance)),
        "max_actions": domain.max_actions,
        "budget": budget,
        "appraised": APPRAISED,
        "networks": networks,
        "map_bounds": domain.map_bounds.map(|bounds| [bounds.x, bounds.y]),
        "horizon": sight.horizon,
        "max_predictions": sight.max_predictions,
        "error_persistence": sight.error_persistence,
        "least_doubt": sight.least_doubt,
        "most_surprises": sight.most_surprises,
        "usual_log_chance": sight.usual_log_chance,
        "flip_rate": model.flip_rate,
        "flip_rate_weight": model.flip_rate_weight,
        "least_chance": model.least_chance,
        "negligible_chance": model.negligible_chance,
    });
    Ok(std::fs::write(args.folder.join("rules.json"), rules.to_string())?)
}

fn examples(
    entry: &Entry,
    count: usize,
    domain: &Domain,
    world: &mut impl World,
) -> Result<Vec<Example>> {
    let (code, mut examples) = (Program::parse(&entry.program, domain)?.compile(), Vec::new());
    for seed in entry.scenes[..EXAMPLES].iter().copied().chain(MORE_SCENES) {
        if examples.len() == count {
            break;
        }
        let scene = json!({ "seed": seed });
        let mut play = |pictures| Episode::play(world, &scene, &code, domain.max_actions, pictures);
        if play(Pictures::None)?.trace.ending == Some(Ending::Finished) {
            let episode = play(Pictures::Context)?;
            let (start, goal) = (episode.observations[0].clone(), episode.end().clone());
            examples.push(Example::Outcome(Outcome {
                scene,
                start,
                goal,
                goal_has_percepts: true,
            }));
        }
    }
    Ok(examples)
}
