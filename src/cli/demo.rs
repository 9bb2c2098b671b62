//! `evaps demo`: a built-in recording, played to a daemon of its own as a robot would send it.

use std::net::TcpListener;
use std::path::Path;
use std::process::ExitCode;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_daemon::teaching::Reply;
use evaps_daemon::{Config, Daemon};
use evaps_robot::bus;
use evaps_robot::sensing::bags::{Message, Route, Timeline};
use evaps_robot::sensing::{Command, MessageSource, SkillName, Verb};

use super::teach::{Client, numbered, print_program};

const RECORDING: &[u8] = include_bytes!("../../assets/demo.mcap");
/// Ample for a slow machine. The daemon answers as soon as it is done.
const DEADLINE_MS: u64 = 60_000;

/// Play five recorded demonstrations to a temporary daemon, and print the program that it finds
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Args) -> Result<ExitCode> {
    let folder =
        tempfile::tempdir().or_fail(ErrorCode::Internal, "cannot make a temporary folder")?;
    let recording = folder.path().join("demo.mcap");
    std::fs::write(&recording, RECORDING).or_fail(ErrorCode::Internal, recording.display())?;
    let address = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    let endpoint =
        format!("tcp/{}", address.or_fail(ErrorCode::Internal, "no loopback port is free")?);
    let config =
        format!("format = 1\nrobot = 'demo'\nstate_dir = 'state'\nzenoh.listen = ['{endpoint}']");
    let config = Config::parse(&config, folder.path())?;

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
