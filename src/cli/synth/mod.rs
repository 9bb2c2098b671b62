//! `evaps synth`: a program from task files and recordings, with no daemon.

mod inputs;
mod listing;
mod robot;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::{Engine, Task, TaskOptions};
use evaps_core::synthesis::{Pipeline, Settings};
use evaps_core::world::{Pictures, World};
use evaps_neural::model::{Choice, Networks};
use evaps_neural::runtime::{Device, Runtime, RuntimeOptions};
use evaps_robot::bus::{self, Failure, Key, RemoteWorld, WORLD_TIMEOUT};
use evaps_robot::learning::{self, Answer, Material};
use evaps_robot::sensing::SkillName;
use evaps_robot::sensing::bags::Choices;
use evaps_vision::encoder::Encoder;
use evaps_vision::privacy::{Gate, PrivacyOptions};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use inputs::{Examples, Inputs};
pub(super) use robot::RobotArgs;

use super::output::print;

/// With a world the budget is the limit that matters, and a robot is slow.
const DEADLINE_MS: u64 = 60_000;
const DEADLINE_WITH_WORLD_MS: u64 = 3_600_000;

/// Find a program that fits some examples
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if a program fits, 1 if none does, 2 for bad input, 3 for a failure."
)]
pub struct Args {
    /// Task files (`-` is standard input), or ROS bags in any format; their examples make one task
    #[arg(required = true, value_name = "TASK.json|BAG")]
    inputs: Vec<PathBuf>,
    /// A shipped domain's name, or a domain file [default: auto for a robot's bag, else vizdoom]
    #[arg(long)]
    domain: Option<String>,
    /// A bundle's folder
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
    /// The key of a world to try programs in; outcomes need one
    #[arg(long, value_name = "KEY", requires = "connect")]
    world: Option<Key>,
    /// The world's zenoh endpoint, such as tcp/127.0.0.1:7448
    #[arg(long, value_name = "ENDPOINT", requires = "world")]
    connect: Vec<String>,
    /// How many programs to list [default: the task's, or 5]
    #[arg(long, value_name = "K")]
    top: Option<usize>,
    /// The most actions to take in the world [default: the task's, or 200]
    #[arg(long, value_name = "ACTIONS")]
    budget: Option<u64>,
    /// Where candidates come from [default: the task's, or full]
    #[arg(long, ignore_case = true)]
    engine: Option<Engine>,
    /// How many faulty demonstrations or readings may be set aside [default: the task's, or 0]
    #[arg(long, value_name = "N")]
    tolerate: Option<usize>,
    /// When to settle for the best so far [default: the task's, or a minute; an hour with a world]
    #[arg(long, value_name = "MS")]
    deadline_ms: Option<u64>,
    /// How long the world may take over one step
    #[arg(long, value_name = "MS", default_value_t = WORLD_TIMEOUT.as_millis() as u32)]
    world_timeout_ms: u32,
    /// In recordings that show several skills, the one to learn
    #[arg(long, value_name = "NAME")]
    skill: Option<SkillName>,
    /// Where the networks run
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    device: Device,
    /// List the candidates that were tried too
    #[arg(long)]
    explain: bool,
    /// Print the result, or the failure, as JSON
    #[arg(long)]
    json: bool,
    /// Write a page that shows the best program on each example
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    robot: RobotArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    synthesize_and_tell(args).inspect_err(|error| {
        if args.json {
            // The error itself follows on standard error.
            let _ = print_json(&Failure::from(error.clone()));
        }
    })
}

fn synthesize_and_tell(args: &Args) -> Result<ExitCode> {
    let (setup, inputs) = (args.robot.setup()?, Inputs::read(&args.inputs)?);
    let domain = Arc::new(inputs.domain(args.domain.as_deref())?);
    inputs.check_topics(&setup)?;
    let options = args.options().or(inputs.options());
    options.check()?;
    let mut settings = Settings::from(options);
    // Checked first, so that a slip in the path does not cost a robot's trials.
    if let Some(path) = &args.report {
        inputs.check_report(path)?;
        settings.pictures = Pictures::All;
    }

    // Only what the task needs is loaded.
    let wants_networks = !domain.auto && matches!(settings.engine, Engine::Full | Engine::Evaps);
    let choice = wants_networks.then(|| Choice::find(args.models.as_deref(), &domain));
    let choice = choice.transpose()?.flatten();
    let wants_gate = args.report.is_some()
        || inputs.has_photographs(&domain)
        || (choice.is_some() && !domain.map_rendered);
    let runtime = (choice.is_some() || wants_gate).then(|| {
        Runtime::open(&RuntimeOptions { device: args.device, ..RuntimeOptions::default() })
    });
    let runtime = runtime.transpose()?;
    let mut gate = match &runtime {
        Some(runtime) if wants_gate => Gate::open(runtime, &PrivacyOptions::default())?,
        _ => Gate::dropping(),
    };
    let choices = Choices { domain: &domain, setup: &setup, skill: args.skill.as_ref() };
    let Examples { task, recordings, warnings } = inputs.resolve(choices, &mut gate)?;
    // No encoder is a choice, but a wrong one is a mistake.
    let has_camera = recordings.iter().any(|recording| recording.setup().camera.is_some());
    let encoder = match &runtime {
        Some(runtime) if has_camera => Some(Encoder::loaded(runtime)?),
        runtime => runtime.as_ref().map(Encoder::on_demand),
    };
    let bundle = choice.zip(runtime).map(|(choice, runtime)| choice.load(&runtime)).transpose()?;
    let networks = bundle.map(|bundle| Box::new(bundle) as Box<dyn Networks>);

    let mut world = args.reach_world(&task, &domain, gate)?;
    let usual = if world.is_some() { DEADLINE_WITH_WORLD_MS } else { DEADLINE_MS };
    let allowed = Duration::from_millis(options.deadline_ms.unwrap_or(usual));
    let mut pipeline = evaps_neural::pipeline(domain.clone(), networks);
    let material = Material {
        domain: domain.clone(),
        setup,
        examples: &task.examples,
        recordings: &recordings,
        encoder,
    };
    let mut answer = synthesize(&mut pipeline, &material, &settings, world.as_mut(), allowed)?;

    // What is unknown in a recording's steps is among the bags' warnings, with its place there.
    answer.document.warnings.retain(|warning| !warning.starts_with("example "));
    answer.document.warnings.extend(warnings);
    answer.document.id = task.id;
    let (result, is_piped) = (&answer.document, !std::io::stdout().is_terminal());
    if args.json {
        print_json(result)?;
    } else if answer.learned.is_some() {
        print(&listing::learned(result, domain.auto))?;
    } else {
        print(&listing::listing(result, is_piped))?;
    }
    if let Some(path) = &args.report {
        std::fs::write(path, report(&inputs.title(), &answer, &domain)?)
            .or_fail(ErrorCode::Internal, format_args!("cannot write {}", path.display()))?;
    }
    if result.accepted().is_some() {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("evaps: {}", listing::why_none(result));
    Ok(ExitCode::from(1))
}

fn report(title: &str, answer: &Answer, domain: &Domain) -> Result<String> {
    match (&answer.synthesis, &answer.learned) {
        (Some(synthesis), _) => evaps_render::report(title, &answer.examples, synthesis, domain),
        (None, Some(learned)) => evaps_render::skill_report(title, &answer.drives, learned),
        (None, None) => Err(Error::internal("the answer has nothing to report")),
    }
}

fn synthesize(
    pipeline: &mut Pipeline,
    material: &Material<'_>,
    settings: &Settings,
    world: Option<&mut RemoteWorld>,
    allowed: Duration,
) -> Result<Answer> {
    let style = ProgressStyle::with_template("{spinner} synthesizing, {elapsed}");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.map_err(Error::internal)?)
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    let (began, world) = (Instant::now(), world.map(|world| world as &mut dyn World));
    learning::synthesize(pipeline, material, settings, world, &|| began.elapsed() >= allowed)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&format!("{}\n", String::from_utf8_lossy(&bus::json_bytes(value))))
}

impl Args {
    fn options(&self) -> TaskOptions {
        let &Self { top, budget, deadline_ms, engine, tolerate, explain, .. } = self;
        TaskOptions {
            top,
            budget,
            deadline_ms,
            engine,
            tolerate,
            explain: explain.then_some(true),
            perceive: None,
        }
    }

    fn reach_world(
        &self,
        task: &Task,
        domain: &Arc<Domain>,
        gate: Gate,
    ) -> Result<Option<RemoteWorld>> {
        let Some(key) = self.world.as_ref().filter(|_| task.has_outcomes()) else {
            return Ok(None);
        };
        let world = RemoteWorld::new(
            &bus::connect(&self.connect)?,
            &key.to_string(),
            domain.clone(),
            gate,
        )?;
        Ok(Some(world.with_timeout(Duration::from_millis(self.world_timeout_ms.into()))))
    }
}
