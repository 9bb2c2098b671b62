//! The driving that a goal's server did, which is part of that call and not the person's.

use std::ops::Range;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::{Call, Place};
use evaps_core::senses::Pose;

use super::{Event, Recording};

/// Within these metres and radians the robot stands still.
const STILL: (f32, f32) = (0.02, 0.04);
/// After its goal has ended, a robot rolls on for at most this long, up to a rest this long.
const ROLL: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(300));
/// With no status to say so, Nav2 sets off within this time, and has arrived at a rest this long.
const SETTING_OFF: Duration = Duration::from_secs(5);
const ARRIVAL: Duration = Duration::from_secs(2);

const GUESSED: &str = "the status of a goal was not recorded, so the goal is taken to end at the \
    robot's next rest of 2 s; record with `--include-hidden-topics`";
const UNSEEN: &str = "a server worked on a goal that the recording does not show, and its driving \
    counts as yours; send goals on /goal_pose, as RViz's 2D Goal Pose does, or by name to the daemon";

/// The time from one call to the next.
struct Stretch {
    times: Range<Duration>,
    /// Whether the call may drive, and whether it is Nav2's and so surely does.
    may_drive: bool,
    is_navigation: bool,
    /// When its server had finished, if its status tells.
    ended: Option<Duration>,
}

impl Recording {
    /// The goals that were near none of the domain's places when they were recorded.
    pub fn goals(&self) -> impl Iterator<Item = &Place> {
        self.events.iter().filter_map(|(_, event)| match event {
            Event::Goal(place) => Some(place),
            _ => None,
        })
    }

    pub(super) fn driven_by_goals(&self, domain: &Domain) -> Vec<Range<Duration>> {
        let mut stretches = self.stretches(domain);
        stretches.retain(|it| it.may_drive && (it.is_navigation || it.ended.is_some()));
        let path = if stretches.is_empty() { Vec::new() } else { self.path() };
        let spans = stretches.into_iter().map(|Stretch { times, ended, .. }| {
            let end = match ended {
                Some(ended) => next_rest(&path, ended..times.end, ROLL.1).min(ended + ROLL.0),
                None => match first_move(&path, times.start) {
                    Some(moved) if moved < times.end.min(times.start + SETTING_OFF) => {
                        next_rest(&path, moved..times.end, ARRIVAL)
                    }
                    _ => times.start,
                },
            };
            times.start..end
        });
        spans.collect()
    }

    pub(super) fn goal_notes(&self, domain: &Domain) -> impl Iterator<Item = &'static str> + use<> {
        let stretches = self.stretches(domain);
        let is_guessed = stretches.iter().any(|it| it.is_navigation && it.ended.is_none());
        let is_explained = |time: &Duration| {
            stretches.iter().any(|it| it.may_drive && it.times.start.abs_diff(*time) <= SETTING_OFF)
        };
        let is_unseen = self.pursuits().any(|(time, is_active)| is_active && !is_explained(&time));
        is_guessed.then_some(GUESSED).into_iter().chain(is_unseen.then_some(UNSEEN))
    }

    fn stretches(&self, domain: &Domain) -> Vec<Stretch> {
        let call = |name| domain.robot.call(domain.action(name).ok()?);
        let is_nav2 = |call: &Call| {
            call.type_name.starts_with("nav2_msgs/action/") && !call.type_name.ends_with("/Wait")
        };
        let starts = self.events.iter().filter_map(|(time, event)| match event {
            Event::Action(name) => Some((
                *time,
                call(name).is_some_and(Call::may_drive),
                call(name).is_some_and(is_nav2),
            )),
            Event::Goal(_) => Some((*time, true, true)),
            Event::Takeover => Some((*time, false, false)),
            _ => None,
        });
        let (starts, pursuits): (Vec<_>, Vec<_>) = (starts.collect(), self.pursuits().collect());
        let ends = starts.iter().skip(1).map(|(time, ..)| *time).chain([self.end]);
        let stretches = starts.iter().zip(ends).map(|(&(start, may_drive, is_navigation), end)| {
            let ended = match pursuits[..pursuits.partition_point(|(time, _)| *time < end)] {
                [.., (_, true)] => Some(end),
                [.., (time, false)] => Some(time).filter(|time| *time >= start),
                [] => None,
            };
            Stretch { times: start..end, may_drive, is_navigation, ended }
        });
        stretches.collect()
    }

    fn pursuits(&self) -> impl Iterator<Item = (Duration, bool)> {
        self.events.iter().filter_map(|(time, event)| match event {
            Event::Pursuit(is_active) => Some((*time, *is_active)),
            _ => None,
        })
    }
}

/// When the robot first is away from where it was at `from`.
fn first_move(path: &[(Duration, Pose)], from: Duration) -> Option<Duration> {
    let rest = &path[path.partition_point(|(time, _)| *time <= from).saturating_sub(1)..];
    let is_away = |(_, pose): &&(Duration, Pose)| {
        rest[0].1.distance(*pose) > STILL.0 || (pose.heading - rest[0].1.heading).abs() > STILL.1
    };
    rest.iter().find(is_away).map(|(time, _)| *time)
}

/// When the robot begins to stand still for `lasting`, or up to the end of `times`.
fn next_rest(path: &[(Duration, Pose)], times: Range<Duration>, lasting: Duration) -> Duration {
    let later = path.iter().map(|(time, _)| *time).filter(|time| times.contains(time));
    let stands = |time: &Duration| {
        first_move(path, *time).is_none_or(|moved| moved >= (*time + lasting).min(times.end))
    };
    [times.start].into_iter().chain(later).find(stands).unwrap_or(times.end)
}
