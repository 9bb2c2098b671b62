//! A program's lines in plain sentences, for someone who cannot program.

use evaps_core::dsl::Spelling;
use evaps_core::senses::{Sector, Side, Statistic};
use evaps_core::skill::{
    Appearance, Comparison, Direction, Distance, Gauge, Guide, Motion, Statement, Step, Test,
    Vocabulary,
};
use serde::{Deserialize, Serialize};

/// A piece of a sentence. Joined with nothing between them, the pieces' texts are the sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Phrase {
    pub text: String,
    /// Set where the piece is a number that the owner may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<Number>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Number {
    pub quantity: Quantity,
    pub value: f32,
    pub unit: &'static str,
}

/// Which of a line's numbers is meant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// A motion's metres or degrees, a wait's seconds, or a loop's count.
    Amount,
    WallDistance,
    /// The limit of the definition with this index.
    Limit(usize),
}

/// `None` is a line `ELSE:`.
pub(super) fn line(statement: Option<&Statement>, vocabulary: &Vocabulary) -> Vec<Phrase> {
    let mut sentence = Sentence { vocabulary, phrases: Vec::new() };
    match statement {
        None => sentence.say("Otherwise:"),
        Some(Statement::Act(step)) => sentence.step(step).say("."),
        Some(Statement::If(test, _) | Statement::IfElse(test, ..)) => {
            sentence.say("If ").test(test, true).say(":")
        }
        Some(Statement::While(Test::Not(end), _)) => {
            sentence.say("Keep doing this until ").test(end, true).say(":")
        }
        Some(Statement::While(test, _)) => {
            sentence.say("Keep doing this as long as ").test(test, true).say(":")
        }
        Some(Statement::Repeat(count, _)) => {
            let unit = if *count == 1 { "time" } else { "times" };
            sentence.say("Do this ").number(Quantity::Amount, *count as f32, unit).say(":")
        }
    };
    sentence.phrases
}

/// What a definition's name stands for, as a clause.
pub(super) fn condition(index: usize, vocabulary: &Vocabulary) -> Vec<Phrase> {
    let mut sentence = Sentence { vocabulary, phrases: Vec::new() };
    sentence.definition(index, true);
    sentence.phrases
}

struct Sentence<'a> {
    vocabulary: &'a Vocabulary,
    phrases: Vec<Phrase>,
}

impl Sentence<'_> {
    fn say(&mut self, words: &str) -> &mut Self {
        match self.phrases.last_mut().filter(|last| last.number.is_none()) {
            Some(last) => last.text += words,
            None => self.phrases.push(Phrase { text: words.to_owned(), number: None }),
        }
        self
    }

    fn number(&mut self, quantity: Quantity, value: f32, unit: &'static str) -> &mut Self {
        let text = format!("{value}{}{unit}", if unit == "°" { "" } else { " " });
        self.phrases.push(Phrase { text, number: Some(Number { quantity, value, unit }) });
        self
    }

    fn step(&mut self, step: &Step) -> &mut Self {
        match step {
            Step::Act(_) => self.say(&format!("Do “{}”", self.vocabulary.action_text(step))),
            Step::Move(motion) => self.motion(motion),
            Step::Wait(seconds) => self.say("Wait ").number(Quantity::Amount, *seconds, "s"),
            Step::WaitWhile(test) => self.say("Wait until ").test(test, false),
        }
    }

    fn motion(&mut self, motion: &Motion) -> &mut Self {
        let unit = if motion.direction.is_turn() { "°" } else { "m" };
        if let Some(thing) = motion.faced() {
            return self.say(&format!("Look around for “{}”, and turn to it", thing.name));
        }
        self.say(match motion.direction {
            Direction::Forward => "Drive forward",
            Direction::Backward => "Back up",
            Direction::TurnLeft => "Turn left",
            Direction::TurnRight => "Turn right",
        });
        if motion.until.is_none() {
            self.say(" ").number(Quantity::Amount, motion.amount, unit);
        }
        if let Some(guide) = motion.guide {
            self.guide(guide);
        }
        if let Some(thing) = &motion.target {
            self.say(&format!(" toward “{}”", thing.name));
        }
        if let Some(end) = &motion.until {
            self.say(" until ").test(end, true);
            if motion.amount != 0.0 {
                self.say(", then ").number(Quantity::Amount, motion.amount, unit).say(" more");
            }
        }
        match &motion.waiting_while {
            Some(test) => self.say(". Pause whenever ").test(test, true),
            None => self,
        }
    }

    fn guide(&mut self, guide: Guide) -> &mut Self {
        let Guide::Wall(side, distance) = guide else {
            return self.say(" midway between the walls");
        };
        let side = if side == Side::Left { "left" } else { "right" };
        self.say(&format!(" along the {side} wall"));
        match distance {
            Some(metres) => self.say(" at ").number(Quantity::WallDistance, metres, "m"),
            None => self,
        }
    }

    /// Says that `test` holds, or that it fails. No `not` is left for the reader to work out.
    fn test(&mut self, test: &Test, holds: bool) -> &mut Self {
        match test {
            Test::Stopped => self.say(if holds { "someone stops it" } else { "nobody stops it" }),
            Test::Defined(index) => self.definition(*index, holds),
            Test::Percept(_) => {
                let (name, truth) = (self.vocabulary.condition_text(test), holds);
                self.say(&format!("“{name}” is {truth}"))
            }
            Test::Not(inner) => self.test(inner, !holds),
            Test::Newly(inner) => {
                let lead = if holds { "the next place" } else { "anywhere but the next place" };
                self.say(lead).say(" where ").test(inner, true)
            }
            Test::All(tests) | Test::Any(tests) => {
                let joint = if matches!(test, Test::All(_)) == holds { " and " } else { ", or " };
                for (index, inner) in tests.iter().enumerate() {
                    self.say(if index == 0 { "" } else { joint }).test(inner, holds);
                }
                self
            }
        }
    }

    fn definition(&mut self, index: usize, holds: bool) -> &mut Self {
        match self.vocabulary.definitions[index].comparison {
            Comparison::Below(distance, limit) => self.limit(index, distance, limit, holds),
            Comparison::Above(distance, limit) => self.limit(index, distance, limit, !holds),
            Comparison::Exceeds(one, other) => {
                let more = if holds { "more" } else { "no more" };
                let (one, other) = (bearing(one.sector), bearing(other.sector));
                self.say(&format!("there is {more} room {one} than {other}"))
            }
            Comparison::Sees(ref thing, gauge, limit) => {
                let not = if holds { "" } else { "not " };
                let (state, number) = match gauge {
                    Gauge::Size => ("near", "a width"),
                    Gauge::Match(Appearance::ANYWHERE) => ("in view", "a match"),
                    Gauge::Match(sector) => (bearing(sector), "a match"),
                };
                self.say(&format!("“{}” is {not}{state} ({number} of over ", thing.name));
                self.number(Quantity::Limit(index), limit, "%").say(")")
            }
        }
    }

    fn limit(&mut self, index: usize, distance: Distance, limit: f32, is_near: bool) -> &mut Self {
        let (before, after) = match (distance.statistic, is_near) {
            (Statistic::Nearest, true) => ("something is within ", " "),
            (Statistic::Nearest, false) => ("nothing is within ", " "),
            (Statistic::Median, true) => ("there is less than ", " of room "),
            (Statistic::Median, false) => ("there is more than ", " of room "),
        };
        self.say(before).number(Quantity::Limit(index), limit, "m");
        self.say(after).say(bearing(distance.sector))
    }
}

fn bearing(sector: Sector) -> &'static str {
    if sector.to - sector.from >= 270 {
        return "all round";
    }
    match sector.bearing().rem_euclid(360) {
        16..=67 => "ahead on the left",
        68..=112 => "on the left",
        113..=164 => "behind on the left",
        165..=195 => "behind",
        196..=247 => "behind on the right",
        248..=292 => "on the right",
        293..=344 => "ahead on the right",
        _ => "ahead",
    }
}
