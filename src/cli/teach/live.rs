//! Teaching by single keys, under a panel that shows what the robot perceives.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use console::{Key, Term};
use evaps_core::error::{Error, Result};
use evaps_daemon::teaching::Reply;
use evaps_robot::sensing::{Command, Reading, SkillName, Verb};
use flume::RecvTimeoutError;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Client, counted, in_short, print_reply, print_result};

const REFRESH: Duration = Duration::from_millis(200);
const KEYS: &str = "Enter: begin or end   d: discard   u: undo   l: list   p: program   q: quit";
/// The panel shows this many of a demonstration's latest actions.
const RECENT_ACTIONS: usize = 200;

struct Lesson<'a> {
    client: &'a Client,
    skill: &'a SkillName,
    panel: ProgressBar,
    /// Whether this terminal began the open demonstration.
    began: bool,
    /// The examples that this terminal kept, which are all that it may undo.
    kept: Vec<usize>,
}

pub(super) fn run(client: &Client, skill: &SkillName) -> Result<ExitCode> {
    let look = move || client.request::<Reply>(&Command::new(Verb::Percepts, Some(skill)));
    let first = look()?;
    let style = ProgressStyle::with_template("{msg}").map_err(Error::internal)?;
    let panel = ProgressBar::new_spinner().with_style(style);
    if panel.is_hidden() {
        eprintln!("{}", describe(skill, &first));
    }
    let mut lesson = Lesson { client, skill, panel: panel.clone(), began: false, kept: Vec::new() };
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
    if lesson.began && look()?.open.is_some() {
        eprintln!("the open demonstration is discarded");
        lesson.send(Command::new(Verb::Discard, Some(skill)))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Lesson<'_> {
    fn press(&mut self, key: char) -> Result<()> {
        let skill = Some(self.skill);
        let command = |verb| Command::new(verb, skill);
        match key {
            '\n' | ' '
                if self.client.request::<Reply>(&command(Verb::Percepts))?.open.is_some() =>
            {
                let number = self.send(command(Verb::End))?.examples;
                self.kept.push(number);
                self.began = false;
            }
            '\n' | ' ' => {
                self.send(command(Verb::Begin))?;
                self.began = true;
            }
            'd' => {
                self.send(command(Verb::Discard))?;
                self.began = false;
            }
            'u' => {
                let earlier = || {
                    Error::bad_input("nothing to undo; `evaps teach remove` takes earlier examples")
                };
                let example = Some(self.kept.pop().ok_or_else(earlier)?);
                self.send(Command { example, ..command(Verb::Remove) })?;
            }
            'l' => _ = self.send(command(Verb::List))?,
            'p' => {
                let result = self.client.request(&command(Verb::Synthesize))?;
                self.panel.suspend(|| print_result(&result))?;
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
            lines.push(format!("RECORDING {}: {}", open.skill, in_short(recent)));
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
