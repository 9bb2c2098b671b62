//! The config's `publish_conditions`: a skill's conditions as topics, for a tree that Nav2 ticks.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use evaps_core::error::Result;
use evaps_robot::executor::{self, Options, Remote};
use flume::RecvTimeoutError::Timeout;

use crate::driving::with_platform;
use crate::service::Service;
use crate::{Config, contained, spawn};

/// How soon another approval or config takes effect, and a failure is followed by another try.
const REVIEW: Duration = Duration::from_millis(500);

/// Keeps the conditions of the approved version published, until it is dropped.
pub(crate) struct Conditions {
    open: Option<flume::Sender<Infallible>>,
    thread: Option<JoinHandle<()>>,
}

impl Conditions {
    pub fn start(service: Arc<Service>) -> Result<Self> {
        let (open, closed) = flume::bounded(0);
        let thread = spawn("evaps-conditions", move || {
            let mut complaint = None;
            while closed.recv_timeout(REVIEW) == Err(Timeout) {
                let failure = contained(|| publish(&service, &closed)).err();
                if let Some(error) = failure.as_ref().filter(|_| failure != complaint) {
                    tracing::warn!("publish_conditions: {error}");
                }
                complaint = failure;
            }
        })?;
        Ok(Self { open: Some(open), thread: Some(thread) })
    }
}

impl Drop for Conditions {
    fn drop(&mut self) {
        self.open = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Returns when it fails, when it is `closed`, or when something else is wanted.
fn publish(service: &Service, closed: &flume::Receiver<Infallible>) -> Result<()> {
    let Some((config, text)) = wanted(service)? else { return Ok(()) };
    let (context, skill, remote) =
        (service.context(), service.parse_skill(&text)?, Remote::default());
    let is_wanted = || {
        wanted(service)
            .is_ok_and(|now| now.is_some_and(|now| Arc::ptr_eq(&now.0, &config) && now.1 == text))
    };
    std::thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let mut gate = executor::needs_camera(&skill).then(|| context.gate()).transpose()?;
            let encoder = Some(context.encoder.clone());
            let options = Options { gate: gate.as_mut(), encoder, ..Options::default() };
            with_platform(&context, |it| executor::publish_conditions(it, &skill, options, &remote))
        });
        while closed.recv_timeout(REVIEW) == Err(Timeout) && !publisher.is_finished() && is_wanted()
        {
        }
        remote.stop();
        publisher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The config, and the text of the skill that it names.
fn wanted(service: &Service) -> Result<Option<(Arc<Config>, String)>> {
    let context = service.context();
    let Some(name) = &context.config.publish_conditions else { return Ok(None) };
    Ok(Some((context.config.clone(), context.store.approved(name)?.text)))
}
