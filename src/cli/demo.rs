//! `evaps demo`: built-in recordings of ViZDoom and of the simulated rover, and what they teach.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::skill::Setup;
use evaps_core::synthesis::Settings;
use evaps_daemon::teaching::Reply;
use evaps_daemon::{Config, Daemon};
use evaps_robot::bus;
use evaps_robot::learning::{self, Material};
use evaps_robot::sensing::bags::{Choices, Lessons, Message, Route, Timeline};
use evaps_robot::sensing::{Command, MessageSource, SkillName, Verb};
use evaps_vision::privacy::Gate;

use super::output::print;
use super::teach::{Client, numbered, print_program};

/// Made by `scripts/record_demo.py`.
const VIZDOOM: &[u8] = include_bytes!("../../assets/demo.mcap");
/// Made by `python -m evaps_sim.rover record assets/drives.mcap --drives 3 --habit keys`.
const DRIVES: &[u8] = include_bytes!("../../assets/drives.mcap");
/// Ample for a slow machine. The daemon answers as soon as it is done.
const DEADLINE_MS: u64 = 60_000;

/// Learn from built-in recordings: five demonstrations in ViZDoom, and three drives of a rover
#[derive(clap::Args)]
pub struct Args {
    /// Run one of the two parts. The rover's skill then goes to standard output
    #[arg(long, value_name = "PART", ignore_case = true)]
    only: Option<Part>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Vizdoom,
    Rover,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let folder =
        tempfile::tempdir().or_fail(ErrorCode::Internal, "cannot make a temporary folder")?;
    let folder = folder.path();
    match args.only {
        Some(Part::Vizdoom) => teach_daemon(folder),
        Some(Part::Rover) => print(&learn_from_drives(folder)?).map(|()| ExitCode::SUCCESS),
        // Standard output holds one program, so that `run` and `export` can read it.
        None => {
            let status = teach_daemon(folder)?;
            eprintln!();
            eprint!("{}", learn_from_drives(folder)?);
            Ok(status)
        }
    }
}

fn unpack(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let path = folder.join(name);
    std::fs::write(&path, bytes).or_fail(ErrorCode::Internal, path.display())?;
    Ok(path)
}

/// Returns the skill's file.
fn learn_from_drives(folder: &Path) -> Result<String> {
    eprintln!("Learning from a simulated rover, driven up to three walls with no rule given:");
    let (domain, setup) = (Arc::new(Domain::shipped(Domain::AUTO)?), Setup::default());
    let choices = Choices { domain: &domain, setup: &setup, skill: None };
    let bag = unpack(folder, "drives.mcap", DRIVES)?;
    let shown = Lessons::read(&[bag], choices, &mut Gate::dropping())?.shown;
    let recordings: Vec<_> = shown.into_iter().filter_map(|it| it.recording).collect();
    let mut pipeline = evaps_neural::pipeline(domain.clone(), None);
    let material =
        Material { domain, setup, examples: &[], recordings: &recordings, encoder: None };
    let answer =
        learning::synthesize(&mut pipeline, &material, &Settings::default(), None, &|| false)?;
    answer.document.remarks().iter().for_each(|remark| eprintln!("{remark}"));
    eprintln!();
    let file = answer.document.accepted().and_then(|best| best.file.clone());
    file.ok_or_else(|| Error::internal("no skill explains the built-in drives"))
}

/// Plays ViZDoom's recording to a daemon of its own, as a robot would send it.
fn teach_daemon(folder: &Path) -> Result<ExitCode> {
    let recording = unpack(folder, "demo.mcap", VIZDOOM)?;
    let address = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    let endpoint =
        format!("tcp/{}", address.or_fail(ErrorCode::Internal, "no loopback port is free")?);
    let config =
        format!("format = 1\nrobot = 'demo'\nstate_dir = 'state'\nzenoh.listen = ['{endpoint}']");
    let config = Config::parse(&config, folder)?;

    let _daemon = Daemon::start(config.clone())?;
    let client = Client::new(bus::connect(&[&endpoint])?, config.robot);
    eprintln!("Playing ViZDoom demonstrations to a daemon on {endpoint}:");
    let skill = play(&recording, &client)?;
    let listed: Reply = client.request(&Command::new(Verb::List, skill.as_ref()))?;
    numbered(&listed).for_each(|line| eprintln!("{line}"));
    let synthesize = Command::new(Verb::Synthesize, skill.as_ref());
    let result = client.request(&Command { deadline_ms: Some(DEADLINE_MS), ..synthesize })?;
    eprintln!("\nThe program:\n");
    print_program(&result)
}

/// Returns the skill that was shown.
fn play(recording: &Path, client: &Client) -> Result<Option<SkillName>> {
    let (mut timeline, mut skill) = (Timeline::open(recording, Vec::new())?, None);
    while let Some(Message { route, bytes, .. }) = timeline.next_message()? {
        match route {
            Route::Input(MessageSource::Own(key)) => client.put(key, bytes)?,
            Route::Input(MessageSource::Topic(..)) | Route::Takeover => {}
            Route::Mark => {
                let command = Command::parse(&bytes)?;
                let reply: Reply = client.request(&command)?;
                reply.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
                skill = command.skill;
            }
        }
    }
    Ok(skill)
}
