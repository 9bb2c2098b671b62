//! What a skill needs of its domain and of the robot.

use std::collections::BTreeSet;

use evaps_core::domain::{Action, Percept};
use evaps_core::error::{Error, Result};
use evaps_core::senses::RangeSensor;
use evaps_core::skill::{Appearance, Direction, Skill, Step, Test};

#[derive(Default)]
pub(super) struct Needs {
    pub percepts: BTreeSet<Percept>,
    pub sensors: Vec<RangeSensor>,
    /// Whether it steers by walls, which either sensor may show.
    pub walls: bool,
    pub reverses: bool,
    pub camera: bool,
    pub detector: bool,
    pub base: bool,
    pub calls: BTreeSet<Action>,
    /// A listing needs no sensor but those that it tests, and fails as soon as one is unknown.
    pub is_listing: bool,
}

/// Refuses a skill that its domain cannot turn into topics, before anything is connected.
pub fn check(skill: &Skill) -> Result<()> {
    Needs::of(skill).map(drop)
}

/// Whether a run needs [`Options::gate`](super::Options::gate) and the encoder.
pub fn needs_camera(skill: &Skill) -> bool {
    skill.sought().iter().any(|thing| matches!(thing.appearance, Appearance::Look(_)))
}

impl Needs {
    pub fn of(skill: &Skill) -> Result<Self> {
        let mut needs = Self { is_listing: skill.is_listing(), ..Self::default() };
        needs.camera = needs_camera(skill);
        needs.detector =
            skill.sought().iter().any(|it| matches!(it.appearance, Appearance::Class(_)));
        let domain = skill.vocabulary.domain.as_deref();
        let lacks = |what: String| {
            let name = domain.map_or("", |domain| &domain.name);
            Error::bad_input(format!("the domain {name:?} has no {what}; add one"))
        };
        for step in skill.steps() {
            match (step, domain) {
                (Step::Act(action), Some(domain)) if domain.robot.call(*action).is_some() => {
                    needs.calls.insert(*action);
                }
                (Step::Act(action), Some(domain)) => {
                    let (drive, name) = (domain.robot.drive.as_ref(), domain.action_name(*action));
                    let drive =
                        drive.ok_or_else(|| lacks(format!("[drive] table and no [do.{name}]")))?;
                    drive.motion(*action).ok_or_else(|| {
                        lacks(format!("{name} in [drive.actions] and no [do.{name}]"))
                    })?;
                    needs.base = true;
                }
                (Step::Move(motion), _) => {
                    (needs.base, needs.walls) = (true, needs.walls || motion.guide.is_some());
                    needs.reverses |= motion.direction == Direction::Backward;
                }
                _ => {}
            }
        }
        for test in skill.tested() {
            match (test, domain) {
                (Test::Percept(percept), Some(domain)) => {
                    if domain.robot.rules.iter().all(|rule| rule.percept != *percept) {
                        let name = domain.percept_name(*percept);
                        return Err(lacks(format!("[sense.{name:?}] table")));
                    }
                    needs.percepts.insert(*percept);
                }
                (Test::Defined(index), _) => {
                    needs.sensors.extend(skill.vocabulary.definitions[*index].comparison.sensors());
                }
                _ => {}
            }
        }
        Ok(needs)
    }
}
