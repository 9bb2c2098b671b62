//! The one bounded queue between zenoh's threads and the teacher. Adding to it never waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::error::{Error, ErrorCode, Result};
use evaps_robot::sensing::{Command, InputKey, MessageSource};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Responder;
use super::status::Tally;
use crate::Limits;

/// Or one message, where the limit on those is higher.
const MAX_BYTES: usize = 64 << 20;
const MAX_ITEMS: usize = 10_000;
/// Commands have this much room of their own, so that a flood of messages leaves `end` possible.
const COMMAND_ITEMS: usize = 256;
/// Where driving makes the steps, any moment may be a step's, so a sensor keeps a short history.
const HISTORY: usize = 32;
const HISTORY_BYTES: usize = MAX_BYTES / 2;
/// How long the queue is still served once it is closed.
const LAST_CALL: Duration = Duration::from_secs(3);

pub(super) enum Item {
    Message(MessageSource, Vec<u8>),
    /// Stands where a message was dropped.
    Lost(MessageSource),
    /// Names a link over which any message may have been lost.
    BrokenLink(String),
    Command(Box<Command>, Option<Responder>),
    /// A call to make, by its name.
    Call(String, Box<dyn FnOnce(Result<()>) + Send>),
}

impl Item {
    fn bytes(&self) -> usize {
        match self {
            Self::Message(_, bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// Whether it may take what was last seen, which a later sample therefore cannot replace.
    fn looks(&self) -> bool {
        matches!(
            self,
            Self::Command(..)
                | Self::Call(..)
                | Self::Message(MessageSource::Own(InputKey::Action | InputKey::Step), _)
        )
    }
}

pub(super) enum Next {
    /// With the time of its arrival.
    Item(Duration, Item),
    Idle,
    Closed,
}

pub(super) struct Inbox {
    queue: Mutex<Queue>,
    filled: Condvar,
    clock: Instant,
    history: usize,
    limits: Limits,
    tally: Arc<Tally>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<(Duration, Item)>,
    bytes: usize,
    /// The sources that have lost a message since the last item.
    lost: Vec<MessageSource>,
    /// A link that has broken since the last item.
    broken_link: Option<String>,
    closed: Option<Instant>,
}

impl Inbox {
    pub(super) fn new(is_driven: bool, limits: Limits, tally: Arc<Tally>) -> Self {
        let history = if is_driven { HISTORY } else { 1 };
        Self {
            queue: Mutex::default(),
            filled: Condvar::new(),
            clock: Instant::now(),
            history,
            limits,
            tally,
        }
    }

    /// The time on the clock of the items.
    pub(super) fn now(&self) -> Duration {
        self.clock.elapsed()
    }

    /// `copy` gives the message's bytes, and is not called if `size` is over the limit.
    pub(super) fn message(
        &self,
        source: &MessageSource,
        size: usize,
        copy: impl FnOnce() -> Vec<u8>,
    ) {
        self.tally.received(source);
        if let Err(error) = self.limits.check_message(size) {
            self.tally.refused(source, &error);
            return self.queue.lock().lose(source);
        }
        let bytes = copy();
        let mut queue = self.queue.lock();
        if source.is_sample() && queue.supersede(source, self.history) {
            self.tally.skipped(source);
        }
        let room = MAX_BYTES.max(self.limits.message_bytes());
        while queue.bytes + size > room {
            let Some(oldest) = queue.drop_oldest_sample() else { break };
            self.tally.skipped(&oldest);
        }
        if queue.bytes + size > room || queue.items.len() >= MAX_ITEMS {
            self.tally.skipped(source);
            return queue.lose(source);
        }
        self.add(queue, Item::Message(source.clone(), bytes));
    }

    /// One that could not be read, or has no room, is refused at once.
    pub(super) fn command(&self, command: Result<Command>, responder: Option<Responder>) {
        let (refusal, responder) = match command.and_then(|command| Ok((command, self.room()?))) {
            Ok((command, queue)) => {
                return self.add(queue, Item::Command(command.into(), responder));
            }
            Err(refusal) => (refusal, responder),
        };
        if let Some(respond) = responder {
            return respond(Err(refusal));
        }
        if refusal.code != ErrorCode::BadInput {
            // Its sender will never know, and two demonstrations must not run into one.
            self.queue.lock().lose(&MessageSource::Own(InputKey::Action));
        }
        self.tally.command_refused(&refusal);
    }

    pub(super) fn call(&self, name: &str, done: Box<dyn FnOnce(Result<()>) + Send>) {
        match self.room() {
            Ok(queue) => self.add(queue, Item::Call(name.to_owned(), done)),
            Err(refusal) => done(Err(refusal)),
        }
    }

    pub(super) fn link_broke(&self, link: String) {
        self.queue.lock().broken_link = Some(link);
    }

    /// The queue, if it takes one more command.
    fn room(&self) -> Result<MutexGuard<'_, Queue>> {
        let has_room = |queue: &MutexGuard<Queue>| {
            queue.items.len() < MAX_ITEMS + COMMAND_ITEMS && queue.closed.is_none()
        };
        let behind =
            || Error::busy("the daemon is behind with its messages, or stopping; try again");
        Some(self.queue.lock()).filter(has_room).ok_or_else(behind)
    }

    fn add(&self, mut queue: MutexGuard<'_, Queue>, item: Item) {
        queue.push(self.now(), item);
        self.filled.notify_one();
    }

    /// The oldest item, if there is one within `patience`.
    pub(super) fn next(&self, patience: Duration) -> Next {
        let mut queue = self.queue.lock();
        if queue.items.is_empty() && queue.closed.is_none() {
            self.filled.wait_for(&mut queue, patience);
        }
        match (queue.items.pop_front(), queue.closed) {
            (_, Some(closed)) if closed.elapsed() > LAST_CALL => Next::Closed,
            (Some((time, item)), _) => {
                queue.bytes -= item.bytes();
                Next::Item(time, item)
            }
            (None, Some(_)) => Next::Closed,
            (None, None) => Next::Idle,
        }
    }

    pub(super) fn close(&self) {
        self.queue.lock().closed = Some(Instant::now());
        self.filled.notify_one();
    }
}

impl Queue {
    fn push(&mut self, time: Duration, item: Item) {
        self.items.extend(self.lost.drain(..).map(|source| (time, Item::Lost(source))));
        self.items.extend(self.broken_link.take().map(|link| (time, Item::BrokenLink(link))));
        self.bytes += item.bytes();
        self.items.push_back((time, item));
    }

    fn lose(&mut self, source: &MessageSource) {
        if !self.lost.contains(source) {
            self.lost.push(source.clone());
        }
    }

    /// Removes a source's newest sample to make way for the next, if it has enough waiting.
    fn supersede(&mut self, source: &MessageSource, history: usize) -> bool {
        let unread = self.items.iter().enumerate().rev().take_while(|(_, (_, item))| !item.looks());
        let mut waiting = unread
            .filter(|(_, (_, item))| matches!(item, Item::Message(from, _) if from == source))
            .map(|(index, _)| index);
        let Some(newest) = waiting.next() else { return false };
        if waiting.count() + 1 < history && self.bytes < HISTORY_BYTES {
            return false;
        }
        self.bytes -= self.items.remove(newest).map_or(0, |(_, item)| item.bytes());
        true
    }

    fn drop_oldest_sample(&mut self) -> Option<MessageSource> {
        self.items.iter_mut().find_map(|(_, item)| match item {
            Item::Message(source, bytes) if source.is_sample() => {
                let source = source.clone();
                self.bytes -= bytes.len();
                *item = Item::Lost(source.clone());
                Some(source)
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(inbox: &Inbox, key: InputKey, bytes: Vec<u8>) {
        inbox.message(&MessageSource::Own(key), bytes.len(), || bytes);
    }

    /// Each message as its key and first byte.
    fn drain(inbox: &Inbox) -> Vec<String> {
        let next = || match inbox.next(Duration::ZERO) {
            Next::Item(_, Item::Message(source, bytes)) => Some(format!("{source} {}", bytes[0])),
            Next::Item(_, Item::Lost(source)) => Some(format!("{source} lost")),
            Next::Item(..) => Some("command".to_owned()),
            Next::Idle | Next::Closed => None,
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn the_newest_frame_wins_but_never_across_an_action() {
        let inbox = Inbox::new(false, Limits::default(), Arc::default());
        let keys = [
            InputKey::Camera,
            InputKey::Camera,
            InputKey::Action,
            InputKey::Camera,
            InputKey::Depth,
            InputKey::Camera,
        ];
        (0..).zip(keys).for_each(|(number, key)| send(&inbox, key, vec![number]));
        assert_eq!(drain(&inbox), ["camera 1", "action 2", "depth 4", "camera 5"]);
    }

    #[test]
    fn a_driven_robot_keeps_a_short_history_and_its_newest_frame() {
        let inbox = Inbox::new(true, Limits::default(), Arc::default());
        (0..100).for_each(|number| send(&inbox, InputKey::Depth, vec![number]));
        assert_eq!(drain(&inbox)[HISTORY - 2..], ["depth 30", "depth 99"]);
    }

    #[test]
    fn past_the_bound_on_bytes_old_frames_go_and_actions_stay() {
        let inbox = Inbox::new(false, Limits::default(), Arc::default());
        for number in 0..3 {
            send(&inbox, InputKey::Camera, vec![0; MAX_BYTES * 2 / 5]);
            send(&inbox, InputKey::Action, vec![number]);
        }
        let kept = ["camera lost", "action 0", "camera 0", "action 1", "camera 0", "action 2"];
        assert_eq!(drain(&inbox), kept);
        assert_eq!(inbox.queue.lock().bytes, 0);
    }

    #[test]
    fn a_flood_of_actions_is_cut_off_and_leaves_room_for_commands() {
        let inbox = Inbox::new(false, Limits::default(), Arc::default());
        (0..2 * MAX_ITEMS).for_each(|_| send(&inbox, InputKey::Action, vec![0]));
        inbox.command(Command::parse(b"end"), None);
        assert_eq!(drain(&inbox)[MAX_ITEMS..], ["action lost", "command"]);
    }
}
