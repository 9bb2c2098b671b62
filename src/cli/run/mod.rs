//! `evaps run`: a program in a world, or on the robot's own topics.

mod correction;
mod outcome;
mod robot;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::{Error, Result};
use evaps_core::skill::Skill;
use evaps_core::text;
use evaps_core::world::{Episode, Pictures};
use evaps_daemon::Config;
use evaps_host::files;
use evaps_robot::bus::{self, RemoteWorld, Session};
use evaps_vision::privacy::Gate;
use outcome::RunSummary;

/// Run a program in a world, or on the robot
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("on_robot").multiple(true))]
#[command(group = clap::ArgGroup::new("target").required(true).multiple(true))]
pub struct Args {
    /// A skill's file, or a program in either printed form
    program_file: PathBuf,
    /// The key of the world to run it in
    #[arg(long, value_name = "KEY", group = "target", conflicts_with = "on_robot")]
    world: Option<String>,
    /// Move the robot itself
    #[arg(long, groups = ["target", "on_robot"])]
    drive: bool,
    /// Read the robot's sensors and print the commands, but send none
    #[arg(long, groups = ["target", "on_robot"])]
    dry_run: bool,
    /// Move nothing, and publish the skill's conditions as Bool topics for a Nav2 tree, until Ctrl-C
    #[arg(long, groups = ["target", "on_robot"], conflicts_with_all = ["drive", "dry_run", "json"])]
    conditions: bool,
    /// If a person takes over, save the whole run as a bag to learn from
    #[arg(long, value_name = "FILE.mcap", requires = "drive", conflicts_with = "dry_run")]
    correction: Option<PathBuf>,
    /// Drive a skill that is marked NOT VERIFIED
    #[arg(long, requires = "on_robot")]
    unverified: bool,
    /// A daemon's config, for its domain, [zenoh], [ros], [sensing] and [motion]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A zenoh endpoint, such as tcp/127.0.0.1:7448 [default: the config's]
    #[arg(long, value_name = "ENDPOINT")]
    connect: Vec<String>,
    /// The world's scene to start from
    #[arg(
        long,
        value_name = "JSON",
        default_value = r#"{"seed": 0}"#,
        conflicts_with = "on_robot"
    )]
    scene: String,
    /// A shipped domain's name, or a domain file [default: the config's, or vizdoom]
    #[arg(long)]
    domain: Option<String>,
    /// Stop after this many actions [default: the domain's max_actions; none for a skill]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_actions: Option<u32>,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let config = args.config.as_deref().map(Config::load).transpose()?;
    let named = match (&args.domain, &config) {
        (Some(name), _) => Some(Arc::new(files::load_domain(name)?)),
        (None, Some(config)) => Some(Arc::new(config.load_domain()?)),
        (None, None) => None,
    };
    let domain =
        || named.clone().map_or_else(|| Domain::shipped(Domain::DEFAULT).map(Arc::new), Ok);
    let source = files::read_text(&args.program_file)?;
    let in_file = |error: Error| error.at(args.program_file.display());
    let outcome = match (&args.world, Skill::is_file(&source)) {
        (Some(_), true) => {
            return Err(in_file(Error::bad_input("a skill runs on a robot; use --drive")));
        }
        (Some(key), false) => {
            let domain = domain()?;
            let program = Program::parse(&source, &domain).map_err(in_file)?;
            in_world(args, config.as_ref(), key, &program, &domain)?
        }
        (None, is_file) => {
            let domain = if is_file { named.clone() } else { Some(domain()?) };
            let skill = Skill::parse(&source, domain).map_err(in_file)?;
            if args.conditions {
                robot::publish_conditions(args, config.as_ref(), &skill)?;
                return Ok(ExitCode::SUCCESS);
            }
            let is_allowed = args.unverified || args.dry_run;
            super::unverified::check(&skill, &source, &args.program_file, is_allowed)
                .map_err(in_file)?;
            robot::run(args, config.as_ref(), &skill)?
        }
    };
    outcome.report(args.json)
}

fn connect(args: &Args, config: Option<&Config>) -> Result<Session> {
    match config {
        Some(config) => config.zenoh.reach_robot(&args.connect),
        None => bus::connect(&args.connect),
    }
}

fn in_world(
    args: &Args,
    config: Option<&Config>,
    key: &str,
    program: &Program,
    domain: &Arc<Domain>,
) -> Result<RunSummary> {
    let limit = args.max_actions.map_or(domain.max_actions, |limit| limit as usize);
    let scene = text::from_json(args.scene.as_bytes()).map_err(|error| error.at("--scene"))?;
    let mut world =
        RemoteWorld::new(&connect(args, config)?, key, domain.clone(), Gate::dropping())?;
    let episode = Episode::play(&mut world, &scene, &program.compile(), limit, Pictures::None)?;
    Ok(RunSummary::in_world(&episode, domain))
}
