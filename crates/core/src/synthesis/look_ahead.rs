//! What the search asks of a network that predicts untried steps from an example's first map.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::domain::{Action, Domain, State};
use crate::error::{Error, Result};
use crate::example::Observation;
use crate::world::{NodeId, Trials};

/// States whose whole numbers differ by less than this share a prediction. For other numbers it is
/// half their tolerance.
const WHOLE_NUMBER_GRAIN: f64 = 0.5;

/// What an action will do to one declared number, in the terms of [`Domain::change`].
///
/// A position deviates as a whole, so its chance and variance are those given for its x.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// The change when nothing is in the way.
    pub usual: f64,
    /// The chance of any other, as when a move is blocked.
    pub deviates: f64,
    /// What such a change adds to the usual one on average,
    pub offset: f64,
    /// and its mean squared distance from there.
    pub variance: f64,
}

/// What is expected in one state.
#[derive(Clone, Debug)]
pub struct Prediction {
    /// The chance that each percept holds there.
    pub percepts: Vec<f64>,
    /// For each action, one for each declared number.
    pub changes: Vec<Vec<Change>>,
}

impl Prediction {
    pub fn of(&self, action: Action) -> &[Change] {
        &self.changes[action.index()]
    }
}

/// A look-ahead network.
pub trait LookAhead: Send {
    /// What it expects of a state of which it knows nothing.
    fn typical(&self) -> Prediction;

    /// Turns to a new task. Unless it `reads_maps`, it takes every start to have none.
    fn begin(&mut self, reads_maps: bool);

    /// What it expects in `state`, in the scene of the example that begins with `start`.
    fn predict(&mut self, example: usize, start: &Observation, state: &State)
    -> Result<Prediction>;
}

/// An example, whether its start has a map yet, and a rounded state.
type Place = (usize, bool, SmallVec<[i32; 6]>);

/// A look-ahead network, and what it has predicted in the present task.
pub(super) struct Predictions {
    typical: Arc<Prediction>,
    network: RefCell<Box<dyn LookAhead>>,
    known: RefCell<FxHashMap<Place, Arc<Prediction>>>,
    most: usize,
    /// Forecasts are too many and too small to return errors, so the first waits here.
    failure: RefCell<Option<Error>>,
}

impl Predictions {
    pub fn new(network: Box<dyn LookAhead>) -> Self {
        let (typical, known, failure) = (network.typical().into(), <_>::default(), <_>::default());
        Self { typical, network: network.into(), known, most: 0, failure }
    }

    /// Turns to a new task, in which the network is asked at `most` so often.
    pub fn begin(&mut self, reads_maps: bool, most: usize) {
        self.network.get_mut().begin(reads_maps);
        self.known.get_mut().clear();
        (self.most, self.failure) = (most, None.into());
    }

    pub fn typical(&self) -> &Arc<Prediction> {
        &self.typical
    }

    /// `None` if the state has no pose, or the network may not be asked again.
    pub fn at(
        &self,
        trials: &Trials<'_>,
        example: usize,
        state: &State,
    ) -> Option<Arc<Prediction>> {
        let (domain, start) = (trials.domain(), &trials.node(NodeId(example)).observation);
        domain.pose_of(state)?;
        let (place, mut known) =
            ((example, start.map.is_some(), rounded(domain, state)), self.known.borrow_mut());
        if let Some(prediction) = known.get(&place) {
            return Some(prediction.clone());
        }
        if known.len() >= self.most || self.failure.borrow().is_some() {
            return None;
        }
        let predicted = self.network.borrow_mut().predict(example, start, state);
        let prediction = predicted.map_err(|error| self.failure.replace(Some(error))).ok()?;
        Some(known.entry(place).or_insert(prediction.into()).clone())
    }

    /// Whether the network has worked so far.
    pub fn check(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

fn rounded(domain: &Domain, state: &State) -> SmallVec<[i32; 6]> {
    let numbers = domain.numbers.iter().enumerate().map(|(index, number)| {
        let grain =
            if number.tolerance > 0.0 { number.tolerance / 2.0 } else { WHOLE_NUMBER_GRAIN };
        (number.difference(0.0, state.get(index)) / grain).round() as i32
    });
    numbers.collect()
}
