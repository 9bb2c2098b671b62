//! Synthesis from starts and goals, by trials in a world.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use evaps_core::domain::Action;
use evaps_core::dsl::{Ending, Program};
use evaps_core::error::{Error, ErrorCode, Result};
use evaps_core::example::{Engine, Example, Observation, Outcome};
use evaps_core::synthesis::{Pipeline, Settings, Stop, Synthesis};
use evaps_core::world::{Episode, Pictures, Trials, Verdict, World};
use evaps_testkit::grid::{self, Grid};
use serde_json::{Value, json};

use crate::fixtures::on_grid;

const TO_THE_WALL: &str = "DEF run m( WHILE c( frontIsClear c) w( move w) turnLeft m)";
const PICK_OR_TURN: &str =
    "DEF run m( IFELSE c( markersPresent c) i( pickMarker i) ELSE e( turnLeft e) m)";

/// The grid, with its steps counted.
#[derive(Default)]
struct Watched {
    grid: Grid,
    steps: Rc<Cell<u64>>,
    dies_after: Option<u64>,
    is_unsteady: bool,
}

impl World for Watched {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        self.grid.reset(scene, pictures)
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        if Some(self.steps.get()) == self.dies_after {
            return Err(Error::world("gone"));
        }
        self.steps.update(|steps| steps + 1);
        self.grid.step(action, pictures)
    }

    fn is_deterministic(&self) -> bool {
        !self.is_unsteady
    }
}

fn program(source: &str) -> Program {
    Program::parse(source, &grid::domain()).unwrap()
}

fn outcomes(source: &str, count: u64) -> Vec<Example> {
    let outcome = |seed: u64| {
        let (scene, code) = (json!({ "seed": seed }), program(source).compile());
        let run = Episode::play(&mut Grid::default(), &scene, &code, 50, Pictures::None).unwrap();
        assert_eq!(run.trace.ending, Some(Ending::Finished));
        let (start, goal) = (run.observations[0].clone(), run.end().clone());
        Example::Outcome(Outcome { scene, start, goal, goal_has_percepts: true })
    };
    (0..count).map(outcome).collect()
}

fn pipeline() -> Pipeline {
    Pipeline::new(Arc::new(grid::domain()), None)
}

fn solve(examples: &[Example], engine: Engine, budget: u64, world: &mut Watched) -> Synthesis {
    let settings = Settings { engine, budget, ..Settings::default() };
    pipeline().synthesize(examples, &settings, Some(world), &|| false).unwrap()
}

#[test]
fn guided_search_needs_fewer_actions_than_the_prior_alone() {
    for source in [TO_THE_WALL, PICK_OR_TURN] {
        let (examples, mut world) = (outcomes(source, 6), Watched::default());
        let guided = solve(&examples, Engine::Search, 500, &mut world);
        assert_eq!((guided.stop, &guided.programs[0].program), (Stop::Solved, &program(source)));
        assert_eq!(guided.world_actions, world.steps.get());
        let blind = solve(&examples, Engine::Prior, guided.world_actions, &mut Watched::default());
        assert_eq!(blind.stop, Stop::Budget);
    }
}

#[test]
fn the_prior_alone_finds_a_likely_program() {
    let source = "DEF run m( turnLeft putMarker m)";
    let found = solve(&outcomes(source, 3), Engine::Prior, 500, &mut Watched::default());
    assert_eq!((found.stop, found.programs[0].program.tokens().len()), (Stop::Solved, 4));
}

#[test]
fn no_engine_passes_its_budget_or_calls_an_untried_program_verified() {
    for (engine, budget) in [(Engine::Search, 0), (Engine::Search, 7), (Engine::Prior, 7)] {
        let mut world = Watched::default();
        let found = solve(&outcomes(TO_THE_WALL, 8), engine, budget, &mut world);
        assert!(world.steps.get() <= budget);
        assert_eq!(found.stop, Stop::Budget);
        assert!(!found.programs.is_empty() && found.programs.iter().all(|one| !one.verified));
    }
}

#[test]
fn outcomes_without_a_world_are_untried() {
    let found =
        pipeline().synthesize(&outcomes(TO_THE_WALL, 3), &Settings::default(), None, &|| false);
    let found = found.unwrap();
    assert_eq!((found.stop, found.world_actions), (Stop::Untried, 0));
    assert!(!found.programs[0].verified);
}

#[test]
fn a_deadline_ends_the_search_with_the_best_so_far() {
    let (examples, mut world) = (outcomes(TO_THE_WALL, 8), Watched::default());
    let steps = world.steps.clone();
    let expired = || steps.get() >= 3;
    let found = pipeline().synthesize(&examples, &Settings::default(), Some(&mut world), &expired);
    let found = found.unwrap();
    assert_eq!((found.stop, found.world_actions), (Stop::Deadline, 3));
    assert!(!found.programs.is_empty());
}

#[test]
fn a_demonstration_among_outcomes_binds_the_program_too() {
    let mut examples = outcomes(TO_THE_WALL, 4);
    examples.extend(on_grid(TO_THE_WALL, 100, 2).into_iter().map(Example::Demonstration));
    let found = solve(&examples, Engine::Full, 200, &mut Watched::default());
    assert_eq!((&found.programs[0].program, found.programs[0].fits), (&program(TO_THE_WALL), 6));
}

#[test]
fn in_an_unsteady_world_a_program_is_verified_by_its_own_trials_alone() {
    let mut world = Watched { is_unsteady: true, ..Watched::default() };
    let found = solve(&outcomes(PICK_OR_TURN, 6), Engine::Search, 500, &mut world);
    assert_eq!((found.stop, &found.programs[0].program), (Stop::Solved, &program(PICK_OR_TURN)));
    assert!(found.programs.iter().skip(1).all(|rival| !rival.verified));
}

#[test]
fn a_world_that_dies_or_shows_another_start_is_an_error() {
    let failure = |examples: &[Example], mut world: Watched| {
        let settings = Settings::default();
        pipeline().synthesize(examples, &settings, Some(&mut world), &|| false).unwrap_err()
    };
    let mut examples = outcomes(TO_THE_WALL, 1);
    assert_eq!(
        failure(&examples, Watched { dies_after: Some(1), ..Watched::default() }).code,
        ErrorCode::World
    );
    let Example::Outcome(outcome) = &mut examples[0] else { unreachable!() };
    outcome.scene = json!({ "seed": 99 });
    let error = failure(&examples, Watched::default());
    assert_eq!(error.code, ErrorCode::BadInput);
    assert!(error.message.starts_with("examples[0]: after a reset"), "{error}");
}

#[test]
fn a_step_is_paid_for_once_and_again_only_after_a_reset() {
    let (domain, mut world) = (grid::domain(), Watched::default());
    let examples = outcomes("DEF run m( turnLeft turnLeft m)", 1);
    let mut trials =
        Trials::new(&domain, &examples, &|| false).in_world(&mut world, 100, Pictures::None);
    let tries = [
        ("turnLeft", Verdict::Fails, 1),
        ("turnLeft turnLeft", Verdict::Fits, 2),
        ("REPEAT R=2 r( turnLeft r)", Verdict::Fits, 2),
        ("turnLeft turnRight", Verdict::Fails, 4),
    ];
    for (body, verdict, spent) in tries {
        let code = program(&format!("DEF run m( {body} m)")).compile();
        assert_eq!(trials.attempt(&code, 0, |_| true), Ok(verdict), "{body}");
        assert_eq!(trials.spent(), spent, "{body}");
    }
}
