//! A skill's conditions as `Bool` topics, for an exported tree that another program ticks.

use evaps_core::error::{Error, Result};
use evaps_core::skill::{Program, Skill, Statement, Step};
use evaps_wire::ros::Bool;

use super::needs::Needs;
use super::robot::ConnectedRobot;
use super::{Options, Platform, Remote};

/// Publishes each of [`Skill::flags`] at every tick, until [`Remote::stop`]. A condition that is
/// unknown is not published. It commands no motion.
pub fn publish_conditions<'a>(
    platform: &Platform<'_>,
    skill: &Skill,
    options: Options<'a>,
    remote: &'a Remote,
) -> Result<()> {
    let flags = skill.flags();
    if flags.is_empty() {
        return Err(Error::bad_input("it tests no condition, so there is none to publish"));
    }
    // A program that only waits on them needs their sensors, and nothing of the base.
    let waits = flags.iter().map(|flag| Statement::Act(Step::WaitWhile(flag.test.clone())));
    let needs = Needs::of(&Skill { program: Program::new(waits.collect())?, ..skill.clone() })?;
    let domain = skill.vocabulary.domain.clone();
    let mut robot =
        ConnectedRobot::connect(platform, domain, &skill.setup, needs, options, remote)?;
    let mut outlets = Vec::new();
    for flag in &flags {
        outlets.push(robot.node.advertise(&platform.ros.own_topic(&flag.name)?, Bool::TYPE));
    }
    let (mut next, mut was_sound) = (robot.start()?, true);
    while let Some(tick) = next {
        let senses = robot.check_senses();
        if let (Err(fault), true) = (&senses, std::mem::replace(&mut was_sound, senses.is_ok())) {
            tracing::warn!("a condition is not published for now: {fault}");
        }
        for (flag, outlet) in flags.iter().zip(&outlets) {
            if let Some(value) = flag.value(&skill.vocabulary, &tick.senses) {
                outlet.publish(Bool(value).encode())?;
            }
        }
        next = robot.next(None)?;
    }
    Ok(())
}
