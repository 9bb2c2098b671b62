//! Making a domain's calls: a message on a topic, a service's request, or an action's goal.

mod goal;

use std::time::{Duration, Instant};

use evaps_core::domain::robot::{Call, CallKind, Scalar, Values};
use evaps_core::error::{Error, Result};
use evaps_wire::cdr::Reader;
use evaps_wire::ros::calls;
use goal::ActionClient;

use super::Remote;
use super::inbox::TICK;
use crate::bus::ros::{Answer, Client, Node, Outlet, Pending, RoundTrip, Scheme};

/// The link is tried this often during a call, and has this long to answer.
const PROBE_PERIOD: Duration = Duration::from_millis(250);
const LINK_TIMEOUT: Duration = Duration::from_secs(2);
/// zenoh keeps a request this much longer than we wait for it.
const SLACK: Duration = Duration::from_secs(5);
const MAX_QUOTED: usize = 300;

/// One call, ready to be made.
pub struct Caller {
    pub call: Call,
    target: Target,
}

enum Target {
    Topic(Outlet),
    Service(Client),
    Action(Box<ActionClient>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Made {
    Done,
    /// A goal has been cancelled. A request cannot be, and was left to its server.
    Interrupted,
}

/// The run in which a call is made.
pub(super) trait Context {
    fn node(&self) -> &Node;

    fn remote(&self) -> &Remote;

    /// Takes in what has come, and says whether the run was stopped or taken over.
    fn is_interrupted(&mut self) -> bool;
}

impl Caller {
    pub fn new(node: &mut Node, call: &Call) -> Self {
        let (name, type_name) = (call.name.clone(), call.type_name.clone());
        let target = match call.kind {
            CallKind::Publish => Target::Topic(node.advertise(&name, &type_name)),
            CallKind::Service => Target::Service(Client::new(node, name, type_name)),
            CallKind::Action => Target::Action(ActionClient::new(node, &name, &type_name).into()),
        };
        Self { call: call.clone(), target }
    }

    /// Fails unless someone is there to take it. It sends nothing.
    pub fn check(&self) -> Result<()> {
        let checked = match &self.target {
            Target::Topic(outlet) => outlet.check_heard(),
            Target::Service(client) => client.check_served(),
            Target::Action(client) => client.check_served(),
        };
        checked.map_err(|error| error.at(&self.call.name))
    }

    pub(super) fn make(&self, run: &mut dyn Context) -> Result<Made> {
        self.check()?;
        let made = match &self.target {
            Target::Topic(outlet) => {
                outlet.publish(calls::encode(None, &self.call.message)).and_then(|()| {
                    // The message has left once a round trip is back. A robot that is this session's
                    // own client shows only as a listener.
                    let has_left = run.node().is_linked(LINK_TIMEOUT)
                        || (run.node().answers(LINK_TIMEOUT) && outlet.check_heard().is_ok());
                    if has_left { Ok(Made::Done) } else { Err(mute_link()) }
                })
            }
            Target::Service(client) => self.request(client, run),
            Target::Action(client) => client.pursue(&self.call, run),
        };
        made.map_err(|error| error.at(&self.call.name))
    }

    fn request(&self, client: &Client, run: &mut dyn Context) -> Result<Made> {
        let Call { message, timeout, .. } = &self.call;
        let pending = client.send(calls::encode(None, message), *timeout + SLACK)?;
        let reply = match await_reply(&pending, client, *timeout, run)? {
            Waited::Reply(reply) => reply,
            Waited::Interrupted => return Ok(Made::Interrupted),
            Waited::TimedOut => return Err(unanswered(run.node(), *timeout)),
        };
        let (values, _) = read_reply(&self.call, &mut Reader::new(&reply)?);
        let mut fields = self.call.reply.iter().flat_map(|layout| &layout.fields);
        match values.get("success") {
            Some(Scalar::Bool(false)) => Err(failed("it replied that it failed", &values)),
            None if fields.any(|field| field.name == "success") => Err(Error::world(format!(
                "its reply is no {}; correct the call's `type`",
                self.call.type_name
            ))),
            _ => Ok(Made::Done),
        }
    }
}

enum Waited {
    Reply(Vec<u8>),
    Interrupted,
    TimedOut,
}

/// An error says that the server or the link has gone.
fn await_reply(
    pending: &Pending,
    server: &Client,
    limit: Duration,
    run: &mut dyn Context,
) -> Result<Waited> {
    let (began, mut probed) = (Instant::now(), Instant::now());
    let (mut probe, mut served): (Option<RoundTrip>, _) = (None, Ok(()));
    loop {
        match pending.wait(TICK) {
            Some(Answer::Reply(reply)) => return Ok(Waited::Reply(reply)),
            Some(Answer::Failure(text)) => {
                return Err(Error::world(format!("its server failed: {}", quoted(&text))));
            }
            Some(Answer::Nothing) => return Err(gone()),
            // A server may leave right after its reply, so that has had a tick to arrive.
            None => served.map_err(|_| gone())?,
        }
        if run.is_interrupted() {
            return Ok(Waited::Interrupted);
        }
        if began.elapsed() > limit {
            return Ok(Waited::TimedOut);
        }
        served = server.check_served();
        match probe.as_ref().map_or(Some(true), RoundTrip::poll) {
            Some(false) => return Err(mute_link()),
            Some(true) if probed.elapsed() >= PROBE_PERIOD => {
                (probe, probed) = (Some(run.node().round_trip(LINK_TIMEOUT)?), Instant::now());
            }
            _ => {}
        }
    }
}

fn read_reply(call: &Call, reader: &mut Reader<'_>) -> (Values, bool) {
    call.reply.as_ref().map(|layout| calls::decode(reader, layout)).unwrap_or_default()
}

/// With the reason, where the reply has one in the usual fields.
fn failed(what: &str, reply: &Values) -> Error {
    let code = reply.number("error_code").filter(|code| *code != 0.0);
    let code = code.map(|code| format!(" with error {code}")).unwrap_or_default();
    let texts = ["message", "error_msg", "error_string", "status_message"].map(|it| reply.text(it));
    let text = texts.into_iter().flatten().find(|text| !text.is_empty());
    let text = text.map(|text| format!(": {}", quoted(text))).unwrap_or_default();
    Error::world(format!("{what}{code}{text}"))
}

fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(MAX_QUOTED).collect::<String>())
}

fn mute_link() -> Error {
    Error::world("the link to the robot does not answer; check the network and the router")
}

fn gone() -> Error {
    Error::world("its server, or the link to it, went before the reply; check both")
}

fn unanswered(node: &Node, limit: Duration) -> Error {
    let hint = match node.settings().scheme {
        Scheme::Bridge => ". The bridge's calls reach only nodes that use rmw_cyclonedds_cpp",
        Scheme::RmwZenoh => "",
    };
    let seconds = limit.as_secs_f32();
    Error::world(format!(
        "its server did not answer in {seconds} s; check that it runs, or raise the call's `timeout`{hint}"
    ))
}
