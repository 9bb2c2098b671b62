//! A robot on a walled grid with markers: a world that needs no simulator.

use evaps_core::domain::{Action, Domain, Percept, State};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::world::{Pictures, World};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

pub const DOMAIN: &str = r#"
format = 1
name = "grid"
actions = ["move", "turnLeft", "turnRight", "pickMarker", "putMarker"]
percepts = ["frontIsClear", "leftIsClear", "rightIsClear", "markersPresent", "facingNorth"]
max_actions = 50
pose = ["x", "y", "angle"]

[state]
x = { tolerance = 0.1 }
y = { tolerance = 0.1 }
angle = { tolerance = 1.0, period = 360.0 }
carried = { tolerance = 0.0 }
"#;

const SIDE: i32 = 8;
const WALL_SHARE: f64 = 0.15;
const MARKED_SHARE: f64 = 0.35;
/// East, north, west and south.
const HEADINGS: [(i32, i32); 4] = [(1, 0), (0, 1), (-1, 0), (0, -1)];

pub fn domain() -> Domain {
    Domain::parse(DOMAIN).unwrap()
}

/// A scene is `{"seed": n}`. A move into a wall, or a pick from a bare cell, does nothing.
#[derive(Clone, Debug)]
pub struct Grid {
    /// How many times longer than usual the sides, the clear stretches and the piles are.
    scale: i32,
    /// The markers on each cell, or `None` for a wall.
    cells: Vec<Option<u32>>,
    place: (i32, i32),
    heading: usize,
    carried: i32,
}

impl Default for Grid {
    fn default() -> Self {
        Self::scaled(1)
    }
}

impl Grid {
    pub fn scaled(scale: u8) -> Self {
        Self { scale: scale.into(), cells: Vec::new(), place: (0, 0), heading: 0, carried: 0 }
    }

    /// Puts the robot where `state` says, unless that is in a wall.
    pub fn jump_to(&mut self, state: &State) -> Option<Observation> {
        let [angle, carried, x, y] = [0, 1, 2, 3].map(|number| state.get(number).round() as i32);
        self.markers((x, y))?;
        (self.place, self.carried) = ((x, y), carried);
        self.heading = (angle / 90).rem_euclid(4) as usize;
        Some(self.observe())
    }

    fn index(&self, (x, y): (i32, i32)) -> Option<usize> {
        let side = SIDE * self.scale;
        ((0..side).contains(&x) && (0..side).contains(&y)).then_some((y * side + x) as usize)
    }

    fn markers(&self, place: (i32, i32)) -> Option<u32> {
        self.cells[self.index(place)?]
    }

    fn put(&mut self, markers: u32) {
        let index = self.index(self.place).unwrap();
        self.cells[index] = Some(markers);
    }

    fn neighbour(&self, left_turns: usize) -> (i32, i32) {
        let (dx, dy) = HEADINGS[(self.heading + left_turns) % 4];
        (self.place.0 + dx, self.place.1 + dy)
    }

    fn observe(&self) -> Observation {
        let clear = |left_turns| self.markers(self.neighbour(left_turns)).is_some();
        let marked = self.markers(self.place) > Some(0);
        let readings = [clear(0), clear(1), clear(3), marked, self.heading == 1];
        // A domain's numbers are sorted by name.
        let numbers = [90 * self.heading as i32, self.carried, self.place.0, self.place.1];
        Observation {
            percepts: (0..5).filter(|index| readings[usize::from(*index)]).map(Percept).collect(),
            state: State::from_declared(numbers.map(f64::from)),
            ..Observation::default()
        }
    }
}

impl World for Grid {
    fn reset(&mut self, scene: &Value, _: Pictures) -> Result<Observation> {
        let seed = scene["seed"].as_u64().ok_or_else(|| Error::world("a scene needs a seed"))?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (side, pile) = (SIDE * self.scale, 1..=3 * self.scale as u32);
        let wall_share = WALL_SHARE / f64::from(self.scale);
        let cells = (0..side * side).map(|_| {
            let is_marked = rng.random_bool(MARKED_SHARE);
            let markers = if is_marked { rng.random_range(pile.clone()) } else { 0 };
            (!rng.random_bool(wall_share)).then_some(markers)
        });
        self.cells = cells.collect();
        self.place = (rng.random_range(0..side), rng.random_range(0..side));
        (self.heading, self.carried) = (rng.random_range(0..4), 0);
        self.put(self.markers(self.place).unwrap_or(0));
        Ok(self.observe())
    }

    fn step(&mut self, action: Action, _: Pictures) -> Result<Observation> {
        let markers = self.markers(self.place).unwrap_or(0);
        match action.0 {
            0 if self.markers(self.neighbour(0)).is_some() => self.place = self.neighbour(0),
            1 => self.heading = (self.heading + 1) % 4,
            2 => self.heading = (self.heading + 3) % 4,
            3 if markers > 0 => {
                self.put(markers - 1);
                self.carried += 1;
            }
            4 => {
                self.put(markers + 1);
                self.carried -= 1;
            }
            _ => {}
        }
        Ok(self.observe())
    }
}
