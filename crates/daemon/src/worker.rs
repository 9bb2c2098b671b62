//! The one thread that synthesizes, so that two jobs never meet in a world.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::example::{Engine, Task};
use evaps_core::synthesis::{Pipeline, Settings, Stop};
use evaps_core::world::World;
use evaps_robot::bus::{Key, RemoteWorld, json_bytes};
use evaps_robot::learning::{self, Material};
use evaps_vision::document::{ExampleDocument, PictureReader, TaskDocument, ToDocument};
use evaps_vision::privacy::Gate;
use zenoh::Wait;
use zenoh::bytes::Encoding;
use zenoh::qos::{CongestionControl, Priority};

use super::jobs::{Job, Work};
use super::library::{Examples, without_pictures};
use super::parts::Tools;
use super::store::Version;
use super::{Answer, Context, Counter, GateMeter, Pulse, contained, fleet};
use crate::service::Service;

/// Pictures only help repair, so a job reads this much of them at most, in half of its time.
const STORED_PICTURE_BYTES: usize = 32 << 20;
const DECODED_PICTURE_BYTES: usize = 128 << 20;
/// How long past the deadline a world may take over its last reply.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    service: Arc<Service>,
    /// What `tools` were loaded for. A reload replaces both between two jobs.
    context: Context,
    tools: Tools,
    pulse: Pulse,
    meter: GateMeter,
    counters: Counters,
}

struct Counters {
    milliseconds: Counter,
    offloaded: Counter,
    fallbacks: Counter,
    not_stored: Counter,
    pictures_skipped: Counter,
    world_resets: Counter,
    world_actions: Counter,
    world_pictures_lost: Counter,
}

impl Worker {
    pub fn new(service: Arc<Service>, tools: Tools) -> Self {
        let context = service.context();
        let counter = |name, help| context.stats.counter(name, help);
        let counters = Counters {
            milliseconds: counter("job_milliseconds", "Time spent on jobs"),
            offloaded: counter("jobs_offloaded", "Jobs that another daemon answered"),
            fallbacks: counter("offload_fallbacks", "Jobs done here as the other daemon failed"),
            not_stored: counter("programs_not_stored", "Programs that the store could not take"),
            pictures_skipped: counter("pictures_skipped", "Pictures that a job had no room for"),
            world_resets: counter("world_resets", "Resets asked of a world"),
            world_actions: counter("world_actions", "Steps asked of a world"),
            world_pictures_lost: counter("world_pictures_lost", "Late or faulty, from a world"),
        };
        let (pulse, meter) = (context.health.pulse("worker"), context.stats.gate_meter());
        Self { service, context, tools, pulse, meter, counters }
    }

    pub fn run(mut self) {
        let jobs = self.context.jobs.clone();
        loop {
            self.pulse.beat();
            let job = jobs.next();
            if let Some((context, tools)) = self.service.reloaded.lock().take() {
                (self.meter, self.tools) = (context.stats.gate_meter(), tools);
                self.context = context;
            }
            match job {
                Some(job) => self.serve(job),
                None if jobs.is_closed() => return,
                None => {}
            }
        }
    }

    fn serve(&mut self, job: Job) {
        let began = Instant::now();
        let outcome = match contained(|| self.work(&job)) {
            Err(_) if job.is_cancelled() => Ok(Answer::cancelled(job.id.clone())),
            outcome => outcome,
        };
        self.meter.update(self.tools.gate.counters());
        let milliseconds = began.elapsed().as_millis() as u64;
        self.counters.milliseconds.inc_by(milliseconds);
        if let Ok(Answer { result, .. }) = &outcome {
            tracing::info!(
                job = job.id.as_ref().map(|id| format!("{:.200}", id.to_string())),
                skill = job.skill().map(|skill| skill.as_str()),
                stop = ?result.stop,
                world_actions = result.world_actions,
                milliseconds,
                "a job has ended"
            );
        }
        let news = outcome.as_ref().ok().filter(|answer| is_news(&job, answer)).cloned();
        self.context.jobs.finish(job, outcome);
        if let Some(answer) = news {
            self.publish(&answer);
        }
    }

    fn work(&mut self, job: &Job) -> Result<Answer> {
        let (domain, world) = match &job.work {
            Work::Guest(_, guest) => (guest.domain.clone(), guest.world.clone()),
            _ => (self.context.domain.clone(), self.context.config.world.clone()),
        };
        let Examples { ids, steps, recordings, warnings } = self.stored(job)?;
        let document = match &job.work {
            Work::Task(json) | Work::Guest(json, _) => TaskDocument::parse(json)?,
            Work::Skill(_) => TaskDocument::new(steps),
        };
        let task = self.resolve(job, &document, &domain)?;
        let mut examples = document.examples;
        // Recordings stay on the robot: they are large, and learning from them is quick.
        let offloaded = recordings.is_empty().then(|| self.offload(job, &task)).flatten();
        let (mut answer, learned) = match offloaded {
            Some(answer) => (answer, None),
            None => {
                let setup = self.context.config.sensing.clone();
                let material = Material {
                    domain,
                    setup,
                    examples: &task.examples,
                    recordings: &recordings,
                    encoder: Some(self.context.encoder.clone()),
                };
                let (found, bundle) =
                    self.synthesize(job, &material, world.filter(|_| task.has_outcomes()))?;
                for derived in found.examples.into_iter().skip(examples.len()) {
                    examples.push(without_pictures(derived).document(&material.domain)?);
                }
                (Answer::new(found.document, bundle), found.learned)
            }
        };
        (answer.result.id, answer.skill) = (job.id.clone(), job.skill().cloned());
        answer.result.warnings.extend(warnings);
        if job.is_cancelled() {
            answer.result.stop = Stop::Cancelled;
        }
        if is_news(job, &answer) {
            let version = Version::of(&answer.result).filter(|_| answer.skill.is_some());
            let (set_aside, show_next) =
                learned.map(|it| (it.set_aside, it.show_next)).unwrap_or_default();
            let version =
                version.map(|version| Version { examples: ids, set_aside, show_next, ..version });
            self.keep(&mut answer, examples, version);
        }
        Ok(answer)
    }

    /// The examples of the job's skill, if it has one.
    fn stored(&self, job: &Job) -> Result<Examples> {
        let Some(skill) = job.skill() else { return Ok(Examples::default()) };
        let mut stored = self.context.library().examples(skill, STORED_PICTURE_BYTES)?;
        if stored.ids.is_empty() {
            let error = format!("the skill {skill} has no examples; teach it some first");
            return Err(Error::not_found(error));
        }
        // No network reads them, so the detector is spared.
        let steps = stored.steps.iter_mut().flat_map(|example| &mut example.steps).flatten();
        steps.for_each(|step| step.camera = None);
        Ok(stored)
    }

    fn resolve(&mut self, job: &Job, document: &TaskDocument, domain: &Domain) -> Result<Task> {
        let halfway = job.arrived() + (job.deadline - job.arrived()) / 2;
        let goes_on = |decoded_bytes| {
            self.pulse.beat();
            let goes_on = decoded_bytes < DECODED_PICTURE_BYTES
                && Instant::now() < halfway
                && !job.is_cancelled();
            self.counters.pictures_skipped.inc_by((!goes_on).into());
            goes_on
        };
        let mut pictures = PictureReader::for_message(&mut self.tools.gate).only_while(&goes_on);
        document.resolve(domain, &mut pictures)
    }

    fn offload(&self, job: &Job, task: &Task) -> Option<Answer> {
        // A guest's job is not passed on, so two daemons that name each other cannot loop.
        let assistant = self.context.config.fleet.offload_to.as_ref();
        let assistant = assistant.filter(|_| !matches!(job.work, Work::Guest(..)))?;
        let needs_networks = uses_networks(&self.tools.pipeline, job);
        match fleet::offload(&self.context, assistant, job, task, needs_networks, &self.pulse) {
            Ok(answer) => {
                self.counters.offloaded.inc();
                Some(answer)
            }
            Err(error) => {
                self.counters.fallbacks.inc();
                tracing::warn!(
                    "{assistant} did not help, so the job runs here: {:?}",
                    error.message
                );
                None
            }
        }
    }

    /// Also names the bundle, if one took part.
    fn synthesize(
        &mut self,
        job: &Job,
        material: &Material<'_>,
        world: Option<Key>,
    ) -> Result<(learning::Answer, Option<String>)> {
        let domain = &material.domain;
        let mut world = world.map(|key| self.reach(job, &key, domain)).transpose()?;
        let mut foreign;
        let pipeline = if domain.source == self.context.domain.source {
            &mut self.tools.pipeline
        } else {
            foreign = Pipeline::new(domain.clone(), None);
            &mut foreign
        };
        let bundle = self.context.bundle.clone().filter(|_| uses_networks(pipeline, job));
        let expired = || {
            self.pulse.beat();
            job.is_cancelled() || Instant::now() >= job.deadline
        };
        // The world borrows the one gate for the job.
        if let Some(world) = &mut world {
            std::mem::swap(world.gate(), &mut self.tools.gate);
        }
        let synthesis = contained(|| {
            let world = world.as_mut().map(|world| world as &mut dyn World);
            learning::synthesize(pipeline, material, &Settings::from(job.options), world, &expired)
        });
        if let Some(world) = &mut world {
            std::mem::swap(world.gate(), &mut self.tools.gate);
            let done = world.counters();
            self.counters.world_resets.inc_by(done.resets);
            self.counters.world_actions.inc_by(done.steps);
            let lost = done.pictures_missing + done.pictures_undecodable;
            self.counters.world_pictures_lost.inc_by(lost);
        }
        Ok((synthesis?, bundle))
    }

    /// Made anew for each job, since the world may have been restarted or replaced.
    fn reach(&self, job: &Job, key: &Key, domain: &Arc<Domain>) -> Result<RemoteWorld> {
        let Context { session, config, .. } = &self.context;
        let mut world =
            RemoteWorld::new(session, &key.to_string(), domain.clone(), Gate::dropping())?
                .with_timeout(config.world_timeout());
        if !matches!(job.work, Work::Guest(..)) {
            world = world.with_viewer(self.service.teaching.read().viewer());
        }
        let (pulse, cancelled, end) =
            (self.pulse.clone(), job.cancelled.clone(), job.deadline + GRACE);
        world.give_up_when(move || {
            pulse.beat();
            cancelled.load(Ordering::Relaxed) || Instant::now() >= end
        });
        Ok(world)
    }

    /// A full disk costs the record, not the answer.
    fn keep(&self, answer: &mut Answer, examples: Vec<ExampleDocument>, version: Option<Version>) {
        self.pulse.beat();
        let stored = self.context.store.add_result(answer, examples, version);
        answer.not_stored = stored.err().map(|error| {
            self.counters.not_stored.inc();
            tracing::warn!("a program is not stored: {error}");
            error.message
        });
        *self.service.unstored.lock() = answer.not_stored.is_some().then(|| answer.clone());
    }

    fn publish(&self, answer: &Answer) {
        let key = self.context.config.robot.key("program");
        let put = self.context.session.put(&key, json_bytes(answer));
        // Ahead of pictures, and never dropped for them.
        let put = put.priority(Priority::DataHigh).congestion_control(CongestionControl::Block);
        if let Err(error) = put.encoding(Encoding::APPLICATION_JSON).wait() {
            tracing::warn!("cannot publish on {key}: {error}");
        }
        self.service.teaching.read().announce(answer);
    }
}

/// Whether this robot's `program` key should tell of it.
fn is_news(job: &Job, answer: &Answer) -> bool {
    !matches!(job.work, Work::Guest(..)) && answer.result.stop != Stop::Cancelled
}

fn uses_networks(pipeline: &Pipeline, job: &Job) -> bool {
    pipeline.has_networks() && matches!(job.options.engine, Some(Engine::Full | Engine::Evaps))
}
