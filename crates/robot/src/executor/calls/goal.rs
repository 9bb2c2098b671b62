//! An action's goal. It outlives its client, so whatever ends the wait for it cancels it.

use std::time::{Duration, Instant};

use evaps_core::domain::robot::{Call, Scalar, Topic, Values};
use evaps_core::error::{Error, Result};
use evaps_wire::cdr::Reader;
use evaps_wire::ros::calls::{self, Cancellation, GoalId, GoalStatus};

use super::{
    Context, LINK_TIMEOUT, Made, SLACK, TICK, Waited, await_reply, failed, read_reply, unanswered,
};
use crate::bus::ros::{Answer, Client, Node, Pending};

/// How long a server has to accept a goal, to answer a cancellation, and then to end the goal.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a cancellation waits for a lost link, and for a lost server, to return.
const LINK_PATIENCE: Duration = Duration::from_secs(120);
const SERVER_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct ActionClient {
    send_goal: Client,
    get_result: Client,
    cancel_goal: Client,
}

struct Goal<'a> {
    client: &'a ActionClient,
    id: GoalId,
    /// Until the server has said whether it takes the goal.
    acceptance: Option<Pending>,
    /// Whether the server may be working on it.
    may_run: bool,
}

impl ActionClient {
    pub fn new(node: &Node, name: &Topic, type_name: &str) -> Self {
        let client = |part, type_name| Client::new(node, name.child(part), type_name);
        Self {
            send_goal: client("_action/send_goal", format!("{type_name}_SendGoal")),
            get_result: client("_action/get_result", format!("{type_name}_GetResult")),
            cancel_goal: client("_action/cancel_goal", "action_msgs/srv/CancelGoal".to_owned()),
        }
    }

    pub fn check_served(&self) -> Result<()> {
        self.send_goal.check_served()
    }

    pub fn pursue(&self, call: &Call, run: &mut dyn Context) -> Result<Made> {
        let mut id: GoalId = rand::random();
        // An id of zeros would stand for everyone's goals.
        id[0] |= 1;
        let request = calls::encode(Some(id), &call.message);
        let acceptance = Some(self.send_goal.send(request, ANSWER_TIMEOUT + SLACK)?);
        let mut goal = Goal { client: self, id, acceptance, may_run: true };
        match (goal.follow(call, run), goal.cancel(run)) {
            (Err(error), Err(more)) => {
                Err(Error::new(error.code, format_args!("{error}. Then: {more}")))
            }
            (made, cancelled) => cancelled.and(made),
        }
    }
}

impl Goal<'_> {
    fn follow(&mut self, call: &Call, run: &mut dyn Context) -> Result<Made> {
        let (server, began) = (&self.client.send_goal, Instant::now());
        if let Some(acceptance) = &self.acceptance {
            let limit = ANSWER_TIMEOUT.min(call.timeout);
            let reply = match await_reply(acceptance, server, limit, run)? {
                Waited::Reply(reply) => reply,
                Waited::Interrupted => return Ok(Made::Interrupted),
                Waited::TimedOut => {
                    self.acceptance = None;
                    return Err(unanswered(run.node(), limit));
                }
            };
            self.acceptance = None;
            self.may_run = Reader::new(&reply)?.number::<u8>()? != 0;
        }
        if !self.may_run {
            return Err(Error::world("its server refused the goal; its log may say why"));
        }
        let left = call.timeout.saturating_sub(began.elapsed());
        let reply = match await_reply(&self.ask_result(left + SLACK)?, server, left, run)? {
            Waited::Reply(reply) => reply,
            Waited::Interrupted => return Ok(Made::Interrupted),
            Waited::TimedOut => {
                return Err(Error::world(format!(
                    "the goal did not end in {} s; raise the call's `timeout` if it needs longer",
                    call.timeout.as_secs_f32()
                )));
            }
        };
        let mut reader = Reader::new(&reply)?;
        let (status, (result, _)) = (GoalStatus::read(&mut reader)?, read_reply(call, &mut reader));
        self.may_run = matches!(status, GoalStatus::Active | GoalStatus::Unknown);
        let what = match status {
            GoalStatus::Succeeded if result.get("success") != Some(&Scalar::Bool(false)) => {
                return Ok(Made::Done);
            }
            GoalStatus::Succeeded => "the goal ended in failure",
            GoalStatus::Aborted => "its server aborted the goal",
            GoalStatus::Canceled => "someone else cancelled the goal",
            GoalStatus::Active | GoalStatus::Unknown => "its server lost track of the goal",
        };
        Err(failed(what, &result))
    }

    fn ask_result(&self, lifetime: Duration) -> Result<Pending> {
        self.client.get_result.send(calls::encode(Some(self.id), &Values::default()), lifetime)
    }

    /// Returns once the goal has ended. A second stop gives up on that.
    fn cancel(&mut self, run: &dyn Context) -> Result<()> {
        if !std::mem::take(&mut self.may_run) {
            return Ok(());
        }
        let by_hand =
            |why: &str| Error::world(format!("{why}, so it may still run: stop it by hand"));
        // A cancellation that overtook its goal would cancel nothing.
        self.acceptance.take().and_then(|acceptance| acceptance.wait(ANSWER_TIMEOUT));
        let (remote, began) = (run.remote(), Instant::now());
        let (stops, mut linked) = (remote.stops().max(1), began);
        let answer = loop {
            let asked =
                self.client.cancel_goal.send(calls::cancel_request(self.id), CANCEL_TIMEOUT);
            let answer = asked.ok().and_then(|asked| asked.wait(CANCEL_TIMEOUT));
            if let Some(Answer::Reply(reply)) = &answer {
                break Cancellation::decode(reply).unwrap_or(Cancellation::Refused);
            }
            let is_linked = run.node().is_linked(LINK_TIMEOUT);
            if !is_linked {
                let waiting = "the link is lost; the goal is cancelled when it returns";
                remote.update(|progress| progress.warn(Some(waiting.to_owned())));
                linked = Instant::now();
            }
            let has_given_up = remote.stops() > stops
                || linked.elapsed() > SERVER_PATIENCE
                || began.elapsed() > LINK_PATIENCE;
            if has_given_up {
                return Err(by_hand("the goal's cancellation got no answer"));
            }
            remote.sleep(4 * TICK);
        };
        if answer == Cancellation::Needless {
            return Ok(());
        }
        let result = self.ask_result(CANCEL_TIMEOUT + SLACK)?.wait(CANCEL_TIMEOUT);
        // Some servers call it a refusal when the goal ended just before.
        match (answer, result) {
            (Cancellation::Begun, _) | (_, Some(Answer::Reply(_))) => Ok(()),
            _ => Err(by_hand("its server refused to cancel the goal")),
        }
    }
}

/// For a panic; every other way out goes through [`Goal::cancel`].
impl Drop for Goal<'_> {
    fn drop(&mut self) {
        if self.may_run {
            let asked =
                self.client.cancel_goal.send(calls::cancel_request(self.id), CANCEL_TIMEOUT);
            asked.ok().and_then(|asked| asked.wait(CANCEL_TIMEOUT));
        }
    }
}
