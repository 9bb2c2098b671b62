//! Reading steps, tests and definitions from words.

mod definition;
mod motion;
mod quantity;
mod thing;

pub use definition::check_name;
pub(super) use quantity::{Unit, quantity};
pub(super) use thing::thing;

use super::{Direction, Step, Test, Vocabulary};
use crate::dsl::{Dialect, Word, join};
use crate::error::Result;
use crate::text;

/// Bounds the depth of a test, and gives each `newly` a bit of its own.
const MAX_TEST_WORDS: usize = 64;

impl Dialect<Step, Test> for Vocabulary {
    fn read_action(&self, line: &[Word<'_>]) -> Result<Step> {
        let first = &line[0];
        let own = self.domain.as_ref().map(|domain| domain.action(first.text));
        if let (Some(Ok(action)), [_]) = (&own, line) {
            return Ok(Step::Act(*action));
        }
        if let Some(direction) = Direction::ALL.into_iter().find(|it| first.is(it.keyword())) {
            return self.motion(direction, line).map(Step::Move);
        }
        match (own, line) {
            (_, [_, rest @ ..]) if first.is("WAIT") => self.wait(first, rest),
            (Some(Ok(_)), [_, extra, ..]) => {
                Err(extra.error("put each action on a line of its own"))
            }
            (Some(Err(unknown)), [_]) => Err(first.place(unknown)),
            _ => {
                let mut known = Direction::ALL.map(Direction::keyword).to_vec();
                known.push("WAIT");
                known.extend(
                    self.domain.iter().flat_map(|it| it.actions.iter().map(String::as_str)),
                );
                let remedy = text::suggest(first.text, &known);
                Err(first.error(format!("unknown action {}; {remedy}", first.quoted())))
            }
        }
    }

    fn read_condition(&self, keyword: &Word<'_>, words: &[Word<'_>]) -> Result<Test> {
        if keyword.is("UNTIL") && matches!(words, [word] if word.is("STOPPED")) {
            return Ok(Test::Not(Box::new(Test::Stopped)));
        }
        let test = self.lasting_test(keyword, words)?;
        Ok(if keyword.is("UNTIL") { Test::Not(Box::new(test)) } else { test })
    }
}

impl Vocabulary {
    fn wait(&self, keyword: &Word<'_>, words: &[Word<'_>]) -> Result<Step> {
        match words {
            [first, rest @ ..] if first.is("WHILE") || first.is("UNTIL") => {
                let test = self.lasting_test(first, rest)?;
                Ok(Step::WaitWhile(if first.is("UNTIL") {
                    Test::Not(Box::new(test))
                } else {
                    test
                }))
            }
            [first, ..] => {
                quantity(&join(words), Unit::TIME).map(Step::Wait).map_err(|it| first.place(it))
            }
            [] => Err(keyword.error("say how long: `WAIT 2 s`, or `WAIT WHILE` and a condition")),
        }
    }

    /// A test of one moment, in which nothing can be new.
    fn lasting_test(&self, before: &Word<'_>, words: &[Word<'_>]) -> Result<Test> {
        self.test(before, words, false)
    }

    /// `or` binds loosest, then `and`, then `not` and `newly`. A percept's name may hold any of
    /// them, so a whole name is tried first.
    fn test(&self, before: &Word<'_>, words: &[Word<'_>], in_motion: bool) -> Result<Test> {
        let Some(first) = words.first() else {
            return Err(before.error(format!("expected a condition after {}", before.quoted())));
        };
        let name = join(words);
        if let Some(test) = self.named(&name) {
            return Ok(test);
        }
        let negated = words.iter().take_while(|word| word.is("not")).count();
        first.check_negations(negated)?;
        if let Some(test) = self.named(&join(&words[negated..])) {
            return Ok((0..negated).fold(test, |test, _| Test::Not(Box::new(test))));
        }
        if words.len() > MAX_TEST_WORDS {
            return Err(first.error(format!("a condition may have {MAX_TEST_WORDS} words at most")));
        }
        for (joiner, combine) in [("or", Test::Any as fn(_) -> _), ("and", Test::All)] {
            if let Some(word) = words.iter().find(|word| word.is(joiner)) {
                let parts = words.split(|word| word.is(joiner));
                let tests = parts.map(|part| self.test(word, part, in_motion));
                return tests.collect::<Result<_>>().map(combine);
            }
        }
        if first.is("not") {
            return Ok(Test::Not(Box::new(self.test(first, &words[1..], in_motion)?)));
        }
        if first.is("newly") && !in_motion {
            return Err(first.error("`newly` can only follow a motion's UNTIL; remove it here"));
        }
        if first.is("newly") {
            return Ok(Test::Newly(Box::new(self.test(first, &words[1..], true)?)));
        }
        Err(self.unknown_condition(first, &name))
    }

    fn named(&self, name: &str) -> Option<Test> {
        let folded = text::fold(name);
        let defined = self.definitions.iter().position(|it| text::fold(&it.name) == folded);
        let percept = || self.domain.as_ref()?.percept(name).ok().map(Test::Percept);
        defined.map(Test::Defined).or_else(percept)
    }

    fn unknown_condition(&self, first: &Word<'_>, name: &str) -> crate::error::Error {
        let percepts = self.domain.iter().flat_map(|domain| domain.percepts.iter());
        let known: Vec<_> = self.definitions.iter().map(|it| &it.name).chain(percepts).collect();
        let remedy = match known.is_empty() {
            true => "define it under `WHERE:`".to_owned(),
            false => text::suggest(name, &known),
        };
        let noun = if self.definitions.is_empty() && self.domain.is_some() {
            "percept"
        } else {
            "condition"
        };
        let name: String = name.chars().take(200).collect();
        first.error(format!("unknown {noun} {name:?}; {remedy}"))
    }
}
