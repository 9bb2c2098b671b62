//! The numbers that describe where a robot is, and how near counts as the same.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use serde::Deserialize;
use smallvec::SmallVec;

use super::Domain;
use crate::error::{Error, Result};
use crate::text;

/// Added to every tolerance, so that rounding in a file or a message decides nothing.
const ROUNDING: f64 = 1e-6;

/// A number that the domain declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub name: String,
    pub tolerance: f64,
    pub period: Option<f64>,
}

impl Number {
    /// `to - from`, the short way round if the number has a period.
    pub fn difference(&self, from: f64, to: f64) -> f64 {
        let plain = to - from;
        self.period.map_or(plain, |period| plain - period * (plain / period).round())
    }

    pub fn is_near(&self, difference: f64) -> bool {
        difference.abs() <= self.tolerance + ROUNDING
    }
}

/// Which declared numbers are the position and the heading, which turns from +x towards +y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub x: usize,
    pub y: usize,
    pub angle: usize,
}

/// The pose's x at a map's left and right edges, and its y at the bottom and top.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MapBounds {
    pub x: [f64; 2],
    pub y: [f64; 2],
}

/// The numbers of one observation.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// In the order of [`Domain::numbers`], NaN where not given.
    declared: SmallVec<[f64; 6]>,
    undeclared: Vec<(String, f64)>,
}

impl State {
    /// From values in the order of [`Domain::numbers`], NaN where not given.
    pub fn from_declared(values: impl IntoIterator<Item = f64>) -> Self {
        Self { declared: values.into_iter().collect(), undeclared: Vec::new() }
    }

    /// A declared number, or NaN.
    pub fn get(&self, index: usize) -> f64 {
        self.declared.get(index).copied().unwrap_or(f64::NAN)
    }

    pub fn is_empty(&self) -> bool {
        self.undeclared.is_empty() && self.declared.iter().all(|value| value.is_nan())
    }

    /// The names given that the domain does not declare.
    pub fn undeclared(&self) -> impl Iterator<Item = &str> {
        self.undeclared.iter().map(|(name, _)| name.as_str())
    }

    fn get_undeclared(&self, name: &str) -> f64 {
        let name = text::fold(name);
        let found = self.undeclared.iter().find(|(other, _)| text::fold(other) == name);
        found.map_or(f64::NAN, |(_, value)| *value)
    }
}

/// A number on which two states disagree. `found` is NaN if it was not given.
#[derive(Debug, PartialEq)]
pub struct Mismatch<'a> {
    pub name: &'a str,
    pub wanted: f64,
    pub found: f64,
}

impl Domain {
    /// Reads named numbers. Those that the domain does not declare are kept, and compared exactly.
    pub fn state_from(&self, named: &BTreeMap<String, f64>) -> Result<State> {
        let mut state = State::from_declared(self.numbers.iter().map(|_| f64::NAN));
        for (name, &value) in named {
            if !value.is_finite() {
                return Err(Error::bad_input(format!("{name:?} is {value}; give a finite number")));
            }
            match self.number_index(name) {
                Some(index) if state.declared[index].is_nan() => state.declared[index] = value,
                Some(_) => {
                    return Err(Error::bad_input(format!("{name:?} is given twice; keep one")));
                }
                None => state.undeclared.push((name.clone(), value)),
            }
        }
        Ok(state)
    }

    /// The inverse of [`Self::state_from`].
    pub fn named_state(&self, state: &State) -> BTreeMap<String, f64> {
        let declared =
            self.numbers.iter().zip(&state.declared).filter(|(_, value)| !value.is_nan());
        let declared = declared.map(|(number, value)| (number.name.clone(), *value));
        declared.chain(state.undeclared.iter().cloned()).collect()
    }

    pub(super) fn number_index(&self, name: &str) -> Option<usize> {
        self.numbers.iter().position(|number| number.name == name).or_else(|| {
            let name = text::fold(name);
            self.numbers.iter().position(|number| text::fold(&number.name) == name)
        })
    }

    /// The numbers that `wanted` gives and `found` lacks or is not within tolerance of.
    pub fn mismatches<'a>(
        &'a self,
        wanted: &'a State,
        found: &'a State,
    ) -> impl Iterator<Item = Mismatch<'a>> {
        let declared = self.numbers.iter().enumerate().filter_map(|(index, number)| {
            let (wanted, found) = (wanted.get(index), found.get(index));
            let agrees = wanted.is_nan() || number.is_near(number.difference(wanted, found));
            (!agrees).then_some(Mismatch { name: &number.name, wanted, found })
        });
        let undeclared = wanted.undeclared.iter().filter_map(|(name, wanted)| {
            let found = found.get_undeclared(name);
            let agrees = (wanted - found).abs() <= ROUNDING;
            (!agrees).then_some(Mismatch { name, wanted: *wanted, found })
        });
        declared.chain(undeclared)
    }

    /// How `to` differs from `from` in each declared number, NaN where either lacks it. With a
    /// pose, x is the way forward and y the way to the left, as seen from `from`.
    pub fn change(&self, from: &State, to: &State) -> State {
        let numbers = self.numbers.iter().enumerate();
        let mut change = State::from_declared(
            numbers.map(|(index, number)| number.difference(from.get(index), to.get(index))),
        );
        self.rotate(&mut change, from, -1.0);
        change
    }

    /// The inverse of [`Self::change`]: where `change` leads from `from`.
    pub fn apply(&self, from: &State, change: &State) -> State {
        let mut to = change.clone();
        self.rotate(&mut to, from, 1.0);
        for (index, value) in to.declared.iter_mut().enumerate() {
            *value += from.get(index);
        }
        to
    }

    /// The position, and the heading in radians, if the domain has a pose and `state` gives it.
    pub fn pose_of(&self, state: &State) -> Option<[f64; 3]> {
        let pose = self.pose?;
        let all = [state.get(pose.x), state.get(pose.y), self.heading(pose, state)];
        all.iter().all(|value| value.is_finite()).then_some(all)
    }

    fn heading(&self, pose: Pose, state: &State) -> f64 {
        state.get(pose.angle) / self.numbers[pose.angle].period.unwrap_or(360.0) * TAU
    }

    fn rotate(&self, change: &mut State, heading_of: &State, direction: f64) {
        let Some(pose) = self.pose else { return };
        let (sin, cos) = (direction * self.heading(pose, heading_of)).sin_cos();
        let (x, y) = (change.declared[pose.x], change.declared[pose.y]);
        change.declared[pose.x] = x * cos - y * sin;
        change.declared[pose.y] = x * sin + y * cos;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(domain: &Domain, json: &str) -> State {
        domain.state_from(&serde_json::from_str(json).unwrap()).unwrap()
    }

    #[test]
    fn a_goal_asks_only_for_its_own_numbers_and_angles_wrap() {
        let domain = Domain::shipped("vizdoom").unwrap();
        let goal = state(&domain, r#"{"X": 10, "angle": 359}"#);
        let near = state(&domain, r#"{"x": 16, "y": 99, "angle": 0.5}"#);
        assert_eq!(domain.mismatches(&goal, &near).count(), 0);
        let far = state(&domain, r#"{"x": 16.1}"#);
        let names: Vec<_> = domain.mismatches(&goal, &far).map(|found| found.name).collect();
        assert_eq!(names, ["angle", "x"]);
    }

    #[test]
    fn changes_are_seen_from_the_robot() {
        let domain = Domain::shipped("vizdoom").unwrap();
        let from = state(&domain, r#"{"x": 5, "y": 5, "angle": 90}"#);
        let to = state(&domain, r#"{"x": 2, "y": 45, "angle": 80}"#);
        let change = domain.change(&from, &to);
        let named = domain.named_state(&change);
        assert!((named["x"] - 40.0).abs() < 1e-9 && (named["y"] - 3.0).abs() < 1e-9);
        assert_eq!(domain.mismatches(&to, &domain.apply(&from, &change)).count(), 0);
    }
}
