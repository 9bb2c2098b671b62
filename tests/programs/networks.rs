//! What synthesis does with a bundle.

use evaps_core::domain::Domain;
use evaps_core::dsl::{Program, Token};
use evaps_core::error::Result;
use evaps_core::example::{Engine, Example, Outcome};
use evaps_core::synthesis::{Settings, Source, Synthesis};
use evaps_core::world::{Episode, Pictures};
use evaps_neural::context::{Frames, Layout, RepairContext, Scored};
use evaps_neural::model::{Bundle, Choice, Networks, beam_search, score_programs};
use evaps_neural::runtime::{Device, Runtime, RuntimeOptions};
use evaps_testkit::grid::{self, Grid};
use evaps_testkit::{checkout, evaps};
use serde_json::{Value, json};

use crate::look_ahead::Seer;

#[test]
fn each_released_bundle_gives_the_programs_that_it_gave_then() {
    let folder = checkout().join("tests/released");
    for (bundle, result) in [("bundle-1", "result-1.json"), ("bundle-2", "bundle-2.result.json")] {
        let flags = ["synth", "task-1.json", "--models", bundle, "--engine", "evaps", "--json"];
        let output = evaps().args(flags).current_dir(&folder).output().unwrap();
        let [found, released] = [output.stdout, std::fs::read(folder.join(result)).unwrap()]
            .map(|result| serde_json::from_slice::<Value>(&result).unwrap());
        assert_eq!(found["programs"], released["programs"], "{bundle}");
    }
}

fn shipped(int8: bool) -> Bundle {
    let options = RuntimeOptions { int8, device: Device::Cpu, ..RuntimeOptions::default() };
    Bundle::load(&checkout().join("models"), &Runtime::open(&options).unwrap()).unwrap()
}

#[test]
fn integer_products_give_nearly_the_probabilities_that_floats_do() {
    let beam = beam_search(&mut shipped(false), 7, &|| false).unwrap();
    let programs = Vec::from_iter(beam.iter().map(|scored| &scored.program));
    let logs = score_programs(&mut shipped(true), &programs).unwrap();
    let gaps = beam.iter().zip(logs).map(|(exact, log)| (exact.log_probability - log).abs());
    let widest = gaps.fold(0.0, f32::max);
    assert!(widest > 1e-3 && widest < 0.5, "{widest}");
}

#[test]
fn each_simulator_has_a_bundle_built_in() {
    let runtime = Runtime::open(&RuntimeOptions::default()).unwrap();
    for name in ["vizdoom", "rover-world"] {
        let choice = Choice::find(None, &Domain::shipped(name).unwrap()).unwrap().unwrap();
        assert!(choice.id.starts_with(name), "{choice}");
        assert!(choice.load(&runtime).unwrap().take_look_ahead().is_some());
    }
    assert!(Choice::find(None, &grid::domain()).unwrap().is_none());
}

#[test]
fn a_program_scores_alone_what_it_scores_in_a_beam_whether_padded_or_not() {
    let mut bundle = shipped(false);
    let beam = beam_search(&mut bundle, 7, &|| false).unwrap();
    assert!((1..100).contains(&beam_search(&mut bundle, 100, &|| true).unwrap().len()));
    assert!(bundle.skips_forced() && beam.len() == 7);
    bundle.buckets_shapes = true;
    let programs = Vec::from_iter(beam.iter().map(|scored| &scored.program));
    for (scored, alone) in beam.iter().zip(score_programs(&mut bundle, &programs).unwrap()) {
        assert!((scored.log_probability - alone).abs() < 1e-3, "{scored:?}: {alone}");
    }
}

/// Finds all tokens equally likely, and appraises programs with `liked` highly.
struct Biased {
    layout: Layout,
    liked: i64,
}

impl Networks for Biased {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read_examples(&mut self, _: &[f32]) -> Result<()> {
        Ok(())
    }

    fn decode(&mut self, _: &[usize], tokens: &[i64]) -> Result<Vec<f32>> {
        Ok(vec![0.0; tokens.len() * self.layout.vocabulary().size()])
    }

    fn skips_forced(&self) -> bool {
        true
    }

    fn can_repair(&self) -> bool {
        false
    }

    fn repair(&mut self, _: &Frames, _: &[RepairContext], _: usize) -> Result<Vec<Vec<Scored>>> {
        unreachable!()
    }

    fn can_appraise(&self) -> bool {
        true
    }

    fn appraise(&mut self, _: &Frames, contexts: &[RepairContext]) -> Result<Vec<f32>> {
        let appraisal =
            |context: &RepairContext| if context.tokens.contains(&self.liked) { 1.0 } else { 0.0 };
        Ok(contexts.iter().map(appraisal).collect())
    }
}

/// Finds a program of the one action `wanted`, with networks that can write only those of one.
fn find(wanted: &str, liked: &str, settings: &Settings, seer: Option<Seer>) -> Synthesis {
    let domain = grid::domain();
    let (scene, code) = (json!({"seed": 0}), Program::parse(wanted, &domain).unwrap().compile());
    let run = Episode::play(&mut Grid::default(), &scene, &code, 9, Pictures::None).unwrap();
    let (start, goal) = (run.observations[0].clone(), run.end().clone());
    let example = Example::Outcome(Outcome { scene, start, goal, goal_has_percepts: true });
    let layout = Layout::new(&domain, vec![1.0; 4], 3);
    let liked = layout.vocabulary().id(Token::Action(domain.action(liked).unwrap())).unwrap();
    let mut pipeline =
        evaps_neural::pipeline(domain.into(), Some(Box::new(Biased { layout, liked })))
            .with_look_ahead(seer.map(|seer| Box::new(seer) as _));
    let found =
        pipeline.synthesize(&[example], settings, Some(&mut Grid::default()), &|| false).unwrap();
    assert!(found.programs[0].verified);
    found
}

fn actions_to_turn_right(liked: &str, appraisals: usize, seer: Option<Seer>) -> u64 {
    let mut settings = Settings { engine: Engine::Evaps, ..Settings::default() };
    settings.networks.appraisals = appraisals;
    find("turnRight", liked, &settings, seer).world_actions
}

#[test]
fn an_appraisal_decides_what_is_tried_first_but_never_what_is_verified() {
    let unaided = actions_to_turn_right("turnRight", 0, None);
    assert!(unaided > 1);
    assert_eq!(actions_to_turn_right("turnRight", 9, None), 1);
    assert_eq!(actions_to_turn_right("move", 9, None), unaided + 1);
}

#[test]
fn a_look_ahead_takes_the_place_of_the_learned_appraisal() {
    assert_eq!(actions_to_turn_right("move", 9, Some(Seer::Right)), 1);
    assert!(actions_to_turn_right("move", 9, Some(Seer::Wrong)) > 1);
}

#[test]
fn a_wide_beam_follows_a_refuted_one_and_none_of_it_is_lost() {
    let mut settings = Settings { top: 1, ..Settings::default() };
    (settings.outcomes.beam, settings.outcomes.max_live) = (1, 1);
    settings.outcomes.scan.max_taken = 0;
    for wanted in ["turnLeft", "turnRight"] {
        assert_eq!(find(wanted, "move", &settings, None).programs[0].source, Source::Proposed);
    }
}
