//! One demonstration by driving, as it happened. All else is derived from it at synthesis.

mod goals;
mod log;
mod steps;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::{NoReturn, Place, Role, Topic};
use evaps_core::error::{Error, Result};
use evaps_core::picture::Picture;
use evaps_core::senses::Pose;
use evaps_core::skill::Setup;
use serde::{Deserialize, Serialize};

use super::Sensing;
use super::habits::{CommandHabits, Velocity};
use super::sample::Sample;
use super::travel::Travel;

/// A sensor that is faster than one sample in this time is thinned.
const SAMPLE_PERIOD: Duration = Duration::from_millis(80);
const MAX_BYTES: usize = 256 << 20;
const MAX_DURATION: Duration = Duration::from_secs(4 * 3600);
/// Silence on every topic for this long, in mid-drive, is a lost link.
const LOST_LINK: Duration = Duration::from_millis(1500);
/// One this long is a link that stalled, whose messages then come late and all at once.
const STALL: Duration = Duration::from_millis(450);

/// Part of the stored format: add only at the end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Event {
    Message(Topic, Arc<Sample>),
    /// An action or a call, by its name.
    Action(String),
    /// The known percepts and the state numbers that came by name.
    Given {
        percepts: Option<BTreeMap<String, bool>>,
        state: BTreeMap<String, f64>,
    },
    /// A person took over from the program.
    Takeover,
    /// A goal for Nav2 that was near none of the domain's places.
    Goal(Place),
    /// A server that may drive the robot began to work on goals, or finished.
    Pursuit(bool),
}

/// Times are the robot's. What happened before `start` is there to say how things stood.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub(super) start: Duration,
    pub(super) end: Duration,
    setup: Setup,
    habits: CommandHabits,
    laser_habits: Vec<(Topic, NoReturn)>,
    /// In the order of time.
    events: Vec<(Duration, Event)>,
    pub(super) frames: Vec<(Duration, Picture)>,
    pub(super) maps: Vec<(Duration, Picture)>,
    bytes: usize,
}

impl Recording {
    pub fn duration(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    /// The topics that were heard, and what they showed of the robot.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Roughly what it takes in memory.
    pub fn bytes(&self) -> usize {
        let pictures = self.frames.iter().chain(&self.maps);
        self.bytes + pictures.map(|(_, picture)| picture.rgb().len()).sum::<usize>()
    }

    /// The names of the actions and calls that came by name.
    pub fn calls(&self) -> impl Iterator<Item = &str> {
        self.events.iter().filter_map(|(_, event)| match event {
            Event::Action(name) => Some(name.as_str()),
            _ => None,
        })
    }

    pub(super) fn begin(start: Duration) -> Self {
        Self { start, end: start, ..Self::default() }
    }

    /// An error says that it has outgrown its limits.
    pub(super) fn add(&mut self, time: Duration, event: Event) -> Result<()> {
        if self.bytes > MAX_BYTES || time.saturating_sub(self.start) > MAX_DURATION {
            let (mebibytes, hours) = (MAX_BYTES >> 20, MAX_DURATION.as_secs() / 3600);
            return Err(Error::too_large(format!(
                "it is over the limit of {mebibytes} MiB or {hours} hours; show shorter ones"
            )));
        }
        if let Event::Message(topic, sample) = &event
            && is_stream(sample)
        {
            self.thin(time, topic);
        }
        self.bytes += event.bytes();
        self.events.push((self.events.last().map_or(time, |(last, _)| time.max(*last)), event));
        Ok(())
    }

    /// Drops a topic's last sample if the next, at `time`, follows closely on the one before that.
    fn thin(&mut self, time: Duration, topic: &Topic) {
        let recent = self.events.iter().enumerate().rev();
        let mut own = recent
            .take_while(|(_, (then, _))| time.saturating_sub(*then) <= SAMPLE_PERIOD)
            .filter(|(_, (_, event))| matches!(event, Event::Message(from, _) if from == topic));
        if let (Some((last, _)), Some(_)) = (own.next(), own.next()) {
            self.bytes -= self.events.remove(last).1.bytes();
        }
    }

    /// `habits` are inferred from its own commands, unless a whole bag has shown them.
    pub(super) fn close(
        &mut self,
        end: Duration,
        sensing: &Sensing,
        habits: Option<CommandHabits>,
    ) {
        self.end = end.clamp(self.start, self.start + MAX_DURATION);
        self.events.retain(|(time, _)| *time <= self.end);
        self.frames.retain(|(time, _)| *time <= self.end);
        self.habits =
            habits.unwrap_or_else(|| CommandHabits::infer(&self.commands().collect::<Vec<_>>()));
        self.laser_habits = sensing.laser_habits();
        self.setup = sensing.setup();
        let Setup { laser, cloud, depth, camera, detections, odometry, rangers, .. } =
            &mut self.setup;
        for topic in [laser, cloud, depth, camera, detections, odometry] {
            topic.take_if(|topic| !sensing.has_heard(topic));
        }
        rangers.retain(|topic| sensing.has_heard(topic));
        // A mounting holds from the start, however late it was told.
        let is_fixed = |topic: &Topic| {
            matches!(sensing.role(topic), Some(Role::Transforms | Role::CameraInfo))
        };
        let fixed = sensing.state().filter(|(_, topic, _)| is_fixed(topic));
        let fixed = fixed.map(|(_, topic, sample)| (Duration::ZERO, Event::Message(topic, sample)));
        self.events.retain(|(_, event)| !matches!(event, Event::Message(it, _) if is_fixed(it)));
        self.events.splice(..0, fixed);
    }

    /// Fails if everything fell silent at once while the robot was being driven. The learner, given
    /// odometry, bears a stall; steps and commands that are timed by their arrival do not.
    pub(super) fn check_link(&self, domain: &Domain) -> Result<()> {
        let longest = if domain.auto && self.odometry().is_some() { LOST_LINK } else { STALL };
        self.silence(longest).map_or(Ok(()), |silence| {
            Err(Error::world(format!("{silence}, as when a link is lost; show it again")))
        })
    }

    /// Tells of the first silence on all topics, in mid-drive, that lasts over `longest`.
    fn silence(&self, longest: Duration) -> Option<String> {
        let arrivals = || self.messages().map(|(time, ..)| time).filter(|time| *time > self.start);
        // The link may stall before the first message of the drive.
        let pairs = [self.start].into_iter().chain(arrivals()).zip(arrivals());
        let mut gaps = pairs.filter(|(from, to)| to.saturating_sub(*from) > longest);
        let (from, to) = gaps.find(|&(from, to)| {
            let around = LOST_LINK / 2;
            let (before, after) = (from.saturating_sub(around)..=from, to..=to + around);
            // The most that one sensor sent. A slow one is silent this long as a matter of course.
            let sent = [&before, &after].map(|during| {
                let mut counts = BTreeMap::<&Topic, usize>::new();
                let near =
                    self.messages().filter(|(time, _, it)| during.contains(time) && is_stream(it));
                near.for_each(|(_, topic, _)| *counts.entry(topic).or_default() += 1);
                counts.into_values().max().unwrap_or(0)
            });
            // A clock may jump as a drive begins. After a stall, its commands come at once.
            let when = if from == self.start {
                to..=to + SAMPLE_PERIOD
            } else {
                *before.start()..=*after.end()
            };
            let was_driven = self
                .commands()
                .any(|(time, velocity)| velocity != [0.0; 3] && when.contains(&time));
            was_driven && matches!((sent[0], sent[1]), (1.., 3..) | (3.., 1..))
        })?;
        let (at, length) = ((from - self.start).as_secs_f32(), (to - from).as_secs_f32());
        Some(format!("nothing came on any topic for {length:.1} s, from {at:.1} s into the drive"))
    }

    /// Whether it has no call, and the robot stays within these metres and radians of its start.
    pub(super) fn stays_within(&self, [metres, radians]: [f32; 2]) -> bool {
        let path = self.path();
        let is_near = |(_, pose): &(Duration, Pose)| {
            path[0].1.distance(*pose) <= metres
                && (pose.heading - path[0].1.heading).abs() <= radians
        };
        self.calls().next().is_none() && self.goals().next().is_none() && path.iter().all(is_near)
    }

    /// By odometry, or else by the commands. It is not empty.
    fn path(&self) -> Vec<(Duration, Pose)> {
        self.odometry().unwrap_or_else(|| {
            let mut travel = Travel::new(None, self.habits);
            let poses = self.commands().chain([(self.end, [0.0; 3])]).map(|(time, velocity)| {
                travel.command(time, velocity);
                (time, travel.pose(time))
            });
            poses.collect()
        })
    }

    /// What was made of its commands, for the person who drove.
    pub(super) fn notes(&self, domain: &Domain) -> impl Iterator<Item = String> {
        let has_timeout = domain.robot.drive.as_ref().is_some_and(|drive| drive.timeout.is_some());
        let stall =
            self.silence(STALL).map(|it| format!("{it}; if it was no pause, show it again"));
        let of_commands = self.habits.notes(!has_timeout && self.odometry().is_none());
        of_commands.chain(self.goal_notes(domain)).map(str::to_owned).chain(stall)
    }

    fn messages(&self) -> impl Iterator<Item = (Duration, &Topic, &Sample)> {
        self.events.iter().filter_map(|(time, event)| match event {
            Event::Message(topic, sample) => Some((*time, topic, &**sample)),
            _ => None,
        })
    }

    fn commands(&self) -> impl Iterator<Item = (Duration, Velocity)> {
        self.messages().filter_map(|(time, _, sample)| match sample {
            Sample::Command { velocity, .. } => Some((time, *velocity)),
            _ => None,
        })
    }

    /// The path by odometry, unless that is absent for much of the time or never moves.
    fn odometry(&self) -> Option<Vec<(Duration, Pose)>> {
        let (mut travel, mut path) = (Travel::new(None, self.habits), Vec::new());
        for (time, _, sample) in self.messages() {
            match sample {
                Sample::Command { velocity, .. } => drop(travel.command(time, *velocity)),
                Sample::Odometry(odometry) => {
                    travel.odometry(time, *odometry);
                    path.push((time, travel.pose(time)));
                }
                _ => {}
            }
        }
        let gaps = path.windows(2).map(|pair| pair[1].0.saturating_sub(pair[0].0));
        let covered: Duration = gaps.filter(|gap| *gap <= LOST_LINK).sum();
        let moves = path.iter().any(|(_, pose)| *pose != path[0].1);
        (moves && covered >= self.duration() * 7 / 10).then_some(path)
    }

    /// A loop that is ready for its events.
    fn replayer(&self, domain: &Arc<Domain>, setup: Setup) -> Sensing {
        let mut sensing = Sensing::new(domain.clone(), setup);
        sensing.assume(self.habits);
        self.laser_habits.iter().for_each(|(topic, habit)| sensing.recall(topic, *habit));
        sensing
    }
}

impl Event {
    fn bytes(&self) -> usize {
        match self {
            Self::Message(_, sample) => sample.bytes(),
            Self::Given { percepts, state } => {
                64 * (1 + state.len() + percepts.as_ref().map_or(0, BTreeMap::len))
            }
            Self::Action(_) | Self::Takeover | Self::Goal(_) | Self::Pursuit(_) => 64,
        }
    }
}

/// Whether it is one of a steady series, in which each replaces the last.
fn is_stream(sample: &Sample) -> bool {
    use Sample::{Cloud, Depth, Lens, Odometry, Ranger, Scan};
    matches!(sample, Odometry(_) | Scan(_) | Depth(_) | Cloud { .. } | Ranger { .. } | Lens(_))
}

/// The newest of `pictures` at `time`, if it is no older than `max_age`.
fn newest(pictures: &[(Duration, Picture)], time: Duration, max_age: Duration) -> Option<&Picture> {
    let (then, picture) = pictures[..pictures.partition_point(|(then, _)| *then <= time)].last()?;
    (time.saturating_sub(*then) <= max_age).then_some(picture)
}
