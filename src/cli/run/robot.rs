//! Running on the robot. The executor has a thread of its own, so that a stalled terminal or disk
//! cannot leave a command in force.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::dsl::Line;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::senses::Encode;
use evaps_core::skill::{Setup, Skill, Strictness};
use evaps_daemon::Config;
use evaps_neural::runtime::Runtime;
use evaps_robot::bus::{Session, ros};
use evaps_robot::executor::{
    self, Ending, Message, Observer, Options, Phase, Platform, Progress, Remote, Settings,
};
use evaps_vision::encoder::Encoder;
use evaps_vision::privacy::Gate;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::correction::{CorrectionBag, Heard};
use super::outcome::RunSummary;
use super::{Args, connect};
use crate::cli::output::print;

/// About ten seconds of a run with its messages.
const BACKLOG: usize = 2000;

enum Event {
    Progress(Duration, Progress),
    Heard(Heard),
}

struct Relay {
    events: flume::Sender<Event>,
    keeps_messages: bool,
    has_lost_messages: bool,
}

impl Observer for Relay {
    fn progress(&mut self, time: Duration, progress: &Progress) {
        let _ = self.events.try_send(Event::Progress(time, progress.clone()));
    }

    fn message(&mut self, message: Message<'_>) {
        if self.keeps_messages {
            self.has_lost_messages |= self.events.try_send(Event::Heard(message.into())).is_err();
        }
    }
}

pub(super) fn run(args: &Args, config: Option<&Config>, skill: &Skill) -> Result<RunSummary> {
    executor::check(skill)?;
    let mut bag = args.correction.as_deref().map(CorrectionBag::create).transpose()?;
    let mut camera = Camera::for_skill(skill, config)?;
    let (session, tables) = (connect(args, config)?, Tables::of(config));
    let platform = tables.platform(&session);
    let remote = stopped_by_signals()?;
    let is_followed = !args.json && (args.dry_run || !skill.is_listing());
    let mut log = Log { lines: skill.lines(), last: Progress::default(), args, is_followed };
    let (events, received) = flume::bounded(BACKLOG);
    let mut relay = Relay { events, keeps_messages: bag.is_some(), has_lost_messages: false };
    let ran = std::thread::scope(|scope| {
        let executor = scope.spawn(|| {
            let options = Options {
                max_actions: args.max_actions.map(|limit| limit as usize),
                dry_run: args.dry_run,
                observer: Some(&mut relay),
                ..camera.options()
            };
            let report = executor::run(&platform, skill, options, &remote);
            let Relay { events: _hung_up, has_lost_messages, .. } = { relay };
            (report, has_lost_messages)
        });
        for event in received {
            match (event, &mut bag) {
                (Event::Progress(time, progress), _) => log.note(time, progress),
                (Event::Heard(message), Some(bag)) => bag.add(&message),
                (Event::Heard(_), None) => {}
            }
        }
        executor.join()
    });
    let (report, has_lost_messages) = ran.map_err(|_| Error::internal("the executor failed"))?;
    let report = report?;
    if let Some(bag) = bag.filter(|_| report.ending == Ending::TakenOver) {
        let path = bag.keep(has_lost_messages)?.display();
        eprintln!("evaps: saved the correction; give {path} to `evaps synth` with the other bags");
    }
    Ok(RunSummary::on_robot(&report, skill, is_followed))
}

pub(super) fn publish_conditions(
    args: &Args,
    config: Option<&Config>,
    skill: &Skill,
) -> Result<()> {
    let (session, tables) = (connect(args, config)?, Tables::of(config));
    for flag in skill.flags().iter().filter(|flag| flag.strictness == Strictness::Plainly) {
        eprintln!("evaps: publishing {}", tables.ros.own_topic(&flag.name)?);
    }
    let (mut camera, remote) = (Camera::for_skill(skill, config)?, stopped_by_signals()?);
    executor::publish_conditions(&tables.platform(&session), skill, camera.options(), &remote)
}

/// What the config says of the robot, or else the defaults.
#[derive(Default)]
struct Tables {
    ros: ros::Settings,
    motion: Settings,
    sensing: Setup,
}

impl Tables {
    fn of(config: Option<&Config>) -> Self {
        config.map_or_else(Self::default, |config| Self {
            ros: config.ros.clone().unwrap_or_default(),
            motion: config.motion,
            sensing: config.sensing.clone(),
        })
    }

    fn platform<'a>(&'a self, session: &'a Session) -> Platform<'a> {
        Platform { session, ros: &self.ros, settings: &self.motion, setup: &self.sensing }
    }
}

/// The networks are loaded only for a skill that looks for a thing.
struct Camera(Option<(Gate, Arc<dyn Encode>)>);

impl Camera {
    fn for_skill(skill: &Skill, config: Option<&Config>) -> Result<Self> {
        if !executor::needs_camera(skill) {
            return Ok(Self(None));
        }
        let runtime = Runtime::open(&config.map(|it| it.inference.clone()).unwrap_or_default())?;
        let gate = Gate::open(&runtime, &config.map(|it| it.privacy.clone()).unwrap_or_default())?;
        Ok(Self(Some((gate, Encoder::on_demand(&runtime)))))
    }

    fn options(&mut self) -> Options<'_> {
        let (gate, encoder) = self.0.as_mut().map(|(gate, it)| (gate, it.clone())).unzip();
        Options { gate, encoder, ..Options::default() }
    }
}

fn stopped_by_signals() -> Result<Remote> {
    // Ctrl-Z too: a suspended process would leave its last command in force.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP])
        .or_fail(ErrorCode::Internal, "cannot watch for signals")?;
    let remote = Remote::default();
    let stopper = remote.clone();
    std::thread::spawn(move || signals.forever().for_each(|_| stopper.stop()));
    Ok(remote)
}

/// Prints what has changed since the last tick.
struct Log<'a> {
    args: &'a Args,
    lines: Vec<Line>,
    is_followed: bool,
    last: Progress,
}

impl Log<'_> {
    fn note(&mut self, time: Duration, progress: Progress) {
        let last = std::mem::replace(&mut self.last, progress);
        let Progress { phase, line, velocity, ref warnings, .. } = self.last;
        warnings.iter().skip(last.warnings.len()).for_each(|warning| tracing::warn!("{warning}"));
        match phase {
            _ if phase == last.phase => {}
            Phase::Blocked => tracing::warn!("something is in the way; waiting for it to clear"),
            Phase::TakenOver => {
                tracing::warn!("a person has taken over; the run ends when they rest")
            }
            _ => {}
        }
        let step = line.filter(|_| line != last.line).and_then(|line| self.lines.get(line));
        let command = Some(velocity.to_string()).filter(|command| {
            self.args.dry_run
                && (last.phase == Phase::Starting || *command != last.velocity.to_string())
        });
        let texts = step.map(|line| line.text.clone()).into_iter();
        for text in texts.chain(command.map(|it| format!("    {it}"))).filter(|_| self.is_followed)
        {
            // The run goes on without its listing.
            let _ = print(&format!("{:7.2} s  {text}\n", time.as_secs_f32()));
        }
    }
}
