//! A ROS 2 node on a zenoh session.
//!
//! Its tokens follow the graph. A subscription takes its publisher's type and hash, so no setting
//! has to name a ROS release.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_wire::Stamp;
use parking_lot::Mutex;
use zenoh::handlers::FifoChannelHandler;
use zenoh::liveliness::LivelinessToken;
use zenoh::pubsub::{Publisher, Subscriber};
use zenoh::qos::{CongestionControl, Priority};
use zenoh::query::{ConsolidationMode, QueryTarget, Reply, ReplyKeyExpr};
use zenoh::sample::{Locality, Sample, SampleKind};
use zenoh::{Session, Wait};

use super::token::{self, Endpoint, NO_HASH, Side};
use super::{Graph, Scheme, Settings};

/// Reliable, with a depth of 10: it suits subscribers of either reliability.
const PUBLISHER_QOS: &str = "::,10:,:,:,,";
/// Best effort, with a depth of 5: it suits publishers of either reliability.
const SUBSCRIBER_QOS: &str = "2::,5:,:,:,,";

type Callback = Arc<dyn Fn(&Sample) + Send + Sync>;

pub struct Node {
    pub(super) shared: Arc<Shared>,
    changed: flume::Sender<()>,
    subscribers: Vec<Subscriber<()>>,
}

/// A topic that the node publishes.
pub struct Outlet {
    shared: Arc<Shared>,
    entity: Entity,
    sequence: AtomicI64,
    /// Declared only to learn who listens.
    watched: Mutex<Option<Publisher<'static>>>,
}

/// A question to the router whose answer shows that the link works, and that all which the router
/// had to say before has arrived.
pub struct RoundTrip(FifoChannelHandler<Reply>);

impl RoundTrip {
    /// Whether it came back in time; `None` while it is under way.
    pub fn poll(&self) -> Option<bool> {
        self.0.try_recv().map_or(Some(true), |reply| reply.map(|reply| reply.result().is_ok()))
    }

    pub fn wait(self) -> bool {
        self.0.iter().all(|reply| reply.result().is_ok())
    }
}

pub(super) struct Shared {
    pub session: Session,
    pub settings: Settings,
    pub graph: Mutex<Graph>,
    entities: Mutex<Vec<Entity>>,
}

#[derive(Clone)]
struct Entity {
    id: usize,
    topic: Topic,
    /// Empty for a subscription that takes its type from the graph alone.
    type_name: String,
    publishes: bool,
    /// For a topic that is sent once, such as a map: takes what its publisher has kept.
    latched: Option<Callback>,
}

impl Node {
    pub fn start(session: &Session, settings: &Settings) -> Result<Self> {
        let (graph, entities) = Default::default();
        let shared = Arc::new(Shared {
            session: session.clone(),
            settings: settings.clone(),
            graph,
            entities,
        });
        let (changed, changes) = flume::bounded(1);
        let mut node = Self { shared: shared.clone(), changed, subscribers: Vec::new() };
        for key in Graph::KEYS {
            let (shared, changed, own) = (shared.clone(), node.changed.clone(), shared.prefix());
            let watcher =
                session.liveliness().declare_subscriber(key).history(true).callback(move |token| {
                    if !token.key_expr().starts_with(&own) {
                        shared
                            .graph
                            .lock()
                            .update(token.key_expr(), token.kind() == SampleKind::Put);
                        let _ = changed.try_send(());
                    }
                });
            node.subscribers
                .push(watcher.wait().or_fail(ErrorCode::Internal, "cannot watch the ROS graph")?);
        }
        let _ = node.changed.try_send(());
        let follower = std::thread::Builder::new().name("ros-graph".into());
        follower
            .spawn(move || shared.follow(&changes))
            .or_fail(ErrorCode::Internal, "cannot start a thread")?;
        Ok(node)
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Reads the graph. zenoh's own threads wait meanwhile, so be brief.
    pub fn graph<T>(&self, read: impl FnOnce(&Graph) -> T) -> T {
        read(&self.shared.graph.lock())
    }

    pub fn round_trip(&self, timeout: Duration) -> Result<RoundTrip> {
        let query = self.shared.session.liveliness().get("evaps/nobody").timeout(timeout);
        query.wait().map(RoundTrip).or_fail(ErrorCode::World, "cannot reach the router")
    }

    /// Whether a round trip comes back. With no link at all it does, so check for listeners too.
    pub fn answers(&self, timeout: Duration) -> bool {
        self.round_trip(timeout).is_ok_and(RoundTrip::wait)
    }

    /// Whether the session has a link to a router or a peer, and that answers. Clients do not count.
    pub fn is_linked(&self, timeout: Duration) -> bool {
        let info = self.shared.session.info();
        info.routers_zid().wait().chain(info.peers_zid().wait()).next().is_some()
            && self.answers(timeout)
    }

    /// Asks now for what the publishers of latched topics have kept, and waits for their answers.
    pub fn await_latched(&self) {
        let (asking, answered) = flume::bounded::<()>(0);
        let entities = self.shared.entities.lock().clone();
        entities.iter().for_each(|entity| self.shared.fetch_latched(entity, Some(asking.clone())));
        drop(asking);
        let _ = answered.recv_timeout(Duration::from_secs(1));
    }

    /// `callback` runs on zenoh's threads, and must not block: it would stall the publisher.
    pub fn subscribe(
        &mut self,
        topic: &Topic,
        usual_type: &'static str,
        latched: bool,
        callback: impl Fn(&Sample) + Send + Sync + 'static,
    ) -> Result<()> {
        let callback: Callback = Arc::new(callback);
        let key = self.settings().key(topic);
        let buffered =
            (self.settings().scheme == Scheme::RmwZenoh).then(|| format!("{key}/_buf_cpu"));
        for key in buffered.into_iter().chain([key]) {
            let callback = callback.clone();
            let subscriber = self
                .shared
                .session
                .declare_subscriber(&key)
                .callback(move |sample| callback(&sample));
            self.subscribers.push(
                subscriber
                    .wait()
                    .or_fail(ErrorCode::Internal, format_args!("cannot subscribe to {key}"))?,
            );
        }
        self.add(topic, usual_type, false, latched.then_some(callback));
        Ok(())
    }

    pub fn advertise(&mut self, topic: &Topic, type_name: &str) -> Outlet {
        let entity = self.add(topic, type_name, true, None);
        Outlet {
            shared: self.shared.clone(),
            entity,
            sequence: AtomicI64::new(1),
            watched: Mutex::default(),
        }
    }

    fn add(
        &self,
        topic: &Topic,
        type_name: &str,
        publishes: bool,
        latched: Option<Callback>,
    ) -> Entity {
        let mut entities = self.shared.entities.lock();
        let entity = Entity {
            id: entities.len() + 1,
            topic: topic.clone(),
            type_name: type_name.to_owned(),
            publishes,
            latched,
        };
        entities.push(entity.clone());
        let _ = self.changed.try_send(());
        entity
    }
}

impl Outlet {
    pub fn publish(&self, message: Vec<u8>) -> Result<()> {
        let (key, token) = self.address();
        let sequence = self.sequence.fetch_add(1, Ordering::Relaxed);
        let attachment = token.map(|token| token::attachment(sequence, Stamp::now(), &token));
        // A program or a stop must not be dropped, nor wait behind pictures.
        let put = self.shared.session.put(&key, message).attachment(attachment).express(true);
        let put =
            put.priority(Priority::InteractiveHigh).congestion_control(CongestionControl::Block);
        put.wait().or_fail(ErrorCode::World, format_args!("cannot publish on {key}"))
    }

    /// Fails, with the likely cause, unless another session listens on exactly this key. A router
    /// tells of its subscribers a moment after the first asking.
    pub fn check_heard(&self) -> Result<()> {
        let (Entity { topic, type_name, .. }, settings) = (&self.entity, &self.shared.settings);
        let ((key, _), mut watched) = (self.address(), self.watched.lock());
        let publisher = match watched.take().filter(|it| it.key_expr().as_str() == key) {
            Some(publisher) => publisher,
            None => (self.shared.session.declare_publisher(key.clone()))
                .allowed_destination(Locality::Remote)
                .wait()
                .or_fail(ErrorCode::Internal, &key)?,
        };
        let status = watched.insert(publisher).matching_status().wait();
        let graph = self.shared.graph.lock();
        if status.is_ok_and(|status| status.matching())
            && graph.type_taken(settings, topic).is_none_or(|taken| taken == type_name)
        {
            return Ok(());
        }
        Err(Error::world(format!(
            "nobody hears key {key}: {}",
            graph.why_unheard(settings, topic, type_name)
        )))
    }

    /// Whether a ROS node has announced that it subscribes.
    pub fn has_announced_subscriber(&self) -> bool {
        self.shared.graph.lock().type_taken(&self.shared.settings, &self.entity.topic).is_some()
    }

    fn address(&self) -> (String, Option<String>) {
        let (Entity { topic, type_name, .. }, settings) = (&self.entity, &self.shared.settings);
        if settings.scheme == Scheme::Bridge {
            return (settings.key(topic), None);
        }
        let graph = self.shared.graph.lock();
        let (name, hash) = (
            token::dds_name(type_name),
            self.shared.hash(&graph, &self.entity).unwrap_or_else(|| NO_HASH.to_owned()),
        );
        let key = format!("{}/{}/{name}/{hash}", settings.domain_id, topic.path());
        (key, self.shared.token(&graph, &self.entity))
    }
}

impl Shared {
    fn prefix(&self) -> String {
        format!("@ros2_lv/{}/{}/0/", self.settings.domain_id, self.session.zid())
    }

    /// Keeps the tokens and the latched topics in step with the graph, until the node is dropped.
    fn follow(&self, changes: &flume::Receiver<()>) {
        let mut declared: BTreeMap<String, LivelinessToken> = BTreeMap::new();
        let mut published = BTreeMap::new();
        while changes.recv().is_ok() {
            let (entities, graph) = (self.entities.lock().clone(), self.graph.lock().clone());
            let mut wanted = vec![format!("{}0/NN/%/%/{}", self.prefix(), self.settings.node())];
            wanted.extend(entities.iter().filter_map(|entity| self.token(&graph, entity)));
            // The bridge needs no tokens.
            wanted.retain(|_| self.settings.scheme == Scheme::RmwZenoh);
            declared.retain(|token, _| wanted.contains(token));
            wanted.retain(|token| !declared.contains_key(token));
            for key in wanted {
                match self.session.liveliness().declare_token(&key).wait() {
                    Ok(token) => drop(declared.insert(key, token)),
                    Err(error) => tracing::debug!("cannot declare {key}: {error}"),
                }
            }
            // A cache is asked at first, since it may have no token, and when its publisher appears.
            for entity in &entities {
                let is_published =
                    graph.reached(&self.settings, &entity.topic, Side::Publisher).is_some();
                let was_published = published.insert(entity.id, is_published);
                if was_published.is_none_or(|was_published| is_published && !was_published) {
                    self.fetch_latched(entity, None);
                }
            }
            // A system that starts up changes the graph hundreds of times.
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Asks the cache that `rmw_zenoh` or the bridge keeps for a transient-local publisher.
    /// `asking` is dropped with the last answer.
    fn fetch_latched(&self, entity: &Entity, asking: Option<flume::Sender<()>>) {
        let Some(callback) = entity.latched.clone() else { return };
        let cache = format!("{}/@adv/**?_max=1", self.settings.key(&entity.topic));
        let query =
            self.session.get(&cache).accept_replies(ReplyKeyExpr::Any).target(QueryTarget::All);
        let query = query.consolidation(ConsolidationMode::None);
        let query = query.callback(move |reply| {
            let _until_now = &asking;
            reply.result().into_iter().for_each(&*callback);
        });
        if let Err(error) = query.wait() {
            tracing::debug!("cannot ask {cache}: {error}");
        }
    }

    /// Whose type and hash to take. A subscription follows the topic's publisher, or else its other
    /// subscribers, since `ros2 bag record` skips a topic that has two types.
    fn peer<'a>(&self, graph: &'a Graph, entity: &Entity) -> Option<&'a Endpoint> {
        let reached = |side| graph.reached(&self.settings, &entity.topic, side);
        if entity.publishes {
            return reached(Side::Subscriber).filter(|peer| peer.type_name == entity.type_name);
        }
        reached(Side::Publisher).or_else(|| reached(Side::Subscriber))
    }

    fn hash(&self, graph: &Graph, entity: &Entity) -> Option<String> {
        match self.peer(graph, entity) {
            Some(peer) => Some(peer.hash.clone()),
            _ if graph.is_hashless(&self.settings) => Some(NO_HASH.to_owned()),
            _ => token::hash_of(&entity.type_name),
        }
    }

    /// `None` for a type whose hash is not known until a publisher tells it.
    fn token(&self, graph: &Graph, entity: &Entity) -> Option<String> {
        let peer = self.peer(graph, entity);
        let type_name = peer.map_or(&entity.type_name, |peer| &peer.type_name);
        if type_name.is_empty() {
            return None;
        }
        let name = token::dds_name(type_name);
        let (kind, qos) =
            if entity.publishes { ("MP", PUBLISHER_QOS) } else { ("MS", SUBSCRIBER_QOS) };
        // A publisher that starts later reads this token before we can see its own.
        let is_buffered = token::has_buffer(type_name) || peer.is_some_and(|peer| peer.buffered);
        let backends = if is_buffered && !entity.publishes { "/backends:cpu:" } else { "" };
        let (prefix, node, hash) = (self.prefix(), self.settings.node(), self.hash(graph, entity)?);
        let topic = entity.topic.to_string().replace('/', "%");
        Some(format!(
            "{prefix}{}/{kind}/%/%/{node}/{topic}/{name}/{hash}/{qos}{backends}",
            entity.id
        ))
    }
}
