//! A recording as the learner reads it.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::senses::{DriveLog, Pose, Tick};
use evaps_core::skill::Setup;

use super::{Event, Recording, newest};
use crate::sensing::seen::FRAME_MAX_AGE;
use crate::sensing::travel::Travel;

const TICK: Duration = Duration::from_millis(100);

impl Recording {
    /// Measured under today's `domain`, and with what `setup` says of the sensors. A call whose
    /// name the domain no longer has is left out, and so is the driving of each goal's server.
    pub fn drive_log(&self, domain: &Arc<Domain>, setup: &Setup) -> DriveLog {
        // The topics are those that were recorded, whatever they are called today.
        let own = self.setup.clone();
        let setup = Setup {
            laser: own.laser,
            cloud: own.cloud,
            rangers: own.rangers,
            depth: own.depth,
            detections: own.detections,
            ..setup.or(&self.setup)
        };
        let (mut sensing, path) = (self.replayer(domain, setup), self.odometry());
        let mut reckoned = Travel::new(domain.robot.drive.clone(), self.habits);
        let (mut events, mut commands) =
            (self.events.iter().peekable(), self.commands().peekable());
        let (mut log, mut ticks, mut origin) = (DriveLog::default(), Vec::<Tick>::new(), None);
        let (driven, mut has_skipped) = (self.driven_by_goals(domain), false);
        // Half a tick in, so that a sensor at the same rate is not sampled on its edge.
        let times = (0..).map(|tick| self.start + TICK / 2 + TICK * tick);
        for time in times.take_while(|time| *time < self.end + TICK) {
            while let Some((then, event)) = events.next_if(|(then, _)| *then <= time) {
                match event {
                    Event::Message(topic, sample) => drop(sensing.take(*then, topic, sample)),
                    Event::Action(name) => {
                        log.calls.extend(domain.action(name).map(|call| (ticks.len(), call)));
                    }
                    Event::Goal(place) => {
                        log.calls.extend(domain.call_to(place).map(|call| (ticks.len(), call)));
                    }
                    Event::Takeover => log.takeover = log.takeover.or(Some(ticks.len())),
                    Event::Given { .. } | Event::Pursuit(_) => {}
                }
            }
            while let Some((then, velocity)) = commands.next_if(|(then, _)| *then <= time) {
                reckoned.command(then, velocity);
            }
            let pose =
                path.as_ref().map_or_else(|| reckoned.pose(time), |path| pose_at(path, time));
            // The tick of the call itself stays.
            if driven.iter().any(|span| (span.start + TICK..span.end).contains(&time)) {
                has_skipped = true;
                continue;
            }
            if let Some(last) = ticks.last().filter(|_| std::mem::take(&mut has_skipped)) {
                origin = Some((pose, last.pose));
            }
            let (origin, base) = *origin.get_or_insert((pose, Pose::default()));
            let mut senses = sensing.senses(time);
            senses.camera = newest(&self.frames, time, FRAME_MAX_AGE).cloned();
            ticks.push(Tick {
                time: ticks.len() as f32 * TICK.as_secs_f32(),
                pose: base.then(Pose { heading: pose.heading - origin.heading, ..origin.to(pose) }),
                senses,
            });
        }
        DriveLog { ticks: ticks.into(), ..log }
    }
}

/// `path` is not empty.
fn pose_at(path: &[(Duration, Pose)], time: Duration) -> Pose {
    let next = path.partition_point(|(then, _)| *then <= time);
    let ((from, one), (to, other)) = (path[next.saturating_sub(1)], path[next.min(path.len() - 1)]);
    if from >= to {
        return one;
    }
    let share = time.saturating_sub(from).div_duration_f32(to - from);
    let between = |one: f32, other: f32| one + share * (other - one);
    Pose {
        x: between(one.x, other.x),
        y: between(one.y, other.y),
        heading: between(one.heading, other.heading),
    }
}
