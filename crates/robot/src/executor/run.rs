//! The loops: a program's, a person's after a takeover, and a person's alone.

use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::skill::{Setup, Skill};

use super::control::{Governor, Order, Pilot};
use super::hands::{Hand, Takeover};
use super::needs::Needs;
use super::robot::{ConnectedRobot, Tick};
use super::{Ending, Options, Phase, Platform, Remote, Report, Velocity};

/// Runs a skill to its end, and returns with the robot stopped. An error is a doubt that stopped it.
pub fn run<'a>(
    platform: &Platform<'_>,
    skill: &Skill,
    options: Options<'a>,
    remote: &'a Remote,
) -> Result<Report> {
    let (needs, domain) = (Needs::of(skill), skill.vocabulary.domain.clone());
    let own_limit = domain.as_ref().filter(|_| skill.is_listing()).map(|it| it.max_actions);
    let max_actions = options.max_actions.or(own_limit).unwrap_or(usize::MAX);
    let record = options.record;
    let robot = ConnectedRobot::connect(platform, domain, &skill.setup, needs?, options, remote);
    with_robot(robot, remote, |robot| {
        let mut report = Report::default();
        let Some(tick) = robot.start().map_err(|error| error.at("the robot was not moved"))? else {
            return Ok(report);
        };
        report.percepts = [tick.senses.percepts; 2];
        let skill = Skill { setup: robot.setup.clone(), ..skill.clone() };
        let (code, governor) =
            (skill.compile(), Governor::new(platform.settings, skill.setup.radius));
        let mut pilot = Pilot::new(&skill, &code, governor, max_actions);
        robot.begin_recording(record);
        let taken_over = by_program(robot, &skill, &mut pilot, tick, &mut report);
        let taken_over = taken_over.map_err(|error| error.at(place(&skill, &pilot)))?;
        report.steps = pilot.taken().to_vec();
        if let Some((tick, hand)) = taken_over {
            robot.mark_takeover(hand.velocity());
            by_person(robot, pilot.into_governor(), tick, hand)?;
            report.correction = robot.end_recording(record);
        }
        Ok(report)
    })
}

/// Obeys [`Remote::steer`] until [`Remote::stop`], within the limits and under the collision stop.
/// While the robot rests, others may drive it.
pub fn drive_by_hand(
    platform: &Platform<'_>,
    domain: Option<Arc<Domain>>,
    remote: &Remote,
) -> Result<()> {
    let needs = Needs { base: true, ..Needs::default() };
    let robot = ConnectedRobot::connect(
        platform,
        domain,
        &Setup::default(),
        needs,
        Options::default(),
        remote,
    );
    with_robot(robot, remote, |robot| {
        let mut governor = Governor::new(platform.settings, robot.setup.radius);
        let mut next = robot.start()?;
        while let Some(tick) = next {
            governor.observe(tick.moment());
            let wish = remote.hand().filter(|wish| *wish != Velocity::REST);
            let velocity = governor.by_hand(wish.unwrap_or_default());
            if wish.is_some() {
                robot.check_senses()?;
                robot.send(velocity)?;
            } else {
                robot.stop()?;
            }
            let phase = if governor.is_blocked() { Phase::Blocked } else { Phase::Running };
            robot.tell(&tick, |progress| (progress.phase, progress.velocity) = (phase, velocity));
            next = robot.next(None)?;
        }
        Ok(())
    })
}

/// However `work` ends, the robot is stopped. Where that fails too, the error tells of both.
fn with_robot<'a, T>(
    robot: Result<ConnectedRobot<'a>>,
    remote: &Remote,
    work: impl FnOnce(&mut ConnectedRobot<'a>) -> Result<T>,
) -> Result<T> {
    let outcome = robot.and_then(|mut robot| match (work(&mut robot), robot.stop()) {
        (Err(error), Err(more)) if !error.message.ends_with(&more.message) => {
            Err(Error::new(error.code, format_args!("{error}. Then: {more}")))
        }
        (outcome, stopped) => outcome.and_then(|value| stopped.map(|()| value)),
    });
    remote.update(|progress| (progress.phase, progress.velocity) = (Phase::Ended, Velocity::REST));
    outcome
}

/// Returns the tick and the command with which a person took over, if one did.
fn by_program(
    robot: &mut ConnectedRobot<'_>,
    skill: &Skill,
    pilot: &mut Pilot<'_>,
    mut tick: Tick,
    report: &mut Report,
) -> Result<Option<(Tick, Hand)>> {
    let is_listing = skill.is_listing();
    loop {
        if let Some(hand) = tick.hands.iter().copied().rfind(|hand| hand.is_moving()) {
            report.ending = Ending::TakenOver;
            return Ok(Some((tick, hand)));
        }
        let doubt = match robot.check_senses() {
            Err(doubt) if is_listing => return Err(doubt),
            checked => checked.and_then(|()| robot.remote.check_watched()).err(),
        };
        let steps = pilot.taken().len();
        let order = pilot.tick(tick.moment(), doubt)?;
        if pilot.taken().len() > steps {
            report.percepts[1] = tick.senses.percepts;
        }
        let velocity = match order {
            Order::Drive(velocity) => velocity,
            Order::Call(action) => {
                robot.tell(&tick, |progress| {
                    (progress.phase, progress.line) = (Phase::Running, pilot.line());
                    (progress.reading, progress.velocity) = (None, Velocity::REST);
                });
                let (is_made, next) = robot.call(action)?;
                if is_made {
                    pilot.called();
                }
                let Some(next) = next else { return Ok(None) };
                (report.percepts[1], tick) = (next.senses.percepts, next);
                continue;
            }
            Order::End(ending) => {
                report.ending = ending;
                return Ok(None);
            }
        };
        robot.send(velocity)?;
        robot.tell(&tick, |progress| {
            (progress.phase, progress.line) = (pilot.phase(), pilot.line());
            (progress.reading, progress.velocity) = (pilot.reading(&tick.senses), velocity);
            progress.warn(pilot.warning());
        });
        let Some(next) = robot.next(pilot.due_in())? else { return Ok(None) };
        tick = next;
    }
}

/// Follows the person who took over, until they rest.
fn by_person(
    robot: &mut ConnectedRobot<'_>,
    mut governor: Governor,
    mut tick: Tick,
    first: Hand,
) -> Result<()> {
    let mut takeover = Takeover::new(tick.time, first);
    while let Some(hand) = takeover.tick(tick.time, &tick.hands, tick.odometry) {
        governor.observe(tick.moment());
        let velocity = match hand {
            Hand::Relayed(wish) if robot.check_senses().is_ok() => governor.by_hand(wish),
            _ => governor.halt(),
        };
        if matches!(hand, Hand::Relayed(_)) || robot.is_commanding() {
            robot.send(velocity)?;
        }
        // The topic is now the other publisher's.
        if let (Hand::Direct(_), Some(base)) = (hand, &mut robot.base) {
            base.is_ours = false;
        }
        robot.tell(&tick, |progress| {
            (progress.phase, progress.reading, progress.velocity) =
                (Phase::TakenOver, None, velocity);
        });
        let Some(next) = robot.next(None)? else { break };
        tick = next;
    }
    Ok(())
}

fn place(skill: &Skill, pilot: &Pilot<'_>) -> String {
    let step = format!("stopped in step {}", pilot.taken().len() + 1);
    let lines = skill.lines();
    let line = pilot.line().and_then(|line| lines.get(line)).filter(|_| !skill.is_listing());
    line.map_or(step.clone(), |line| format!("{step}, `{}`", line.text))
}
