//! What the viewers see: made once for all of them, and only while there are any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use evaps_core::picture::Picture;
use evaps_core::senses::{BEARINGS, Ranges};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::MissedTickBehavior;

use super::Front;
use crate::contained;
use crate::service::{Run, Snapshot};

const PERIOD: Duration = Duration::from_millis(100);
const PICTURE_WIDTH: usize = 480;

/// Each channel holds only its newest value, so a slow viewer skips and nobody waits for it.
#[derive(Default)]
pub(super) struct Feed {
    pub frames: watch::Sender<Option<Arc<Frame>>>,
    /// JPEG files of pictures that have passed the privacy gate.
    pub pictures: watch::Sender<Bytes>,
    /// The playground's state, as JSON.
    pub rooms: watch::Sender<Option<Arc<str>>>,
    pub viewer_came: Notify,
}

pub(super) struct Frame {
    pub json: String,
    pub taken: Instant,
    pub driver: Option<String>,
    pub is_running: bool,
}

/// Each channel has a task of its own, so that a slow one holds up no other.
pub(super) fn start(front: &Arc<Front>) {
    tokio::spawn(while_watched(front.clone(), (), publish_frame));
    tokio::spawn(while_watched(front.clone(), None, publish_picture));
    if front.playground.is_some() {
        tokio::spawn(while_watched(front.clone(), (), publish_room));
    }
}

async fn while_watched<M: Send + 'static>(
    front: Arc<Front>,
    mut memo: M,
    step: fn(&Front, &mut M),
) {
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let viewer_came = front.feed.viewer_came.notified();
        if front.feed.frames.receiver_count() == 0 {
            viewer_came.await;
        }
        ticks.tick().await;
        let stepped = front.blocking(move |front| {
            // One faulty frame must not blind every page until the next restart.
            let _ = contained(|| {
                step(front, &mut memo);
                Ok(())
            });
            Ok(memo)
        });
        match stepped.await {
            Ok(kept) => memo = kept,
            Err(error) => return tracing::error!("the page's feed has failed: {error}"),
        }
    }
}

fn publish_picture(front: &Front, last: &mut Option<Picture>) {
    let Some(picture) = front.service.camera() else { return };
    if last.replace(picture.clone()).is_some_and(|last| Arc::ptr_eq(&last, &picture)) {
        return;
    }
    let width = picture.width().min(PICTURE_WIDTH);
    match picture.resized(width, picture.height() * width / picture.width().max(1)).to_jpeg() {
        Ok(jpeg) => drop(front.feed.pictures.send_replace(jpeg.into())),
        Err(error) => tracing::debug!("{error}"),
    }
}

fn publish_room(front: &Front, (): &mut ()) {
    if let Some(Ok(room)) = front.playground.as_ref().map(|it| it.ask("state", &json!({}))) {
        front.feed.rooms.send_replace(Some(room.to_string().into()));
    }
}

fn publish_frame(front: &Front, (): &mut ()) {
    let (taken, snapshot) = (Instant::now(), front.service.snapshot());
    let is_running = snapshot.run.as_ref().is_some_and(Run::is_under_way);
    let json = document(front, &snapshot).to_string();
    let frame = Frame { json, taken, is_running, driver: snapshot.driver };
    front.feed.frames.send_replace(Some(Arc::new(frame)));
}

/// `State` in the page's `types.js`.
fn document(front: &Front, snapshot: &Snapshot) -> Value {
    let senses = &snapshot.senses;
    let sensors = snapshot.sensors.iter().map(|sensor| {
        let (role, topic, fault) = (&sensor.role, &sensor.topic, &sensor.fault);
        json!({"role": role, "topic": topic, "was_heard": sensor.age.is_some(), "fault": fault})
    });
    let recording = snapshot.recording.as_ref().map(|open| {
        let (skill, seconds) = (open.skill.as_str(), open.elapsed.as_secs());
        json!({"skill": skill, "seconds": seconds, "fault": open.fault})
    });
    let learning = snapshot.learning.iter().map(|it| {
        let seconds = if it.error.is_some() { 0 } else { it.elapsed.as_secs() };
        json!({"skill": it.skill.as_str(), "seconds": seconds, "error": it.error})
    });
    json!({
        "robot": front.service.config().robot.to_string(),
        "laser": senses.laser.as_ref().map(centimetres),
        "depth": senses.depth.as_ref().map(centimetres),
        "has_camera": senses.camera.is_some(),
        "sensors": sensors.collect::<Vec<_>>(),
        "calls": snapshot.calls,
        "allow_motion": snapshot.allow_motion,
        "recording": recording,
        "learning": learning.collect::<Vec<_>>(),
        "run": snapshot.run,
        "reading": snapshot.reading,
        "correction": snapshot.correction,
        "revision": snapshot.revision.to_string(),
        "warnings": snapshot.warnings,
    })
}

/// For each degree; 0 where nothing was seen.
fn centimetres(ranges: &Ranges) -> Vec<u16> {
    let metres = (0..BEARINGS as i16).map(|degrees| ranges.at(degrees));
    metres
        .map(|metres| if metres.is_finite() { (metres * 100.0).round() as u16 } else { 0 })
        .collect()
}
