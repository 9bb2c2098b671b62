//! A motion's line: its direction, then its clauses.

use super::{Unit, quantity};
use crate::dsl::{Word, join};
use crate::error::Result;
use crate::senses::Side;
use crate::skill::{Direction, Guide, Motion, Vocabulary};

/// The words that begin a clause.
pub(super) const CLAUSES: [&str; 5] = ["ALONG", "TOWARD", "UNTIL", "THEN", "WAITING"];

impl Vocabulary {
    pub(super) fn motion(&self, direction: Direction, line: &[Word<'_>]) -> Result<Motion> {
        let unit = if direction.is_turn() { Unit::ANGLE } else { Unit::LENGTH };
        let begins_clause = |word: &Word<'_>| CLAUSES.iter().any(|keyword| word.is(keyword));
        let (mut motion, mut whole, mut onward) = (Motion::by(direction, 0.0), None, None);
        for clause in line.chunk_by(|_, next| !begins_clause(next)) {
            let (keyword, words) = (&clause[0], Word::without_last(&clause[1..], ','));
            let amount = |words| quantity(&join(words), unit).map_err(|it| keyword.place(it));
            let is_repeated = match &words[..] {
                [] if !begins_clause(keyword) => false,
                [to, name @ ..]
                    if !begins_clause(keyword) && direction.is_turn() && to.is("TO") =>
                {
                    let thing = self.thing(&join(name)).map_err(|it| to.place(it))?;
                    motion.target.replace(thing).is_some() | whole.replace(0.0).is_some()
                }
                words if !begins_clause(keyword) => whole.replace(amount(words)?).is_some(),
                words if keyword.is("ALONG") => {
                    motion.guide.replace(guide(direction, keyword, words)?).is_some()
                }
                _ if keyword.is("TOWARD") && direction != Direction::Forward => {
                    return Err(
                        keyword.error("only FORWARD goes TOWARD a thing; a turn goes TO it")
                    );
                }
                name if keyword.is("TOWARD") => {
                    let thing = self.thing(&join(name)).map_err(|it| keyword.place(it))?;
                    motion.target.replace(thing).is_some()
                }
                words if keyword.is("UNTIL") => {
                    motion.until.replace(self.test(keyword, words, true)?).is_some()
                }
                [words @ .., more] if keyword.is("THEN") && more.is("MORE") => {
                    onward.replace(amount(words)?).is_some()
                }
                words if keyword.is("THEN") => onward.replace(amount(words)?).is_some(),
                [first, words @ ..] if first.is("WHILE") => {
                    motion.waiting_while.replace(self.lasting_test(first, words)?).is_some()
                }
                _ => return Err(keyword.error("expected `WAITING WHILE` and a condition")),
            };
            if is_repeated {
                return Err(keyword.error(format!("{} is given twice; keep one", keyword.quoted())));
            }
        }
        if motion.guide.is_some() && motion.target.is_some() {
            return Err(line[0].error("steer ALONG a wall or TOWARD a thing, and not both"));
        }
        let (name, example) =
            (direction.keyword(), if direction.is_turn() { "90 deg" } else { "1 m" });
        motion.amount = match (whole, &motion.until, onward) {
            (Some(amount), None, None) => amount,
            (None, Some(_), onward) => onward.unwrap_or(0.0),
            _ => {
                return Err(line[0].error(format!(
                    "give a motion one end: `{name} {example}`, or `{name} UNTIL` a condition, \
                     which `, THEN {example} MORE` may follow"
                )));
            }
        };
        Ok(motion)
    }
}

fn guide(direction: Direction, keyword: &Word<'_>, words: &[Word<'_>]) -> Result<Guide> {
    if direction != Direction::Forward {
        return Err(keyword.error("only FORWARD can steer along a wall; remove this"));
    }
    let words = &words[usize::from(words.first().is_some_and(|word| word.is("THE")))..];
    let side = |word: &Word<'_>| {
        [("LEFT", Side::Left), ("RIGHT", Side::Right)].into_iter().find(|side| word.is(side.0))
    };
    match (words.first().and_then(side), words) {
        (None, [middle]) if middle.is("MIDDLE") => Ok(Guide::Middle),
        (Some((_, side)), [_, wall]) if wall.is("WALL") => Ok(Guide::Wall(side, None)),
        (Some((_, side)), [_, wall, at, distance @ ..]) if wall.is("WALL") && at.is("AT") => {
            let metres = quantity(&join(distance), Unit::LENGTH).map_err(|it| at.place(it))?;
            Ok(Guide::Wall(side, Some(metres)))
        }
        _ => Err(keyword.error(
            "expected `ALONG THE MIDDLE`, `ALONG THE LEFT WALL` or `ALONG THE RIGHT WALL AT 0.5 m`",
        )),
    }
}
