//! A rover in a square room, on the bridge's plain keys. Its time passes only as a test steps it.

use std::f64::consts::{PI, TAU};
use std::time::Duration;

use evaps_robot::bus::Session;
use evaps_testkit::daemon::Client;
use evaps_testkit::wait_for;
use evaps_wire::Stamp;
use evaps_wire::ros::{Clock, Header, LaserScan, Odometry, Twist};
use serde_json::{Value, json};
use zenoh::Wait;
use zenoh::qos::CongestionControl;
use zenoh::sample::Locality;

const STEP: Duration = Duration::from_millis(100);
/// The walls are this far from the origin.
const WALL: f64 = 3.0;

pub struct Rover {
    session: Session,
    laser: &'static str,
    time: Duration,
    /// x, y and the heading.
    pub pose: [f64; 3],
    /// The command in force, as its linear and angular speed. It never times out.
    pub command: (f64, f64),
    commands: flume::Receiver<(f64, f64)>,
}

impl Rover {
    pub fn new(session: &Session, laser: &'static str) -> Self {
        let (sender, commands) = flume::unbounded();
        let subscriber = session.declare_subscriber("cmd_vel").allowed_origin(Locality::Remote);
        let subscriber = subscriber.callback(move |sample| {
            let twist = Twist::decode(&sample.payload().to_bytes()).unwrap();
            let _ = sender.send((twist.linear[0], twist.angular[2]));
        });
        subscriber.background().wait().unwrap();
        let (session, time) = (session.clone(), Duration::from_secs(100));
        Self { session, laser, time, pose: [0.0; 3], command: (0.0, 0.0), commands }
    }

    /// Metres to the wall that it faces at first.
    pub fn gap(&self) -> f64 {
        WALL - self.pose[0]
    }

    pub fn place(&mut self, gap: f64, y: f64) {
        self.pose = [WALL - gap, y, 0.0];
        (0..3).for_each(|_| self.step());
    }

    fn put(&self, key: &str, message: Vec<u8>) {
        self.session
            .put(key.to_owned(), message)
            .congestion_control(CongestionControl::Block)
            .wait()
            .unwrap();
    }

    /// Moves by the command in force, and publishes what it then senses.
    fn step(&mut self) {
        let ([x, y, heading], (linear, angular)) = (&mut self.pose, self.command);
        *x += linear * heading.cos() * STEP.as_secs_f64();
        *y += linear * heading.sin() * STEP.as_secs_f64();
        *heading += angular * STEP.as_secs_f64();
        self.time += STEP;
        let ([x, y, heading], stamp) = (self.pose, Stamp::from(self.time));
        let range = |beam: u16| {
            let (sin, cos) = (heading - PI + f64::from(beam).to_radians()).sin_cos();
            let reach = |at: f64, toward: f64| (WALL - at * toward.signum()) / toward.abs();
            reach(x, cos).min(reach(y, sin)) as f32
        };
        let scan = LaserScan {
            header: Header { stamp, frame_id: "base_link" },
            angle_min: -PI as f32,
            angle_max: (PI - TAU / 360.0) as f32,
            angle_increment: (TAU / 360.0) as f32,
            range_min: 0.05,
            range_max: 10.0,
            ranges: (0..360).map(range).collect(),
            ..LaserScan::default()
        };
        let odometry = Odometry {
            header: Header { stamp, frame_id: "odom" },
            child_frame_id: "base_link",
            position: [x, y, 0.0],
            orientation: [0.0, 0.0, (heading / 2.0).sin(), (heading / 2.0).cos()],
            linear: [linear, 0.0, 0.0],
            angular: [0.0, 0.0, angular],
        };
        self.put(self.laser, scan.encode());
        self.put("odom", odometry.encode());
        self.put("clock", Clock(stamp).encode());
    }

    /// A step by a person's command. It waits for the daemon, which would skip scans to keep up.
    pub fn steer(&mut self, client: &Client, linear: f64, angular: f64) {
        self.put(
            "cmd_vel",
            Twist { linear: [linear, 0.0, 0.0], angular: [0.0, 0.0, angular] }.encode(),
        );
        self.command = (linear, angular);
        self.step();
        client.ask("teach", "list");
    }

    /// Drives up to 0.6 m from the wall, and a quarter turn to the left.
    pub fn park(&mut self, client: &Client) {
        (0..3).for_each(|_| self.steer(client, 0.0, 0.0));
        while self.gap() > 0.62 {
            self.steer(client, 0.4, 0.0);
        }
        (0..20).for_each(|_| self.steer(client, 0.0, PI / 4.0));
        (0..5).for_each(|_| self.steer(client, 0.0, 0.0));
    }

    /// Shows that from three places.
    pub fn teach_parking(&mut self, client: &Client) {
        for (number, (gap, y)) in (1..).zip([(1.4, 0.0), (2.9, -1.0), (2.1, 0.7)]) {
            self.place(gap, y);
            client.ask("teach", "begin park");
            self.park(client);
            let reply = client.ask("teach", "end");
            assert_eq!(reply["examples"], number, "{reply}");
        }
    }

    /// Obeys the daemon, in step with it, until `is_done`.
    pub fn obey_until(&mut self, what: &str, mut is_done: impl FnMut(&Self) -> bool) {
        wait_for(what, || {
            self.step();
            let patience = if self.command == (0.0, 0.0) { STEP / 4 } else { 10 * STEP };
            let first = self.commands.recv_timeout(patience).ok();
            self.command = self.commands.try_iter().last().or(first).unwrap_or(self.command);
            is_done(self).then_some(())
        });
    }

    /// Obeys until the daemon's run has ended. Returns what the status says of it.
    pub fn obey_to_end(&mut self, client: &Client) -> Value {
        let is_over =
            || ![json!("running"), json!("blocked")].contains(&client.status()["run"]["state"]);
        self.obey_until("the run to end", |rover| rover.command == (0.0, 0.0) && is_over());
        client.status()["run"].clone()
    }
}
