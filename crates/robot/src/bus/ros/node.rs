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
use zenoh::liveliness::LivelinessToken;
use zenoh::pubsub::Subscriber;
use zenoh::qos::{CongestionControl, Priority};
use zenoh::query::{ConsolidationMode, QueryTarget, ReplyKeyExpr};
use zenoh::sample::{Sample, SampleKind};
use zenoh::{Session, Wait};

use super::token::{self, NO_HASH};
use super::{Graph, Scheme, Settings};

/// Reliable, with a depth of 10: it suits subscribers of either reliability.
const PUBLISHER_QOS: &str = "::,10:,:,:,,";
/// Best effort, with a depth of 5: it suits publishers of either reliability.
const SUBSCRIBER_QOS: &str = "2::,5:,:,:,,";

type Callback = Arc<dyn Fn(&Sample) + Send + Sync>;

pub struct Node {
    shared: Arc<Shared>,
    changed: flume::Sender<()>,
    subscribers: Vec<Subscriber<()>>,
}

/// A topic that the node publishes.
pub struct Outlet {
    shared: Arc<Shared>,
    entity: Entity,
    sequence: AtomicI64,
}

struct Shared {
    session: Session,
    settings: Settings,
    graph: Mutex<Graph>,
    entities: Mutex<Vec<Entity>>,
}

#[derive(Clone)]
struct Entity {
    id: usize,
    topic: Topic,
    type_name: &'static str,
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
        if settings.scheme == Scheme::RmwZenoh {
            let _ = node.changed.try_send(());
            let announcer = std::thread::Builder::new().name("ros-graph".into());
            announcer
                .spawn(move || shared.announce(&changes))
                .or_fail(ErrorCode::Internal, "cannot start a thread")?;
        }
        Ok(node)
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Reads the graph. zenoh's own threads wait meanwhile, so be brief.
    pub fn graph<T>(&self, read: impl FnOnce(&Graph) -> T) -> T {
        read(&self.shared.graph.lock())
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

    pub fn advertise(&mut self, topic: &Topic, type_name: &'static str) -> Outlet {
        let entity = self.add(topic, type_name, true, None);
        Outlet { shared: self.shared.clone(), entity, sequence: AtomicI64::new(1) }
    }

    fn add(
        &self,
        topic: &Topic,
        type_name: &'static str,
        publishes: bool,
        latched: Option<Callback>,
    ) -> Entity {
        let mut entities = self.shared.entities.lock();
        let entity =
            Entity { id: entities.len() + 1, topic: topic.clone(), type_name, publishes, latched };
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

    /// Fails, with the likely cause, unless someone listens on exactly this key.
    pub fn check_heard(&self) -> Result<()> {
        let (Entity { topic, type_name, .. }, settings) = (&self.entity, &self.shared.settings);
        let (key, _) = self.address();
        let publisher = self
            .shared
            .session
            .declare_publisher(key.clone())
            .wait()
            .or_fail(ErrorCode::Internal, &key)?;
        // A router tells a new publisher of its subscribers a moment later.
        let listener = publisher.matching_listener().wait().or_fail(ErrorCode::Internal, &key)?;
        let heard = publisher.matching_status().wait().is_ok_and(|status| status.matching())
            || matches!(listener.recv_timeout(Duration::from_millis(500)), Ok(Some(status)) if status.matching());
        let graph = self.shared.graph.lock();
        if heard && graph.type_taken(settings, topic).is_none_or(|taken| taken == *type_name) {
            return Ok(());
        }
        Err(Error::world(format!(
            "nobody hears key {key}: {}",
            graph.why_unheard(settings, topic, type_name)
        )))
    }

    fn address(&self) -> (String, Option<String>) {
        let (Entity { topic, type_name, .. }, settings) = (&self.entity, &self.shared.settings);
        if settings.scheme == Scheme::Bridge {
            return (settings.key(topic), None);
        }
        let graph = self.shared.graph.lock();
        let (name, hash) = (
            token::dds_name(type_name),
            self.shared.hash(&graph, &self.entity).unwrap_or_default(),
        );
        let key = format!("{}/{}/{name}/{hash}", settings.domain_id, topic.path());
        (key, self.shared.token(&graph, &self.entity))
    }
}

impl Shared {
    fn prefix(&self) -> String {
        format!("@ros2_lv/{}/{}/0/", self.settings.domain_id, self.session.zid())
    }

    /// Keeps the tokens in step with the graph, until the node is dropped.
    fn announce(&self, changes: &flume::Receiver<()>) {
        let mut declared: BTreeMap<String, LivelinessToken> = BTreeMap::new();
        let mut fetched = Vec::new();
        while changes.recv().is_ok() {
            let (entities, graph) = (self.entities.lock().clone(), self.graph.lock().clone());
            let mut wanted = vec![format!("{}0/NN/%/%/{}", self.prefix(), self.settings.node())];
            wanted.extend(entities.iter().filter_map(|entity| self.token(&graph, entity)));
            declared.retain(|token, _| wanted.contains(token));
            wanted.retain(|token| !declared.contains_key(token));
            for key in wanted {
                match self.session.liveliness().declare_token(&key).wait() {
                    Ok(token) => drop(declared.insert(key, token)),
                    Err(error) => tracing::debug!("cannot declare {key}: {error}"),
                }
            }
            let published =
                |entity: &&Entity| graph.reached(&self.settings, &entity.topic, true).is_some();
            let present: Vec<&Entity> = entities.iter().filter(published).collect();
            present
                .iter()
                .filter(|entity| !fetched.contains(&entity.id))
                .for_each(|entity| self.fetch_latched(entity));
            fetched = present.iter().map(|entity| entity.id).collect();
            // A system that starts up changes the graph hundreds of times.
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Asks the cache that `rmw_zenoh` keeps for a transient-local publisher.
    fn fetch_latched(&self, entity: &Entity) {
        let Some(callback) = entity.latched.clone() else { return };
        let cache = format!("{}/@adv/**?_max=1", self.settings.key(&entity.topic));
        let query =
            self.session.get(&cache).accept_replies(ReplyKeyExpr::Any).target(QueryTarget::All);
        let query = query.consolidation(ConsolidationMode::None);
        if let Err(error) =
            query.callback(move |reply| reply.result().into_iter().for_each(&*callback)).wait()
        {
            tracing::debug!("cannot ask {cache}: {error}");
        }
    }

    fn hash(&self, graph: &Graph, entity: &Entity) -> Option<String> {
        match graph.reached(&self.settings, &entity.topic, !entity.publishes) {
            Some(peer) if !entity.publishes || peer.type_name == entity.type_name => {
                Some(peer.hash.clone())
            }
            _ if graph.is_hashless(&self.settings) => Some(NO_HASH.to_owned()),
            _ => token::hash_of(entity.type_name),
        }
    }

    /// `None` for a type whose hash is not known until a publisher tells it.
    fn token(&self, graph: &Graph, entity: &Entity) -> Option<String> {
        let publisher =
            graph.reached(&self.settings, &entity.topic, true).filter(|_| !entity.publishes);
        let name = token::dds_name(publisher.map_or(entity.type_name, |peer| &peer.type_name));
        let (kind, qos) =
            if entity.publishes { ("MP", PUBLISHER_QOS) } else { ("MS", SUBSCRIBER_QOS) };
        let backends =
            if publisher.is_some_and(|peer| peer.buffered) { "/backends:cpu:" } else { "" };
        let (prefix, node, hash) = (self.prefix(), self.settings.node(), self.hash(graph, entity)?);
        let topic = entity.topic.to_string().replace('/', "%");
        Some(format!(
            "{prefix}{}/{kind}/%/%/{node}/{topic}/{name}/{hash}/{qos}{backends}",
            entity.id
        ))
    }
}
