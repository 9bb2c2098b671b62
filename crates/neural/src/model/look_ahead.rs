//! The look-ahead network's two graphs, at work for the search.

use std::sync::Arc;

use evaps_core::domain::{Domain, State};
use evaps_core::error::Result;
use evaps_core::example::Observation;
use evaps_core::synthesis::{Change, LookAhead, Prediction};
use rustc_hash::FxHashMap;

use super::Part;
use super::feed::{Graphs, faulty, floats};
use crate::context::{Layout, MAP, MAP_FEATURES, MapFrame, map_pixels, sample_features};

/// For each action and number: the logit of deviating, the offset and the log of the variance, both
/// in typical steps.
pub const CHANGE_OUTPUTS: usize = 3;
/// The least variance of a deviation, in squared typical steps.
pub const LEAST_VARIANCE: f64 = 0.01;

pub struct LookAheadGraphs {
    graphs: Graphs,
    layout: Layout,
    /// Where the encoded map is sampled, each as a forward and a leftward distance.
    points: Vec<f32>,
    /// `[actions, numbers]`
    usual: Vec<f32>,
    /// The outputs for a state of which nothing is known.
    typical: Vec<f32>,
}

impl Layout {
    /// The percepts' logits, and then `[actions, numbers, CHANGE_OUTPUTS]`.
    pub fn look_ahead_outputs(&self) -> usize {
        self.percepts + self.actions * self.scales.len() * CHANGE_OUTPUTS
    }
}

impl LookAheadGraphs {
    /// Runs both graphs once.
    pub(super) fn new(mut graphs: Graphs, layout: &Layout) -> Result<Self> {
        let (blank, shape) = (vec![0.0; MAP[0] * MAP[1] * 3], [1, MAP[0], MAP[1], 3]);
        let [points, usual, typical] = graphs
            .run(Part::Map, &[floats("map", &shape, &blank)], ["points", "usual", "typical"])?
            .map(|tensor| tensor.values);
        if (usual.len(), typical.len())
            != (layout.actions * layout.scales.len(), layout.look_ahead_outputs())
        {
            return Err(faulty(Part::Map));
        }
        let mut loaded = Self { graphs, layout: layout.clone(), points, usual, typical };
        loaded.outputs(&[], MapFrame([[0.0; 3]; 2]), &vec![0.0; layout.situation_features()])?;
        Ok(loaded)
    }

    /// From [`map_pixels`].
    pub fn encode(&mut self, pixels: &[u8]) -> Result<Vec<f32>> {
        let values: Vec<f32> = pixels.iter().copied().map(f32::from).collect();
        let shape = [1, MAP[0], MAP[1], 3];
        let [features] =
            self.graphs.run(Part::Map, &[floats("map", &shape, &values)], ["features"])?;
        (features.shape == MAP_FEATURES).then_some(features.values).ok_or_else(|| faulty(Part::Map))
    }

    /// For one pose on an encoded map, which is empty where there is none.
    pub fn outputs(&mut self, map: &[f32], frame: MapFrame, situation: &[f32]) -> Result<Vec<f32>> {
        let shapes = [[self.points.len() / 2, MAP_FEATURES[2]], [1, situation.len()]];
        let sampled = match map {
            [] => vec![0.0; shapes[0].iter().product()],
            _ => sample_features(map, frame, &self.points),
        };
        let inputs =
            [floats("sampled", &shapes[0], &sampled), floats("situation", &shapes[1], situation)];
        let [outputs] = self.graphs.run(Part::LookAhead, &inputs, ["outputs"])?;
        let is_sound = outputs.values.len() == self.typical.len()
            && outputs.values.iter().all(|output| output.is_finite());
        is_sound.then_some(outputs.values).ok_or_else(|| faulty(Part::LookAhead))
    }

    /// `None` unless the domain says where its map lies.
    pub fn for_domain(self, domain: &Arc<Domain>) -> Option<Box<dyn LookAhead>> {
        let (domain, maps) = (domain.clone(), FxHashMap::default());
        domain.map_bounds?;
        Some(Box::new(Looking { graphs: self, domain, reads_maps: true, maps }))
    }

    fn prediction(&self, outputs: &[f32]) -> Prediction {
        let chance = |logit: f32| 1.0 / (1.0 + f64::from(-logit).exp());
        let (percepts, changes) = outputs.split_at(self.layout.percepts);
        let all =
            changes.as_chunks().0.iter().zip(&self.usual).zip(self.layout.scales.iter().cycle());
        let changes: Vec<Change> = all
            .map(|((&[deviates, offset, log_variance], &usual), &scale)| Change {
                usual: usual.into(),
                deviates: chance(deviates),
                offset: (offset * scale).into(),
                variance: (f64::from(log_variance).exp() + LEAST_VARIANCE)
                    * f64::from(scale * scale),
            })
            .collect();
        Prediction {
            percepts: percepts.iter().copied().map(chance).collect(),
            changes: changes.chunks(self.layout.scales.len().max(1)).map(Vec::from).collect(),
        }
    }
}

struct Looking {
    graphs: LookAheadGraphs,
    domain: Arc<Domain>,
    reads_maps: bool,
    /// The present task's encoded maps, by example.
    maps: FxHashMap<usize, Vec<f32>>,
}

impl LookAhead for Looking {
    fn typical(&self) -> Prediction {
        self.graphs.prediction(&self.graphs.typical)
    }

    fn begin(&mut self, reads_maps: bool) {
        self.reads_maps = reads_maps;
        self.maps.clear();
    }

    fn predict(
        &mut self,
        example: usize,
        start: &Observation,
        state: &State,
    ) -> Result<Prediction> {
        let map = self.maps.entry(example).or_default();
        if let Some(picture) = start.map.as_ref().filter(|_| self.reads_maps && map.is_empty()) {
            *map = self.graphs.encode(&map_pixels(picture))?;
        }
        let situation =
            self.graphs.layout.encode_situation(&self.domain, (start, !map.is_empty()), state);
        let Some((frame, situation)) = MapFrame::new(&self.domain, state).zip(situation) else {
            return Ok(self.typical());
        };
        let outputs = self.graphs.outputs(map, frame, &situation)?;
        Ok(self.graphs.prediction(&outputs))
    }
}
