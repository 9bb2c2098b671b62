//! Noticing the calls that a person makes: by a joystick's button, or on the robot's own topics.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::{Call, CallKind, Place, Topic};
use evaps_core::domain::{Action, Domain};
use evaps_core::error::{Error, Result};
use evaps_wire::cdr::Reader;
use evaps_wire::ros::calls::{self, GoalStatus, Joy, PoseStamped, ServiceRequest};

/// One call may be seen in several ways within this time, as by its button and by its request.
const SAME_CALL: Duration = Duration::from_secs(5);
/// A message that is repeated sooner, as by `ros2 topic pub`, is one call.
const REPEATED: Duration = Duration::from_millis(1500);
const KEPT_REQUESTS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Sighting {
    Call(Action),
    /// A goal that is near none of the domain's places.
    Goal(Place),
    /// Whether a server that may drive the robot now works on a goal.
    Pursuit(bool),
}

#[derive(Clone, Copy, PartialEq)]
enum SeenAs {
    Name,
    Button,
    Message,
    Request,
}

/// What a topic tells of calls.
#[derive(Clone)]
enum Channel {
    Joystick,
    Messages,
    /// Of this service or action.
    Requests(Topic, CallKind),
    /// For this navigator.
    Goals(Topic),
    Status,
}

pub(super) struct CallWatch {
    domain: Arc<Domain>,
    channels: BTreeMap<Topic, Channel>,
    buttons: Option<Vec<i32>>,
    /// The last call on each topic, and the last of all with the ways in which it was seen.
    published: BTreeMap<Topic, (Duration, Action)>,
    last: Option<(Duration, Sighting, Vec<SeenAs>)>,
    requests: VecDeque<([u8; 16], i64)>,
    pursuing: BTreeSet<Topic>,
}

impl CallWatch {
    /// Under `auto` it also watches for Nav2, at the root and beside the `drive` topic.
    pub fn new(domain: Arc<Domain>, drive: Option<&Topic>) -> Self {
        let mut channels = BTreeMap::new();
        let mut navigators = Vec::new();
        if domain.auto {
            navigators.push(Topic::known("navigate_to_pose"));
            navigators.extend(drive.map(|drive| drive.sibling("navigate_to_pose")));
        }
        let mut actions: Vec<_> = navigators.iter().map(|name| (name.clone(), true)).collect();
        for call @ Call { name, .. } in &domain.robot.calls {
            match call.kind {
                CallKind::Publish => _ = channels.insert(name.clone(), Channel::Messages),
                CallKind::Service => {
                    let channel = Channel::Requests(name.clone(), call.kind);
                    channels.insert(name.child("_service_event"), channel);
                }
                CallKind::Action => actions.push((name.clone(), call.may_drive())),
            }
            navigators.extend(call.place().map(|place| place.navigator));
            channels.extend(call.button.map(|_| (domain.robot.joystick(), Channel::Joystick)));
        }
        for (name, may_drive) in actions {
            channels.extend(may_drive.then(|| (name.child("_action/status"), Channel::Status)));
            let events = name.child("_action/send_goal/_service_event");
            channels.insert(events, Channel::Requests(name, CallKind::Action));
        }
        for name in navigators {
            channels.entry(name.sibling("goal_pose")).or_insert(Channel::Goals(name));
        }
        let (buttons, published, last, requests, pursuing) = Default::default();
        Self { domain, channels, buttons, published, last, requests, pursuing }
    }

    pub fn topics(&self) -> impl Iterator<Item = &Topic> {
        self.channels.keys()
    }

    pub fn is_pursuing(&self) -> bool {
        !self.pursuing.is_empty()
    }

    /// Whether a call that came by name has not been seen already.
    pub fn named(&mut self, time: Duration, action: Action) -> bool {
        self.domain.robot.call(action).is_none()
            || self.is_new(time, &Sighting::Call(action), SeenAs::Name)
    }

    /// An error is a call that the domain does not have, or a message that cannot be read.
    pub fn see(&mut self, time: Duration, topic: &Topic, bytes: &[u8]) -> Result<Vec<Sighting>> {
        let (seen, way) = match self.channels.get(topic).cloned() {
            None => return Ok(Vec::new()),
            Some(Channel::Status) => return self.status(topic, bytes),
            Some(Channel::Joystick) => (self.presses(bytes)?, SeenAs::Button),
            Some(Channel::Messages) => {
                let action = self.matching(topic, CallKind::Publish, Some(Reader::new(bytes)?))?;
                let before = self.published.insert(topic.clone(), (time, action));
                let is_repeat =
                    |(then, last)| last == action && time.saturating_sub(then) < REPEATED;
                let is_new = !before.is_some_and(is_repeat);
                (Vec::from_iter(is_new.then_some(Sighting::Call(action))), SeenAs::Message)
            }
            Some(Channel::Goals(navigator)) => {
                (vec![self.goal(navigator, PoseStamped::decode(bytes)?)?], SeenAs::Message)
            }
            Some(Channel::Requests(name, kind)) => {
                (Vec::from_iter(self.request(name, kind, bytes)?), SeenAs::Request)
            }
        };
        Ok(seen.into_iter().filter(|sighting| self.is_new(time, sighting, way)).collect())
    }

    fn is_new(&mut self, time: Duration, sighting: &Sighting, way: SeenAs) -> bool {
        if let Some((then, last, ways)) = &mut self.last
            && last == sighting
            && time.saturating_sub(*then) < SAME_CALL
            && !ways.contains(&way)
        {
            ways.push(way);
            return false;
        }
        self.last = Some((time, sighting.clone(), vec![way]));
        true
    }

    fn presses(&mut self, bytes: &[u8]) -> Result<Vec<Sighting>> {
        let now = Joy::decode(bytes)?.buttons;
        let before = self.buttons.replace(now.clone()).unwrap_or_default();
        let is_down = |buttons: &[i32], index: usize| buttons.get(index).is_some_and(|it| *it != 0);
        let is_pressed = |index| is_down(&now, index) && !is_down(&before, index);
        let calls =
            self.domain.robot.calls.iter().filter(|call| call.button.is_some_and(is_pressed));
        Ok(calls.map(|call| Sighting::Call(call.action)).collect())
    }

    fn status(&mut self, topic: &Topic, bytes: &[u8]) -> Result<Vec<Sighting>> {
        let was_pursuing = self.is_pursuing();
        match GoalStatus::decode_list(bytes)?.iter().any(|(_, it)| *it == GoalStatus::Active) {
            true => self.pursuing.insert(topic.clone()),
            false => self.pursuing.remove(topic),
        };
        let has_changed = self.is_pursuing() != was_pursuing;
        Ok(Vec::from_iter(has_changed.then_some(Sighting::Pursuit(!was_pursuing))))
    }

    fn request(&mut self, name: Topic, kind: CallKind, bytes: &[u8]) -> Result<Option<Sighting>> {
        let request = ServiceRequest::decode(bytes)?;
        // Both the client and the server may tell of it.
        let request = request.filter(|it| !self.requests.contains(&it.identity));
        let Some(ServiceRequest { identity, mut contents }) = request else { return Ok(None) };
        self.requests.truncate(KEPT_REQUESTS);
        self.requests.push_front(identity);
        if let Some(reader) = contents.as_mut().filter(|_| kind == CallKind::Action) {
            let _goal_id: [u8; 16] = reader.array()?;
            if self.calls_on(&name, kind).all(|call| call.type_name == Place::TYPE) {
                return self.goal(name, PoseStamped::read(reader)?).map(Some);
            }
        }
        self.matching(&name, kind, contents).map(|action| Some(Sighting::Call(action)))
    }

    fn goal(&self, navigator: Topic, goal: PoseStamped<'_>) -> Result<Sighting> {
        let PoseStamped { header, position: [x, y, _], orientation } = goal;
        let place = Place::new(navigator, header.frame_id, [x, y], orientation)
            .ok_or_else(|| Error::bad_input("a goal's pose is not a number"))?;
        Ok(self.domain.call_to(&place).map_or(Sighting::Goal(place), Sighting::Call))
    }

    fn calls_on(&self, name: &Topic, kind: CallKind) -> impl Iterator<Item = &Call> {
        self.domain.robot.calls.iter().filter(move |call| call.name == *name && call.kind == kind)
    }

    fn matching(
        &self,
        name: &Topic,
        kind: CallKind,
        contents: Option<Reader<'_>>,
    ) -> Result<Action> {
        let calls: Vec<&Call> = self.calls_on(name, kind).collect();
        let Some(reader) = contents else {
            let unsaid =
                "a request does not show its contents; set the node's introspection to `contents`";
            return if let [only] = calls[..] {
                Ok(only.action)
            } else {
                Err(Error::bad_input(unsaid))
            };
        };
        let is_sent = |call: &&Call| {
            call.message.is_same_as(&calls::decode(&mut reader.clone(), &call.layout).0)
        };
        calls.into_iter().find(is_sent).map(|call| call.action).ok_or_else(|| {
            Error::bad_input(format!(
                "what was sent to {name} is none of the domain's calls, and is left out; add a [do] table for it"
            ))
        })
    }
}
