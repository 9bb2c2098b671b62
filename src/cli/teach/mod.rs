//! `evaps teach`: a running daemon's `teach` commands, from a terminal.

mod client;
mod live;

use std::path::PathBuf;
use std::process::ExitCode;

pub(super) use client::Client;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Engine, MAX_TOP};
use evaps_core::synthesis::{ProgramDocument, ResultDocument, Stop};
use evaps_core::text;
use evaps_daemon::Config;
use evaps_daemon::teaching::Reply;
use evaps_robot::bus::{RobotName, ZenohSettings};
use evaps_robot::sensing::{Command, Reading, SkillName, Verb};

use super::output::print;

/// Record demonstrations of a skill on a running daemon, and get its program
#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    override_usage = "evaps teach [OPTIONS] <SKILL>\n       evaps teach [OPTIONS] <COMMAND>"
)]
pub struct Args {
    /// The skill to teach, with each percept shown live
    skill: Option<SkillName>,
    #[command(subcommand)]
    request: Option<Request>,
    /// The daemon's config, for its robot's name, endpoint and credentials
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The robot's name [default: the config's, or r1]
    #[arg(long, global = true, value_name = "NAME")]
    robot: Option<RobotName>,
    /// The daemon's or its router's endpoint [default: the config's, or tcp/127.0.0.1:7450]
    #[arg(long, global = true, value_name = "ENDPOINT")]
    connect: Vec<String>,
    /// Print the daemon's reply as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Request {
    /// Show each percept once, with the number behind it
    Percepts,
    /// Begin a demonstration
    Begin { skill: SkillName },
    /// End the open demonstration, and keep it
    End { skill: Option<SkillName> },
    /// Drop the open demonstration
    Discard { skill: Option<SkillName> },
    /// List the skills, or one skill's examples
    List { skill: Option<SkillName> },
    /// Remove an example; those after it move up
    Remove {
        skill: SkillName,
        /// Its number in the list
        #[arg(required_unless_present = "all")]
        example: Option<usize>,
        /// Remove every example of the skill
        #[arg(long, conflicts_with = "example")]
        all: bool,
    },
    /// Print a skill's examples as a task, for `evaps synth`
    Task { skill: SkillName },
    /// Print the program that a skill's examples show
    Synthesize {
        skill: SkillName,
        /// Where candidates come from
        #[arg(long)]
        engine: Option<Engine>,
        /// How many examples or percept readings may be set aside
        #[arg(long, value_name = "N")]
        tolerate: Option<usize>,
        /// How many programs --json lists
        #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=MAX_TOP as i64))]
        top: Option<u32>,
        /// Take the best so far after this long
        #[arg(long, value_name = "MS")]
        deadline_ms: Option<u64>,
    },
}

impl Request {
    fn command(&self) -> Command {
        match self {
            Self::Percepts => Command::new(Verb::Percepts, None),
            Self::Begin { skill } => Command::new(Verb::Begin, Some(skill)),
            Self::End { skill } => Command::new(Verb::End, skill.as_ref()),
            Self::Discard { skill } => Command::new(Verb::Discard, skill.as_ref()),
            Self::List { skill } => Command::new(Verb::List, skill.as_ref()),
            Self::Task { skill } => Command::new(Verb::Task, Some(skill)),
            &Self::Remove { ref skill, example, all } => {
                Command { example, all, ..Command::new(Verb::Remove, Some(skill)) }
            }
            &Self::Synthesize { ref skill, engine, tolerate, top, deadline_ms } => Command {
                engine,
                tolerate,
                top: top.map(|top| top as usize),
                deadline_ms,
                ..Command::new(Verb::Synthesize, Some(skill))
            },
        }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let (Some(skill), Some(_)) = (&args.skill, &args.request) {
        return Err(Error::bad_input(format!("put the skill {skill} after the command")));
    }
    let config = args.config.as_deref().map(Config::load).transpose()?;
    let robot = args.robot.as_ref().or(config.as_ref().map(|config| &config.robot));
    let robot = robot.cloned().map_or_else(|| "r1".parse(), Ok)?;
    let zenoh = config.map_or_else(ZenohSettings::default, |config| config.zenoh);
    let client = Client::new(zenoh.reach_daemon(&args.connect)?, robot);
    let command = match (&args.request, &args.skill) {
        (Some(request), _) => request.command(),
        (None, Some(skill)) => return live::run(&client, skill),
        (None, None) => Command::new(Verb::List, None),
    };
    let json = client.ask(&command)?;
    let as_json = args.json || command.command == Verb::Task;
    if as_json {
        print(&format!("{}\n", text::decode(&json)?))?;
    }
    match command.command {
        Verb::Synthesize if as_json => Ok(status(&text::from_json(&json)?)),
        Verb::Synthesize => print_result(&text::from_json(&json)?),
        _ if as_json => Ok(ExitCode::SUCCESS),
        verb => print_reply(verb, &text::from_json(&json)?).map(|()| ExitCode::SUCCESS),
    }
}

fn print_reply(verb: Verb, reply: &Reply) -> Result<()> {
    let examples = counted(reply.examples);
    let mut lines = match verb {
        Verb::Begin => vec![format!("recording; the skill has {examples} so far")],
        Verb::End => vec![format!("kept as example {}", reply.examples)],
        Verb::Discard | Verb::Remove => vec![format!("the skill has {examples}")],
        Verb::List if reply.examples == 0 => vec![examples],
        _ => Vec::new(),
    };
    let skills = reply.skills.iter().flatten();
    lines.extend(skills.map(|taught| format!("{}: {}", taught.skill, counted(taught.examples))));
    lines.extend(numbered(reply));
    lines.extend(Reading::table(reply.percepts.as_deref().unwrap_or_default()));
    print(&(lines.join("\n") + "\n"))?;
    reply.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}

/// A line for each example that a `list` gave.
pub(super) fn numbered(reply: &Reply) -> impl Iterator<Item = String> {
    let examples = (1..).zip(reply.shown.iter().flatten());
    examples.map(|(number, actions)| format!("{number:3}  {}", in_short(actions)))
}

fn print_result(result: &ResultDocument) -> Result<ExitCode> {
    print_program(result).inspect(|_| eprint!("{}", result.open_questions()))
}

/// Standard output gets the program alone, so that it can be saved and run.
pub(super) fn print_program(result: &ResultDocument) -> Result<ExitCode> {
    if let Some(best) = accepted(result) {
        print(&best.indented)?;
        let verdict = if best.verified { "verified" } else { "not verified" };
        eprintln!("\n{verdict}: it fits {} of {}", best.fits, counted(best.examples));
    } else if result.stop == Stop::Deadline {
        eprintln!("no program that fits every example was found in time; raise --deadline-ms");
    } else {
        eprintln!("no program was found that fits every example");
    }
    Ok(status(result))
}

fn accepted(result: &ResultDocument) -> Option<&ProgramDocument> {
    result.programs.first().filter(|best| best.verified || !best.set_aside.is_empty())
}

fn status(result: &ResultDocument) -> ExitCode {
    ExitCode::from(u8::from(accepted(result).is_none()))
}

fn counted(examples: usize) -> String {
    super::output::counted(examples as u64, "example")
}

/// `FORWARD ×3, TURN_LEFT`.
fn in_short(actions: &[String]) -> String {
    let runs = actions.chunk_by(String::eq).map(|run| match run.len() {
        1 => run[0].clone(),
        count => format!("{} ×{count}", run[0]),
    });
    if actions.is_empty() { "no action".to_owned() } else { runs.collect::<Vec<_>>().join(", ") }
}
