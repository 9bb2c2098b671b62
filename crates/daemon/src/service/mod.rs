//! The daemon's commands, free of any transport.
//!
//! The zenoh keys, the ROS 2 topics, the page and the command line are fronts on this one service.
//! A method blocks until it is done, unless it says otherwise.

mod moving;
mod programs;
mod status;
mod teach;
mod types;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use evaps_core::error::{Error, Result};
use evaps_robot::sensing::SkillName;
use parking_lot::{Mutex, RwLock};
pub use types::*;

use crate::parts::Tools;
use crate::store::Removed;
pub use crate::store::{SkillSummary, Version};
use crate::teaching::Teaching;
use crate::{Answer, Config, Context};

/// It outlasts reloads.
pub struct Service {
    pub(crate) context: RwLock<Context>,
    pub(crate) teaching: RwLock<Teaching>,
    /// What a reload left for the worker to take up.
    pub(crate) reloaded: Mutex<Option<(Context, Tools)>>,
    /// What the latest reload could not do.
    pub(crate) notice: Mutex<Option<String>>,
    /// The latest program, if the store could not take it.
    pub(crate) unstored: Mutex<Option<Answer>>,
    /// The removals that can be undone, the newest last.
    removed: Mutex<VecDeque<(SkillName, u64, Removed)>>,
    started: Instant,
}

impl Service {
    pub(crate) fn start(context: Context) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            teaching: RwLock::new(Teaching::start(&context)?),
            context: RwLock::new(context),
            reloaded: Mutex::default(),
            notice: Mutex::default(),
            unstored: Mutex::default(),
            removed: Mutex::default(),
            started: Instant::now(),
        }))
    }

    pub fn config(&self) -> Arc<Config> {
        self.context.read().config.clone()
    }

    pub(crate) fn context(&self) -> Context {
        self.context.read().clone()
    }
}

/// Waits for the outcome that `begin` has sent to its argument.
fn wait<T: Send + 'static>(begin: impl FnOnce(Box<dyn FnOnce(Result<T>) + Send>)) -> Result<T> {
    let (sender, outcome) = flume::bounded(1);
    begin(Box::new(move |done| drop(sender.send(done))));
    outcome.recv().unwrap_or_else(|_| Err(Error::busy("the daemon is stopping or reloading")))
}
