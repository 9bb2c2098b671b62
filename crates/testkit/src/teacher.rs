//! A teacher who has a program in mind and demonstrates it in a world.

use evaps_core::domain::{Action, Percept, Percepts};
use evaps_core::dsl::{Code, Ending};
use evaps_core::example::{Demonstration, Observation};
use evaps_core::world::{Pictures, World};
use rustc_hash::FxHashMap;
use serde_json::json;

/// The cache is emptied when it has this many steps.
const MAX_CACHED: usize = 1 << 19;

pub struct Teacher<W> {
    world: W,
    /// By scene and the actions so far.
    seen: FxHashMap<(u64, Vec<Action>), Percepts>,
    position: Option<(u64, Vec<Action>)>,
}

impl<W: World> Teacher<W> {
    pub fn new(world: W) -> Self {
        Self { world, seen: FxHashMap::default(), position: None }
    }

    /// What is perceived in the scene with this seed after `actions`.
    pub fn look(&mut self, scene: u64, actions: &[Action]) -> Percepts {
        let key = (scene, actions.to_vec());
        if let Some(percepts) = self.seen.get(&key) {
            return *percepts;
        }
        let on_the_way = |(at, done): &(u64, Vec<Action>)| {
            *at == scene && done.len() < actions.len() && actions.starts_with(done)
        };
        let (mut last, done) = match self.position.take().filter(on_the_way) {
            Some((_, done)) => (None, done.len()),
            None => (Some(self.world.reset(&json!({"seed": scene}), Pictures::None).unwrap()), 0),
        };
        for action in &actions[done..] {
            last = Some(self.world.step(*action, Pictures::None).unwrap());
        }
        if self.seen.len() == MAX_CACHED {
            self.seen.clear();
        }
        self.position = Some(key.clone());
        *self.seen.entry(key).or_insert(last.unwrap().percepts)
    }

    /// `None` if the program does not end in this scene within `max_actions`.
    pub fn demonstrate(
        &mut self,
        code: &Code,
        scene: u64,
        max_actions: usize,
    ) -> Option<Demonstration> {
        let (mut machine, mut actions, mut steps) =
            (code.start(max_actions), Vec::new(), Vec::new());
        loop {
            let seen =
                Observation { percepts: self.look(scene, &actions), ..Observation::default() };
            match machine.advance(seen.percepts, |_| {}) {
                Ok(action) => {
                    actions.push(action);
                    steps.push((seen, action));
                }
                Err(ending) => {
                    return (ending == Ending::Finished)
                        .then_some(Demonstration { steps, end: seen });
                }
            }
        }
    }
}

pub fn reproduces(code: &Code, shown: &Demonstration) -> bool {
    shown.is_matched_by(&shown.replay(code))
}

/// Reverses one reading.
pub fn flip(shown: &mut Demonstration, step: usize, percept: Percept) {
    let seen = shown.steps.get_mut(step).map_or(&mut shown.end, |(seen, _)| seen);
    seen.percepts = seen.percepts.with(percept, !seen.percepts.holds(percept));
}
