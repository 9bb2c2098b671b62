//! Running a program on the robot's own topics: percepts from its sensors, actions as velocities.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use evaps_core::domain::robot::{Drive, Role, Topic};
use evaps_core::domain::{Action, Domain, Percept, Percepts};
use evaps_core::dsl::{Program, Statement};
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::Observation;
use evaps_core::world::Episode;
use evaps_robot::bus::Session;
use evaps_robot::bus::ros::{self, Node, Outlet};
use evaps_robot::sensing::Sensing;
use evaps_wire::Stamp;
use evaps_wire::ros::{Header, Twist, TwistStamped};
use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

/// How often a command is repeated and the sensors are checked.
const TICK: Duration = Duration::from_millis(50);
/// How long the sensors and the base have to show up.
const PATIENCE: Duration = Duration::from_secs(10);
/// A base may listen with best effort, so a stop is said more than once.
const STOPS: usize = 3;

type Newest = BTreeMap<Topic, (Duration, Vec<u8>)>;

/// Stops the robot when dropped, however the run ends.
pub(super) struct Driver<'a> {
    domain: &'a Domain,
    drive: &'a Drive,
    node: Node,
    outlet: Outlet,
    sensors: Sensing,
    newest: Arc<Mutex<Newest>>,
    /// The percepts that the program tests. Only their sensors are needed.
    tested: BTreeSet<Percept>,
    clock: Instant,
    interrupted: Arc<AtomicBool>,
    has_moved: bool,
}

/// Refuses a program that the domain cannot turn into topics, before anything is connected.
pub(super) fn check<'a>(program: &Program, domain: &'a Domain) -> Result<&'a Drive> {
    let lacks = |what: String| {
        Error::bad_input(format!("the domain {:?} has no {what}; add one", domain.name))
    };
    let drive = domain.robot.drive.as_ref().ok_or_else(|| lacks("[drive] table".into()))?;
    for statement in statements(program.statements()) {
        match (statement, statement.condition()) {
            (Statement::Act(action), _) if drive.motion(*action).is_none() => {
                return Err(lacks(format!("{} in [drive.actions]", domain.action_name(*action))));
            }
            (_, Some(test))
                if domain.robot.rules.iter().all(|rule| rule.percept != test.percept) =>
            {
                return Err(lacks(format!(
                    "[sense.{:?}] table",
                    domain.percept_name(test.percept)
                )));
            }
            _ => {}
        }
    }
    Ok(drive)
}

fn statements(body: &[Statement]) -> Vec<&Statement> {
    body.iter()
        .flat_map(|statement| statement.bodies().flat_map(statements).chain([statement]))
        .collect()
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        session: &Session,
        settings: &ros::Settings,
        domain: &'a Arc<Domain>,
        program: &Program,
    ) -> Result<Self> {
        let drive = check(program, domain)?;
        let conditions =
            statements(program.statements()).into_iter().filter_map(Statement::condition);
        let tested: BTreeSet<Percept> = conditions.map(|condition| condition.percept).collect();
        let rules = domain.robot.rules.iter().filter(|rule| tested.contains(&rule.percept));
        let topics: BTreeMap<_, _> = rules.map(|rule| (&rule.topic, rule.measure.role())).collect();

        let (mut node, clock) = (Node::start(session, settings)?, Instant::now());
        let newest: Arc<Mutex<Newest>> = Arc::default();
        for (topic, role) in topics {
            let (newest, name) = (newest.clone(), topic.clone());
            node.subscribe(
                topic,
                ros::usual_type(topic, role),
                role == Role::Bool,
                move |sample| {
                    let message = (clock.elapsed(), sample.payload().to_bytes().into_owned());
                    newest.lock().insert(name.clone(), message);
                },
            )?;
        }
        let outlet = node
            .advertise(&drive.topic, if drive.stamped { TwistStamped::TYPE } else { Twist::TYPE });
        let (sensors, interrupted) =
            (Sensing::new(domain.clone(), Default::default()), Arc::<AtomicBool>::default());
        // Ctrl-Z too: a suspended process would leave its last command in force.
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP] {
            signal_hook::flag::register(signal, interrupted.clone())
                .or_fail(ErrorCode::Internal, "cannot watch for signals")?;
        }
        Ok(Self {
            domain,
            drive,
            node,
            outlet,
            sensors,
            newest,
            tested,
            clock,
            interrupted,
            has_moved: false,
        })
    }

    /// An interrupted run has no ending.
    pub(super) fn run(mut self, program: &Program, max_actions: usize) -> Result<Episode> {
        let percepts =
            self.wait_until_ready().map_err(|error| error.at("the robot was not moved"))?;
        let mut observations = vec![Observation { percepts, ..Observation::default() }];
        let trace = program.compile().run(percepts, max_actions, |action| {
            let step = observations.len();
            let after = self
                .act(action)
                .map_err(|error| error.at(format_args!("stopped in step {step}")))?;
            observations
                .extend(after.map(|percepts| Observation { percepts, ..Observation::default() }));
            Ok::<_, Error>(after)
        })?;
        Ok(Episode { trace, observations })
    }

    fn wait_until_ready(&mut self) -> Result<Percepts> {
        loop {
            let ready = self.outlet.check_heard().and_then(|()| self.sense());
            if ready.is_ok()
                || self.clock.elapsed() > PATIENCE
                || self.interrupted.load(Ordering::Relaxed)
            {
                return ready;
            }
            std::thread::sleep(TICK);
        }
    }

    fn act(&mut self, action: Action) -> Result<Option<Percepts>> {
        let motion =
            *self.drive.motion(action).ok_or_else(|| Error::internal("an action has no motion"))?;
        let end = Instant::now() + motion.duration;
        loop {
            if self.interrupted.load(Ordering::Relaxed) {
                return Ok(None);
            }
            let percepts = self.sense()?;
            let Some(left) = end.checked_duration_since(Instant::now()) else {
                return Ok(Some(percepts));
            };
            self.has_moved = true;
            self.send(motion.velocity)?;
            std::thread::sleep(left.min(TICK));
        }
    }

    /// Fails if a percept that the program tests is unknown.
    fn sense(&mut self) -> Result<Percepts> {
        let newest = std::mem::take(&mut *self.newest.lock());
        for (topic, (time, bytes)) in newest {
            // A message that cannot be read makes its percepts unknown, with this as the reason.
            let _ = self.sensors.message(time, &topic, &bytes);
        }
        let (now, mut percepts) = (self.clock.elapsed(), Percepts::default());
        for rule in
            self.domain.robot.rules.iter().filter(|rule| self.tested.contains(&rule.percept))
        {
            let holds = self.sensors.holds(rule.percept, now).map_err(|why| {
                let why = match self.sensors.has_heard(&rule.topic) {
                    true => why.message,
                    false => format!(
                        "{why}; {}",
                        self.node
                            .graph(|graph| graph.why_silent(self.node.settings(), &rule.topic))
                    ),
                };
                Error::world(format!(
                    "{:?} is unknown: {why}",
                    self.domain.percept_name(rule.percept)
                ))
            })?;
            percepts = percepts.with(rule.percept, holds);
        }
        Ok(percepts)
    }

    fn send(&self, [linear, lateral, angular]: [f64; 3]) -> Result<()> {
        let twist = Twist { linear: [linear, lateral, 0.0], angular: [0.0, 0.0, angular] };
        let header = Header { stamp: Stamp::now(), frame_id: "base_link" };
        self.outlet.publish(if self.drive.stamped {
            TwistStamped { header, twist }.encode()
        } else {
            twist.encode()
        })
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        // Before the first command, someone else may be driving.
        for _ in (0..STOPS).filter(|_| self.has_moved) {
            if let Err(error) = self.send([0.0; 3]) {
                eprintln!("evaps: the stop was not sent: {error}");
            }
            std::thread::sleep(TICK);
        }
    }
}
