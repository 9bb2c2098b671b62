//! The bounded queue in front of the one worker. Every job gets exactly one answer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use evaps_core::error::{Error, ErrorCode, Result};
use evaps_core::example::TaskOptions;
use evaps_core::synthesis::Stop;
use evaps_robot::sensing::SkillName;
use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use super::config::{Defaults, Limits};
use super::fleet::Guest;
use super::{Answer, Config, Counter, Stats, TICK};

pub(super) enum Work {
    /// A checked task. It waits as JSON, whose size is known and far smaller.
    Task(Vec<u8>),
    /// Another daemon's task.
    Guest(Vec<u8>, Guest),
    Skill(SkillName),
}

type Done = Box<dyn FnOnce(Result<Answer>) + Send>;

pub(super) struct Job {
    pub work: Work,
    pub id: Option<Value>,
    /// With the config's defaults filled in.
    pub options: TaskOptions,
    pub deadline: Instant,
    pub cancelled: Arc<AtomicBool>,
    ticket: Ticket,
    done: Done,
}

/// A place in the queue, held from a request's arrival to its answer.
pub(super) struct Ticket {
    load: Arc<Mutex<Load>>,
    bytes: usize,
    arrived: Instant,
}

#[derive(Default)]
struct Load {
    jobs: u64,
    bytes: usize,
}

pub struct Jobs {
    state: Mutex<State>,
    arrival: Condvar,
    load: Arc<Mutex<Load>>,
    counters: Counters,
}

struct State {
    waiting: VecDeque<Job>,
    running: Option<(Option<Value>, Arc<AtomicBool>)>,
    defaults: Defaults,
    limits: Limits,
    is_closed: bool,
}

struct Counters {
    solved: Counter,
    unsolved: Counter,
    cancelled: Counter,
    refused: Counter,
    busy: Counter,
    failed: Counter,
}

impl Jobs {
    pub(super) fn new(config: &Config, stats: &Stats) -> Self {
        let counters = Counters {
            solved: stats.counter("jobs_solved", "Jobs that ended with a verified program"),
            unsolved: stats.counter("jobs_unsolved", "Jobs that ended without one"),
            cancelled: stats.counter("jobs_cancelled", "Jobs that were cancelled"),
            refused: stats.counter("jobs_refused", "Tasks that were faulty or past a limit"),
            busy: stats.counter("jobs_busy", "Tasks that found no room or time in the queue"),
            failed: stats.counter("jobs_failed", "Jobs that the world or the daemon failed"),
        };
        let state = State {
            waiting: VecDeque::new(),
            running: None,
            defaults: config.synthesis,
            limits: config.limits,
            is_closed: false,
        };
        Self { state: Mutex::new(state), arrival: Condvar::new(), load: Arc::default(), counters }
    }

    pub(super) fn configure(&self, config: &Config) {
        let mut state = self.state.lock();
        (state.defaults, state.limits) = (config.synthesis, config.limits);
    }

    /// Queues a synthesis from a skill's stored examples. `done` is called exactly once.
    pub fn submit_skill(
        &self,
        skill: SkillName,
        id: Option<Value>,
        options: TaskOptions,
        done: impl FnOnce(Result<Answer>) + Send + 'static,
    ) {
        match self.reserve(0) {
            Ok(ticket) => self.submit(ticket, Work::Skill(skill), id, options, Box::new(done)),
            Err(error) => done(Err(self.refusal(error))),
        }
    }

    /// Makes room for a task of this size.
    pub(super) fn reserve(&self, bytes: usize) -> Result<Ticket> {
        let limits = self.state.lock().limits;
        limits.check_message(bytes)?;
        let mut load = self.load.lock();
        if load.jobs > limits.queued_jobs {
            return Err(Error::busy(format!(
                "the queue is at its limit of {} jobs; try again later, or raise `limits.queued_jobs`",
                limits.queued_jobs
            )));
        }
        if load.bytes + bytes > 2 * limits.message_bytes() {
            return Err(Error::busy(format!(
                "the queue is at its limit of {} MiB, twice `limits.message_mib`; try again later",
                2 * limits.message_mib
            )));
        }
        (load.jobs, load.bytes) = (load.jobs + 1, load.bytes + bytes);
        Ok(Ticket { load: self.load.clone(), bytes, arrived: Instant::now() })
    }

    pub(super) fn submit(
        &self,
        ticket: Ticket,
        work: Work,
        id: Option<Value>,
        options: TaskOptions,
        done: Done,
    ) {
        let mut state = self.state.lock();
        let accepted =
            if state.is_closed { Err(stopping()) } else { state.limits.check_options(&options) };
        if let Err(error) = accepted {
            drop((state, ticket));
            return done(Err(self.refusal(error)));
        }
        let allowed = options.deadline_ms.unwrap_or(state.defaults.deadline_ms);
        let deadline = ticket.arrived + Duration::from_millis(allowed);
        let (options, cancelled) = (options.or(state.defaults.options()), Arc::default());
        state.waiting.push_back(Job { work, id, options, deadline, cancelled, ticket, done });
        self.arrival.notify_one();
    }

    /// Counts a task that did not become a job.
    pub(super) fn refusal(&self, error: Error) -> Error {
        let counter = match error.code {
            ErrorCode::Busy => &self.counters.busy,
            ErrorCode::BadInput | ErrorCode::TooLarge | ErrorCode::NotFound => {
                &self.counters.refused
            }
            ErrorCode::World | ErrorCode::Internal => &self.counters.failed,
        };
        // A client that repeats its mistake must not fill the log.
        if (counter.inc() + 1).is_power_of_two() {
            let said: String = error.message.chars().take(300).collect();
            tracing::warn!(code = ?error.code, count = counter.get(), "a task failed: {said:?}");
        }
        error
    }

    /// The next job, or none within a [`TICK`].
    pub(super) fn next(&self) -> Option<Job> {
        let mut state = self.state.lock();
        if state.waiting.is_empty() && !state.is_closed {
            self.arrival.wait_for(&mut state, TICK);
        }
        let job = state.waiting.pop_front()?;
        state.running = Some((job.id.clone(), job.cancelled.clone()));
        Some(job)
    }

    /// Answers the job that [`Self::next`] gave.
    pub(super) fn finish(&self, job: Job, outcome: Result<Answer>) {
        self.state.lock().running = None;
        self.answer(job, outcome);
    }

    fn answer(&self, job: Job, outcome: Result<Answer>) {
        let outcome = outcome.map_err(|error| self.refusal(error)).inspect(|answer| {
            match answer.result.stop {
                Stop::Solved => self.counters.solved.inc(),
                Stop::Cancelled => self.counters.cancelled.inc(),
                _ => self.counters.unsolved.inc(),
            };
        });
        // The place is free by the time that the client sends its next task.
        drop(job.ticket);
        (job.done)(outcome);
    }

    /// Cancels the jobs with this `id`, or all. Returns how many there were.
    pub fn cancel(&self, id: Option<&Value>) -> usize {
        let is_meant = |other: &Option<Value>| id.is_none() || other.as_ref() == id;
        let mut state = self.state.lock();
        let waiting = state.take_waiting(|job| is_meant(&job.id));
        let running = state.running.take_if(|(id, _)| is_meant(id));
        drop(state);
        let count = waiting.len() + running.iter().count();
        if let Some((_, cancelled)) = running {
            cancelled.store(true, Ordering::Relaxed);
        }
        for job in waiting {
            let answer = Answer::cancelled(job.id.clone());
            self.answer(job, Ok(answer));
        }
        count
    }

    /// Answers the jobs whose time has run out behind another.
    pub(super) fn expire(&self) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let is_blocked = state.running.is_some();
        let late = state.take_waiting(|job| is_blocked && job.deadline <= now);
        drop(state);
        for job in late {
            let error = "`deadline_ms` passed while other jobs ran; try again later, or allow more";
            self.answer(job, Err(Error::busy(error)));
        }
    }

    /// Refuses all that waits or is yet to come, and cancels what runs.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let waiting = state.take_waiting(|_| true);
        drop(state);
        self.cancel(None);
        self.arrival.notify_all();
        waiting.into_iter().for_each(|job| self.answer(job, Err(stopping())));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn solved(&self) -> u64 {
        self.counters.solved.get()
    }

    /// How many jobs run, and how many wait.
    pub(super) fn depth(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.running.iter().count(), state.waiting.len())
    }
}

impl State {
    fn take_waiting(&mut self, is_taken: impl Fn(&Job) -> bool) -> VecDeque<Job> {
        let taken;
        (taken, self.waiting) = std::mem::take(&mut self.waiting).into_iter().partition(is_taken);
        taken
    }
}

impl Job {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn arrived(&self) -> Instant {
        self.ticket.arrived
    }

    pub fn skill(&self) -> Option<&SkillName> {
        match &self.work {
            Work::Skill(skill) => Some(skill),
            Work::Task(_) | Work::Guest(..) => None,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut load = self.load.lock();
        (load.jobs, load.bytes) = (load.jobs - 1, load.bytes - self.bytes);
    }
}

fn stopping() -> Error {
    Error::busy("the daemon is stopping; try again when it is back")
}
