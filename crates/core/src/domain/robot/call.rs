//! `[do.NAME]`: an action that is a message on a topic, a service's request or an action's goal.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use toml::{Table, Value};

use super::interface::{Layout, Types, Values};
use super::{Place, Topic, duration};
use crate::domain::Action;
use crate::domain::file::require;
use crate::error::{Error, Result};

const SERVICE_TIMEOUT: Duration = Duration::from_secs(10);
const ACTION_TIMEOUT: Duration = Duration::from_secs(300);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Publish,
    Service,
    Action,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub action: Action,
    pub kind: CallKind,
    /// Of the topic, the service or the action.
    pub name: Topic,
    /// In the form `pkg/srv/T`.
    pub type_name: String,
    pub layout: Arc<Layout>,
    /// With every field, given or not.
    pub message: Values,
    /// Of a service's reply, or an action's result.
    pub reply: Option<Arc<Layout>>,
    pub timeout: Duration,
    /// The joystick's button that stands for it in a demonstration.
    pub button: Option<usize>,
}

impl Call {
    /// Where it sends the robot, if it is a goal for Nav2's navigator.
    pub fn place(&self) -> Option<Place> {
        let number = |path: &str| self.message.number(&format!("pose.pose.{path}"));
        let orientation = ["x", "y", "z", "w"].map(|axis| number(&format!("orientation.{axis}")));
        Place::new(
            self.name.clone(),
            self.message.text("pose.header.frame_id").filter(|_| self.type_name == Place::TYPE)?,
            [number("position.x")?, number("position.y")?],
            orientation.map(Option::unwrap_or_default),
        )
    }

    /// Whether its server may drive the robot.
    pub fn may_drive(&self) -> bool {
        self.kind == CallKind::Action && !self.type_name.starts_with("control_msgs/")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallTable {
    publish: Option<Topic>,
    service: Option<Topic>,
    action: Option<Topic>,
    #[serde(rename = "type")]
    type_name: String,
    #[serde(default)]
    message: Table,
    timeout: Option<f64>,
    button: Option<u8>,
}

pub(super) fn check(action: Action, table: Table, types: &mut Types<'_>) -> Result<Call> {
    let count = table.len();
    let table: Table = table.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
    require(table.len() == count, "a key is given twice, letter case aside; keep one")?;
    let table: CallTable = (Value::Table(table).try_into())
        .map_err(|error| Error::bad_input(error.to_string().trim_end().replace('\n', " ")))?;
    let (kind, name, folder) = match (table.publish, table.service, table.action) {
        (Some(name), None, None) => (CallKind::Publish, name, "msg"),
        (None, Some(name), None) => (CallKind::Service, name, "srv"),
        (None, None, Some(name)) => (CallKind::Action, name, "action"),
        _ => return Err(Error::bad_input("give one of `publish`, `service` and `action`")),
    };
    let type_name = match table.type_name.trim().split('/').collect::<Vec<_>>()[..] {
        [package, name] => format!("{package}/{folder}/{name}"),
        [_, given, _] if !given.eq_ignore_ascii_case(folder) => {
            return Err(Error::bad_input(format!(
                "type: `publish` takes a msg type, `service` a srv and `action` an action, and \
                 {:?} is no {folder}",
                table.type_name
            )));
        }
        _ => table.type_name.trim().to_owned(),
    };
    let parts = if kind == CallKind::Publish { 1 } else { 2 };
    let (type_name, layouts) = types.load(&type_name, parts).map_err(|error| error.at("type"))?;
    let usual = if kind == CallKind::Action { ACTION_TIMEOUT } else { SERVICE_TIMEOUT };
    let timeout = table.timeout.map_or(Ok(usual), |seconds| duration("timeout", seconds))?;
    require(timeout <= DAY, "timeout: give at most 86400 seconds")?;
    Ok(Call {
        message: layouts[0].fill(&table.message)?,
        layout: layouts[0].clone(),
        reply: layouts.get(1).cloned(),
        button: table.button.map(usize::from),
        action,
        kind,
        name,
        type_name,
        timeout,
    })
}

#[cfg(test)]
mod tests {
    use super::super::Scalar;
    use crate::domain::Domain;

    const CALLS: &str = "format = 1
name = 'a'
[do.LAMP]
publish = '/lamp'
type = 'std_msgs/msg/Bool'
message = { data = true }
[do.DOCK]
action = '/navigate_to_pose'
type = 'nav2_msgs/action/NavigateToPose'
message = { pose = { header = { frame_id = 'map' }, pose = { position = { x = 2.5 } } } }
[do.SAY]
service = '/say'
type = 'my/srv/Say'
message = { volume = 3 }
[types]
'my/srv/Say' = '''
uint8 LOUD = 9 # It's a constant.
uint8 volume
bool wait True
string<=5[] words ['a, #b', \"c\"]
---
'''
";

    #[test]
    fn fields_that_are_left_out_have_their_defaults() {
        let domain = Domain::parse(CALLS).unwrap();
        let call = |name| domain.robot.call(domain.action(name).unwrap()).unwrap();
        assert_eq!(call("DOCK").message.number("pose.pose.orientation.w"), Some(1.0));
        assert_eq!(call("DOCK").place().map(|it| (it.x, it.y, it.heading)), Some((2.5, 0.0, 0.0)));
        let say = &call("SAY").message;
        assert_eq!((say.get("wait"), say.0.len()), (Some(&Scalar::Bool(true)), 5));
        assert_eq!((say.number("words"), say.text("words[0]")), (Some(2.0), Some("a, #b")));
    }

    #[test]
    fn letter_case_and_line_ends_change_nothing() {
        let typed = CALLS
            .replace("[do.LAMP]\npublish", "[DO.lamp]\nPublish")
            .replace("std_msgs/msg/Bool", "STD_MSGS/bool")
            .replace("data =", "DATA =")
            .replace('\n', "\r\n");
        let [clean, typed] = [CALLS, &typed].map(|source| {
            let domain = Domain::parse(source).unwrap();
            ["LAMP", "DOCK", "SAY"].map(|name| {
                let call = domain.robot.call(domain.action(name).unwrap()).unwrap().clone();
                (call.name, call.type_name, call.message)
            })
        });
        assert_eq!(clean, typed);
    }

    #[test]
    fn faults_name_their_table_and_remedy() {
        let cases = [
            (
                "position",
                "positon",
                "do.DOCK: message.pose.pose.positon: there is no such field; did you mean \"position\"?",
            ),
            ("data = true", "data = 1", "do.LAMP: message.data: give true or false"),
            ("volume = 3", "volume = 256", "a whole number from 0 to 255"),
            ("volume = 3", "words = ['lengthy']", "message.words[0]: give at most 5 bytes"),
            ("msg/Bool", "msg/Boll", "did you mean \"std_msgs/msg/Bool\"?"),
            (
                "std_msgs/msg/Bool",
                "lights/msg/Scene",
                "lights/msg/Scene.msg in the domain's `interfaces`",
            ),
            ("std_msgs/msg/Bool", "../msg/Bool", "is not a type"),
            ("publish =", "service =", "is no srv"),
            ("publish =", "topic =", "unknown field `topic`"),
            ("publish =", "action = '/a'\npublish =", "give one of `publish`"),
            ("publish =", "timeout = inf\npublish =", "timeout: give at most"),
            ("[do.DOCK]", "[do.lamp]", "given twice"),
            ("uint8 volume", "uint8[0] volume", "my/srv/Say: line 2"),
            ("uint8 volume", "my/srv/Say volume", "holds itself"),
            ("uint8 volume", "uint8[999999999] loud\nuint8 volume", "over 100000 values"),
        ];
        for (right, wrong, expected) in cases {
            assert!(CALLS.contains(right), "{right}");
            let message = Domain::parse(&CALLS.replacen(right, wrong, 1)).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
