//! `evaps teach`: a running daemon's `teach` commands, from a terminal.

mod client;
mod live;

use std::process::ExitCode;

pub(super) use client::{Client, Target};
use evaps_core::error::{Error, Result};
use evaps_core::example::{Engine, MAX_TOP};
use evaps_core::synthesis::{ResultDocument, Stop};
use evaps_core::text;
use evaps_daemon::teaching::Reply;
use evaps_daemon::{Answer, needed_file};
use evaps_robot::sensing::{Command, Reading, SkillName, Verb};

use super::output::print;
use super::unverified;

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
    #[command(flatten)]
    target: Target,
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
        /// Read the percepts from the camera's pictures, with the bundle's perception network
        #[arg(long)]
        perceive: bool,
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
            &Self::Synthesize { ref skill, engine, tolerate, top, deadline_ms, perceive } => {
                Command {
                    engine,
                    tolerate,
                    top: top.map(|top| top as usize),
                    deadline_ms,
                    perceive: perceive.then_some(true),
                    ..Command::new(Verb::Synthesize, Some(skill))
                }
            }
        }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let (Some(skill), Some(_)) = (&args.skill, &args.request) {
        return Err(Error::bad_input(format!("put the skill {skill} after the command")));
    }
    let client = args.target.connect()?;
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
    let examples = (1_usize..).zip(reply.shown.iter().flatten());
    examples.map(|(number, actions)| {
        let seconds = reply.seconds.as_ref().and_then(|all| *all.get(number - 1)?);
        format!("{number:3}  {}", summary(seconds, actions))
    })
}

fn print_result(Answer { result, skill_version, not_stored, .. }: &Answer) -> Result<ExitCode> {
    let status = print_program(result)?;
    eprint!("{}", result.open_questions());
    let warnings = result.warnings.iter().filter(|it| !result.remarks.contains(it));
    warnings.chain(not_stored).for_each(|warning| eprintln!("warning: {warning}"));
    skill_version.iter().for_each(|number| eprintln!("stored as version {number}"));
    Ok(status)
}

/// Standard output gets the program alone, so that it can be saved and run.
pub(super) fn print_program(result: &ResultDocument) -> Result<ExitCode> {
    if let Some(best) = result.accepted() {
        print(&unverified::marked(needed_file(best).unwrap_or(&best.indented), best.verified))?;
        let verdict = if best.verified { "verified" } else { "not verified" };
        eprintln!("\n{verdict}: it fits {} of {}", best.fits, counted(best.examples));
    } else if result.stop == Stop::Deadline {
        eprintln!("no program that fits every example was found in time; raise --deadline-ms");
    } else {
        eprintln!("no program was found that fits every example");
    }
    Ok(status(result))
}

fn status(result: &ResultDocument) -> ExitCode {
    ExitCode::from(u8::from(result.accepted().is_none()))
}

fn counted(examples: usize) -> String {
    super::output::counted(examples as u64, "example")
}

/// Driving under `auto` has no steps, and is told by its length and its calls.
fn summary(seconds: Option<f32>, actions: &[String]) -> String {
    match seconds {
        None => in_short(actions),
        Some(seconds) if actions.is_empty() => format!("{seconds:.1} s"),
        Some(seconds) => format!("{seconds:.1} s, with {}", in_short(actions)),
    }
}

/// `FORWARD ×3, TURN_LEFT`.
fn in_short(actions: &[String]) -> String {
    let runs = actions.chunk_by(String::eq).map(|run| match run.len() {
        1 => run[0].clone(),
        count => format!("{} ×{count}", run[0]),
    });
    if actions.is_empty() { "no action".to_owned() } else { runs.collect::<Vec<_>>().join(", ") }
}
