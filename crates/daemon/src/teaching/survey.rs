//! For `evaps doctor`: what is heard of the robot, and why the rest is silent.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::error::Result;
use evaps_robot::bus::Session;
use evaps_robot::bus::ros::SeenTopic;
use evaps_robot::sensing::{Fault, InputKey, Reading, Recorder};
use evaps_vision::privacy::Gate;
use parking_lot::Mutex;

use super::finder::{Finder, Found};
use super::inputs::Inputs;
use super::status::{InputStatus, Tally};
use crate::{Config, TICK};

pub struct Survey {
    pub topics: BTreeSet<SeenTopic>,
    /// The robot's topics, and those of the daemon's own keys that were heard.
    pub inputs: Vec<InputStatus>,
    /// The percepts that have a rule.
    pub percepts: Vec<Reading>,
}

impl Survey {
    pub const LISTENING: Duration = Duration::from_secs(2);

    /// It publishes nothing, and decodes no camera frame.
    pub fn take(session: &Session, config: &Config, domain: &Arc<Domain>) -> Result<Self> {
        let (tally, clock) = (Arc::new(Tally::default()), Instant::now());
        let newest = Arc::new(Mutex::new(HashMap::new()));
        let shared = (tally.clone(), newest.clone());
        let mut inputs = Inputs::new(session, config, move |source, payload| {
            shared.0.received(source);
            let message = (clock.elapsed(), payload.to_bytes().into_owned());
            shared.1.lock().insert(source.clone(), message);
        })?;
        let mut finder = Finder::new(session, domain.clone(), config.sensing.clone());
        let mut found = Found::default();
        while clock.elapsed() < Self::LISTENING {
            found = finder.look(&inputs.node, &found, false);
            inputs.follow(domain, &found)?;
            std::thread::sleep(TICK);
        }

        let (now, mut messages) = (clock.elapsed(), Vec::from_iter(newest.lock().drain()));
        messages.sort_by_key(|(_, (time, _))| *time);
        let (mut recorder, mut gate) = (Recorder::new(domain.clone(), found.all), Gate::dropping());
        let mut faults = Vec::new();
        for (source, (time, bytes)) in messages {
            faults.extend(recorder.message(time, &source, bytes.into(), &mut gate));
        }
        faults.extend(recorder.catch_up());
        recorder.advance(now, &mut gate);
        faults.iter().for_each(|Fault { source, error }| tally.refused(source, error));

        let is_own = |input: &InputStatus| InputKey::ALL.iter().any(|key| key.name() == input.name);
        let mut listed = tally.inputs(&inputs);
        listed.retain(|input| input.received > 0 || !is_own(input));
        let readings = recorder.readings();
        Ok(Self {
            topics: inputs.node.graph(|graph| graph.topics()),
            inputs: listed,
            percepts: domain
                .robot
                .rules
                .iter()
                .map(|rule| readings[rule.percept.index()].clone())
                .collect(),
        })
    }
}
