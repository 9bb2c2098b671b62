//! The robot as the executor meets it: sensors in, commands out, one tick at a time.

mod calling;

use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::domain::robot::{Role, Topic};
use evaps_core::error::{Error, Result};
use evaps_core::senses::{Pose, RangeSensor, Sector, Senses, Statistic};
use evaps_core::skill::Setup;
use evaps_vision::privacy::Gate;
use evaps_wire::ros::{Text, Twist, TwistStamped};

use super::base::{Base, read_command};
use super::calls::Caller;
use super::control::Moment;
use super::eye::Eye;
use super::hands::Hand;
use super::inbox::{Beat, Inbox, Letter};
use super::needs::Needs;
use super::{Message, Observer, Options, Platform, Progress, Remote, Velocity};
use crate::bus::ros::{self, Node};
use crate::sensing::{MessageSource, Offer, Recorder, Recording, Sensing, discover};

/// How long the sensors and the base have to show up.
const PATIENCE: Duration = Duration::from_secs(10);
/// How much longer a skill waits for a sensor that it names, but can do without.
const STRAGGLERS: Duration = Duration::from_secs(2);
/// How much longer any run waits for a `/clock`. A simulator sends that right after its sensors.
const CLOCK_GRACE: Duration = Duration::from_millis(400);
/// How long the servers of its calls have to show up.
const CALL_PATIENCE: Duration = Duration::from_secs(4);
const START_POLL: Duration = Duration::from_millis(100);
const BLIND: &str = "no laser or depth camera gives distances, so there is no collision stop";
const BLIND_BEHIND: &str =
    "this skill backs up, and no sensor sees behind the robot; keep that clear";
const UNMASKABLE: &str = "this skill looks for a thing, and no picture may be read until faces can \
                          be hidden; run `evaps setup`, and do not set privacy.mode to \"drop\"";
const RANGE_SENSORS: [RangeSensor; 2] = [RangeSensor::Laser, RangeSensor::Depth];

/// What came with one tick.
pub(super) struct Tick {
    pub time: Duration,
    pub odometry: Option<Pose>,
    pub senses: Senses,
    pub hands: Vec<Hand>,
}

impl Tick {
    pub fn moment(&self) -> Moment<'_> {
        Moment { time: self.time, odometry: self.odometry, senses: &self.senses }
    }
}

pub(super) struct ConnectedRobot<'a> {
    pub node: Node,
    pub setup: Setup,
    /// `None` in a dry run, and for a skill that only makes calls.
    pub base: Option<Base>,
    /// Empty in a dry run.
    callers: Vec<Arc<Caller>>,
    domain: Arc<Domain>,
    needs: Needs,
    inbox: Inbox,
    pub remote: &'a Remote,
    recorder: Recorder,
    gate: Option<&'a mut Gate>,
    /// Only for a skill with things.
    eye: Option<Eye>,
    observer: Option<&'a mut dyn Observer>,
    takeover: Topic,
    /// The sensors that the skill or the config names, and those that the run has come to rely on.
    named: Vec<Topic>,
    guards: Vec<RangeSensor>,
    is_dry: bool,
    connected: Instant,
    /// The wall time of this tick, counted from `connected`, and the robot's time of the first.
    now: Duration,
    began: Duration,
}

impl<'a> ConnectedRobot<'a> {
    pub fn connect(
        platform: &Platform<'_>,
        domain: Option<Arc<Domain>>,
        own_setup: &Setup,
        needs: Needs,
        options: Options<'a>,
        remote: &'a Remote,
    ) -> Result<Self> {
        let domain = domain.map_or_else(|| Domain::shipped("auto").map(Arc::new), Ok)?;
        let has_gate = options.gate.as_deref().is_some_and(Gate::is_masking);
        let eye = match options.encoder.clone().filter(|_| has_gate) {
            None if needs.camera => return Err(Error::not_found(UNMASKABLE)),
            encoder => encoder.filter(|_| needs.camera).map(Eye::new),
        };
        let (mut node, connected) = (Node::start(platform.session, platform.ros)?, Instant::now());
        // The graph has arrived once this is back.
        node.round_trip(PATIENCE)?.wait();
        let chosen = platform.setup.or(own_setup);
        let mut setup = complete(&node, &domain, &chosen, &needs, remote);
        // A detector's boxes need the camera's info, though not its pictures.
        setup.camera.take_if(|_| options.gate.is_none() && !needs.detector);
        let recorder = Recorder::new(domain.clone(), setup.clone());

        let topic = setup.drive.clone().filter(|_| needs.base && !options.dry_run);
        let base = topic.map(|topic| {
            let taken = node.graph(|graph| {
                graph.type_taken(platform.ros, &topic).map(|taken| taken == TwistStamped::TYPE)
            });
            let declared = domain.robot.drive.as_ref().map(|drive| drive.stamped);
            let is_stamped = platform.setup.stamped.or(declared).or(taken).or(setup.stamped);
            Base::new(&mut node, topic, is_stamped == Some(true), platform.settings)
        });
        let calls = needs.calls.iter().filter_map(|action| domain.robot.call(*action));
        let calls = calls.filter(|_| !options.dry_run);
        let callers: Vec<_> = calls.map(|call| Arc::new(Caller::new(&mut node, call))).collect();
        let (inbox, takeover) = (Inbox::new(remote), platform.ros.own_topic("takeover")?);
        inbox.subscribe(&mut node, &takeover, Role::Drive, Twist::TYPE)?;
        let mut topics = recorder.sensing().topics();
        // So that the first `/clock` comes with its sensors, and they with their mountings.
        topics.sort_by_key(|(_, role)| (*role == Role::Clock, !role.is_optional()));
        for (topic, role) in topics {
            let type_name = match (role, &base) {
                (Role::Drive, Some(base)) => base.type_name(),
                (Role::Camera, _) if options.gate.is_none() => continue,
                (Role::Drive | Role::Map, _) => continue,
                // A run knows its own calls. A correction needs to know when they drove.
                (Role::Calls, _)
                    if callers.is_empty() || !topic.path().ends_with("_action/status") =>
                {
                    continue;
                }
                _ => ros::usual_type(&topic, role),
            };
            inbox.subscribe(&mut node, &topic, role, type_name)?;
        }
        node.await_latched();
        let named = [chosen.laser, chosen.cloud, chosen.depth, chosen.odometry];
        Ok(Self {
            named: named.into_iter().flatten().filter(|_| !needs.is_listing).collect(),
            node,
            setup,
            base,
            callers,
            domain,
            needs,
            inbox,
            remote,
            recorder,
            gate: options.gate,
            eye,
            observer: options.observer,
            takeover,
            guards: Vec::new(),
            is_dry: options.dry_run,
            connected,
            now: Duration::ZERO,
            began: Duration::ZERO,
        })
    }

    /// Waits for the base and the sensors, and gives the first tick. `None` if it was stopped.
    pub fn start(&mut self) -> Result<Option<Tick>> {
        let mut ready_since = None;
        loop {
            let tick = self.read();
            let heard = self.base.as_mut().map_or(Ok(()), Base::check_heard);
            let served = self.callers.iter().try_for_each(|caller| caller.check());
            if self.now > CALL_PATIENCE {
                served.clone()?;
            }
            match served.and(heard).and_then(|()| self.check_senses()) {
                Err(error) if self.now > PATIENCE || self.remote.stops() > 0 => return Err(error),
                Ok(()) if self.remote.stops() > 0 => return Ok(None),
                Err(_) => {}
                Ok(()) => {
                    let waited = self.now - *ready_since.get_or_insert(self.now);
                    let has_all = self.named.iter().all(|topic| self.sensing().has_heard(topic));
                    if (has_all || waited > STRAGGLERS)
                        && (self.inbox.has_clock() || waited >= CLOCK_GRACE)
                    {
                        self.began = tick.time;
                        return Ok(Some(Tick { hands: Vec::new(), ..tick }));
                    }
                }
            }
            self.remote.sleep(START_POLL);
        }
    }

    /// Waits for the next tick, which comes within `due` where there is no `/clock`. `None` if the
    /// run was stopped.
    pub fn next(&mut self, due: Option<Duration>) -> Result<Option<Tick>> {
        loop {
            match self.inbox.wait(due)? {
                Beat::Tick => break,
                Beat::Stop => return Ok(None),
                Beat::Lapse if self.is_commanding() => self.send(Velocity::REST)?,
                Beat::Lapse => {}
            }
        }
        if let Some(base) = &mut self.base {
            base.check_link(&self.node, self.inbox.silence(), self.inbox.has_clock())?;
        }
        Ok(Some(self.read()))
    }

    fn read(&mut self) -> Tick {
        let letters = self.inbox.take();
        self.now = self.connected.elapsed();
        let mut hands = Vec::new();
        for Letter { topic, role, bytes } in letters {
            let bytes = bytes.to_bytes().into_owned();
            let mut type_name = ros::usual_type(&topic, role);
            if role == Role::Drive {
                let Some(velocity) = read_command(&bytes) else { continue };
                if topic == self.takeover {
                    hands.push(Hand::Relayed(velocity));
                    continue;
                }
                let Some(base) = self.base.as_ref().filter(|base| !base.is_echo(velocity)) else {
                    continue;
                };
                type_name = base.type_name();
                hands.push(Hand::Direct(velocity));
            }
            self.take_in(topic, role, type_name, bytes);
        }
        hands.extend(self.remote.hand().map(Hand::Relayed));
        self.recorder.catch_up();
        let (sensing, now) = (self.recorder.sensing(), self.now);
        let mut senses = sensing.senses(now);
        // A run's report shows only the percepts that it tests.
        for untested in self.domain.all_percepts().filter(|it| !self.needs.percepts.contains(it)) {
            senses.percepts = senses.percepts.with_unknown(untested);
        }
        for sensor in RANGE_SENSORS {
            if senses.ranges(sensor).is_some() && !self.guards.contains(&sensor) {
                self.guards.push(sensor);
            }
        }
        let (time, pose) = (sensing.time(now), sensing.pose(now).unwrap_or_default());
        if let Some((eye, gate)) = self.eye.as_mut().zip(self.gate.as_deref_mut()) {
            if let Some((taken, picture)) = self.recorder.frame(eye.last_time(), gate) {
                eye.see(taken, picture, pose);
            }
            senses.sight = eye.sight(time, pose).ok();
            // Missing weights then show before the robot moves.
            if self.began.is_zero() {
                senses.sight.iter().for_each(|sight| drop(sight.patches()));
            }
        }
        let has_odometry = self.setup.odometry.as_ref().is_some_and(|it| sensing.has_heard(it));
        let odometry = sensing.pose(now).ok().filter(|_| has_odometry && !self.is_dry);
        Tick { time, odometry, senses, hands }
    }

    fn take_in(&mut self, topic: Topic, role: Role, type_name: &str, bytes: Vec<u8>) {
        if !matches!(role, Role::Clock | Role::Camera) {
            self.show(&topic, type_name, &bytes);
        }
        let mut dropping = Gate::dropping();
        let gate = self.gate.as_deref_mut().unwrap_or(&mut dropping);
        // What cannot be read is unknown, and `check_senses` then gives the reason.
        self.recorder.message(self.now, &MessageSource::Topic(topic, role), Arc::new(bytes), gate);
    }

    fn show(&mut self, topic: &Topic, type_name: &str, bytes: &[u8]) {
        let time = self.recorder.sensing().time(self.now);
        if let Some(observer) = &mut self.observer {
            observer.message(Message { time, topic, type_name, bytes });
        }
    }

    fn sensing(&self) -> &Sensing {
        self.recorder.sensing()
    }

    /// Fails unless every sensor that the run relies on has a fresh reading.
    pub fn check_senses(&self) -> Result<()> {
        let (sensing, now) = (self.sensing(), self.now);
        let explained = |why: Error, topic: Option<&Topic>| match topic {
            Some(topic) if !sensing.has_heard(topic) => {
                let cause = self.node.graph(|graph| graph.why_silent(self.node.settings(), topic));
                Error::world(format!("{why}; {cause}"))
            }
            _ => Error::world(why),
        };
        let rules = self.domain.robot.rules.iter();
        for rule in rules.filter(|rule| self.needs.percepts.contains(&rule.percept)) {
            let name = self.domain.percept_name(rule.percept);
            sensing.holds(rule.percept, now).map_err(|why| {
                explained(why, Some(&rule.topic)).at(format_args!("{name:?} is unknown"))
            })?;
        }
        if self.needs.is_listing {
            return Ok(());
        }
        let for_walls = (self.needs.walls && self.guards.is_empty()).then_some(&RangeSensor::Laser);
        for sensor in self.needs.sensors.iter().chain(&self.guards).chain(for_walls) {
            let topic = match sensor {
                RangeSensor::Laser => self.setup.laser.as_ref().or(self.setup.cloud.as_ref()),
                RangeSensor::Depth => self.setup.depth.as_ref(),
            };
            sensing.ranges(*sensor, now).map_err(|why| explained(why, topic))?;
        }
        let pose = sensing.pose(now).map_err(Error::world)?;
        if self.needs.detector {
            sensing
                .detections(now)
                .map_err(|why| explained(why, self.setup.detections.as_ref()))?;
        }
        let Some((eye, topic)) = self.eye.as_ref().zip(self.setup.camera.as_ref()) else {
            return Ok(());
        };
        let sight = eye.sight(sensing.time(now), pose);
        sight
            .map(drop)
            .map_err(|why| explained(why, Some(topic)).at(format_args!("the camera {topic}")))
    }

    pub fn is_commanding(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.is_ours)
    }

    pub fn send(&mut self, velocity: Velocity) -> Result<()> {
        let stamp = self.sensing().stamp(self.now);
        let Some(base) = &mut self.base else { return Ok(()) };
        let message = base.send(velocity, stamp)?;
        let (topic, type_name) = (base.topic.clone(), base.type_name());
        self.take_in(topic, Role::Drive, type_name, message);
        Ok(())
    }

    /// Tells the base to stop, if a command of ours may be in force.
    pub fn stop(&mut self) -> Result<()> {
        let is_paced = !self.inbox.has_clock();
        self.base.as_mut().map_or(Ok(()), |base| base.stop(&self.node, self.remote, is_paced))
    }

    pub fn tell(&mut self, tick: &Tick, change: impl FnOnce(&mut Progress)) {
        let time = tick.time - self.began;
        // By then a sensor that nobody waited for has been heard.
        let is_blind = self.needs.base
            && time >= Duration::from_millis(100)
            && RANGE_SENSORS.iter().all(|sensor| tick.senses.ranges(*sensor).is_none())
            && (self.needs.is_listing || self.guards.is_empty());
        let mut guards = RANGE_SENSORS.iter().filter_map(|sensor| tick.senses.ranges(*sensor));
        let is_blind_behind = self.needs.reverses
            && !self.guards.is_empty()
            && guards.all(|it| it.measure(Sector::around(180, 15), Statistic::Nearest).is_none());
        self.remote.update(|progress| {
            change(progress);
            self.sensing().notes().into_iter().for_each(|note| progress.warn(Some(note)));
            progress.warn(is_blind_behind.then(|| BLIND_BEHIND.to_owned()));
            progress.warn(is_blind.then(|| BLIND.to_owned()));
        });
        if let Some(observer) = &mut self.observer {
            observer.progress(time, &self.remote.progress());
        }
    }
}

/// Recording a run, both for the caller and in the messages that an observer sees.
impl ConnectedRobot<'_> {
    pub fn begin_recording(&mut self, is_kept: bool) {
        if is_kept {
            self.recorder.begin(self.now, Recorder::PICTURED_STEPS);
        }
        self.show(&Topic::known("evaps/teach"), Text::TYPE, &Text("begin").encode());
    }

    pub fn mark_takeover(&mut self, velocity: Velocity) {
        self.recorder.take_over(self.now);
        self.show(&Topic::known("evaps/takeover"), Twist::TYPE, &Twist::from(velocity).encode());
    }

    pub fn end_recording(&mut self, is_kept: bool) -> Option<Result<Recording>> {
        self.show(&Topic::known("evaps/teach"), Text::TYPE, &Text("end").encode());
        let mut dropping = Gate::dropping();
        let gate = self.gate.as_deref_mut().unwrap_or(&mut dropping);
        is_kept.then(|| {
            let recording = self.recorder.end(self.now, gate)?.recording;
            recording.ok_or_else(|| Error::bad_input("the robot was not driven"))
        })
    }
}

/// Fills the gaps of `chosen` from the topics in sight, or else with their usual names.
fn complete(node: &Node, domain: &Domain, chosen: &Setup, needs: &Needs, remote: &Remote) -> Setup {
    let offers = node.graph(|graph| graph.offered(node.settings()));
    let offers: Vec<_> = offers.iter().map(|(topic, name)| Offer::new(topic, name)).collect();
    let mut found = discover(&offers, domain, chosen).map_or_else(
        |ambiguity| {
            remote.update(|progress| progress.warn(Some(ambiguity.message)));
            Setup::default()
        },
        |found| found.setup,
    );
    // An arm takes a `Twist` too.
    let base = found.drive.take().filter(|topic| topic.path().contains("cmd_vel"));
    found.drive = domain.robot.drive.as_ref().map(|drive| drive.topic.clone()).or(base);
    let mut setup = chosen.or(&found).or(&Setup::usual());
    // A sensor that the skill was not taught with may have its mounting wrong.
    if chosen.has_laser() || chosen.depth.is_some() {
        let is_spare = |sensor| !needs.sensors.contains(&sensor);
        setup.depth.take_if(|_| chosen.depth.is_none() && is_spare(RangeSensor::Depth));
        setup.laser.take_if(|_| chosen.has_laser() && chosen.laser.is_none());
    }
    setup
}
