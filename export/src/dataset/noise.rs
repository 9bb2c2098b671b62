//! Corrupted pictures and perturbed readings.

use evaps_core::domain::{Action, Domain, State};
use evaps_core::error::Result;
use evaps_core::example::{Example, Observation};
use evaps_core::picture::Depth;
use evaps_core::world::{Pictures, World};
use evaps_vision::privacy::Gate;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A corrupted depth pixel reads anything up to this many metres.
const FARTHEST: f32 = 15.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    /// The share of depth and map pixels that are replaced by random ones.
    pub pixels: f64,
    /// The chance that each percept is flipped.
    pub percepts: f64,
    /// Each number is moved by up to this many of its tolerances.
    pub state: f64,
}

impl Noise {
    pub fn apply(&self, seen: &mut Observation, domain: &Domain, rng: &mut impl Rng) -> Result<()> {
        for percept in domain.all_percepts() {
            if rng.random::<f64>() < self.percepts {
                seen.percepts = seen.percepts.with(percept, !seen.percepts.holds(percept));
            }
        }
        if self.state > 0.0 {
            let moved = domain.numbers.iter().enumerate().map(|(index, number)| {
                seen.state.get(index) + self.state * number.tolerance * rng.random_range(-1.0..1.0)
            });
            seen.state = State::from_declared(moved);
        }
        self.corrupt_pictures(seen, rng)
    }

    /// A start's readings stay as they are, since a reset must agree with them.
    pub fn apply_to_outcomes(
        &self,
        examples: &mut [Example],
        domain: &Domain,
        rng: &mut impl Rng,
    ) -> Result<()> {
        for example in examples {
            if let Example::Outcome(outcome) = example {
                self.corrupt_pictures(&mut outcome.start, rng)?;
                self.apply(&mut outcome.goal, domain, rng)?;
            }
        }
        Ok(())
    }

    fn corrupt_pictures(&self, seen: &mut Observation, rng: &mut impl Rng) -> Result<()> {
        if self.pixels <= 0.0 {
            return Ok(());
        }
        if let Some(depth) = seen.depth.take() {
            let corrupt = |metres: &f32| {
                if rng.random::<f64>() < self.pixels {
                    rng.random_range(0.0..FARTHEST)
                } else {
                    *metres
                }
            };
            seen.depth = Depth::new(
                depth.width(),
                depth.height(),
                depth.metres().iter().map(corrupt).collect::<Vec<_>>(),
            );
        }
        if let Some(map) = seen.map.take() {
            let mut file = format!("P6 {} {} 255\n", map.width(), map.height()).into_bytes();
            for pixel in map.rgb().chunks_exact(3) {
                let random: [u8; 3] = rng.random();
                file.extend(if rng.random::<f64>() < self.pixels { &random } else { pixel });
            }
            seen.map = Gate::dropping().admit_map(&file, true)?;
        }
        Ok(())
    }
}

/// A world whose pictures are corrupted.
pub struct Noisy<'a> {
    world: &'a mut dyn World,
    noise: Noise,
    rng: ChaCha8Rng,
}

impl<'a> Noisy<'a> {
    pub fn new(world: &'a mut dyn World, noise: Noise, seed: u64) -> Self {
        Self { world, noise, rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    fn corrupt(&mut self, mut seen: Observation) -> Result<Observation> {
        self.noise.corrupt_pictures(&mut seen, &mut self.rng).map(|()| seen)
    }
}

impl World for Noisy<'_> {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        self.world.reset(scene, pictures).and_then(|seen| self.corrupt(seen))
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        self.world.step(action, pictures).and_then(|seen| self.corrupt(seen))
    }
}
