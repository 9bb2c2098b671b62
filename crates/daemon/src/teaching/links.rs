//! Noticing a broken link, since zenoh drops what is sent meanwhile and tells no one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_robot::bus::Session;
use parking_lot::Mutex;
use serde_json::Value;
use zenoh::Wait;
use zenoh::pubsub::Subscriber;
use zenoh::sample::{Locality, Sample};

/// How many sessions that have left are remembered.
const DEPARTURES: usize = 256;

/// Clients come and go, so one that leaves is no fault unless it returns. A router or an endpoint
/// of `zenoh.connect` carries others' messages, so its leaving is.
#[derive(Default)]
struct Links {
    /// The ports of `zenoh.connect`. A link names its address, where the config may name a host.
    ports: Vec<String>,
    /// What to call each session whose leaving is a fault, by its id.
    carriers: BTreeMap<String, String>,
    departed: VecDeque<String>,
}

/// Calls `broken` with the name of each link that breaks, until the subscriber is dropped.
pub(super) fn watch(
    session: &Session,
    connect: &[String],
    broken: impl Fn(String) + Send + Sync + 'static,
) -> Result<Subscriber<()>> {
    let prefix = format!("@/{}/session/transport/unicast/", session.zid());
    let ports = connect.iter().map(|endpoint| port(endpoint).to_owned()).collect();
    let (key, links) = (format!("{prefix}**"), Mutex::new(Links { ports, ..Links::default() }));
    let note = Arc::new(move |sample: &Sample| {
        let path = sample.key_expr().as_str().strip_prefix(&prefix).unwrap_or_default();
        let facts = serde_json::from_slice(&sample.payload().to_bytes()).ok();
        links.lock().note(path, facts.as_ref()).into_iter().for_each(&broken);
    });
    let on_event = note.clone();
    let subscriber = session.declare_subscriber(&key).allowed_origin(Locality::SessionLocal);
    let subscriber = subscriber.callback(move |sample| on_event(&sample)).wait();
    let present = session.get(&key).allowed_destination(Locality::SessionLocal);
    let present = present.callback(move |reply| reply.result().into_iter().for_each(&*note)).wait();
    present.and(subscriber).or_fail(ErrorCode::Internal, "cannot watch the links")
}

impl Links {
    /// `path` is a session's id, or one of its links under that. It has no `facts` once it is gone.
    fn note(&mut self, path: &str, facts: Option<&Value>) -> Option<String> {
        match (path.split_once('/'), facts) {
            (Some((id, _)), Some(link)) => {
                let address = link["dst"].as_str()?;
                if self.ports.iter().any(|own| own == port(address)) {
                    self.carriers.insert(id.to_owned(), address.to_owned());
                }
                None
            }
            (Some(_), None) => None,
            (None, Some(session)) => {
                if session["whatami"] == "router" {
                    self.carriers.entry(path.to_owned()).or_insert_with(|| "the router".to_owned());
                }
                self.departed.remove(self.departed.iter().position(|id| id == path)?)?;
                Some(format!("the session {path}"))
            }
            (None, None) => {
                self.departed.truncate(DEPARTURES - 1);
                self.departed.push_front(path.to_owned());
                self.carriers.remove(path)
            }
        }
    }
}

fn port(endpoint: &str) -> &str {
    let address = endpoint.split(['?', '#']).next().unwrap_or_default();
    address.trim().rsplit(':').next().unwrap_or_default()
}
