//! A call within a run: the base is left to its server, while a person can still step in.

use std::time::{Duration, Instant};

use evaps_core::domain::Action;
use evaps_core::domain::robot::Topic;
use evaps_core::error::Result;
use evaps_vision::privacy::Gate;
use evaps_wire::ros::Text;

use super::{ConnectedRobot, Tick};
use crate::bus::ros::Node;
use crate::executor::Remote;
use crate::executor::calls::{Context, Made};
use crate::executor::hands::Hand;
use crate::executor::inbox::TICK;

/// A goal's server has let go of the base when it has sent no motion for this long, or else at last.
const HANDBACK: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(3)];
/// A call cannot pause, so it is given up once its run has gone unwatched for this long.
const UNWATCHED: Duration = Duration::from_secs(1);

/// A call's view of the run.
struct During<'r, 'a> {
    robot: &'r mut ConnectedRobot<'a>,
    /// The commands with which a person took over.
    hands: Vec<Hand>,
    watched: Instant,
}

impl Context for During<'_, '_> {
    fn node(&self) -> &Node {
        &self.robot.node
    }

    fn remote(&self) -> &Remote {
        self.robot.remote
    }

    fn is_interrupted(&mut self) -> bool {
        // What comes on the command topic now is the server's own driving.
        self.hands.extend(self.robot.read().hands.into_iter().filter(is_a_persons));
        if self.robot.remote.check_watched().is_ok() {
            self.watched = Instant::now();
        }
        !self.hands.is_empty()
            || self.robot.remote.stops() > 0
            || self.watched.elapsed() > UNWATCHED
    }
}

fn is_a_persons(hand: &Hand) -> bool {
    matches!(hand, Hand::Relayed(_)) && hand.is_moving()
}

impl ConnectedRobot<'_> {
    /// Makes a call, with the base at rest and left to the call's server. Gives whether it was made
    /// to its end, and the next tick: `None` if the run was stopped.
    pub fn call(&mut self, action: Action) -> Result<(bool, Option<Tick>)> {
        let Some(caller) = self.callers.iter().find(|it| it.call.action == action).cloned() else {
            self.remote.sleep(TICK);
            return Ok((true, (self.remote.stops() == 0).then(|| self.read())));
        };
        self.stop()?;
        self.note_call(action)?;
        let mut during = During { robot: self, hands: Vec::new(), watched: Instant::now() };
        let (made, hands) = (caller.make(&mut during), during.hands);
        if made != Ok(Made::Done) {
            // A goal that went wrong may have left a command in force.
            self.base.iter_mut().for_each(|base| base.is_ours = caller.call.may_drive());
            made?;
            return match self.remote.stops() {
                0 if hands.is_empty() => Err(Remote::unwatched()),
                0 => Ok((false, Some(Tick { hands, ..self.read() }))),
                _ => Ok((false, None)),
            };
        }
        // What is tested next must have been sensed after the call.
        let [quiet, longest] = if caller.call.may_drive() { HANDBACK } else { [2 * TICK; 2] };
        let (ended, mut driven) = (Instant::now(), Instant::now());
        while self.remote.stops() == 0 {
            self.remote.sleep(TICK);
            let mut tick = self.read();
            tick.hands.retain(|hand| hand.is_moving());
            let is_person = tick.hands.iter().any(is_a_persons);
            if !tick.hands.is_empty() {
                driven = Instant::now();
            }
            if is_person || driven.elapsed() >= quiet || ended.elapsed() >= longest {
                return Ok((true, Some(tick)));
            }
        }
        Ok((true, None))
    }

    fn note_call(&mut self, action: Action) -> Result<()> {
        let name = self.domain.action_name(action).to_owned();
        self.show(&Topic::known("evaps/action"), Text::TYPE, &Text(&name).encode());
        let mut dropping = Gate::dropping();
        self.recorder.call(self.now, &name, self.gate.as_deref_mut().unwrap_or(&mut dropping))
    }
}
