//! `evaps skill`: the versions of a running daemon's skills, and running the approved one.

use std::process::ExitCode;
use std::time::Duration;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_daemon::service::{Run, RunState, Version};
use evaps_robot::sensing::SkillName;
use serde::Deserialize;
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::output::{counted, print};
use super::teach::{Client, Target};
use super::unverified;

/// A skill may run until it is stopped.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// List, approve and run the versions of a running daemon's skill
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    request: Request,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Request {
    /// List a skill's stored versions
    Versions { skill: SkillName },
    /// Print a version's file
    Show {
        skill: SkillName,
        /// Its number [default: the newest]
        version: Option<u64>,
    },
    /// Make a version the one that runs
    Approve {
        skill: SkillName,
        version: u64,
        /// Approve it although it does not fit its demonstrations
        #[arg(long)]
        unverified: bool,
    },
    /// Have the daemon run the approved version, and wait for its end; Ctrl-C stops it
    Run { skill: SkillName },
    /// Stop whatever the daemon has the robot do
    Stop,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let client = args.target.connect()?;
    let said = match &args.request {
        Request::Versions { skill } => versions(&client, skill)?.iter().map(describe).collect(),
        Request::Show { skill, version } => {
            let mut all = versions(&client, skill)?.into_iter();
            let absent = || {
                Error::not_found(format!("{skill} has no such version; see `evaps skill versions`"))
            };
            let shown = all.rfind(|it| version.is_none_or(|number| number == it.number));
            shown.map(|it| unverified::marked(&it.text, it.is_verified)).ok_or_else(absent)?
        }
        Request::Approve { skill, version, unverified } => {
            let request = json!({"skill": skill, "version": version, "unverified": unverified});
            client.query::<Value>("approve", &request, Duration::ZERO)?;
            format!("version {version} of {skill} is approved\n")
        }
        Request::Run { skill } => return run_to_end(&client, skill),
        Request::Stop => {
            if stop(&client)? { "stopped\n" } else { "nothing was moving\n" }.to_owned()
        }
    };
    print(&said).map(|()| ExitCode::SUCCESS)
}

fn versions(client: &Client, skill: &SkillName) -> Result<Vec<Version>> {
    #[derive(Deserialize)]
    struct Reply {
        versions: Vec<Version>,
    }
    let Reply { versions } = client.query("versions", &json!({"skill": skill}), Duration::ZERO)?;
    let none =
        || Error::not_found(format!("{skill} has no version; `evaps teach synthesize` makes one"));
    Some(versions).filter(|versions| !versions.is_empty()).ok_or_else(none)
}

fn describe(version: &Version) -> String {
    let facts = [
        Some(if version.is_verified { "verified" } else { "not verified" }.to_owned()),
        Some(version.examples.len() as u64)
            .filter(|count| *count > 0)
            .map(|it| counted(it, "example")),
        version.held_out.map(|(fits, of)| format!("{fits} of {of} fit when left out")),
        version.is_edited.then(|| "edited".to_owned()),
        version.is_approved.then(|| "APPROVED".to_owned()),
    ];
    format!(
        "{:3}  {}\n",
        version.number,
        facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    )
}

fn stop(client: &Client) -> Result<bool> {
    Ok(client.query::<Value>("stop", &json!({}), Duration::ZERO)?["stopped"] == true)
}

fn run_to_end(client: &Client, skill: &SkillName) -> Result<ExitCode> {
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP]);
    let mut signals = signals.or_fail(ErrorCode::Internal, "cannot watch for signals")?;
    let watching = signals.handle();
    let run: Run = std::thread::scope(|scope| {
        scope.spawn(|| {
            for error in signals.forever().filter_map(|_| stop(client).err()) {
                eprintln!("evaps: the stop was not sent: {error}");
            }
        });
        let run = client.query("run", &json!({"skill": skill, "wait": true}), LONGEST_RUN);
        watching.close();
        run
    })?;
    run.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    let ending = match run.state {
        RunState::Finished => "has finished",
        RunState::TakenOver => "was taken over",
        _ => "was stopped",
    };
    print(&format!("version {} of {skill} {ending}\n", run.version))?;
    if run.state == RunState::TakenOver {
        eprintln!("once a correction is kept, `evaps skill versions` lists a new version");
    }
    Ok(ExitCode::from(u8::from(run.state != RunState::Finished)))
}
