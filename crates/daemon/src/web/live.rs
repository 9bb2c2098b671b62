//! One viewer's socket: the senses go out, and the stick comes in.
//!
//! The viewer acknowledges what it gets, and is sent no more until it has. So nothing queues up
//! on a slow link, and each side knows when the other has gone.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_robot::sensing::SkillName;
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, interval, sleep_until, timeout};

use super::Front;
use super::api::Failure;
use super::feed::Frame;
use super::rate::Rate;

const MAX_MESSAGE_BYTES: usize = 4096;
/// Frames that may be on their way at once.
const WINDOW: u8 = 3;
/// A stick's move is obeyed only if its sender had a view this fresh. Moves that a stalled link
/// delivers late are not.
const FRESH: Duration = Duration::from_millis(700);
/// A viewer is given up when it has been silent for this long, or takes this long over a message.
const PATIENCE: Duration = Duration::from_secs(15);
const SEND_PATIENCE: Duration = Duration::from_secs(1);
/// A run goes on only while its viewer answers pings. The browser does that, so a page that is busy
/// for a moment does not hold up the robot. One that is frozen has no Stop, and is soon given up.
const PING_PERIOD: Duration = Duration::from_millis(50);
const PATIENCE_IN_RUN: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Incoming {
    GotFrame,
    GotPicture,
    /// The axes go from −1 to 1, and `seen` is the `stamp` of the newest frame.
    Drive {
        forward: f32,
        left: f32,
        seen: u64,
    },
    Release,
    Stop,
    Run {
        skill: SkillName,
    },
    Call {
        name: String,
    },
}

pub(super) async fn upgrade(
    State(front): State<Arc<Front>>,
    request: WebSocketUpgrade,
) -> Result<Response, Failure> {
    let place = front.viewers.clone().try_acquire_owned();
    let place = place.map_err(|_| Error::busy("too many pages are open; close one"))?;
    let request = request.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    Ok(request.on_upgrade(async move |socket| {
        let mut viewer = Viewer::new(front, socket);
        if let Err(error) = viewer.serve().await {
            tracing::debug!("{} has left: {error}", viewer.name);
        }
        drop(place);
    }))
}

struct Viewer {
    front: Arc<Front>,
    socket: WebSocket,
    name: String,
    opened: Instant,
    heard: Instant,
    unacknowledged_frames: u8,
    is_picture_out: bool,
    /// While the stick is held: the count of stops when it was taken. After a stop, from whichever
    /// page, it must be let go before it moves the robot again.
    grip: Option<u64>,
    /// When this viewer started the run that is under way.
    run_since: Option<Instant>,
    /// The call that this viewer is making. A goal may drive the robot, so it is watched as a run is.
    call: Option<JoinHandle<Result<()>>>,
}

impl Viewer {
    fn new(front: Arc<Front>, socket: WebSocket) -> Self {
        Self {
            front,
            socket,
            name: format!("page {:08x}", rand::random::<u32>()),
            opened: Instant::now(),
            heard: Instant::now(),
            unacknowledged_frames: 0,
            is_picture_out: false,
            grip: None,
            run_since: None,
            call: None,
        }
    }

    async fn serve(&mut self) -> Result<()> {
        let front = self.front.clone();
        let feed = &front.feed;
        let (mut frames, mut pictures) = (feed.frames.subscribe(), feed.pictures.subscribe());
        feed.viewer_came.notify_waiters();
        let mut rate = Rate::per_second(200);
        let mut pings = interval(PING_PERIOD);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let has_run = self.run_since.is_some() || self.call.is_some();
            let patience = if has_run { PATIENCE_IN_RUN } else { PATIENCE };
            tokio::select! {
                biased;
                message = self.socket.recv() => match message {
                    Some(Ok(_)) if !rate.allows() => return Err(Error::busy("it sent too much")),
                    Some(Ok(Message::Text(text))) => self.hear(&text).await?,
                    Some(Ok(Message::Pong(_))) if self.call.is_some() => front.service.keep_call_alive(),
                    Some(Ok(Message::Pong(_))) if has_run => front.service.keep_run_alive(),
                    Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                    _ => return Ok(()),
                },
                () = sleep_until((self.heard + patience).into()) => {
                    return Err(Error::world("it fell silent"));
                }
                Some(ended) = async { Some(self.call.as_mut()?.await) } => {
                    self.call = None;
                    self.tell(ended.map_err(Error::internal).flatten()).await?;
                }
                _ = pings.tick(), if has_run => self.send(Message::Ping(Bytes::new())).await?,
                Ok(()) = frames.changed(), if self.unacknowledged_frames < WINDOW => {
                    let frame = frames.borrow_and_update().clone();
                    if let Some(frame) = frame {
                        self.send_frame(&frame).await?;
                    }
                }
                Ok(()) = pictures.changed(), if !self.is_picture_out => {
                    let jpeg = pictures.borrow_and_update().clone();
                    self.is_picture_out = true;
                    self.send(Message::Binary(jpeg)).await?;
                }
            }
        }
    }

    async fn hear(&mut self, text: &str) -> Result<()> {
        let message = serde_json::from_str(text).or_fail(ErrorCode::BadInput, "its message")?;
        let outcome = self.obey(message).await;
        self.heard = Instant::now();
        self.tell(outcome).await
    }

    async fn tell(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Ok(()) => Ok(()),
            Err(error) => self.send(Message::text(json!({"error": error}).to_string())).await,
        }
    }

    async fn obey(&mut self, message: Incoming) -> Result<()> {
        match message {
            Incoming::GotFrame => {
                self.unacknowledged_frames = self.unacknowledged_frames.saturating_sub(1)
            }
            Incoming::GotPicture => self.is_picture_out = false,
            Incoming::Drive { forward, left, seen } => self.drive(forward, left, seen)?,
            Incoming::Release => {
                self.grip = None;
                self.front.service.release(&self.name);
            }
            Incoming::Stop => self.front.stop(),
            Incoming::Run { skill } => {
                self.front.blocking(move |front| front.service.run(&skill)).await?;
                self.run_since = Some(Instant::now());
                self.front.service.keep_run_alive();
            }
            Incoming::Call { .. } if self.call.is_some() || self.run_since.is_some() => {
                return Err(Error::busy("the robot is busy; wait for it, or press Stop"));
            }
            Incoming::Call { name } => {
                let front = self.front.clone();
                self.call = Some(tokio::task::spawn_blocking(move || front.service.call(&name)));
            }
        }
        Ok(())
    }

    fn drive(&mut self, forward: f32, left: f32, seen: u64) -> Result<()> {
        let Front { service, settings, stops, .. } = &*self.front;
        let stops = stops.load(Ordering::Relaxed);
        let age = self.opened.elapsed().checked_sub(Duration::from_millis(seen));
        if *self.grip.get_or_insert(stops) != stops || age.is_none_or(|age| age > FRESH) {
            service.release(&self.name);
            return Ok(());
        }
        let linear = forward.clamp(-1.0, 1.0) * settings.speed;
        service.drive(&self.name, linear, left.clamp(-1.0, 1.0) * settings.turn_speed.to_radians())
    }

    async fn send_frame(&mut self, frame: &Frame) -> Result<()> {
        self.run_since.take_if(|since| frame.taken > *since && !frame.is_running);
        self.unacknowledged_frames += 1;
        let stamp = self.opened.elapsed().as_millis();
        let other_drives = frame.driver.as_ref().is_some_and(|driver| *driver != self.name);
        let room = self.front.feed.rooms.borrow().clone();
        let (state, room) = (&frame.json, room.as_deref().unwrap_or("null"));
        self.send(Message::text(format!(
            r#"{{"stamp":{stamp},"other_drives":{other_drives},"state":{state},"room":{room}}}"#
        )))
        .await
    }

    async fn send(&mut self, message: Message) -> Result<()> {
        let sent = timeout(SEND_PATIENCE, self.socket.send(message)).await;
        sent.map_err(Error::world)?.map_err(Error::world)
    }
}

/// However a viewer goes, the robot stops doing what that viewer asked of it.
impl Drop for Viewer {
    fn drop(&mut self) {
        let service = &self.front.service;
        service.release(&self.name);
        if self.run_since.is_some() && service.latest_run().is_some_and(|it| it.is_under_way()) {
            tracing::warn!("stopping the run, since the page that started it has gone");
            service.stop();
        }
        if let Some(call) = self.call.take() {
            let front = self.front.clone();
            // Again and again, since the call may not have begun yet.
            tokio::spawn(async move {
                while !call.is_finished() {
                    front.service.stop();
                    tokio::time::sleep(PING_PERIOD).await;
                }
            });
        }
    }
}
