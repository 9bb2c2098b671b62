//! Teaching by single keys, under a panel that shows what the robot perceives.

use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use console::{Key, Term};
use evaps_core::error::{Error, Result};
use evaps_daemon::teaching::Reply;
use evaps_robot::sensing::{Command, Reading, SkillName, Verb};
use flume::RecvTimeoutError;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Client, counted, print_reply, print_result, summary};

const REFRESH: Duration = Duration::from_millis(200);
const KEYS: &str = "Enter: begin or end   d: discard   u: undo   l: list   p: program   q: quit";
/// The panel shows this many of a demonstration's latest actions.
const RECENT_ACTIONS: usize = 200;

struct Lesson<'a> {
    client: &'a Client,
    skill: &'a SkillName,
    panel: ProgressBar,
    /// What this terminal calls itself, so that it owns its demonstrations.
    name: String,
    /// Whether it began a demonstration that it has not ended.
    began: bool,
    /// The ids of the examples that it kept, which are all that it may undo.
    kept: Vec<u64>,
}

pub(super) fn run(client: &Client, skill: &SkillName) -> Result<ExitCode> {
    let look = move || client.request::<Reply>(&Command::new(Verb::Percepts, Some(skill)));
    let first = look()?;
    let style = ProgressStyle::with_template("{msg}").map_err(Error::internal)?;
    let panel = ProgressBar::new_spinner().with_style(style);
    if panel.is_hidden() {
        eprintln!("{}", describe(skill, &first));
    }
    let name = format!("terminal {:08x}", RandomState::new().hash_one(0) as u32);
    let mut lesson =
        Lesson { client, skill, name, panel: panel.clone(), began: false, kept: Vec::new() };
    let (running, ended) = flume::bounded::<()>(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !panel.is_hidden()
                && ended.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout)
            {
                panel.set_message(
                    look().map_or_else(|error| error.message, |reply| describe(skill, &reply)),
                );
            }
        });
        while let Some(key) = read_key().filter(|key| *key != 'q') {
            if let Err(error) = lesson.press(key) {
                panel.suspend(|| eprintln!("evaps: {error}"));
            }
        }
        drop(running);
    });
    panel.finish_and_clear();
    if look()?.open.is_some_and(|open| open.client.as_ref() == Some(&lesson.name)) {
        eprintln!("the open demonstration is discarded");
        lesson.send(lesson.command(Verb::Discard))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Lesson<'_> {
    fn command(&self, verb: Verb) -> Command {
        Command { client: Some(self.name.clone()), ..Command::new(verb, Some(self.skill)) }
    }

    fn press(&mut self, key: char) -> Result<()> {
        match key {
            '\n' | ' ' => {
                // If someone else has ended its demonstration, `end` says so.
                let is_open =
                    self.client.request::<Reply>(&self.command(Verb::Percepts))?.open.is_some();
                if std::mem::take(&mut self.began) || is_open {
                    let ids = self.send(self.command(Verb::End))?.ids;
                    self.kept.extend(ids.unwrap_or_default());
                } else {
                    self.send(self.command(Verb::Begin))?;
                    self.began = true;
                }
            }
            'd' => {
                self.began = false;
                if !self.send(self.command(Verb::Discard))?.warnings.is_empty() {
                    self.panel.suspend(|| eprintln!("here, `u` removes the last one"));
                }
            }
            'u' => {
                let earlier = || {
                    Error::bad_input("nothing to undo; `evaps teach remove` takes earlier examples")
                };
                let example_id = Some(self.kept.pop().ok_or_else(earlier)?);
                self.send(Command { example_id, ..self.command(Verb::Remove) })?;
            }
            'l' => _ = self.send(self.command(Verb::List))?,
            'p' => {
                let answer = self.client.request(&self.command(Verb::Synthesize))?;
                self.panel.suspend(|| print_result(&answer))?;
            }
            _ if self.panel.is_hidden() => eprintln!("{KEYS}"),
            _ => {}
        }
        Ok(())
    }

    fn send(&self, command: Command) -> Result<Reply> {
        let reply = self.client.request(&command)?;
        self.panel.suspend(|| print_reply(command.command, &reply))?;
        Ok(reply)
    }
}

fn describe(skill: &SkillName, reply: &Reply) -> String {
    let mut lines = vec![String::new()];
    let percepts = Reading::table(reply.percepts.as_deref().unwrap_or_default());
    lines.extend(percepts.map(|line| format!("  {line}")));
    lines.push(String::new());
    match &reply.open {
        None => lines.push(format!("{skill} has {}", counted(reply.examples))),
        Some(open) => {
            let recent = &open.actions[open.actions.len().saturating_sub(RECENT_ACTIONS)..];
            lines.push(format!("RECORDING {}: {}", open.skill, summary(open.seconds, recent)));
            lines.extend(open.fault.iter().map(|fault| format!("it will not be kept: {fault}")));
        }
    }
    lines.push(KEYS.to_owned());
    lines.join("\n")
}

/// From a pipe, each line counts as its first letter. `None` is the end, or Ctrl-C.
fn read_key() -> Option<char> {
    let (terminal, mut line) = (Term::stderr(), String::new());
    if !(terminal.is_term() && std::io::stdin().is_terminal()) {
        std::io::stdin().read_line(&mut line).ok().filter(|read| *read > 0)?;
        return Some(line.trim().chars().next().unwrap_or('\n').to_ascii_lowercase());
    }
    match terminal.read_key_raw().ok()? {
        Key::CtrlC | Key::Char('\x04') => None,
        Key::Enter => Some('\n'),
        Key::Char(key) => Some(key.to_ascii_lowercase()),
        _ => Some('?'),
    }
}
