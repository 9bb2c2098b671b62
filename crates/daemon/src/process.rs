//! The daemon as a process: signals, and systemd's readiness, status and watchdog.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_robot::bus::Mode;
use flume::{Receiver, RecvTimeoutError};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use crate::driving::Driving;
use crate::{Config, Daemon, Health, TICK, contained, spawn};

/// How long a reload may take before it counts as a hang.
const RELOAD_PATIENCE: Duration = Duration::from_secs(90);

enum Event {
    Signal(i32),
    Ended(Result<()>),
}

enum Order {
    Reload,
    Stop,
}

/// Runs the daemon of this config until it is told to stop.
///
/// Starting, reloading and stopping block, so they have a thread of their own. This one only
/// watches it.
pub fn serve(path: &Path) -> Result<()> {
    let signals = Signals::new([SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGTSTP]);
    let mut signals = signals.or_fail(ErrorCode::Internal, "cannot listen for signals")?;
    let (report, events) = flume::bounded(1);
    let forward = report.clone();
    spawn("evaps-signals", move || {
        signals.forever().try_for_each(|signal| forward.send(Event::Signal(signal))).ok();
    })?;
    // `driving` is set once the daemon runs.
    let (health, driving) = (Arc::<Health>::default(), Arc::<OnceLock<Arc<Driving>>>::default());
    // One reload under way and one more cover any number of signals.
    let (orders, inbox) = flume::bounded(2);
    let (path, watched, started) = (path.to_owned(), health.clone(), driving.clone());
    spawn("evaps-control", move || {
        drop(report.send(Event::Ended(contained(|| control(&path, watched, &started, &inbox)))));
    })?;

    let mut watchdog = sd_notify::watchdog_enabled().map(|period| Watchdog::new(period, health));
    let mut is_stopping = false;
    loop {
        watchdog.iter_mut().for_each(Watchdog::feed);
        let signal = match events.recv_timeout(TICK) {
            Ok(Event::Ended(outcome)) => return outcome,
            Ok(Event::Signal(signal)) => signal,
            Err(_) => continue,
        };
        if signal == SIGHUP {
            if orders.is_empty() {
                let _ = orders.try_send(Order::Reload);
            }
            continue;
        }
        // A process that ends or is suspended would leave its last command in force.
        driving.get().into_iter().for_each(|driving| driving.halt());
        if signal == SIGTSTP {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
            continue;
        }
        notify(&[NotifyState::Stopping, NotifyState::Status("stopping")]);
        // Before the start there is nothing to finish, and a second signal means now.
        if driving.get().is_none() || std::mem::replace(&mut is_stopping, true) {
            return Ok(());
        }
        let _ = orders.try_send(Order::Stop);
    }
}

fn control(
    path: &Path,
    health: Arc<Health>,
    started: &OnceLock<Arc<Driving>>,
    orders: &Receiver<Order>,
) -> Result<()> {
    let daemon = Daemon::start_watched(Config::load(path)?, health.clone(), |config| {
        // A router that starts late is no reason for systemd to give up on this unit.
        if config.zenoh.mode == Mode::Client {
            let waiting = format!("waiting for the router at {}", config.zenoh.connect.join(", "));
            tracing::info!("{waiting}");
            notify(&[NotifyState::Ready, NotifyState::Status(&waiting)]);
        }
    })?;
    started.get_or_init(|| daemon.context().driving);
    let (config, mut summary) = (daemon.context().config, daemon.service.summary());
    let listen = config.zenoh.listen_endpoints().join(", ");
    tracing::info!(robot = %config.robot, listen, "ready on evaps/{}", config.robot);
    notify(&[NotifyState::Ready, NotifyState::Status(&summary)]);
    let pulse = health.pulse("control");
    loop {
        pulse.beat();
        match orders.recv_timeout(TICK) {
            Ok(Order::Reload) => {
                pulse.excuse(RELOAD_PATIENCE);
                let now = NotifyState::monotonic_usec_now();
                notify(&[NotifyState::Reloading].into_iter().chain(now).collect::<Vec<_>>());
                // The failure is in the log and the status by now.
                let _ = daemon.reload(path);
                notify(&[NotifyState::Ready]);
            }
            Ok(Order::Stop) | Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Some(name) = health.dead().first() {
            // A failed exit has systemd start the daemon again.
            return Err(Error::internal(format!(
                "the {name} thread has failed; the log has the cause"
            )));
        }
        let latest = daemon.service.summary();
        if latest != summary {
            summary = latest;
            notify(&[NotifyState::Status(&summary)]);
        }
    }
    drop((pulse, daemon));
    tracing::info!("stopped");
    Ok(())
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}

/// Feeds systemd's watchdog only when every thread has moved since the last feed.
struct Watchdog {
    period: Duration,
    health: Arc<Health>,
    fed: Instant,
    has_warned: bool,
}

impl Watchdog {
    fn new(period: Duration, health: Arc<Health>) -> Self {
        Self { period, health, fed: Instant::now(), has_warned: false }
    }

    fn feed(&mut self) {
        let (now, waited) = (Instant::now(), self.fed.elapsed());
        if waited < self.period / 10 {
            return;
        }
        let silent = self.health.silent_since(self.fed);
        if silent.is_empty() {
            notify(&[NotifyState::Watchdog]);
            (self.fed, self.has_warned) = (now, false);
        } else if waited > self.period / 2 && !std::mem::replace(&mut self.has_warned, true) {
            let threads = silent.join(", ");
            tracing::error!(threads, "no progress for {} s in: {threads}", waited.as_secs());
        }
    }
}
