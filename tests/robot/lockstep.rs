//! A simulated rover that faces a wall, and waits for one command after each tick of its `/clock`.

use std::f32::consts::{PI, TAU};
use std::time::Duration;

use evaps_core::senses::Pose;
use evaps_robot::executor::Velocity;
use evaps_testkit::{PATIENCE, wait_for};
use evaps_wire::Stamp;
use evaps_wire::ros::{Clock, LaserScan, Odometry, Twist, TwistStamped};
use zenoh::sample::Sample;

use crate::network::Network;
use crate::running::Run;

pub struct Rover {
    network: Network,
    commands: flume::Receiver<Sample>,
    ticks: u32,
    /// Where the wall crosses the x axis.
    pub wall: f32,
    pub pose: Pose,
    pub velocity: Velocity,
    /// That of the last command, if it had one.
    pub stamp: Option<Stamp>,
}

impl Rover {
    pub fn new(network: &Network, command_type: &str, wall: f32) -> Self {
        network.announce("MS", "/cmd_vel", command_type);
        let commands = network.listen(&network.key("/cmd_vel", command_type));
        let (pose, velocity, stamp) = Default::default();
        Self { network: network.clone(), commands, ticks: 0, wall, pose, velocity, stamp }
    }

    pub fn now(&self) -> Stamp {
        (Duration::from_secs(1000) + Duration::from_millis(100) * self.ticks).into()
    }

    /// Repeats its first tick until that is answered.
    pub fn start(&mut self) {
        let command = wait_for("the first command", || {
            self.publish();
            self.commands.recv_timeout(Duration::from_millis(30)).ok()
        });
        self.obey(&command);
    }

    /// False once the run has ended.
    pub fn tick(&mut self, run: &mut Run) -> bool {
        self.advance();
        for _ in 0..PATIENCE.as_millis() / 10 {
            if let Ok(command) = self.commands.recv_timeout(Duration::from_millis(10)) {
                self.obey(&command);
                return true;
            } else if run.has_ended() {
                return false;
            }
        }
        panic!("a tick was not answered");
    }

    /// A tick that waits for no answer.
    pub fn advance(&mut self) {
        self.pose = self.pose.then(self.velocity.over(0.1));
        self.ticks += 1;
        self.publish();
    }

    /// Waits for a command that no tick has asked for.
    pub fn next_command(&mut self) -> Velocity {
        let command = self.commands.recv_timeout(PATIENCE).unwrap();
        self.obey(&command);
        self.velocity
    }

    fn obey(&mut self, command: &Sample) {
        let bytes = command.payload().to_bytes();
        let stamped = TwistStamped::decode(&bytes).ok();
        let Twist { linear, angular } =
            stamped.map_or_else(|| Twist::decode(&bytes).unwrap(), |stamped| stamped.twist);
        self.stamp = stamped.map(|stamped| stamped.header.stamp);
        self.velocity = Velocity { linear: linear[0], lateral: linear[1], angular: angular[2] };
    }

    fn publish(&self) {
        let Pose { x, y, heading } = self.pose;
        let (sin, cos) = f64::from(heading / 2.0).sin_cos();
        let odometry = Odometry {
            position: [x.into(), y.into(), 0.0],
            orientation: [0.0, 0.0, sin, cos],
            ..Odometry::default()
        };
        let ranges =
            (0..360).map(|beam| (self.wall - x) / (heading - PI + beam as f32 * TAU / 360.0).cos());
        let ranges =
            ranges.map(|metres| if (0.0..8.0).contains(&metres) { metres } else { f32::INFINITY });
        let scan = LaserScan {
            angle_min: -PI,
            angle_max: PI - TAU / 360.0,
            angle_increment: TAU / 360.0,
            range_min: 0.1,
            range_max: 8.0,
            ranges: ranges.collect(),
            ..LaserScan::default()
        };
        self.network.publish("/odom", Odometry::TYPE, odometry.encode());
        self.network.publish("/scan", LaserScan::TYPE, scan.encode());
        self.network.publish("/clock", Clock::TYPE, Clock(self.now()).encode());
    }
}
