//! Steps, tests and definitions as text.

use std::fmt;

use super::{Appearance, Comparison, Distance, Gauge, Guide, Motion, Step, Test, Vocabulary};
use crate::dsl::Spelling;
use crate::senses::Side;

impl Spelling<Step, Test> for Vocabulary {
    fn action_text(&self, step: &Step) -> String {
        match step {
            Step::Act(action) => self.domain.iter().map(|it| it.action_name(*action)).collect(),
            Step::Move(motion) => self.motion_text(motion),
            Step::Wait(seconds) => format!("WAIT {seconds} s"),
            Step::WaitWhile(Test::Not(test)) => format!("WAIT UNTIL {}", self.condition_text(test)),
            Step::WaitWhile(test) => format!("WAIT WHILE {}", self.condition_text(test)),
        }
    }

    fn condition_text(&self, test: &Test) -> String {
        let list = |tests: &[Test], word: &str| {
            tests.iter().map(|test| self.condition_text(test)).collect::<Vec<_>>().join(word)
        };
        match test {
            Test::Stopped => "STOPPED".to_owned(),
            Test::Defined(index) => self.definitions[*index].name.clone(),
            Test::Percept(percept) => {
                self.domain.iter().map(|domain| domain.percept_name(*percept)).collect()
            }
            Test::Not(test) => format!("not {}", self.condition_text(test)),
            Test::Newly(test) => format!("newly {}", self.condition_text(test)),
            Test::All(tests) => list(tests, " and "),
            Test::Any(tests) => list(tests, " or "),
        }
    }

    fn loop_text(&self, test: &Test) -> String {
        match test {
            // A program of percepts alone keeps the form that it has in a listing.
            Test::Not(end) if !matches!(**end, Test::Percept(_) | Test::Not(_)) => {
                format!("UNTIL {}", self.condition_text(end))
            }
            test => format!("WHILE {}", self.condition_text(test)),
        }
    }
}

impl Vocabulary {
    fn motion_text(&self, motion: &Motion) -> String {
        let amount = format!("{} {}", motion.amount, motion.direction.unit());
        let guide = match (&motion.target, motion.guide) {
            (Some(thing), _) if motion.direction.is_turn() => format!(" TO {}", thing.name),
            (Some(thing), _) => format!(" TOWARD {}", thing.name),
            (None, guide) => guide.map(|guide| format!(" {guide}")).unwrap_or_default(),
        };
        let keyword = motion.direction.keyword();
        let moving = match motion.until.as_ref().map(|test| self.condition_text(test)) {
            None if motion.faced().is_some() => format!("{keyword}{guide}"),
            None => format!("{keyword} {amount}{guide}"),
            Some(end) if motion.amount == 0.0 => format!("{keyword}{guide} UNTIL {end}"),
            Some(end) => format!("{keyword}{guide} UNTIL {end}, THEN {amount} MORE"),
        };
        match &motion.waiting_while {
            Some(test) => format!("{moving}, WAITING WHILE {}", self.condition_text(test)),
            None => moving,
        }
    }
}

impl fmt::Display for Guide {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Wall(side, distance) = self else { return write!(formatter, "ALONG THE MIDDLE") };
        let side = if *side == Side::Left { "LEFT" } else { "RIGHT" };
        write!(formatter, "ALONG THE {side} WALL")?;
        distance.map_or(Ok(()), |metres| write!(formatter, " AT {metres} m"))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Below(distance, limit) => write!(formatter, "{distance} < {limit} m"),
            Self::Above(distance, limit) => write!(formatter, "{distance} > {limit} m"),
            Self::Exceeds(one, other) => write!(formatter, "{one} > {other}"),
            Self::Sees(thing, gauge, limit) => {
                let name = &thing.name;
                match gauge {
                    Gauge::Size => write!(formatter, "size of {name}"),
                    Gauge::Match(Appearance::ANYWHERE) => write!(formatter, "match of {name}"),
                    Gauge::Match(it) => {
                        write!(formatter, "match of {name} from {} to {} deg", it.from, it.to)
                    }
                }?;
                write!(formatter, " > {limit} %")
            }
        }
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (statistic, sensor) = (self.statistic.name(), self.sensor.name());
        let (from, to) = (self.sector.from, self.sector.to);
        write!(formatter, "{statistic} {sensor} from {from} to {to} deg")
    }
}
