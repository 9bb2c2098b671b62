//! Watching for the place where a motion's condition first holds, and foreseeing it.

use std::collections::VecDeque;

use evaps_core::senses::Senses;
use evaps_core::skill::{Test, Vocabulary, Watch};

/// Metres or radians of travel over which a margin's slope is taken, against the sensor's noise.
const BASELINE: f32 = 0.15;
/// A margin that grows more slowly than this is only hovering near its limit.
const LEAST_SLOPE: f32 = 0.3;

pub(super) enum Sighting {
    /// It first held at this much travel.
    Crossed(f32),
    /// It will hold after about this much more, which may be infinite.
    Ahead(f32),
}

/// Each side of an `or` is followed by itself: one that hovers near its limit must not hide
/// another that is closing in.
pub(super) struct Lookout<'a>(Vec<Branch<'a>>);

struct Branch<'a> {
    watch: Watch<'a>,
    /// Travel and margin, over the last baseline.
    history: VecDeque<[f32; 2]>,
}

impl<'a> Lookout<'a> {
    pub fn new(test: &'a Test, vocabulary: &'a Vocabulary) -> Self {
        let branches = match test {
            Test::Any(tests) => tests,
            test => std::slice::from_ref(test),
        };
        let branch =
            |test| Branch { watch: Watch::new(test, vocabulary), history: VecDeque::new() };
        Self(branches.iter().map(branch).collect())
    }

    /// `None` while the condition is unknown.
    pub fn look(&mut self, senses: &Senses, travel: f32) -> Option<Sighting> {
        let margins: Vec<_> = self.0.iter_mut().map(|it| it.watch.margin(senses)).collect();
        let margins: Vec<f32> = margins.into_iter().collect::<Option<_>>()?;
        let sightings = self.0.iter_mut().zip(margins).map(|(it, margin)| it.note(travel, margin));
        sightings.reduce(|one, other| match (one, other) {
            (Sighting::Crossed(one), Sighting::Crossed(other)) => Sighting::Crossed(one.min(other)),
            (Sighting::Ahead(one), Sighting::Ahead(other)) => Sighting::Ahead(one.min(other)),
            (Sighting::Crossed(at), _) | (_, Sighting::Crossed(at)) => Sighting::Crossed(at),
        })
    }
}

impl Branch<'_> {
    fn note(&mut self, travel: f32, margin: f32) -> Sighting {
        let last = self.history.back().copied();
        if margin > 0.0 {
            let between =
                |[then, before]: [f32; 2]| then + (travel - then) * before / (before - margin);
            return Sighting::Crossed(last.map_or(travel, between));
        }
        if last.is_none_or(|[then, _]| travel - then > BASELINE / 100.0) {
            self.history.push_back([travel, margin]);
        }
        while self.history.get(1).is_some_and(|[then, _]| travel - then >= BASELINE) {
            self.history.pop_front();
        }
        // Until it is measured, take it that the robot heads straight for the thing.
        let [then, before] = self.history[0];
        let is_measured = travel - then >= BASELINE / 2.0;
        let slope = if is_measured { (margin - before) / (travel - then) } else { 1.0 };
        Sighting::Ahead(if slope < LEAST_SLOPE { f32::INFINITY } else { -margin / slope })
    }
}
