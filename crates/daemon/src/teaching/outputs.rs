//! Masked pictures for whoever watches, and programs for ROS 2.

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::picture::Picture;
use evaps_core::synthesis::ResultDocument;
use evaps_robot::bus::Viewer;
use evaps_robot::bus::ros::Outlet;
use evaps_wire::ros::Text;
use prometheus_client::metrics::counter::Counter;
use zenoh::Wait;
use zenoh::bytes::Encoding;
use zenoh::pubsub::Publisher;
use zenoh::qos::{CongestionControl, Priority};

use crate::{Context, needed_file};

pub(super) struct Outputs {
    camera: Publisher<'static>,
    frames_sent: Counter,
    program: Option<Outlet>,
}

impl Outputs {
    pub(super) fn new(context: &Context, program: Option<Outlet>) -> Result<Self> {
        let key = context.config.robot.key("camera/safe");
        // A slow viewer loses pictures, and holds up neither teaching nor a program.
        let camera =
            (context.session.declare_publisher(key.clone()).encoding(Encoding::IMAGE_JPEG))
                .congestion_control(CongestionControl::Drop)
                .priority(Priority::DataLow);
        let camera = camera.wait().or_fail(ErrorCode::Internal, key)?;
        let frames_sent = context.stats.counter("safe_frames", "Pictures sent on camera/safe");
        Ok(Self { camera, frames_sent, program })
    }

    /// Tells ROS 2 the best program, if it is verified: a bare string could not say otherwise.
    pub(super) fn program(&self, result: &ResultDocument) {
        let best = result.programs.first().filter(|best| best.verified);
        if let Some((outlet, best)) = self.program.as_ref().zip(best)
            && let Err(error) =
                outlet.publish(Text(needed_file(best).unwrap_or(&best.text)).encode())
        {
            tracing::warn!("{error}");
        }
    }
}

impl Viewer for Outputs {
    fn is_watching(&self) -> bool {
        self.camera.matching_status().wait().is_ok_and(|status| status.matching())
    }

    fn show(&self, frame: &Picture) {
        let put = |jpeg| self.camera.put(jpeg).wait().or_fail(ErrorCode::Internal, "camera/safe");
        match frame.to_jpeg().and_then(put) {
            Ok(()) => _ = self.frames_sent.inc(),
            Err(error) => tracing::debug!("{error}"),
        }
    }
}
