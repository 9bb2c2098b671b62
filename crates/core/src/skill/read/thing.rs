//! A line under `THINGS:`, and a thing's name where a program or a condition uses it.

use std::sync::Arc;

use super::check_name;
use crate::error::{Error, Result};
use crate::senses::Patches;
use crate::skill::{Appearance, Look, Thing, Vocabulary};
use crate::text;

pub(in crate::skill) fn thing(name: &str, meaning: &str) -> Result<Thing> {
    check_name(name)?;
    let (kind, rest) = meaning.split_once(' ').unwrap_or((meaning, ""));
    let appearance = match &*text::fold(kind) {
        "look" => Appearance::Look(Box::new(look(rest)?)),
        "class" if !rest.is_empty() => {
            Appearance::Class(serde_json::from_str(rest).unwrap_or_else(|_| rest.to_owned()))
        }
        _ => {
            return Err(Error::bad_input(
                "expected `class` and a detector's name for it, or the `look` line of a learned skill",
            ));
        }
    };
    Ok(Thing { name: name.to_owned(), appearance })
}

fn look(words: &str) -> Result<Look> {
    let damaged = || Error::bad_input("this look is damaged; copy its whole line again");
    let [encoder, scale, bias, digits] = words.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(damaged());
    };
    let encoder: u32 = encoder.parse().map_err(|_| damaged())?;
    if encoder != 1 {
        return Err(Error::bad_input(format!(
            "this look is of encoder {encoder}, and this evaps has only encoder 1; upgrade evaps, \
             or teach the thing again"
        )));
    }
    let number = |word: &str| word.parse().ok().filter(|it: &f32| it.abs() < 1e6);
    let pair = |at: usize| u8::from_str_radix(digits.get(2 * at..2 * at + 2)?, 16).ok();
    let weights: Option<Vec<i8>> =
        (0..Patches::CHANNELS).map(|at| pair(at).map(u8::cast_signed)).collect();
    let weights = weights.filter(|_| digits.len() == 2 * Patches::CHANNELS);
    match (weights.and_then(|it| it.try_into().ok()), number(scale), number(bias)) {
        (Some(weights), Some(scale), Some(bias)) if scale > 0.0 => {
            Ok(Look { weights, scale, bias })
        }
        _ => Err(damaged()),
    }
}

impl Vocabulary {
    pub(super) fn thing(&self, name: &str) -> Result<Arc<Thing>> {
        let folded = text::fold(name);
        self.things.iter().find(|it| text::fold(&it.name) == folded).cloned().ok_or_else(|| {
            let known: Vec<_> = self.things.iter().map(|it| &it.name).collect();
            let remedy = match known.is_empty() {
                true => "copy its line under `THINGS:` from the skill that learned it".to_owned(),
                false => text::suggest(name, &known),
            };
            let name: String = name.chars().take(200).collect();
            Error::bad_input(format!("unknown thing {name:?}; {remedy}"))
        })
    }
}
