//! More scenes for nothing, from the symmetries that the user says a world has.

use evaps_core::domain::{Action, Domain, Percept, Percepts, Pose, State};
use evaps_core::dsl::{Program, Token};
use evaps_core::error::{Error, Result};
use evaps_core::text;
use serde::{Deserialize, Serialize};

const MOST_ALIKE: usize = 5;

/// What the user says of a world. Nothing checks it but the validation loss.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Symmetries {
    /// Words of the percepts' names that stand for things which behave alike, and may be exchanged.
    #[arg(long, value_delimiter = ',', value_name = "WORD,WORD")]
    pub alike: Vec<String>,
    /// The world behaves the same in a mirror, with "left" and "right" exchanged in all names.
    #[arg(long)]
    pub mirrored: bool,
}

impl Symmetries {
    /// Every way to exchange the `alike` words in the percepts' names, and each also `mirrored`.
    /// The first changes nothing.
    pub fn augmentations(&self, domain: &Domain) -> Result<Vec<Augmentation>> {
        Augmentation::all(domain, &self.alike, self.mirrored)
    }

    /// As on the command line, without their dashes.
    pub fn flags(&self) -> impl Iterator<Item = String> + use<> {
        let alike = (!self.alike.is_empty()).then(|| format!("alike {}", self.alike.join(",")));
        alike.into_iter().chain(self.mirrored.then(|| "mirrored".to_owned()))
    }
}

/// A change of names and signs that turns one scene into another, equally likely one.
#[derive(Clone, Debug, PartialEq)]
pub struct Augmentation {
    /// For each percept, the one that it is reported as.
    percepts: Vec<Percept>,
    /// For each action, the one that is really taken.
    actions: Vec<Action>,
    /// What each state number is multiplied by.
    signs: Vec<f64>,
}

impl Augmentation {
    fn all(domain: &Domain, alike: &[String], mirrored: bool) -> Result<Vec<Self>> {
        if alike.len() > MOST_ALIKE {
            return Err(Error::bad_input(format!("--alike: give at most {MOST_ALIKE} words")));
        }
        let mut all = vec![Self::none(domain)];
        for (count, word) in alike.iter().enumerate() {
            let before = all.clone();
            for earlier in &alike[..count] {
                let swap =
                    Self::swap(domain, word, earlier).map_err(|error| error.at("--alike"))?;
                all.extend(before.iter().map(|first| first.then(&swap)));
            }
        }
        if mirrored {
            let mirror = Self::mirror(domain).map_err(|error| error.at("--mirrored"))?;
            all.extend(all.clone().iter().map(|first| first.then(&mirror)));
        }
        Ok(all)
    }

    fn none(domain: &Domain) -> Self {
        let (percepts, actions) = (domain.all_percepts().collect(), domain.all_actions().collect());
        Self { percepts, actions, signs: vec![1.0; domain.numbers.len()] }
    }

    fn swap(domain: &Domain, one: &str, other: &str) -> Result<Self> {
        let percepts = exchange(&domain.percepts, one, other, |name| domain.percept(name))?;
        let swap = Self { percepts, ..Self::none(domain) };
        if swap == Self::none(domain) {
            return Err(Error::bad_input(format!(
                "exchanging {one:?} and {other:?} changes no percept; give different words of the percepts' names"
            )));
        }
        Ok(swap)
    }

    fn mirror(domain: &Domain) -> Result<Self> {
        let Pose { y, angle, .. } = domain.pose.ok_or_else(|| {
            Error::bad_input("the domain has no `pose` to mirror; leave the flag out")
        })?;
        let sign = |number| if number == y || number == angle { -1.0 } else { 1.0 };
        let actions = exchange(&domain.actions, "left", "right", |name| domain.action(name))?;
        if actions.iter().copied().eq(domain.all_actions()) {
            return Err(Error::bad_input(
                "no action's name holds \"left\" or \"right\"; leave the flag out",
            ));
        }
        let percepts = exchange(&domain.percepts, "left", "right", |name| domain.percept(name))?;
        Ok(Self { percepts, actions, signs: (0..domain.numbers.len()).map(sign).collect() })
    }

    fn then(&self, next: &Self) -> Self {
        Self {
            percepts: self.percepts.iter().map(|percept| next.percepts[percept.index()]).collect(),
            actions: next.actions.iter().map(|action| self.action(*action)).collect(),
            signs: self.signs.iter().zip(&next.signs).map(|(one, other)| one * other).collect(),
        }
    }

    pub fn action(&self, action: Action) -> Action {
        self.actions[action.index()]
    }

    pub fn percepts(&self, percepts: Percepts) -> Percepts {
        let moved = |bits: u64| {
            self.percepts.iter().enumerate().map(|(from, to)| (bits >> from & 1) << to.0).sum()
        };
        Percepts { holding: moved(percepts.holding), unknown: moved(percepts.unknown) }
    }

    /// The program that does in an augmented scene what `program` does in the plain one.
    pub fn program(&self, program: &Program) -> Option<Program> {
        let tokens = program.tokens().into_iter().map(|token| match token {
            Token::Percept(percept) => Token::Percept(self.percepts[percept.index()]),
            // Only the mirror changes actions, and it is its own inverse.
            Token::Action(action) => Token::Action(self.action(action)),
            _ => token,
        });
        Program::from_tokens(&tokens.collect::<Vec<_>>())
    }

    pub fn state(&self, state: &State) -> State {
        State::from_declared(
            self.signs.iter().enumerate().map(|(index, sign)| sign * state.get(index)),
        )
    }
}

/// What each name becomes when two of its parts change places.
fn exchange<T>(
    names: &[String],
    one: &str,
    other: &str,
    find: impl Fn(&str) -> Result<T>,
) -> Result<Vec<T>> {
    let (one, other) = (text::fold(one), text::fold(other));
    let exchanged = |name: &String| {
        let parts: Vec<String> =
            text::fold(name).split(&one).map(|part| part.replace(&other, &one)).collect();
        find(&parts.join(&other))
    };
    names.iter().map(exchanged).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(words: &[&str], mirrored: bool) -> Result<Vec<Augmentation>> {
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        Augmentation::all(&Domain::shipped("vizdoom").unwrap(), &words, mirrored)
    }

    #[test]
    fn alike_words_are_exchanged_in_every_order_and_in_every_percept() {
        let domain = Domain::shipped("vizdoom").unwrap();
        let augmentations = all(&["demon", "HellKnight", "Revenant"], true).unwrap();
        assert_eq!(augmentations.len(), 12);
        assert!((0..12).all(|index| !augmentations[index + 1..].contains(&augmentations[index])));
        let seen =
            domain.percepts_from(&["ISTHERE Demon", "ISTHERE MyAmmo", "INTARGET Demon"]).unwrap();
        assert_eq!(augmentations[0].percepts(seen), seen);
        assert_eq!(
            domain.percept_names(augmentations[1].percepts(seen)),
            ["ISTHERE HellKnight", "ISTHERE MyAmmo", "INTARGET HellKnight"]
        );
        let parse = |source| Program::parse(source, &domain).unwrap();
        let augmented =
            augmentations[7].program(&parse("WHILE ISTHERE Demon:\n TURN_LEFT\nATTACK"));
        assert_eq!(augmented, Some(parse("WHILE ISTHERE HellKnight:\n TURN_RIGHT\nATTACK")));
        assert!(all(&["Demon", "Imp"], false).is_err() && all(&["Imp", "Baron"], false).is_err());
    }

    #[test]
    fn a_mirror_turns_a_step_to_the_left_into_one_to_the_right() {
        let (domain, mirror) =
            (Domain::shipped("vizdoom").unwrap(), all(&[], true).unwrap().remove(1));
        assert_eq!(
            domain.action_name(mirror.action(domain.action("MOVE_RIGHT").unwrap())),
            "MOVE_LEFT"
        );
        let state =
            |json| mirror.state(&domain.state_from(&serde_json::from_str(json).unwrap()).unwrap());
        let (from, to) = (
            state(r#"{"x": 50, "y": 5, "angle": 90}"#),
            state(r#"{"x": 10, "y": 8, "angle": 99}"#),
        );
        let change = domain.named_state(&domain.change(&from, &to));
        assert_eq!(["x", "y", "angle"].map(|name| change[name].round()), [3.0, -40.0, -9.0]);
    }
}
