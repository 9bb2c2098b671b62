//! The daemon: one [`Service`], its fronts, jobs on one worker, and a store.
//!
//! This crate must not know of the command line, and nothing below it knows of its store.

mod admission;
mod answer;
mod conditions;
mod config;
mod driving;
mod fleet;
mod health;
mod http;
mod jobs;
mod learning;
mod library;
mod metrics;
mod parts;
mod process;
mod query_server;
pub mod service;
mod stats;
pub mod store;
pub mod teaching;
mod web;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

pub use admission::{admit, check_bulk};
pub use answer::{Answer, needed_file};
use conditions::Conditions;
pub use config::{Config, Defaults, Fleet, Limits, Metrics};
use driving::Driving;
use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::senses::Encode;
use evaps_neural::runtime::Runtime;
use evaps_robot::bus::Session;
use evaps_vision::encoder::Encoder;
use evaps_vision::privacy::Gate;
pub use health::{Health, Pulse, TICK};
pub use jobs::Jobs;
use learning::Attempts;
use library::{Library, Recent};
use parts::Parts;
pub use process::serve;
use query_server::QueryServer;
use service::Service;
pub use stats::{Counter, GateMeter, Stats};
use store::Store;
use teaching::Teaching;
pub use web::invitation;
use worker::Worker;
use zenoh::Wait;

/// What the daemon's parts work with. A reload makes a new one.
#[derive(Clone)]
pub struct Context {
    pub session: Session,
    pub config: Arc<Config>,
    pub domain: Arc<Domain>,
    pub store: Arc<Store>,
    pub jobs: Arc<Jobs>,
    pub stats: Arc<Stats>,
    pub health: Arc<Health>,
    driving: Arc<Driving>,
    recent: Arc<Recent>,
    attempts: Arc<Attempts>,
    runtime: Runtime,
    encoder: Arc<dyn Encode>,
    bundle: Option<String>,
    is_masking: bool,
}

impl Context {
    /// A gate for one more thread.
    pub fn gate(&self) -> Result<Gate> {
        Gate::open(&self.runtime, &self.config.privacy)
    }

    fn library(&self) -> Library {
        let Self { store, domain, config, encoder, recent, .. } = self.clone();
        Library { store, domain, setup: config.sensing.clone(), encoder, recent }
    }
}

/// A running daemon. Dropping it answers the open jobs and stops it.
pub struct Daemon {
    service: Arc<Service>,
    worker: Option<JoinHandle<()>>,
    query_server: Option<QueryServer>,
    page: Option<http::Server>,
    _conditions: Conditions,
    _metrics: Option<http::Server>,
    /// Last, so that the others can take their leave over it.
    _closer: Closer,
}

struct Closer(Session);

impl Daemon {
    /// In client mode, this returns once the router has answered.
    pub fn start(config: Config) -> Result<Self> {
        Self::start_watched(config, Arc::default(), |_| {})
    }

    /// `loaded` is called once all but the session works.
    fn start_watched(
        config: Config,
        health: Arc<Health>,
        loaded: impl FnOnce(&Config),
    ) -> Result<Self> {
        let Parts { config, domain, runtime, bundle, tools } = Parts::load(config)?;
        let store = Arc::new(Store::open(&config.state_dir, config.limits.store_bytes(), &domain)?);
        let stats = Arc::<Stats>::default();
        let metrics = config.metrics.listen.map(|at| metrics::serve(at, stats.clone()));
        let metrics = metrics.transpose()?;
        loaded(&config);
        let closer = Closer(config.zenoh.open()?);
        let context = Context {
            encoder: Encoder::on_demand(&runtime),
            session: closer.0.clone(),
            jobs: Arc::new(Jobs::new(&config, &stats)),
            is_masking: tools.gate.is_masking(),
            config,
            domain,
            store,
            stats,
            health,
            driving: Arc::default(),
            recent: Arc::default(),
            attempts: Arc::default(),
            runtime,
            bundle,
        };
        let service = Service::start(context)?;
        let worker = Worker::new(service.clone(), tools);
        let worker = Some(spawn("evaps-worker", move || worker.run())?);
        let _conditions = Conditions::start(service.clone())?;
        let mut daemon = Self {
            service,
            worker,
            query_server: None,
            page: None,
            _conditions,
            _metrics: metrics,
            _closer: closer,
        };
        daemon.reload_counters();
        daemon.service.keep_house();
        daemon.query_server = Some(QueryServer::open(&daemon.service)?);
        daemon.page = web::start(daemon.service(), &daemon.context().session)?;
        Ok(daemon)
    }

    pub fn service(&self) -> Arc<Service> {
        self.service.clone()
    }

    pub fn context(&self) -> Context {
        self.service.context()
    }

    /// Reads the config, the domain and the networks again. If any is faulty, nothing changes.
    pub fn reload(&self, path: &Path) -> Result<()> {
        let outcome = Config::load(path).and_then(|config| self.replace(config));
        let (done, failed) = self.reload_counters();
        *self.service.notice.lock() = match &outcome {
            Ok(fixed) if fixed.is_empty() => None,
            Ok(fixed) => Some(format!("a change of `{}` needs a restart", fixed.join("`, `"))),
            Err(error) => Some(format!("the reload failed, and the old settings stay: {error}")),
        };
        match &*self.service.notice.lock() {
            Some(notice) => tracing::warn!("{notice}"),
            None => tracing::info!("reloaded {}", path.display()),
        }
        if outcome.is_ok() { done } else { failed }.inc();
        outcome.map(drop)
    }

    fn reload_counters(&self) -> (Counter, Counter) {
        let stats = self.context().stats;
        (
            stats.counter("reloads", "Reloads that took effect"),
            stats.counter("reloads_failed", "Reloads that were refused"),
        )
    }

    /// Returns the keys whose change has to wait for a restart.
    fn replace(&self, mut config: Config) -> Result<Vec<&'static str>> {
        let old = self.context();
        let fixed = config.keep_fixed(&old.config);
        let Parts { config, domain, runtime, bundle, tools } = Parts::load(config)?;
        let is_masking = tools.gate.is_masking();
        let (encoder, recent) = (Encoder::on_demand(&runtime), Arc::default());
        let new =
            Context { config, domain, runtime, encoder, recent, bundle, is_masking, ..old.clone() };
        // A new bundle alone must not cost a demonstration that is under way.
        let is_same = new.config == old.config
            && new.domain.source == old.domain.source
            && new.is_masking == old.is_masking;
        if !is_same {
            let teaching = Teaching::start(&new)?;
            let retired = std::mem::replace(&mut *self.service.teaching.write(), teaching);
            drop(retired);
        }
        new.jobs.configure(&new.config);
        new.store.configure(new.config.limits.store_bytes(), &new.domain);
        *self.service.reloaded.lock() = Some((new.clone(), tools));
        *self.service.context.write() = new;
        if !is_same {
            // The robot must not go on under limits that no longer hold.
            old.driving.halt();
        }
        Ok(fixed)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.context().driving.close();
        self.context().jobs.close();
        (self.page, self.query_server) = (None, None);
        if let Some(worker) = self.worker.take() {
            let _ = worker.join();
        }
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        if let Err(error) = self.0.close().wait() {
            tracing::debug!("cannot close the session: {error}");
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    // Programs and JSON nest, and unoptimized frames are large.
    let thread = std::thread::Builder::new().name(name.to_owned()).stack_size(8 << 20);
    thread.spawn(work).or_fail(ErrorCode::Internal, "cannot start a thread")
}

/// A panic costs one piece of work, not its thread.
fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::internal("evaps failed on this task; its log has the cause"))
    })
}
