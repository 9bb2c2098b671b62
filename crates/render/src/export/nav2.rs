//! Nav2's own nodes as a skill's leaves, with the ports that they have from Jazzy on.

use evaps_core::domain::robot::{Call, Scalar, Values};
use evaps_core::domain::{Action, Domain};
use evaps_core::skill::{Flag, Skill, Strictness, Test};

use super::host::{Host, Leg, Model, Supplied, read};
use super::speed;
use super::xml::{self, Node, real};

/// Radians a second: the least at which Nav2's behaviour server turns, as it is shipped.
const SLOWEST_SPIN: f64 = 0.4;
/// Seconds that a behaviour is allowed beyond twice the time that it should take.
const SPARE_TIME: f64 = 10.0;

const TOPIC: Model = Model {
    id: "EvapsCondition",
    duty: "gives a Bool topic's latest value, and fails if that is over a second old",
    ports: &[
        ["input_port", "topic", "std::string", "Of the type std_msgs/msg/Bool"],
        ["output_port", "value", "bool", "Its latest value"],
    ],
};

/// How a port takes its value from a goal's field.
#[derive(Clone, Copy)]
enum Field {
    Plain,
    Duration,
    Pose,
    /// Jazzy lacks the port, so it is given only where it is true.
    Later,
}

/// A port, and the path of its field in the goal.
type Port = (&'static str, &'static str, Field);

const ALLOWANCE: Port = ("time_allowance", "time_allowance", Field::Duration);
const UNCHECKED: Port = ("disable_collision_checks", "disable_collision_checks", Field::Later);

/// The actions of `nav2_msgs` that have a node of the same name.
const GOALS: [(&str, &[Port]); 7] = {
    use Field::{Duration, Plain, Pose};
    [
        ("NavigateToPose", &[("goal", "pose", Pose), ("behavior_tree", "behavior_tree", Plain)]),
        ("Spin", &[("spin_dist", "target_yaw", Plain), ALLOWANCE, UNCHECKED]),
        (
            "DriveOnHeading",
            &[
                ("dist_to_travel", "target.x", Plain),
                ("speed", "speed", Plain),
                ALLOWANCE,
                UNCHECKED,
            ],
        ),
        (
            "BackUp",
            &[
                ("backup_dist", "target.x", Plain),
                ("backup_speed", "speed", Plain),
                ALLOWANCE,
                UNCHECKED,
            ],
        ),
        ("Wait", &[("wait_duration", "time", Duration)]),
        (
            "DockRobot",
            &[
                ("use_dock_id", "use_dock_id", Plain),
                ("dock_id", "dock_id", Plain),
                ("dock_pose", "dock_pose", Pose),
                ("dock_type", "dock_type", Plain),
                ("max_staging_time", "max_staging_time", Plain),
                ("navigate_to_staging_pose", "navigate_to_staging_pose", Plain),
            ],
        ),
        (
            "UndockRobot",
            &[
                ("dock_type", "dock_type", Plain),
                ("max_undocking_time", "max_undocking_time", Plain),
            ],
        ),
    ]
};

pub(super) struct Nav2<'a> {
    skill: &'a Skill,
    flags: Vec<Flag<'a>>,
    /// For the domain's actions. No node of Nav2 has an underscore in its ID.
    ids: Vec<String>,
    supplied: Supplied,
}

impl<'a> Nav2<'a> {
    pub fn new(skill: &'a Skill) -> Self {
        let actions = skill.vocabulary.domain.iter().flat_map(|domain| domain.actions.iter());
        let names: Vec<_> = actions.map(|name| format!("Do_{name}")).collect();
        let ids = xml::identifiers(names.iter().map(String::as_str));
        Self { skill, flags: skill.flags(), ids, supplied: Supplied::default() }
    }
}

impl Host for Nav2<'_> {
    fn leg(&mut self, leg: Leg<'_>) -> (Option<Node>, Node) {
        // A behaviour that was halted begins again, with its whole amount.
        if leg.motion.guide.is_some() || (leg.is_measured && leg.entry.is_some()) {
            return self.supplied.leg(self.skill, leg);
        }
        let direction = leg.motion.direction;
        let amount = f64::from(direction.sign() * leg.amount);
        let speed = speed(self.skill, direction).into();
        (None, if direction.is_turn() { spin(amount.to_radians()) } else { drive(amount, speed) })
    }

    fn wait(&mut self, seconds: f32) -> Node {
        wait(seconds.into())
    }

    fn action(&mut self, action: Action) -> Node {
        let Some(domain) = &self.skill.vocabulary.domain else {
            unreachable!("an action is one of the skill's domain")
        };
        let call = domain.robot.call(action);
        timed_step(domain, action).or_else(|| goal(call?)).unwrap_or_else(|| {
            let name = domain.action_name(action);
            let duty = call.map_or(format!("takes the action {name}"), |call| {
                format!("sends the {} of [do.{name}] to {}", call.type_name, call.name)
            });
            self.supplied.named("Action", &self.ids[action.index()], &duty)
        })
    }

    fn leaf(&mut self, test: &Test, strictness: Strictness, readings: &mut Vec<Node>) -> String {
        // A percept holds clearly or not at all.
        let wanted =
            if matches!(test, Test::Percept(_)) { Strictness::Plainly } else { strictness };
        let found = self.flags.iter().find(|it| it.test == test && it.strictness == wanted);
        let Some(Flag { name, .. }) = found else { unreachable!("each leaf has its flags") };
        // No flag's name has two underscores running, so no two entries are alike.
        let entry = name.replacen("conditions/", "is_", 1).replace('/', "__");
        let reading = (self.supplied.node(&TOPIC))
            .with("topic", format!("/evaps/{name}"))
            .with("value", format!("{{{entry}}}"));
        read(readings, reading);
        entry
    }

    fn tree_id(&self, name: &str) -> String {
        xml::identifiers([&*format!("Skill_{name}")]).concat()
    }

    fn supplied(self) -> Supplied {
        self.supplied
    }
}

/// A step of the domain's `[drive]`, unless it goes sideways or on an arc.
fn timed_step(domain: &Domain, action: Action) -> Option<Node> {
    let step = domain.robot.drive.as_ref()?.motion(action)?;
    let seconds = step.duration.as_secs_f64();
    match step.velocity {
        [0.0, 0.0, 0.0] => Some(wait(seconds)),
        [linear, 0.0, 0.0] => Some(drive(linear * seconds, linear.abs())),
        [0.0, 0.0, angular] => Some(spin(angular * seconds)),
        _ => None,
    }
}

/// `None` unless Nav2 has a node for the call, whose ports can say all of its goal.
fn goal(call: &Call) -> Option<Node> {
    let action = call.type_name.strip_prefix("nav2_msgs/action/")?;
    let (id, ports) = GOALS.into_iter().find(|(id, _)| *id == action)?;
    let mut node = Node::new(id, []).with("server_name", call.name.to_string());
    for &(port, path, field) in ports {
        let value = port_value(&call.message, path, field)?;
        node = if value.is_empty() { node } else { node.with(port, value) };
    }
    Some(Node::new("Timeout", [node]).with("msec", call.timeout.as_millis().to_string()))
}

/// Empty where the port is to be left out.
fn port_value(message: &Values, path: &str, field: Field) -> Option<String> {
    let number = |part: &str| message.number(&format!("{path}.{part}"));
    // A port takes braces for a blackboard entry, and a pose is parted at its semicolons.
    let plain = |text: &str| {
        let is_special = |sign: char| sign.is_control() || "{};".contains(sign);
        (!text.contains(is_special)).then(|| text.to_owned())
    };
    match (field, message.get(path)) {
        (Field::Duration, _) => Some(real(number("sec")? + number("nanosec")? / 1e9)),
        (Field::Pose, _) => {
            let frame = plain(message.text(&format!("{path}.header.frame_id"))?)?;
            let position = ["x", "y", "z"].map(|axis| format!("pose.position.{axis}"));
            let orientation = ["x", "y", "z", "w"].map(|axis| format!("pose.orientation.{axis}"));
            let mut parts = position.iter().chain(&orientation);
            parts.try_fold(format!("0;{frame}"), |all, it| Some(all + ";" + &real(number(it)?)))
        }
        (Field::Later, None | Some(Scalar::Bool(false))) => Some(String::new()),
        (_, Some(Scalar::Bool(value))) => Some(value.to_string()),
        (_, Some(Scalar::Text(text))) => plain(text),
        _ => message.number(path).map(real),
    }
}

/// Backwards for metres under zero.
fn drive(metres: f64, speed: f64) -> Node {
    let (id, distance_port, speed_port) = match metres < 0.0 {
        true => ("BackUp", "backup_dist", "backup_speed"),
        false => ("DriveOnHeading", "dist_to_travel", "speed"),
    };
    Node::new(id, [])
        .with(distance_port, real(metres.abs()))
        .with(speed_port, real(speed))
        .with("time_allowance", allowance(metres / speed))
}

fn spin(radians: f64) -> Node {
    Node::new("Spin", [])
        .with("spin_dist", real(radians))
        .with("time_allowance", allowance(radians / SLOWEST_SPIN))
        .with("is_recovery", "false")
}

fn wait(seconds: f64) -> Node {
    Node::new("Wait", []).with("wait_duration", real(seconds))
}

/// Left out it would be 10 s, which a long motion outlasts.
fn allowance(seconds: f64) -> String {
    real((2.0 * seconds.abs() + SPARE_TIME).round())
}
