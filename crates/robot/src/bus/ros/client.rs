//! Calling a ROS 2 service. Under both schemes, one call is one zenoh query.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_wire::Stamp;
use parking_lot::Mutex;
use zenoh::Wait;
use zenoh::qos::CongestionControl;
use zenoh::query::{ConsolidationMode, Querier, QueryTarget, ReplyKeyExpr};

use super::node::Shared;
use super::token::{self, Side};
use super::{Node, Scheme};

pub struct Client {
    shared: Arc<Shared>,
    name: Topic,
    type_name: String,
    /// With a request's number, it tells `rmw_zenoh` whom to answer.
    identity: String,
    sequence: AtomicI64,
    /// Declared only to learn whether anyone serves.
    watched: Mutex<Option<Querier<'static>>>,
}

/// A request that is under way.
pub struct Pending(flume::Receiver<Answer>);

pub enum Answer {
    Reply(Vec<u8>),
    /// zenoh's own word, or a server's that is no ROS node.
    Failure(String),
    /// The request found no server, or that or the link went before the reply.
    Nothing,
}

impl Pending {
    /// `None` while it is still under way.
    pub fn wait(&self, longest: Duration) -> Option<Answer> {
        match self.0.recv_timeout(longest) {
            Ok(answer) => Some(answer),
            Err(flume::RecvTimeoutError::Timeout) => None,
            Err(flume::RecvTimeoutError::Disconnected) => Some(Answer::Nothing),
        }
    }
}

impl Client {
    pub fn new(node: &Node, name: Topic, type_name: String) -> Self {
        Self {
            shared: node.shared.clone(),
            identity: rand::random::<u128>().to_string(),
            sequence: AtomicI64::new(1),
            watched: Mutex::default(),
            name,
            type_name,
        }
    }

    /// Fails, with the likely cause, unless a server of this type is in reach. A router tells of its
    /// servers a moment after the first asking.
    pub fn check_served(&self) -> Result<()> {
        let (key, mut watched) = (self.key(), self.watched.lock());
        let querier = match watched.take().filter(|it| it.key_expr().as_str() == key) {
            Some(querier) => querier,
            None => (self.shared.session.declare_querier(key.clone()).wait())
                .or_fail(ErrorCode::Internal, &key)?,
        };
        let is_matched =
            watched.insert(querier).matching_status().wait().is_ok_and(|it| it.matching());
        let (graph, settings) = (self.shared.graph.lock(), &self.shared.settings);
        match graph.reached(settings, &self.name, Side::Server) {
            Some(server) if server.type_name != self.type_name => Err(Error::world(format!(
                "its server takes {}; correct the call's `type`",
                server.type_name.trim_end_matches("_SendGoal")
            ))),
            None if !is_matched => Err(Error::world(format!(
                "it has no server: {}",
                graph.why_absent(settings, &self.name, Side::Server)
            ))),
            _ => Ok(()),
        }
    }

    /// zenoh forgets the request after `lifetime`.
    pub fn send(&self, request: Vec<u8>, lifetime: Duration) -> Result<Pending> {
        let sequence = self.sequence.fetch_add(1, Ordering::Relaxed);
        let attachment = (self.shared.settings.scheme == Scheme::RmwZenoh)
            .then(|| token::attachment(sequence, Stamp::now(), &self.identity));
        let (key, (answers, answered)) = (self.key(), flume::bounded(1));
        let query = self.shared.session.get(&key).payload(request).attachment(attachment);
        let query =
            query.timeout(lifetime).congestion_control(CongestionControl::Block).express(true);
        let query = query.consolidation(ConsolidationMode::None).accept_replies(ReplyKeyExpr::Any);
        let query = query.callback(move |reply| {
            let _ = answers.try_send(match reply.result() {
                Ok(sample) => Answer::Reply(sample.payload().to_bytes().into_owned()),
                Err(error) => {
                    Answer::Failure(String::from_utf8_lossy(&error.payload().to_bytes()).into())
                }
            });
        });
        query.wait().or_fail(ErrorCode::World, format_args!("cannot ask {key}"))?;
        Ok(Pending(answered))
    }

    /// With the hash from the server's token, since that differs between releases.
    fn key(&self) -> String {
        let settings = &self.shared.settings;
        if settings.scheme == Scheme::Bridge {
            return settings.key(&self.name);
        }
        let graph = self.shared.graph.lock();
        let server = graph.reached(settings, &self.name, Side::Server);
        let (name, hash) = (token::dds_name(&self.type_name), server.map_or("*", |it| &it.hash));
        format!("{}/{}/{name}/{hash}", settings.domain_id, self.name.path())
    }
}

/// What the bridge tells of a node.
#[derive(serde::Deserialize)]
struct BridgedNode {
    service_servers: Vec<Named>,
    action_servers: Vec<Named>,
}

#[derive(serde::Deserialize)]
struct Named {
    name: String,
}

impl Node {
    /// The services and actions that a bridge announces, but cannot call: it writes a request's
    /// header as Cyclone DDS does, and Fast DDS drops that.
    pub fn fast_dds_servers(&self, timeout: Duration) -> Vec<Topic> {
        /// A participant's id begins with its vendor's.
        const EPROSIMA: &str = "/ros2/node/010f";
        let query = self.shared.session.get("@/*/ros2/node/**").target(QueryTarget::All);
        let replies = query.timeout(timeout).wait().into_iter().flatten();
        let samples = replies.filter_map(|reply| reply.into_result().ok());
        let nodes = (samples.filter(|sample| sample.key_expr().contains(EPROSIMA)))
            .filter_map(|it| serde_json::from_slice::<BridgedNode>(&it.payload().to_bytes()).ok());
        let servers = nodes.flat_map(|it| it.service_servers.into_iter().chain(it.action_servers));
        servers.filter_map(|server| server.name.parse().ok()).collect()
    }
}
