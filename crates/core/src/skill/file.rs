//! A skill's file: a line with its format, the program, and the sections that the program needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::read::thing;
use super::{Program, Setup, Skill, Step, Test, Vocabulary};
use crate::domain::Domain;
use crate::dsl::{self, Word, join};
use crate::error::{Error, Result};
use crate::text;

const FORMAT: u32 = 1;
const UNVERIFIED: &str = "NOT VERIFIED";
const MAX_NAMES: usize = 256;

impl Skill {
    /// Whether `source` begins as a skill's file does, and so needs no domain.
    pub fn is_file(source: &str) -> bool {
        let mut lines = source.trim_start_matches('\u{feff}').split(['\r', '\n']).map(text::fold);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
        first.is_some_and(|line| line.starts_with("skill format"))
    }

    /// Reads a skill's file, or a bare program in either printed form. `domain` gives the names of
    /// actions and percepts, unless the file carries a domain of its own.
    pub fn parse(source: &str, domain: Option<Arc<Domain>>) -> Result<Self> {
        if Self::is_file(source) {
            return Self::parse_file(source, domain);
        }
        // Whatever reads as actions and percepts alone means just that.
        let words = dsl::split(source)?;
        match domain.clone().map(|domain| (dsl::Program::parse(source, &domain), domain)) {
            Some((Ok(program), domain)) => return Ok(Self::from_program(&program, domain)),
            Some((Err(error), _)) if words[0].is("DEF") => return Err(error),
            _ => {}
        }
        let vocabulary = Vocabulary { domain, ..Vocabulary::default() };
        let program = Program::from_lines(&words, &vocabulary)?;
        Ok(Self { program, vocabulary, setup: Setup::default(), unverified: false })
    }

    fn parse_file(source: &str, domain: Option<Arc<Domain>>) -> Result<Self> {
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let (source, own_domain) = split_off_domain(&source);
        let words = dsl::split(source)?;
        let mut lines = words.chunk_by(Word::shares_line).peekable();
        check_format(lines.next().unwrap_or(&words))?;
        let unverified =
            lines.next_if(|line| join(line).eq_ignore_ascii_case(UNVERIFIED)).is_some();
        let own_domain = own_domain.map(|source| Domain::parse(&source).map(Arc::new));
        let domain = own_domain.transpose().map_err(|error| error.at("DOMAIN"))?.or(domain);

        let mut vocabulary = Vocabulary { domain, ..Vocabulary::default() };
        let (mut setup, mut program, mut conditions) = (Setup::default(), Vec::new(), Vec::new());
        let (mut section, mut keys) = (Section::Program, BTreeSet::new());
        for line in lines {
            let whole = join(line);
            if let Some(next) = Section::named(&whole) {
                section = next;
            } else if Section::named(&format!("{whole}:")).is_some()
                && !vocabulary.is_action(&whole)
            {
                return Err(line[0].error(format!("add a colon after {}", line[0].quoted())));
            } else if section == Section::Program {
                program.extend_from_slice(line);
            } else {
                let (key, value) = whole
                    .split_once('=')
                    .ok_or_else(|| line[0].error("expected a name, `=` and what it stands for"))?;
                let (key, value) = (key.trim(), value.trim());
                let taken = if !keys.insert((section, text::fold(key))) {
                    Err(Error::bad_input(format!("{key:?} is given twice; keep one")))
                } else if section == Section::Robot {
                    setup.set(&text::fold(key), value)
                } else if keys.len() > MAX_NAMES {
                    Err(Error::too_large(format!(
                        "define {MAX_NAMES} conditions and things at most"
                    )))
                } else if section == Section::Things {
                    thing(key, value).map(|thing| vocabulary.things.push(Arc::new(thing)))
                } else {
                    conditions.push((&line[0], key.to_owned(), value.to_owned()));
                    Ok(())
                };
                taken.map_err(|error| line[0].place(error))?;
            }
        }
        // A condition may be about a thing that stands further down.
        for (first, name, meaning) in conditions {
            let definition =
                vocabulary.definition(&name, &meaning).map_err(|it| first.place(it))?;
            vocabulary.definitions.push(definition);
        }
        let program = Program::from_lines(&program, &vocabulary)?;
        Ok(Self { program, vocabulary, setup, unverified })
    }

    /// The whole skill, which [`Self::parse`] reads back.
    pub fn file(&self) -> String {
        let mark = if self.unverified { format!("{UNVERIFIED}\n") } else { String::new() };
        let program = self.program.indented(&self.vocabulary);
        let mut file = format!("SKILL format {FORMAT}\n{mark}\n{program}");
        let definitions = self.vocabulary.definitions.iter();
        let definitions = definitions.map(|it| (it.name.as_str(), it.comparison.to_string()));
        let things = self.vocabulary.things.iter();
        let things = things.map(|it| (it.name.as_str(), it.appearance.to_string()));
        let robot = self.setup.entries();
        for (title, entries) in
            [("WHERE", definitions.collect()), ("ROBOT", robot), ("THINGS", things.collect())]
        {
            let entries: Vec<(&str, String)> = entries;
            if !entries.is_empty() {
                file += &format!("\n{title}:\n");
                file.extend(entries.iter().map(|(key, value)| format!("    {key} = {value}\n")));
            }
        }
        if let Some(domain) = self.vocabulary.domain.as_ref().filter(|_| self.needs_domain()) {
            file += &format!("\nDOMAIN:\n{}\n", domain.source.trim());
        }
        file
    }

    fn needs_domain(&self) -> bool {
        self.steps().any(|step| matches!(step, Step::Act(_)))
            || self.tested().iter().any(|test| matches!(test, Test::Percept(_)))
    }
}

impl Vocabulary {
    fn is_action(&self, name: &str) -> bool {
        self.domain.as_ref().is_some_and(|domain| domain.action(name).is_ok())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Program,
    Where,
    Robot,
    Things,
}

impl Section {
    fn named(line: &str) -> Option<Self> {
        match &*title(line)? {
            "where" => Some(Self::Where),
            "robot" => Some(Self::Robot),
            "things" => Some(Self::Things),
            _ => None,
        }
    }
}

/// The words before a line's closing colon.
fn title(line: &str) -> Option<String> {
    Some(text::fold(line).strip_suffix(':')?.trim_end().to_owned())
}

fn check_format(line: &[Word<'_>]) -> Result<()> {
    let found = line.get(2).filter(|_| line.len() == 3).and_then(|word| word.text.parse().ok());
    let found = found.ok_or_else(|| line[0].error(format!("expected `SKILL format {FORMAT}`")))?;
    text::check_format("skill", found, FORMAT).map_err(|error| line[0].place(error))
}

/// `DOMAIN:` comes last, and all after it is TOML. That keeps its line numbers, for errors.
fn split_off_domain(source: &str) -> (&str, Option<String>) {
    let mut start = 0;
    for (index, line) in source.split_inclusive('\n').enumerate() {
        let end = start + line.len();
        if title(line.split('#').next().unwrap_or(line)).is_some_and(|it| it == "domain") {
            return (&source[..start], Some("\n".repeat(index + 1) + &source[end..]));
        }
        start = end;
    }
    (source, None)
}
