//! Programs from pictures whose percepts a network reads, and now and then misreads.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_core::example::{Demonstration, Example, Observation};
use evaps_core::picture::Picture;
use evaps_core::synthesis::{
    Foresight, Model, NetworkSettings, Pipeline, Proposer, ResultDocument, Settings, Stop,
};
use evaps_vision::privacy::Gate;

use crate::fixtures::rover;

/// Reads the three percepts' probabilities from a picture's red, green and blue.
struct Colours;

impl Model for Colours {
    fn can_repair(&self) -> bool {
        false
    }

    fn perceive(&mut self, picture: &Picture) -> Result<Vec<f32>> {
        Ok(picture.rgb().iter().map(|value| f32::from(*value) / 100.0).collect())
    }

    fn proposer<'a>(
        &'a mut self,
        _: &[Example],
        _: NetworkSettings,
        _: Option<Foresight<'a>>,
    ) -> Box<dyn Proposer + 'a> {
        unreachable!("the engine `search` asks for none")
    }
}

/// Steps such as `95 > go; 5 >`: the percentage that is read for `clear`, and the action.
fn video(domain: &Domain, line: &str) -> Example {
    let mut steps = Vec::new();
    for step in line.split(';') {
        let (percent, action) = step.split_once('>').unwrap();
        let camera = percent.trim().parse().ok().and_then(|percent: u8| {
            let file = [&b"P6 1 1 255\n"[..], &[percent, 1, 1]].concat();
            Gate::dropping().admit_map(&file, true).unwrap()
        });
        let seen = Observation { camera, ..Observation::default() };
        match action.trim() {
            "" => return Example::Demonstration(Demonstration { steps, end: seen }),
            action => steps.push((seen, domain.action(action).unwrap())),
        }
    }
    panic!("{line:?} has no last observation");
}

fn perceive(lines: &[&str], model: Option<Box<dyn Model>>) -> Result<ResultDocument> {
    let domain = Arc::new(rover());
    let videos: Vec<Example> = lines.iter().map(|line| video(&domain, line)).collect();
    let engine = evaps_core::example::Engine::Search;
    let settings = Settings { engine, perceive: true, ..Settings::default() };
    let synthesis =
        Pipeline::new(domain.clone(), model).synthesize(&videos, &settings, None, &|| false);
    Ok(synthesis?.document(None, &domain))
}

#[test]
fn a_misread_frame_is_overruled_and_named() {
    let lines = [
        "99 > go; 98 > go; 2 > turn; 50 >",
        "99 > go; 30 > go; 97 > go; 1 > turn; 50 >",
        "3 > turn; 50 >",
    ];
    let result = perceive(&lines, Some(Box::new(Colours))).unwrap();
    let best = &result.programs[0];
    assert_eq!((result.stop, &*best.indented), (Stop::Solved, "WHILE clear:\n    go\nturn\n"));
    let overruled: Vec<_> = best.set_aside.iter().map(|one| (one.example, one.step)).collect();
    assert_eq!(overruled, [(1, Some(1))]);
}

#[test]
fn a_thing_that_stays_hidden_for_several_frames_does_not_spoil_its_loop() {
    let lines = [
        "99 > go; 98 > go; 99 > go; 2 > turn; 50 >",
        "99 > go; 1 > turn; 50 >",
        "99 > go; 20 > go; 10 > go; 15 > go; 1 > turn; 50 >",
        "3 > turn; 50 >",
    ];
    let best = perceive(&lines, Some(Box::new(Colours))).unwrap().programs.remove(0);
    assert_eq!((&*best.indented, best.set_aside.len()), ("WHILE clear:\n    go\nturn\n", 3));
}

#[test]
fn videos_that_contradict_each_other_are_not_explained_away() {
    let lines = ["99 > go; 1 >", "99 > turn; 1 >", "99 > beep; 1 >"];
    let result = perceive(&lines, Some(Box::new(Colours))).unwrap();
    assert!(result.stop != Stop::Solved && !result.open.clashes.is_empty());
}

#[test]
fn a_missing_picture_or_network_is_named() {
    let error = perceive(&["99 > go; 1 >", "99 > go; >"], Some(Box::new(Colours))).unwrap_err();
    assert!(error.message.contains("examples[1]") && error.message.contains("steps[1]"), "{error}");
    let error = perceive(&["99 > go; 1 >"], None).unwrap_err();
    assert!(error.message.contains("`perceive` needs a bundle"), "{error}");
}
