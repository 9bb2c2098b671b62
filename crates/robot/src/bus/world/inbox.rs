//! A world's latest pictures, still encoded, until a reply claims one by its stamp.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_wire::{Stamp, ros};
use parking_lot::{Condvar, Mutex};
use zenoh::bytes::ZBytes;
use zenoh::pubsub::Subscriber;
use zenoh::{Session, Wait};

use super::Topic;
use crate::bus::Key;

const KEPT_PER_TOPIC: usize = 8;
const KEPT_BYTES_PER_TOPIC: usize = 32 << 20;
/// The longest wait for one reply's pictures.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// Waits in vain may add up to this, and beyond it to a twentieth of the time that passes.
const ALLOWANCE: Duration = Duration::from_secs(1);
const REFILL: u32 = 20;

#[derive(Default)]
struct Shelves {
    frames: Mutex<[VecDeque<(Stamp, ZBytes)>; 3]>,
    arrived: Condvar,
}

pub(super) struct Inbox {
    session: Session,
    key: Key,
    shelves: Arc<Shelves>,
    subscribers: [Option<Subscriber<()>>; 3],
    allowance: Duration,
    refilled: Instant,
}

impl Inbox {
    pub fn new(session: &Session, key: &Key) -> Self {
        Self {
            session: session.clone(),
            key: key.clone(),
            shelves: Arc::default(),
            subscribers: Default::default(),
            allowance: ALLOWANCE,
            refilled: Instant::now(),
        }
    }

    /// Subscribes to `topic`, unless that is done.
    pub fn listen(&mut self, topic: Topic) -> Result<()> {
        if self.subscribers[topic as usize].is_none() {
            let (shelves, key) = (self.shelves.clone(), self.key.join(topic.name()));
            let subscriber = self.session.declare_subscriber(&key);
            let subscriber =
                subscriber.callback(move |sample| shelves.put(topic, sample.payload()));
            self.subscribers[topic as usize] =
                Some(subscriber.wait().or_fail(ErrorCode::Internal, key)?);
        }
        Ok(())
    }

    /// Forgets what came before a request, which cannot belong to its reply.
    pub fn clear(&self) {
        self.shelves.frames.lock().iter_mut().for_each(VecDeque::clear);
    }

    /// The picture with this very stamp, if it comes in time.
    pub fn claim(&mut self, topic: Topic, stamp: Stamp, replied: Instant) -> Option<ZBytes> {
        let now = Instant::now();
        self.allowance = ALLOWANCE.min(self.allowance + (now - self.refilled) / REFILL);
        self.refilled = now;
        let deadline = (replied + LONGEST_WAIT).min(now + self.allowance);
        let mut frames = self.shelves.frames.lock();
        loop {
            let shelf = &mut frames[topic as usize];
            if let Some(index) = shelf.iter().position(|(found, _)| *found == stamp) {
                return shelf.remove(index).map(|(_, frame)| frame);
            }
            if Instant::now() >= deadline {
                self.allowance = self.allowance.saturating_sub(now.elapsed());
                return None;
            }
            self.shelves.arrived.wait_until(&mut frames, deadline);
        }
    }
}

impl Shelves {
    fn put(&self, topic: Topic, frame: &ZBytes) {
        // The CDR header and the stamp, without joining the pieces of a large message.
        let mut head = [0; 12];
        let read = frame.reader().read_exact(&mut head).ok();
        let Some(stamp) = read.and_then(|()| ros::stamp_of(&head)) else { return };
        let shelf = &mut self.frames.lock()[topic as usize];
        let bytes = |shelf: &VecDeque<(Stamp, ZBytes)>| {
            shelf.iter().map(|(_, kept)| kept.len()).sum::<usize>()
        };
        while shelf.len() >= KEPT_PER_TOPIC || bytes(shelf) > KEPT_BYTES_PER_TOPIC {
            shelf.pop_front();
        }
        shelf.push_back((stamp, frame.clone()));
        self.arrived.notify_one();
    }
}
