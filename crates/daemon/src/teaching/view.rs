//! What the teaching thread shows to those who watch. Nothing is measured while nobody does.

use std::time::{Duration, Instant};

use evaps_core::picture::Picture;
use evaps_core::senses::Senses;
use parking_lot::Mutex;

use crate::service::OpenDemonstration;

/// How long a look counts as watching, and what was shown counts as the present.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct View(Mutex<Latest>);

#[derive(Default)]
struct Latest {
    watched: Option<Instant>,
    senses: Option<(Instant, Senses)>,
    camera: Option<(Instant, Picture)>,
    open: Option<(Instant, OpenDemonstration)>,
}

impl View {
    pub fn is_watched(&self) -> bool {
        self.0.lock().watched.is_some_and(|watched| watched.elapsed() < FRESH)
    }

    pub fn show_senses(&self, senses: Senses) {
        self.0.lock().senses = Some((Instant::now(), senses));
    }

    pub fn show_camera(&self, picture: Picture) {
        self.0.lock().camera = Some((Instant::now(), picture));
    }

    pub fn show_open(&self, open: Option<OpenDemonstration>) {
        self.0.lock().open = open.map(|open| (Instant::now(), open));
    }

    pub fn senses(&self) -> Senses {
        let mut shown = self.0.lock();
        shown.watched = Some(Instant::now());
        // Masking is slow, and gives way to all else.
        Senses {
            camera: fresh(&shown.camera, 3 * FRESH),
            ..fresh(&shown.senses, FRESH).unwrap_or_default()
        }
    }

    pub fn open(&self) -> Option<OpenDemonstration> {
        let (shown, open) = self.0.lock().open.clone()?;
        Some(OpenDemonstration { elapsed: open.elapsed + shown.elapsed(), ..open })
    }
}

fn fresh<T: Clone>(shown: &Option<(Instant, T)>, longest: Duration) -> Option<T> {
    shown.as_ref().filter(|(time, _)| time.elapsed() < longest).map(|(_, value)| value.clone())
}
