//! A world at the other end of a zenoh session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::{Action, Domain};
use evaps_core::error::{Error, ErrorCode, Result};
use evaps_core::example::Observation;
use evaps_core::picture::Picture;
use evaps_core::world::{Pictures, World};
use evaps_vision::frame;
use evaps_vision::privacy::{Gate, Stream};
use evaps_wire::Stamp;
use serde_json::Value;
use smallvec::SmallVec;
use zenoh::Session;

use super::Topic;
use super::inbox::Inbox;
use super::link::Link;
use super::messages::{Answer, Refusal, Reply, Request, Wanted};
use crate::bus::Key;

/// Takes the masked camera frames of trials.
pub trait Viewer: Send + Sync {
    /// While this is false, no frame is asked for or decoded on the viewer's account.
    fn is_watching(&self) -> bool;

    fn show(&self, frame: &Picture);
}

/// What a [`RemoteWorld`] has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct WorldCounters {
    pub resets: u64,
    pub steps: u64,
    /// Listed in a reply, and not there in time.
    pub pictures_missing: u64,
    pub pictures_undecodable: u64,
}

/// Speaks the world protocol. Every call blocks, so keep it off an async runtime's threads.
pub struct RemoteWorld {
    key: Key,
    domain: Arc<Domain>,
    link: Link,
    inbox: Inbox,
    gate: Gate,
    stream: Stream,
    viewer: Option<Arc<dyn Viewer>>,
    /// The latest episode, and the stamp of its latest reply.
    episode: Option<(Value, Stamp)>,
    is_deterministic: bool,
    /// Whether the world takes a list in `pictures`, once that is known.
    takes_lists: Option<bool>,
    counters: WorldCounters,
}

impl RemoteWorld {
    /// Sends nothing yet, so the world may start later.
    pub fn new(session: &Session, key: &str, domain: Arc<Domain>, gate: Gate) -> Result<Self> {
        let key: Key = key.parse()?;
        let mut inbox = Inbox::new(session, &key);
        inbox.listen(Topic::Depth)?;
        inbox.listen(Topic::Map)?;
        Ok(Self {
            link: Link::new(session, &key),
            stream: gate.stream(),
            viewer: None,
            episode: None,
            is_deterministic: true,
            takes_lists: None,
            counters: WorldCounters::default(),
            key,
            domain,
            inbox,
            gate,
        })
    }

    /// How long one reset or step may take.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.link.timeout = timeout;
        self
    }

    #[must_use]
    pub fn with_viewer(self, viewer: Arc<dyn Viewer>) -> Self {
        Self { viewer: Some(viewer), ..self }
    }

    /// `give_up` is asked several times a second while a reply is awaited, until it returns true.
    pub fn give_up_when(&mut self, give_up: impl Fn() -> bool + Send + 'static) {
        self.link.give_up = Box::new(give_up);
    }

    pub fn counters(&self) -> WorldCounters {
        self.counters
    }

    pub fn gate(&mut self) -> &mut Gate {
        &mut self.gate
    }

    /// `request` is a reset, or a step in the episode whose latest stamp is `previous`.
    fn observe(
        &mut self,
        request: Request<'_>,
        previous: Option<Stamp>,
        pictures: Pictures,
    ) -> Result<Observation> {
        let is_watched = self.gate.is_masking()
            && self.viewer.as_ref().is_some_and(|viewer| viewer.is_watching());
        let wants = |topic: &Topic| match topic {
            Topic::Camera => is_watched || pictures == Pictures::All,
            Topic::Depth | Topic::Map => pictures >= Pictures::Context,
        };
        let mut topics: SmallVec<[Topic; 3]> = Topic::ALL.into_iter().filter(wants).collect();
        topics.iter().try_for_each(|topic| self.inbox.listen(*topic))?;
        self.inbox.clear();
        let episode = request.episode;
        let reply = self.exchange(request, &topics)?;
        let replied = Instant::now();
        if let Some(episode) = episode.filter(|episode| **episode != reply.episode) {
            return Err(Error::world(format!(
                "a step in episode {episode} got a reply for {}",
                reply.episode
            )));
        }
        let mut seen = reply.observation(&self.domain).map_err(Error::world)?;
        topics.retain(|topic| reply.pictures.iter().flatten().any(|name| name == topic.name()));
        if !topics.is_empty() && previous.is_some_and(|previous| reply.stamp <= previous) {
            return Err(Error::world(
                "its stamps do not rise, so its pictures cannot be told apart",
            ));
        }
        for topic in topics {
            self.add_picture(&mut seen, topic, reply.stamp, replied);
        }
        if let Some((viewer, frame)) =
            self.viewer.as_ref().zip(seen.camera.as_ref()).filter(|_| is_watched)
        {
            viewer.show(frame);
        }
        seen.camera = seen.camera.filter(|_| pictures == Pictures::All);
        // A reset speaks for the world anew: it may be another by now.
        self.is_deterministic =
            reply.deterministic.unwrap_or(previous.is_none() || self.is_deterministic);
        self.episode = Some((reply.episode, reply.stamp));
        Ok(seen)
    }

    /// Asks for just these pictures, or for all if the world knows no lists.
    fn exchange(&mut self, request: Request<'_>, topics: &[Topic]) -> Result<Reply> {
        let is_reset = request.scene.is_some();
        let names: SmallVec<[&str; 3]> = topics.iter().map(|topic| topic.name()).collect();
        let is_list =
            (1..Topic::ALL.len()).contains(&names.len()) && self.takes_lists != Some(false);
        let pictures = if is_list {
            Some(Wanted::Some(&names))
        } else {
            names.is_empty().then_some(Wanted::All(false))
        };
        let mut request = Request { pictures, ..request };
        let mut answer = self.link.call(&request)?;
        if is_list && self.takes_lists.is_none() {
            // After any other refusal of a step, the robot may have moved.
            let ask_again =
                matches!(&answer, Answer::Refused(refusal) if is_reset || refusal.blames_request());
            if ask_again {
                request.pictures = None;
                answer = self.link.call(&request)?;
            }
            self.takes_lists = matches!(answer, Answer::Done(_)).then_some(!ask_again);
        }
        match answer {
            Answer::Done(reply) => Ok(reply),
            Answer::Refused(refusal) => Err(refused(&refusal, is_reset)),
        }
    }

    fn add_picture(
        &mut self,
        seen: &mut Observation,
        topic: Topic,
        stamp: Stamp,
        replied: Instant,
    ) {
        let Some(frame) = self.inbox.claim(topic, stamp, replied) else {
            self.counters.pictures_missing += 1;
            if self.counters.pictures_missing.is_power_of_two() {
                let count = self.counters.pictures_missing;
                tracing::warn!(
                    "a picture on {} did not come in time ({count} so far)",
                    self.key.join(topic.name())
                );
            }
            return;
        };
        let (bytes, domain) = (frame.to_bytes(), &self.domain);
        let decoded = match topic {
            Topic::Camera => {
                self.gate.admit_next(&mut self.stream, &bytes).map(|frame| seen.camera = frame)
            }
            Topic::Depth => frame::decode_depth(&bytes, domain.depth_scale)
                .map(|depth| seen.depth = Some(depth)),
            Topic::Map => self.gate.admit_map_in(domain, &bytes).map(|map| seen.map = map),
        };
        if let Err(error) = decoded {
            self.counters.pictures_undecodable += 1;
            if self.counters.pictures_undecodable.is_power_of_two() {
                tracing::warn!("a picture on {} is left out: {error}", self.key.join(topic.name()));
            }
        }
    }

    fn named(&self, error: Error) -> Error {
        error.at(format_args!("the world {}", self.key))
    }
}

fn refused(refusal: &Refusal, is_reset: bool) -> Error {
    let said: String = refusal.message.chars().take(500).collect();
    match (is_reset, refusal.blames_request()) {
        (true, true) => Error::new(ErrorCode::BadInput, format!("it refused the scene: {said}")),
        (true, false) => Error::world(format!("it refused a reset: {said}")),
        (false, _) => Error::world(format!("it refused a step: {said}")),
    }
}

impl World for RemoteWorld {
    fn reset(&mut self, scene: &Value, pictures: Pictures) -> Result<Observation> {
        self.counters.resets += 1;
        (self.episode, self.stream) = (None, self.gate.stream());
        let request = Request { scene: Some(scene), ..Request::default() };
        self.observe(request, None, pictures).map_err(|error| self.named(error))
    }

    fn step(&mut self, action: Action, pictures: Pictures) -> Result<Observation> {
        let Some((episode, stamp)) = self.episode.take() else {
            return Err(self.named(Error::world("it has no episode; reset it first")));
        };
        self.counters.steps += 1;
        let domain = self.domain.clone();
        let action = Some(domain.action_name(action));
        let request = Request { episode: Some(&episode), action, ..Request::default() };
        self.observe(request, Some(stamp), pictures).map_err(|error| self.named(error))
    }

    fn is_deterministic(&self) -> bool {
        self.is_deterministic
    }
}
