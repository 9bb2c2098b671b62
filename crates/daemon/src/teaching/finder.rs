//! Finding the robot's topics while the daemon runs, since the robot may start after it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::skill::Setup;
use evaps_robot::bus::Session;
use evaps_robot::bus::ros::{Node, Scheme};
use evaps_robot::sensing::{Discovery, Offer, discover};
use parking_lot::Mutex;
use zenoh::Wait;
use zenoh::pubsub::Subscriber;

/// Plain keys announce nothing, so all of them are listened to for this long,
const LISTENING: Duration = Duration::from_millis(1500);
/// and this often for as long as no sensor is heard.
const LISTENING_PERIOD: Duration = Duration::from_secs(5);
const MAX_KEYS: usize = 1000;

pub(super) struct Finder {
    session: Session,
    domain: Arc<Domain>,
    chosen: Setup,
    /// What each plain key's first message was.
    overheard: Arc<Mutex<BTreeMap<String, Option<Offer>>>>,
    listener: Option<Subscriber<()>>,
    /// When it last began to listen, and whether a sensor had been heard by then.
    listened: Option<(Instant, bool)>,
}

/// The topics to read.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Found {
    /// Those that were named or seen.
    pub known: Setup,
    /// Those, and the usual names for the rest.
    pub all: Setup,
    /// The choices that were made, or could not be.
    pub notes: Vec<String>,
}

impl Finder {
    pub fn new(session: &Session, domain: Arc<Domain>, chosen: Setup) -> Self {
        let (session, overheard) = (session.clone(), Arc::default());
        Self { session, domain, chosen, overheard, listener: None, listened: None }
    }

    /// Looks around. A topic that was `known` before stays, so that a restart of one of the robot's
    /// nodes does not make evaps turn to another sensor.
    pub fn look(&mut self, node: &Node, before: &Found, hears_a_sensor: bool) -> Found {
        let announced = node.graph(|graph| graph.offered(node.settings()));
        let mut offers: Vec<_> =
            announced.iter().map(|(topic, name)| Offer::new(topic, name)).collect();
        let is_plain = node.settings().scheme == Scheme::Bridge && offers.is_empty();
        if self.domain.auto && is_plain {
            self.overhear(node, hears_a_sensor);
        } else {
            self.listener = None;
        }
        offers.extend(self.overheard.lock().values().flatten().cloned());
        let Discovery { setup, notes } = discover(&offers, &self.domain, &self.chosen)
            .unwrap_or_else(|error| Discovery {
                setup: self.chosen.clone(),
                notes: vec![error.message],
            });
        let known = setup.or(&before.known);
        let mut usual = match (self.domain.auto, &self.domain.robot.drive) {
            (true, _) => Setup::usual(),
            (false, Some(_)) => Setup { odometry: Setup::usual().odometry, ..Setup::default() },
            (false, None) => Setup::default(),
        };
        // A laser that is never heard would blind a cloud or rangers that are.
        usual.laser.take_if(|_| known.has_laser());
        Found { all: known.or(&usual), known, notes }
    }

    fn overhear(&mut self, node: &Node, hears_a_sensor: bool) {
        let since = self.listened.map_or(Duration::MAX, |(began, _)| began.elapsed());
        let is_due = match hears_a_sensor {
            true => self.listened.is_none_or(|(_, had_heard)| !had_heard),
            false => since > LISTENING_PERIOD,
        };
        if !is_due {
            self.listener.take_if(|_| since > LISTENING);
            return;
        }
        self.listened = Some((Instant::now(), hears_a_sensor));
        let namespace = node.settings().namespace.as_ref();
        let prefix = namespace.map(|it| format!("{}/", it.path())).unwrap_or_default();
        let (key, overheard) = (format!("{prefix}**"), self.overheard.clone());
        let listener = self.session.declare_subscriber(&key).callback(move |sample| {
            let topic = sample.key_expr().as_str().strip_prefix(&prefix).unwrap_or_default();
            let mut overheard = overheard.lock();
            if overheard.len() < MAX_KEYS && !overheard.contains_key(topic) {
                let offer = Offer::from_message(topic, &sample.payload().to_bytes());
                overheard.insert(topic.to_owned(), offer);
            }
        });
        self.listener = listener
            .wait()
            .inspect_err(|error| tracing::warn!("cannot listen on {key}: {error}"))
            .ok();
    }
}
