//! What the command line says of the robot.

use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, Result};
use evaps_core::skill::Setup;

/// Each topic is found by its type, unless it is named here.
#[derive(clap::Args)]
#[command(next_help_heading = "The robot's topics")]
pub struct RobotArgs {
    /// Its velocity commands
    #[arg(long, value_name = "TOPIC")]
    drive_topic: Option<Topic>,
    /// Its odometry
    #[arg(long, value_name = "TOPIC")]
    odometry_topic: Option<Topic>,
    /// Its laser scans
    #[arg(long, value_name = "TOPIC")]
    laser_topic: Option<Topic>,
    /// Its point clouds
    #[arg(long, value_name = "TOPIC")]
    cloud_topic: Option<Topic>,
    /// Its depth pictures
    #[arg(long, value_name = "TOPIC")]
    depth_topic: Option<Topic>,
    /// Its colour pictures
    #[arg(long, value_name = "TOPIC")]
    camera_topic: Option<Topic>,
    /// Its detector's boxes
    #[arg(long, value_name = "TOPIC")]
    detections_topic: Option<Topic>,
    /// Any line of the skill's ROBOT section, such as "no_return = inf" or "radius = 0.3 m"
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl RobotArgs {
    pub fn setup(&self) -> Result<Setup> {
        let mut setup = Setup {
            drive: self.drive_topic.clone(),
            odometry: self.odometry_topic.clone(),
            laser: self.laser_topic.clone(),
            cloud: self.cloud_topic.clone(),
            depth: self.depth_topic.clone(),
            camera: self.camera_topic.clone(),
            detections: self.detections_topic.clone(),
            ..Setup::default()
        };
        for line in &self.set {
            let parts = line.split_once('=').ok_or_else(|| Error::bad_input("give KEY=VALUE"));
            let set = parts.and_then(|(key, value)| setup.set(key, value.trim()));
            set.map_err(|error| error.at(format_args!("--set {line:?}")))?;
        }
        Ok(setup)
    }
}
