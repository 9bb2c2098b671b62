//! The search over outcomes with a look-ahead, which here knows the grid world's walls.

use std::sync::Arc;

use evaps_core::domain::{Action, State};
use evaps_core::dsl::Program;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Example, Observation, Outcome};
use evaps_core::synthesis::{Change, LookAhead, Pipeline, Prediction, Settings, Stop, Synthesis};
use evaps_core::world::{Episode, Pictures, World};
use evaps_testkit::grid::{self, Grid};
use serde_json::json;

const ALONG_THE_WALL: &str = "WHILE frontIsClear:\n move\nIF leftIsClear:\n turnLeft";
const SCENES: u64 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Seer {
    Right,
    /// Is sure that no action does anything.
    Wrong,
    Broken,
}

fn certain(usual: f64) -> Change {
    Change { usual, deviates: 0.0, offset: 1.0, variance: 0.01 }
}

impl LookAhead for Seer {
    fn typical(&self) -> Prediction {
        Prediction { percepts: vec![0.5; 5], changes: vec![vec![certain(0.0); 4]; 5] }
    }

    fn begin(&mut self, _: bool) {}

    fn predict(&mut self, example: usize, _: &Observation, state: &State) -> Result<Prediction> {
        match self {
            Self::Broken => return Err(Error::internal("the network broke")),
            Self::Wrong => return Ok(self.typical()),
            Self::Right => {}
        }
        let mut world = Grid::default();
        world.reset(&json!({ "seed": example }), Pictures::None)?;
        let Some(seen) = world.jump_to(state) else { return Ok(self.typical()) };
        let changes = |action| {
            let after = world.clone().step(Action(action), Pictures::None).unwrap();
            let change = grid::domain().change(&seen.state, &after.state);
            (0..4).map(|number| certain(change.get(number))).collect()
        };
        let percepts = (0..5).map(|bit| (seen.percepts.holding >> bit & 1) as f64).collect();
        Ok(Prediction { percepts, changes: (0..5).map(changes).collect() })
    }
}

fn program(source: &str) -> Program {
    Program::parse(source, &grid::domain()).unwrap()
}

fn solve(source: &str, seer: Option<Seer>, budget: u64) -> Result<Synthesis> {
    let outcome = |seed: u64| {
        let (scene, code) = (json!({ "seed": seed }), program(source).compile());
        let run = Episode::play(&mut Grid::default(), &scene, &code, 50, Pictures::None).unwrap();
        let (start, goal) = (run.observations[0].clone(), run.end().clone());
        Example::Outcome(Outcome { scene, start, goal, goal_has_percepts: true })
    };
    let examples: Vec<_> = (0..SCENES).map(outcome).collect();
    let mut settings = Settings { budget, ..Settings::default() };
    settings.outcomes.look_ahead.iter_mut().for_each(|it| (it.horizon, it.scan_horizon) = (8, 8));
    let seer = seer.map(|seer| Box::new(seer) as Box<dyn LookAhead>);
    let mut pipeline = Pipeline::new(Arc::new(grid::domain()), None).with_look_ahead(seer);
    pipeline.synthesize(&examples, &settings, Some(&mut Grid::default()), &|| false)
}

#[test]
fn a_look_ahead_finds_the_program_before_any_trial_and_does_not_call_it_verified() {
    let best = |seer| solve(ALONG_THE_WALL, seer, 0).unwrap().programs.remove(0);
    assert_ne!(best(None).program, program(ALONG_THE_WALL));
    let found = best(Some(Seer::Right));
    assert_eq!((found.program, found.verified), (program(ALONG_THE_WALL), false));
}

#[test]
fn a_look_ahead_that_the_trials_contradict_is_dropped() {
    let synthesis = solve("WHILE frontIsClear:\n move\nturnLeft", Some(Seer::Wrong), 200).unwrap();
    assert_eq!(synthesis.stop, Stop::Solved);
}

#[test]
fn a_look_ahead_that_fails_is_reported() {
    let error = solve("turnLeft", Some(Seer::Broken), 20).unwrap_err();
    assert!(error.message.contains("the network broke"), "{error}");
}
