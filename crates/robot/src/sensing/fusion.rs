//! The one sensing loop: messages go in, and what the robot senses comes out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::{Measure, NoReturn, Role, Topic};
use evaps_core::domain::{Domain, Percept, Percepts};
use evaps_core::error::{Error, Result};
use evaps_core::senses::{Detection, Mounting, Pose, RangeSensor, Ranges, Senses, bearing_across};
use evaps_core::skill::Setup;
use evaps_wire::{Stamp, ros};

use super::calls::CallWatch;
use super::clock::Clock;
use super::distances::{self, Calibration, Frames, Rangefinder};
use super::habits::CommandHabits;
use super::measure::Laser;
use super::rules::{Reading, Rules, fresh};
use super::sample::{Boxed, Lens, Sample};
use super::scan::Scan;
use super::travel::Travel;

/// Distances and odometry that are older say nothing of the present.
const MAX_AGE: Duration = Duration::from_secs(1);
/// A laser that is turned by fewer degrees counts as facing ahead.
const STRAIGHT: f32 = 5.0;

/// Each `now` is the caller's time of arrival, counted from any fixed moment.
pub struct Sensing {
    domain: Arc<Domain>,
    setup: Setup,
    topics: Vec<(Topic, Role)>,
    /// Each topic's last sample and its [time](Self::time). Pictures and the clock have none.
    last: BTreeMap<Topic, (Duration, Option<Arc<Sample>>)>,
    clock: Clock,
    travel: Travel,
    rules: Rules,
    rangefinders: Vec<Rangefinder>,
    frames: Frames,
    lens: Option<Lens>,
    /// What each laser's scans have shown of it.
    lasers: BTreeMap<Topic, Laser>,
}

impl Sensing {
    pub fn new(domain: Arc<Domain>, setup: Setup) -> Self {
        let drive = domain.robot.drive.clone();
        let setup =
            Setup { drive: setup.drive.or(drive.as_ref().map(|it| it.topic.clone())), ..setup };
        let rangefinders = Rangefinder::all(&setup);
        Self {
            topics: topics(&domain, &setup, &rangefinders),
            last: BTreeMap::new(),
            clock: Clock::default(),
            travel: Travel::new(drive, CommandHabits::default()),
            rules: Rules::new(domain.clone()),
            frames: Frames::default(),
            lens: None,
            lasers: BTreeMap::new(),
            rangefinders,
            domain,
            setup,
        }
    }

    /// All that it reads, once each.
    pub fn topics(&self) -> Vec<(Topic, Role)> {
        self.topics.clone()
    }

    /// An error is for the log: a message that cannot be read has made its sensor unknown, and one
    /// that is only suspect has been used.
    pub fn message(&mut self, now: Duration, topic: &Topic, bytes: &[u8]) -> Result<()> {
        self.receive(now, topic, bytes).1
    }

    /// A message was dropped unread. Nothing older may stand in for it.
    pub fn lost(&mut self, topic: &Topic) {
        let is_sensor = |role: Role| !role.is_optional() && role != Role::Drive;
        if let Some((time, _)) =
            self.last.get(topic).filter(|_| self.role(topic).is_some_and(is_sensor))
        {
            let why = Error::busy("its last message was dropped unread");
            let _ = self.take(*time, topic, &Arc::new(Sample::Unreadable(why)));
        }
    }

    /// Tells of a command that is not heard on the drive topic, for dead reckoning.
    pub fn commanded(&mut self, now: Duration, velocity: [f64; 3]) {
        self.travel.command(self.time(now), velocity);
    }

    /// The robot's time. It follows `/clock` where one is heard, and never runs backwards.
    pub fn time(&self, now: Duration) -> Duration {
        self.clock.time(now)
    }

    /// The time by the base's own clock, if it has shown that.
    pub fn stamp(&self, now: Duration) -> Option<Stamp> {
        self.clock.stamp().or_else(|| {
            let (time, odometry) = self.travel.last_odometry()?;
            let then = u64::try_from(odometry.stamp.nanos()).ok().filter(|nanos| *nanos > 0)?;
            Some((Duration::from_nanos(then) + now.saturating_sub(time)).into())
        })
    }

    pub fn has_heard(&self, topic: &Topic) -> bool {
        self.last.contains_key(topic)
    }

    /// Without the camera, whose pictures must pass the privacy gate.
    pub fn senses(&self, now: Duration) -> Senses {
        let percepts = self.domain.all_percepts().fold(Percepts::default(), |all, percept| {
            let holds = self.holds(percept, now);
            holds.map_or(all.with_unknown(percept), |holds| all.with(percept, holds))
        });
        let margin = |percept| self.rules.margin(percept, self.time(now)).unwrap_or(f32::NAN);
        Senses {
            laser: self.ranges(RangeSensor::Laser, now).ok(),
            depth: self.ranges(RangeSensor::Depth, now).ok(),
            detections: self.setup.detections.as_ref().and_then(|_| self.detections(now).ok()),
            percepts,
            margins: self.domain.all_percepts().map(margin).collect(),
            ..Senses::default()
        }
    }

    /// An error says why there are none.
    pub fn ranges(&self, sensor: RangeSensor, now: Duration) -> Result<Ranges> {
        let own = self.rangefinders.iter().filter(|finder| finder.sensor() == sensor);
        let all = own.map(|finder| fresh(&finder.topic, &finder.last, MAX_AGE, self.time(now)));
        all.reduce(|one, other| Ok(distances::nearest(one?, other?))).unwrap_or_else(|| {
            let name = sensor.name();
            Err(Error::not_found(format!("no {name} topic is known; name one as `{name}`")))
        })
    }

    /// An error says why there are none.
    pub fn detections(&self, now: Duration) -> Result<Arc<[Detection]>> {
        let unnamed = || Error::not_found("no detector's topic is known; name one as `detections`");
        let topic = self.setup.detections.as_ref().ok_or_else(unnamed)?;
        let last = self.last.get(topic).and_then(|(time, sample)| match sample.as_deref()? {
            Sample::Detections(boxes) => Some((*time, Ok(boxes))),
            Sample::Unreadable(why) => Some((*time, Err(why.clone()))),
            _ => None,
        });
        let boxes = fresh(topic, &last, MAX_AGE, self.time(now))?;
        let width =
            self.setup.camera_width.ok_or_else(|| Error::not_found(no_width(topic)))? as f32;
        let sound = boxes.iter().filter(|it| (it.score + it.across + it.size).is_finite());
        let detections = sound.map(|Boxed { class, score, across, size }| Detection {
            class: class.clone(),
            score: *score,
            bearing: bearing_across(across / width),
            size: size / width,
        });
        Ok(detections.collect())
    }

    /// An error says why the percept is unknown.
    pub fn holds(&self, percept: Percept, now: Duration) -> Result<bool> {
        let by_rule = self.rules.holds(percept, self.time(now));
        by_rule.unwrap_or_else(|| Err(Error::world("nothing has come on `percepts`")))
    }

    /// The percepts that have a rule, each with the number behind it.
    pub fn readings(&self, now: Duration) -> Vec<Reading> {
        self.domain.all_percepts().filter_map(|it| self.rules.reading(it, self.time(now))).collect()
    }

    /// By odometry, or by the commands while none has been heard. It never jumps, and its heading
    /// counts whole turns. An error says that the odometry is stale.
    pub fn pose(&self, now: Duration) -> Result<Pose> {
        let (time, pose) = (self.time(now), self.travel.pose(self.time(now)));
        match self.setup.odometry.as_ref().zip(self.travel.last_odometry()) {
            Some((topic, (heard, _))) => fresh(topic, &Some((heard, Ok(pose))), MAX_AGE, time),
            None => Ok(pose),
        }
    }

    /// The setup that it was given, with what the messages have shown of the robot.
    pub fn setup(&self) -> Setup {
        let mounting = |role| {
            let finder = self.rangefinders.iter().find(|finder| finder.role == role)?;
            finder.mounting.filter(|mounting| *mounting != Mounting::default())
        };
        let command = self.setup.drive.as_ref().and_then(|topic| self.sample(topic));
        let laser = self.setup.laser.as_ref().and_then(|topic| self.lasers.get(topic));
        let view = self.lens.map(|lens| (2.0 * (0.5 / lens.focal[0]).atan()).to_degrees());
        let shown = Setup {
            stamped: self.setup.stamped.or(match command {
                Some(Sample::Command { is_stamped, .. }) => Some(*is_stamped),
                _ => None,
            }),
            laser_mounting: mounting(if laser.is_some() { Role::Scan } else { Role::Cloud }),
            no_return: self.setup.no_return.or(laser.and_then(|laser| laser.habit)),
            depth_mounting: mounting(Role::Depth),
            depth_view: view.map(|degrees| ((degrees * 10.0).round() / 10.0).clamp(10.0, 170.0)),
            ..Setup::default()
        };
        shown.or(&self.setup)
    }

    /// What it has inferred, or doubts, that a person should know.
    pub fn notes(&self) -> Vec<String> {
        let unplaced = self.setup.detections.as_ref().filter(|_| self.setup.camera_width.is_none());
        let mut notes = Vec::from_iter(unplaced.map(no_width));
        for (topic, laser) in &self.lasers {
            let rules = self.domain.robot.rules.iter().filter(|rule| rule.topic == *topic);
            let (mut is_told, mut is_unframed) = (self.setup.no_return.is_some(), false);
            for rule in rules {
                if let Measure::Scan { no_return, frame, .. } = rule.measure {
                    is_told |= no_return.is_some();
                    is_unframed |= frame.is_none();
                }
            }
            if let Some(habit) = laser.habit.filter(|it| *it != NoReturn::Infinity && !is_told) {
                let sent = match habit {
                    NoReturn::PastMaximum => "a number past its maximum".to_owned(),
                    habit => habit.to_string(),
                };
                notes.push(format!(
                    "{topic} seems to send {sent} where a beam meets nothing, so that counts as \
                     far; if it means a failed reading, set `no_return = \"inf\"`"
                ));
            }
            let [roll, _, yaw] = laser.mounting.degrees();
            if is_unframed && (yaw.abs() > STRAIGHT || roll.abs() > 90.0) {
                notes.push(format!(
                    "the laser of {topic} is mounted at {}, and its rules count angles from the \
                     laser's own axis; add `frame = \"base\"` to count from the robot's",
                    laser.mounting
                ));
            }
        }
        notes
    }
}

/// Times here are the robot's, as the recorder and a replay count them.
impl Sensing {
    pub(super) fn role(&self, topic: &Topic) -> Option<Role> {
        self.topics.iter().find(|(known, _)| known == topic).map(|(_, role)| *role)
    }

    pub(super) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(super) fn travel(&self) -> &Travel {
        &self.travel
    }

    /// Without the distances, which take most of the time.
    pub(super) fn with_rules_alone(self) -> Self {
        Self { rangefinders: Vec::new(), ..self }
    }

    /// Before the first message.
    pub(super) fn assume(&mut self, habits: CommandHabits) {
        self.travel = Travel::new(self.domain.robot.drive.clone(), habits);
    }

    pub(super) fn sample(&self, topic: &Topic) -> Option<&Sample> {
        self.last.get(topic)?.1.as_deref()
    }

    /// The samples that lead to the present state, each with its time.
    pub(super) fn state(&self) -> impl Iterator<Item = (Duration, Topic, Arc<Sample>)> {
        self.last.iter().filter_map(|(topic, (time, sample))| {
            let sample = match self.role(topic)? {
                Role::Transforms => Arc::new(Sample::Transforms(self.frames.links())),
                _ => sample.clone()?,
            };
            Some((*time, topic.clone(), sample))
        })
    }

    pub(super) fn receive(
        &mut self,
        now: Duration,
        topic: &Topic,
        bytes: &[u8],
    ) -> (Option<Arc<Sample>>, Result<()>) {
        let Some(role) = self.role(topic) else { return (None, Ok(())) };
        if let Some(sample) = Sample::decode(role, bytes, self.domain.depth_scale).map(Arc::new) {
            let taken = self.take(self.time(now), topic, &sample);
            return (Some(sample), taken);
        }
        if role == Role::Clock {
            match ros::Clock::decode(bytes) {
                Ok(clock) => self.clock.tick(now, clock.0),
                Err(error) => return (None, Err(error)),
            }
        }
        self.last.insert(topic.clone(), (self.time(now), None));
        (None, Ok(()))
    }

    pub(super) fn take(
        &mut self,
        time: Duration,
        topic: &Topic,
        sample: &Arc<Sample>,
    ) -> Result<()> {
        self.last.insert(topic.clone(), (time, Some(sample.clone())));
        match &**sample {
            Sample::Command { velocity, .. } => drop(self.travel.command(time, *velocity)),
            Sample::Unreadable(_) if self.role(topic) == Some(Role::Drive) => {
                self.travel.command(time, [0.0; 3]);
            }
            Sample::Odometry(odometry) => self.travel.odometry(time, *odometry),
            Sample::Transforms(links) => self.frames.add(links),
            Sample::Lens(lens) => {
                let is_of =
                    |camera: &Option<Topic>| camera.as_ref().is_some_and(|it| info(it) == *topic);
                if is_of(&self.setup.depth) {
                    self.lens = *lens;
                }
                if is_of(&self.setup.camera) {
                    self.setup.camera_width = self.setup.camera_width.or(lens.map(|it| it.width));
                }
            }
            Sample::Scan(scan) => self.observe(topic, scan),
            _ => {}
        }
        let laser = self.lasers.get(topic).copied().unwrap_or_default();
        self.rules.take(time, topic, sample, &laser);
        let known = Calibration { setup: &self.setup, frames: &self.frames, lens: self.lens };
        for finder in self.rangefinders.iter_mut().filter(|finder| finder.topic == *topic) {
            let ranges = match &**sample {
                Sample::Scan(scan) => (scan.metres(laser.habit, laser.open_ground))
                    .map(|beams| finder.scan(scan, &beams, &known)),
                other => finder.other(other, &known),
            };
            finder.last = Some((time, ranges));
        }
        match &**sample {
            Sample::Unreadable(error) => Err(error.clone()),
            Sample::Depth(depth) if depth.is_constant() => Err(super::constant_depth()),
            _ => Ok(()),
        }
    }

    /// A laser's habit from earlier scans, which a replay would otherwise have to learn again.
    pub(super) fn recall(&mut self, topic: &Topic, habit: NoReturn) {
        self.lasers.entry(topic.clone()).or_default().habit = Some(habit);
    }

    pub(super) fn laser_habits(&self) -> Vec<(Topic, NoReturn)> {
        self.lasers.iter().filter_map(|(topic, it)| Some((topic.clone(), it.habit?))).collect()
    }

    fn observe(&mut self, topic: &Topic, scan: &Scan) {
        // The setup is about its own laser, or about any while it names none.
        let is_own = self.setup.laser.as_ref().is_none_or(|own| own == topic);
        let setup = Some(&self.setup).filter(|_| is_own);
        let linked = self.frames.mounting(&scan.frame);
        let laser = self.lasers.entry(topic.clone()).or_default();
        *laser = Laser {
            habit: setup.and_then(|it| it.no_return).or_else(|| scan.habit(laser.habit)),
            open_ground: setup.and_then(|it| it.open_ground).unwrap_or_default(),
            mounting: linked.or(setup.and_then(|it| it.laser_mounting)).unwrap_or_default(),
        };
    }
}

fn info(camera: &Topic) -> Topic {
    camera.sibling("camera_info")
}

fn no_width(detections: &Topic) -> String {
    format!(
        "the boxes of {detections} are not used, since their picture's width is not known; \
         set `camera width`, such as \"640 px\", or give the camera's topic with its camera info"
    )
}

fn topics(domain: &Arc<Domain>, setup: &Setup, rangefinders: &[Rangefinder]) -> Vec<(Topic, Role)> {
    let of_domain = domain.robot.topics().into_iter().filter(|(_, role)| *role != Role::Drive);
    let of_finders = rangefinders.iter().map(|finder| (&finder.topic, finder.role));
    let named = [
        (&setup.camera, Role::Camera),
        (&setup.detections, Role::Detections),
        (&setup.drive, Role::Drive),
        (&setup.odometry, Role::Odometry),
    ];
    let named = named.into_iter().filter_map(|(topic, role)| Some((topic.as_ref()?, role)));
    let all = of_domain.chain(of_finders).chain(named);
    let mut all: Vec<_> = all.map(|(topic, role)| (topic.clone(), role)).collect();
    let cameras = setup.depth.iter().chain(setup.detections.as_ref().and(setup.camera.as_ref()));
    all.extend(cameras.map(|camera| (info(camera), Role::CameraInfo)));
    if !rangefinders.is_empty() || all.iter().any(|(_, role)| *role == Role::Scan) {
        all.push((Topic::known("tf_static"), Role::Transforms));
    }
    let watch = CallWatch::new(domain.clone(), setup.drive.as_ref());
    all.extend(watch.topics().map(|topic| (topic.clone(), Role::Calls)));
    if !all.is_empty() {
        all.push((Topic::known("clock"), Role::Clock));
    }
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|(topic, _)| seen.insert(topic.clone()));
    all
}
