//! Who moves the robot: a person's stick, a skill or a call, one at a time.
//!
//! The executor does the moving, on a thread of its own for each of them.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use evaps_core::domain::{Action, Domain};
use evaps_core::error::{Error, Result};
use evaps_core::skill::Skill;
use evaps_robot::executor::{
    self, Ending, NearestLimit, Options, Phase, Platform, Remote, Report, Velocity,
};
use evaps_robot::sensing::{Recording, SkillName};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::service::{Correction, Kept, Run, RunState};
use crate::{Context, contained, spawn};

/// A client that has not spoken for this long no longer holds the stick.
const GRIP: Duration = Duration::from_secs(1);
/// The executor takes a moment to connect, so it stands by this long after the stick was in sight.
const STANDBY: Duration = Duration::from_secs(5);
/// How long stopping the robot may take, unless its link is down.
const STOPPING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Driving {
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    activity: Option<Activity>,
    driver: Option<Driver>,
    /// When someone last had the stick in sight.
    wanted: Option<Instant>,
    /// Why the stick or a call last failed, and when.
    fault: Option<(Instant, Error)>,
    run: Option<Run>,
    /// It waits to be kept or discarded.
    correction: Option<(SkillName, Recording)>,
    is_closed: bool,
}

struct Activity {
    kind: Kind,
    remote: Remote,
    thread: JoinHandle<()>,
    is_stopping: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Stick,
    /// Whoever takes over with the stick decides whether that correction is kept.
    Run {
        is_steered: bool,
    },
    Call,
}

struct Driver {
    client: String,
    heard: Instant,
    /// After a stop, a stick that is still held moves nothing.
    is_overruled: bool,
}

impl Driving {
    pub fn steer(
        self: &Arc<Self>,
        context: &Context,
        client: &str,
        velocity: Velocity,
    ) -> Result<()> {
        let mut state = self.lock_to_move(context)?;
        let is_moving = velocity != Velocity::REST;
        let is_overruled = match state.driver() {
            Some(driver) if driver.client != client => {
                return Err(Error::busy("someone else is driving"));
            }
            driver => is_moving && driver.is_some_and(|driver| driver.is_overruled),
        };
        let heard = Instant::now();
        state.driver = Some(Driver { client: client.to_owned(), heard, is_overruled });
        if is_overruled {
            return Err(Error::busy("the robot was stopped; let go, and drive again"));
        }
        self.stand_by_locked(&mut state, context)?;
        let fault = state.fault.clone();
        let Some(activity) = state.activity.as_mut().filter(|it| !it.is_stopping) else {
            return Err(fault.map_or_else(|| Error::busy("the robot is stopping"), |(_, why)| why));
        };
        match &mut activity.kind {
            Kind::Call if is_moving => activity.stop(),
            Kind::Run { is_steered } => *is_steered |= is_moving,
            Kind::Call | Kind::Stick => {}
        }
        activity.remote.steer(velocity);
        let is_starting = activity.remote.progress().phase == Phase::Starting;
        fault
            .filter(|_| is_starting && activity.kind == Kind::Stick)
            .map_or(Ok(()), |(_, why)| Err(why))
    }

    pub fn release(&self, client: &str) {
        let mut state = self.state.lock();
        if state.driver.take_if(|driver| driver.client == client).is_some() {
            state.activity.iter().for_each(|activity| activity.remote.steer(Velocity::REST));
        }
    }

    /// From now on, the run under way pauses unless this is repeated.
    pub fn keep_run_alive(&self) {
        self.keep_alive(|kind| matches!(kind, Kind::Run { .. }));
    }

    /// From now on, the call under way is given up unless this is repeated.
    pub fn keep_call_alive(&self) {
        self.keep_alive(|kind| *kind == Kind::Call);
    }

    fn keep_alive(&self, is_meant: fn(&Kind) -> bool) {
        let state = self.state.lock();
        state.activity.iter().filter(|it| is_meant(&it.kind)).for_each(|it| it.remote.watch());
    }

    /// Connects the stick, so that its first move is not late.
    pub fn stand_by(self: &Arc<Self>, context: &Context) -> Result<()> {
        self.stand_by_locked(&mut *self.lock_to_move(context)?, context)
    }

    fn stand_by_locked(self: &Arc<Self>, state: &mut State, context: &Context) -> Result<()> {
        state.wanted = Some(Instant::now());
        if state.activity.is_some()
            || state.fault.as_ref().is_some_and(|(at, _)| at.elapsed() < GRIP)
        {
            return Ok(());
        }
        let domain = context.domain.clone();
        let work = |context: &Context, remote: &Remote| {
            with_platform(context, |platform| {
                executor::drive_by_hand(platform, Some(domain), remote)
            })
        };
        self.start(state, context, Kind::Stick, work, |driving, outcome| {
            // The stick's errors are for those who hold it; merely looking at the page raises none.
            let mut state = driving.state.lock();
            state.driver.iter_mut().for_each(|driver| driver.is_overruled |= outcome.is_err());
            state.fault = outcome.err().map(|error| (Instant::now(), error));
        })
    }

    /// `done` is told how the run ended, unless it could not begin.
    pub fn run(
        self: &Arc<Self>,
        context: &Context,
        run: Run,
        skill: Skill,
        done: impl FnOnce(Run) + Send + 'static,
    ) -> Result<()> {
        let mut state = self.lock_to_move(context)?;
        state.check_free()?;
        if state.driver().is_some() {
            return Err(Error::busy("someone is driving by hand; try again when they let go"));
        }
        let work = move |context: &Context, remote: &Remote| {
            let mut gate = context.gate()?;
            let options = Options {
                record: true,
                gate: Some(&mut gate),
                encoder: Some(context.encoder.clone()),
                ..Options::default()
            };
            with_platform(context, |platform| executor::run(platform, &skill, options, remote))
        };
        let (own, begun) = (context.clone(), run.clone());
        self.start(
            &mut state,
            context,
            Kind::Run { is_steered: false },
            work,
            move |driving, report| {
                done(driving.finish_run(&own, begun, report));
            },
        )?;
        tracing::info!("version {} of {} runs", run.version, run.skill);
        state.run = Some(run);
        Ok(())
    }

    fn finish_run(&self, context: &Context, run: Run, report: Result<Report>) -> Run {
        let (mut run, is_steered) = {
            let state = self.state.lock();
            let is_steered =
                state.activity.as_ref().is_some_and(|it| it.kind == Kind::Run { is_steered: true });
            (state.current_run().unwrap_or(run), is_steered)
        };
        let failure = |why: &str| RunState::Failed(why.to_owned());
        run.state = match report.as_ref().map(|report| report.ending) {
            Ok(Ending::Finished) => RunState::Finished,
            Ok(Ending::Stopped) => RunState::Stopped,
            Ok(Ending::TakenOver) => RunState::TakenOver,
            Ok(Ending::Overran) => failure("it reached the domain's `max_actions`"),
            Ok(Ending::Stalled) => failure("a loop turned without acting"),
            Err(error) => failure(&error.message),
        };
        let has_failed = matches!(run.state, RunState::Failed(_));
        run.line = run.line.filter(|_| has_failed);
        context.stats.counter("runs", "Runs of approved skills").inc();
        context.stats.counter("runs_failed", "Runs that a doubt stopped").inc_by(has_failed.into());
        tracing::info!("the run of {} has ended: {:?}", run.skill, run.state);
        let kept = report.ok().and_then(|report| report.correction).map(|recording| {
            self.state.lock().correction = Some((run.skill.clone(), recording?));
            if is_steered { Ok(()) } else { self.keep_waiting(context).map(drop) }
        });
        if let Some(Err(error)) = kept {
            tracing::warn!("the correction of {} is not kept: {error}", run.skill);
            run.warnings.push(format!("the correction is not kept: {error}"));
        }
        self.state.lock().run = Some(run.clone());
        run
    }

    /// Returns whether the call began. `done` is told how it ended, or why it did not.
    pub fn call(
        self: &Arc<Self>,
        context: &Context,
        name: &str,
        done: impl FnOnce(Result<()>) + Send + 'static,
    ) -> bool {
        let prepare = || {
            let state = self.lock_to_move(context)?;
            let skill = call_as_skill(&context.domain, context.domain.action(name)?)?;
            state.check_free().map(|()| (state, skill))
        };
        let (mut state, skill) = match prepare() {
            Ok(ready) => ready,
            Err(error) => {
                done(Err(error));
                return false;
            }
        };
        let work = move |context: &Context, remote: &Remote| {
            let run =
                |platform: &Platform| executor::run(platform, &skill, Options::default(), remote);
            match with_platform(context, run)?.ending {
                Ending::Finished => Ok(()),
                _ => Err(Error::world("the call was stopped")),
            }
        };
        self.start(&mut state, context, Kind::Call, work, |_, outcome| done(outcome)).is_ok()
    }

    /// Returns whether anything was moving. It does not wait for the robot.
    pub fn stop(&self) -> bool {
        let mut state = self.state.lock();
        let was_driven = state.driver().is_some();
        state.driver.iter_mut().for_each(|driver| driver.is_overruled = true);
        state.activity.iter().for_each(|activity| activity.remote.steer(Velocity::REST));
        let busy = state.activity.as_mut().filter(|activity| activity.kind != Kind::Stick);
        busy.map(Activity::stop).is_some() || was_driven
    }

    /// Stops the robot, lets go of its topics, and waits for that.
    pub fn halt(&self) {
        self.stop();
        let mut state = self.state.lock();
        state.activity.iter_mut().for_each(Activity::stop);
        let is_stopping =
            |state: &mut State| state.activity.as_ref().is_some_and(|it| it.is_stopping);
        self.ended.wait_while_for(&mut state, is_stopping, STOPPING);
    }

    /// Nothing moves after this.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.halt();
        let activity = self.state.lock().activity.take();
        if let Some(Activity { remote, thread, .. }) = activity {
            // Asked twice, the executor no longer waits for a lost base to return.
            remote.stop();
            drop(thread.join());
        }
    }

    /// Disconnects a stick that nobody has in sight.
    pub fn keep_house(&self) {
        let mut state = self.state.lock();
        if state.wanted.is_none_or(|wanted| wanted.elapsed() > STANDBY) {
            state.activity.iter_mut().filter(|it| it.kind == Kind::Stick).for_each(Activity::stop);
        }
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().activity.as_ref().is_some_and(|it| matches!(it.kind, Kind::Run { .. }))
    }

    pub fn driver(&self) -> Option<String> {
        self.state.lock().driver().map(|driver| driver.client.clone())
    }

    /// The run under way, or else the last.
    pub fn latest_run(&self) -> Option<Run> {
        self.state.lock().current_run()
    }

    pub fn reading(&self) -> Option<NearestLimit> {
        self.state.lock().activity.as_ref()?.remote.progress().reading
    }

    pub fn correction(&self) -> Option<Correction> {
        let state = self.state.lock();
        let is_steered =
            state.activity.as_ref().is_some_and(|it| it.kind == Kind::Run { is_steered: true });
        let open = state.run.as_ref().filter(|_| is_steered).map(|run| &run.skill);
        let skill = open.or(state.correction.as_ref().map(|(skill, _)| skill))?.clone();
        Some(Correction { skill, is_open: is_steered })
    }

    /// Ends a correction that is being recorded, and makes it the skill's next example.
    pub fn keep_correction(&self, context: &Context) -> Result<Kept> {
        self.end_correction();
        self.keep_waiting(context)
    }

    pub fn discard_correction(&self) {
        self.end_correction();
        self.state.lock().correction = None;
    }

    fn end_correction(&self) {
        let is_open = |it: &Activity| it.kind == Kind::Run { is_steered: true };
        let mut state = self.state.lock();
        state.activity.iter_mut().filter(|it| is_open(it)).for_each(Activity::stop);
        self.ended.wait_while_for(
            &mut state,
            |state| state.activity.as_ref().is_some_and(is_open),
            5 * STOPPING,
        );
    }

    /// One that the store refuses waits for another try.
    fn keep_waiting(&self, context: &Context) -> Result<Kept> {
        let none = || Error::not_found("there is no correction; take over during a run first");
        let (skill, recording) = self.state.lock().correction.take().ok_or_else(none)?;
        let kept = context.library().keep_recording(&skill, &recording);
        match kept {
            Ok(_) => context.attempts.start(context, &skill),
            Err(_) => _ = self.state.lock().correction.get_or_insert((skill, recording)),
        }
        kept
    }

    fn lock_to_move(&self, context: &Context) -> Result<MutexGuard<'_, State>> {
        context.config.check_motion()?;
        let state = self.state.lock();
        if state.is_closed { Err(Error::busy("the daemon is stopping")) } else { Ok(state) }
    }

    /// Has `work` done once a stick that stands by has let go, and tells `done` of the outcome.
    fn start<T>(
        self: &Arc<Self>,
        state: &mut State,
        context: &Context,
        kind: Kind,
        work: impl FnOnce(&Context, &Remote) -> Result<T> + Send + 'static,
        done: impl FnOnce(&Self, Result<T>) + Send + 'static,
    ) -> Result<()> {
        state.activity.iter_mut().for_each(Activity::stop);
        let (before, remote) = (state.activity.take(), Remote::default());
        let (driving, context, own) = (self.clone(), context.clone(), remote.clone());
        let thread = spawn("evaps-driving", move || {
            let asked = Instant::now();
            drop(before.map(|before| before.thread.join()));
            // A robot must not set off long after it was told to.
            let outcome = match asked.elapsed() > STOPPING {
                true => Err(Error::world("the robot was not moved: its base was out of reach")),
                false => contained(|| work(&context, &own)),
            };
            done(&driving, outcome);
            let id = std::thread::current().id();
            driving.state.lock().activity.take_if(|activity| activity.thread.thread().id() == id);
            driving.ended.notify_all();
        })?;
        state.activity = Some(Activity { kind, remote, thread, is_stopping: false });
        Ok(())
    }
}

impl State {
    fn driver(&self) -> Option<&Driver> {
        self.driver.as_ref().filter(|driver| driver.heard.elapsed() < GRIP)
    }

    fn check_free(&self) -> Result<()> {
        match (self.activity.as_ref().map(|activity| activity.kind), &self.run) {
            (Some(Kind::Run { .. }), Some(run)) => {
                Err(Error::busy(format!("{} is running; `stop` it first", run.skill)))
            }
            (Some(Kind::Call), _) => {
                Err(Error::busy("a call is under way; wait for it, or `stop` it"))
            }
            _ => Ok(()),
        }
    }

    fn current_run(&self) -> Option<Run> {
        let run = self.run.clone()?;
        let running = self.activity.as_ref().filter(|it| matches!(it.kind, Kind::Run { .. }));
        let Some(activity) = running.filter(|_| run.state == RunState::Running) else {
            return Some(run);
        };
        let progress = activity.remote.progress();
        let state = match progress.phase {
            Phase::Blocked => RunState::Blocked,
            Phase::TakenOver => RunState::TakenOver,
            Phase::Starting | Phase::Running | Phase::Waiting | Phase::Ended => RunState::Running,
        };
        Some(Run { state, line: progress.line, warnings: progress.warnings, ..run })
    }
}

impl Activity {
    /// Only once, so that the executor still tells a lost base to stop when that returns.
    fn stop(&mut self) {
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.remote.stop();
        }
    }
}

/// The names of the domain's actions that are calls.
pub(crate) fn call_names(domain: &Arc<Domain>) -> Vec<String> {
    let calls = domain.all_actions().filter(|action| call_as_skill(domain, *action).is_ok());
    calls.map(|action| domain.action_name(action).to_owned()).collect()
}

fn call_as_skill(domain: &Arc<Domain>, action: Action) -> Result<Skill> {
    let name = domain.action_name(action);
    if domain.robot.drive.as_ref().is_some_and(|drive| drive.motion(action).is_some()) {
        return Err(Error::bad_input(format!("{name} is a step of driving, not a call")));
    }
    let skill = Skill::parse(name, Some(domain.clone()))?;
    executor::check(&skill).map(|()| skill)
}

pub(crate) fn with_platform<T>(
    Context { session, config, .. }: &Context,
    work: impl FnOnce(&Platform) -> T,
) -> T {
    let ros = &config.ros.clone().unwrap_or_default();
    work(&Platform { session, ros, settings: &config.motion, setup: &config.sensing })
}
