//! The camera during a run: its newest masked frame, or why that cannot be trusted.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::error::{Error, Result};
use evaps_core::picture::Picture;
use evaps_core::senses::{Encode, Pose, Sight};

/// An older frame is not what the robot sees.
const MAX_AGE: Duration = Duration::from_millis(1500);
/// Metres and radians over which a working camera's picture changes.
const FROZEN: [f32; 2] = [0.3, 0.35];
/// Only a simulator's pictures stay the same for so long.
const UNCHANGING: Duration = Duration::from_secs(10);

pub(super) struct Eye {
    encoder: Arc<dyn Encode>,
    /// The newest frame's time, and the frame with the pose at which it first looked so.
    newest: Option<(Duration, Result<(Sight, Pose)>)>,
    /// When the picture last changed, unless a warning has been given since.
    changed: Option<Duration>,
}

impl Eye {
    pub fn new(encoder: Arc<dyn Encode>) -> Self {
        Self { encoder, newest: None, changed: None }
    }

    pub fn last_time(&self) -> Option<Duration> {
        self.newest.as_ref().map(|(time, _)| *time)
    }

    pub fn see(&mut self, time: Duration, picture: Result<Picture>, pose: Pose) {
        let before = self.newest.take().and_then(|(_, frame)| frame.ok());
        let frame = picture.map(|picture| {
            let same = before.filter(|(sight, _)| sight.picture().rgb() == picture.rgb());
            same.unwrap_or_else(|| {
                self.changed = Some(time);
                (Sight::new(picture, self.encoder.clone()), pose)
            })
        });
        // A waiting robot harms nothing, and may be a simulated one, so the run goes on.
        if self.changed.take_if(|changed| time.saturating_sub(*changed) > UNCHANGING).is_some() {
            let seconds = UNCHANGING.as_secs();
            tracing::warn!(
                "the camera's picture has not changed for {seconds} s; if it is frozen, restart its driver"
            );
        }
        self.newest = Some((time, frame));
    }

    /// An error says what is wrong with the camera.
    pub fn sight(&self, now: Duration, pose: Pose) -> Result<Sight> {
        let Some((time, frame)) = &self.newest else {
            return Err(Error::world(
                "no picture has come (`camera` under `ROBOT:` names its topic)",
            ));
        };
        let (sight, taken_at) = frame.as_ref().map_err(Clone::clone)?;
        let step = taken_at.to(pose);
        let fault = if now.saturating_sub(*time) > MAX_AGE {
            "its pictures have stopped coming; check its driver and its cable"
        } else if sight.is_dark() {
            "its picture is dark; uncover the lens, or switch on the light"
        } else if step.x.hypot(step.y) > FROZEN[0] || step.heading.abs() > FROZEN[1] {
            "its picture is frozen, though the robot has moved; restart its driver"
        } else {
            return sight.fault().map_or(Ok(sight.after_turning(step.heading)), Err);
        };
        Err(Error::world(fault))
    }
}

#[cfg(test)]
mod tests {
    use evaps_core::senses::Patches;
    use evaps_vision::privacy::Gate;

    use super::*;

    #[derive(Debug)]
    struct Broken;

    impl Encode for Broken {
        fn encode(&self, _: &Picture) -> Result<Patches> {
            Err(Error::internal("the card fell out"))
        }
    }

    fn grey(shade: u8) -> Result<Picture> {
        let ppm = [b"P6 2 2 255\n".as_slice(), &[shade; 12]].concat();
        Ok(Gate::dropping().admit_map(&ppm, true).unwrap().unwrap())
    }

    #[test]
    fn a_camera_that_cannot_be_trusted_says_why() {
        let (mut eye, here) = (Eye::new(Arc::new(Broken)), Pose::default());
        let (second, turned) = (Duration::from_secs(1), Pose { heading: 0.5, ..here });
        let fault = |eye: &Eye, time, pose| eye.sight(time, pose).unwrap_err().message;
        assert!(fault(&eye, second, here).starts_with("no picture has come"));

        eye.see(second, grey(100), here);
        assert!(fault(&eye, 3 * second, here).contains("stopped coming"));
        eye.see(2 * second, grey(100), turned);
        assert!(fault(&eye, 2 * second, turned).contains("frozen"));
        for shade in [3, 25] {
            eye.see(2 * second, grey(shade), turned);
            assert!(fault(&eye, 2 * second, turned).contains("dark"));
        }

        eye.see(2 * second, grey(101), turned);
        eye.sight(2 * second, turned).unwrap().patches().unwrap_err();
        assert_eq!(fault(&eye, 2 * second, turned), "the card fell out");
    }
}
