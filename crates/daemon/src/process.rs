//! The daemon as a process: signals, and systemd's readiness, status and watchdog.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_robot::bus::Mode;
use flume::{Receiver, RecvTimeoutError};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use super::{Config, Daemon, Health, TICK, spawn};

/// How long a reload may take before it counts as a hang.
const RELOAD_PATIENCE: Duration = Duration::from_secs(90);

enum Order {
    Reload,
    Stop,
}

/// Runs the daemon of this config until it is told to stop.
///
/// Starting, reloading and stopping block, so they have a thread of their own. This one only
/// watches it.
pub fn serve(path: &Path) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.or_fail(ErrorCode::Internal, "cannot start")?.block_on(supervise(path))
}

async fn supervise(path: &Path) -> Result<()> {
    let hear = |kind| signal(kind).or_fail(ErrorCode::Internal, "cannot listen for signals");
    let mut hangup = hear(SignalKind::hangup())?;
    let mut terminate = hear(SignalKind::terminate())?;
    let mut interrupt = hear(SignalKind::interrupt())?;
    let (health, is_running) = (Arc::<Health>::default(), Arc::<AtomicBool>::default());
    // One reload under way and one more cover any number of signals.
    let (orders, inbox) = flume::bounded(2);
    let (report, ended) = flume::bounded(1);
    let (path, watched, flag) = (path.to_owned(), health.clone(), is_running.clone());
    spawn("evaps-control", move || drop(report.send(control(&path, watched, &flag, &inbox))))?;

    let mut watchdog = sd_notify::watchdog_enabled().map(|period| Watchdog::new(period, health));
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut is_stopping = false;
    loop {
        let is_told_to_stop = tokio::select! {
            outcome = ended.recv_async() => {
                return outcome.unwrap_or_else(|_| Err(Error::internal("the daemon has failed")));
            }
            _ = terminate.recv() => true,
            _ = interrupt.recv() => true,
            _ = hangup.recv() => {
                if orders.is_empty() {
                    let _ = orders.try_send(Order::Reload);
                }
                false
            }
            _ = ticks.tick() => {
                watchdog.iter_mut().for_each(Watchdog::feed);
                false
            }
        };
        if is_told_to_stop {
            notify(&[NotifyState::Stopping, NotifyState::Status("stopping")]);
            // Before the start there is nothing to finish, and a second signal means now.
            if !is_running.load(Ordering::Relaxed) || is_stopping {
                return Ok(());
            }
            is_stopping = true;
            let _ = orders.try_send(Order::Stop);
        }
    }
}

fn control(
    path: &Path,
    health: Arc<Health>,
    is_running: &AtomicBool,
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
    is_running.store(true, Ordering::Relaxed);
    let (config, mut summary) = (daemon.context().config, daemon.shared.summary());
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
        let latest = daemon.shared.summary();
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
