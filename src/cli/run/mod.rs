//! `evaps run`: a program in a world, or on the robot's own topics.

mod robot;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::dsl::{Ending, Program, Trace};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::text;
use evaps_core::world::{Episode, Pictures};
use evaps_daemon::Config;
use evaps_host::files;
use evaps_robot::bus::{self, RemoteWorld};
use evaps_vision::privacy::Gate;
use serde::Serialize;

/// Run a program in a world, or on the robot
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Args {
    /// The program, in either printed form
    program_file: PathBuf,
    /// The key of the world to run it in
    #[arg(long, value_name = "KEY", group = "target")]
    world: Option<String>,
    /// Move the robot itself, by the domain's [drive] topic
    #[arg(long, group = "target")]
    drive: bool,
    /// A daemon's config, for its domain, [zenoh] and [ros]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A zenoh endpoint, such as tcp/127.0.0.1:7448 [default: the config's]
    #[arg(long, value_name = "ENDPOINT")]
    connect: Vec<String>,
    /// The world's scene to start from
    #[arg(long, value_name = "JSON", default_value = r#"{"seed": 0}"#, conflicts_with = "drive")]
    scene: String,
    /// A shipped domain's name, or a domain file [default: the config's, or vizdoom]
    #[arg(long)]
    domain: Option<String>,
    /// Stop after this many actions [default: the domain's max_actions]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_actions: Option<u32>,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct RunDocument<'a> {
    format: u32,
    actions: Vec<&'a str>,
    ending: &'static str,
    start: SeenDocument,
    end: SeenDocument,
}

#[derive(Serialize)]
struct SeenDocument {
    percepts: Vec<String>,
    state: BTreeMap<String, f64>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let config = args.config.as_deref().map(Config::load).transpose()?;
    let domain = Arc::new(match (&args.domain, &config) {
        (None, Some(config)) => config.load_domain()?,
        (named, _) => files::load_domain(named.as_deref().unwrap_or(Domain::DEFAULT))?,
    });
    let source = files::read_text(&args.program_file)?;
    let program = Program::parse(&source, &domain)
        .map_err(|error: Error| error.at(args.program_file.display()))?;
    let limit = args.max_actions.map_or(domain.max_actions, |limit| limit as usize);
    let connect = || match &config {
        Some(config) => config.zenoh.reach_robot(&args.connect),
        None => bus::connect(&args.connect),
    };
    let episode = if let Some(key) = &args.world {
        let scene = text::from_json(args.scene.as_bytes()).map_err(|error| error.at("--scene"))?;
        let mut world = RemoteWorld::new(&connect()?, key, domain.clone(), Gate::dropping())?;
        Episode::play(&mut world, &scene, &program.compile(), limit, Pictures::None)?
    } else {
        robot::check(&program, &domain)?;
        let ros = config.as_ref().and_then(|config| config.ros.clone()).unwrap_or_default();
        robot::Driver::new(&connect()?, &ros, &domain, &program)?.run(&program, limit)?
    };
    Ok(report(&episode, &domain, args.json))
}

fn report(episode: &Episode, domain: &Domain, json: bool) -> ExitCode {
    let Trace { actions, ending, .. } = &episode.trace;
    let count = actions.len();
    let (ending, failure) = match ending {
        Some(Ending::Finished) => ("finished", None),
        Some(Ending::Overran) => {
            ("overran", Some("it reached the limit; raise it with --max-actions"))
        }
        Some(Ending::Stalled) => ("stalled", Some("a loop turned without acting")),
        Some(Ending::Blind) => ("blind", Some("it tested a percept that was unknown")),
        None => ("interrupted", Some("it was interrupted")),
    };
    let seen = |seen: &Observation| SeenDocument {
        percepts: domain.percept_names(seen.percepts),
        state: domain.named_state(&seen.state),
    };
    let actions = actions.iter().map(|action| domain.action_name(*action)).collect();
    let document = RunDocument {
        format: 1,
        actions,
        ending,
        start: seen(&episode.observations[0]),
        end: seen(episode.end()),
    };
    if json {
        println!("{}", String::from_utf8_lossy(&bus::json_bytes(&document)));
    } else {
        println!("start  {}", document.start);
        document
            .actions
            .iter()
            .enumerate()
            .for_each(|(index, action)| println!("{:5}  {action}", index + 1));
        println!("  end  {}", document.end);
    }
    failure.map_or(ExitCode::SUCCESS, |why| {
        eprintln!("evaps: the program was stopped after {count} actions: {why}");
        ExitCode::from(1)
    })
}

impl std::fmt::Display for SeenDocument {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "[{}]", self.percepts.join(", "))?;
        self.state
            .iter()
            .try_for_each(|(name, value)| write!(formatter, " {}={value}", name.escape_debug()))
    }
}
