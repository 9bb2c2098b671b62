//! A sloppy driver in rooms of straight walls, with a laser that sees all round.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::senses::{Detection, DriveLog, Pose, Ranges, Senses, Tick};

/// Metres and degrees in one tick.
const STEP: f32 = 0.04;
const TURN: f32 = 6.0;

pub struct Driver {
    pub walls: Vec<[[f32; 2]; 2]>,
    /// What its detector knows, each with its class.
    pub things: Vec<(&'static str, Pose)>,
    pub pose: Pose,
    ticks: Vec<Tick>,
    luck: StdRng,
}

impl Driver {
    /// Faces along +x, in a room with these corners.
    pub fn new(seed: usize, corners: &[[f32; 2]], [x, y]: [f32; 2]) -> Self {
        let walls = (0..corners.len()).map(|at| [corners[at], corners[(at + 1) % corners.len()]]);
        let mut driver = Self {
            walls: walls.collect(),
            things: Vec::new(),
            pose: Pose { x, y, heading: 0.0 },
            ticks: Vec::new(),
            luck: StdRng::seed_from_u64(seed as u64),
        };
        driver.rest(0.3);
        driver
    }

    pub fn in_box(seed: usize, [length, width]: [f32; 2], start: [f32; 2]) -> Self {
        Self::new(seed, &[[0.0, 0.0], [length, 0.0], [length, width], [0.0, width]], start)
    }

    pub fn distance(&self, degrees: f32) -> f32 {
        let (sin, cos) = (self.pose.heading + degrees.to_radians()).sin_cos();
        let hits = self.walls.iter().filter_map(|[[x0, y0], [x1, y1]]| {
            let (along, to) = ([x1 - x0, y1 - y0], [x0 - self.pose.x, y0 - self.pose.y]);
            let across = cos * along[1] - sin * along[0];
            let metres = (to[0] * along[1] - to[1] * along[0]) / across;
            let share = (to[0] * sin - to[1] * cos) / across;
            (metres > 0.0 && (0.0..=1.0).contains(&share)).then_some(metres)
        });
        hits.fold(f32::INFINITY, f32::min)
    }

    pub fn rest(&mut self, seconds: f32) -> &mut Self {
        self.go(0.0, 0.0, (10.0 * seconds) as usize)
    }

    /// Misses by up to 8 cm.
    pub fn forward(&mut self, metres: f32) -> &mut Self {
        let ticks = (metres.abs() + self.luck.random_range(-0.08..0.08)) / STEP;
        self.go(STEP.copysign(metres), 0.0, ticks.round() as usize)
    }

    pub fn up_to_wall(&mut self, metres: f32) -> &mut Self {
        self.forward(self.distance(0.0) - metres)
    }

    /// Turns too far, and takes that back.
    pub fn turn(&mut self, degrees: f32) -> &mut Self {
        let (step, overshoot) = (TURN.copysign(degrees), self.luck.random_range(0..3));
        self.go(0.0, step, (degrees / step).round() as usize + overshoot).go(0.0, -step, overshoot)
    }

    pub fn log(&mut self) -> DriveLog {
        self.rest(0.3);
        DriveLog { ticks: self.ticks.clone().into(), ..DriveLog::default() }
    }

    /// Puts a thing at so many metres and degrees from the robot.
    pub fn place(&mut self, class: &'static str, metres: f32, degrees: f32) -> &mut Self {
        let (y, x) = degrees.to_radians().sin_cos();
        self.things
            .push((class, self.pose.then(Pose { x: metres * x, y: metres * y, heading: 0.0 })));
        self
    }

    fn detections(&self) -> impl Iterator<Item = Detection> {
        self.things.iter().filter_map(|(class, place)| {
            let Pose { x, y, .. } = self.pose.to(*place);
            let (bearing, size) = (y.atan2(x).to_degrees(), 0.3 / x);
            (bearing.abs() < 35.0).then(|| Detection {
                class: (*class).to_owned(),
                score: 0.9,
                bearing,
                size,
            })
        })
    }

    fn go(&mut self, metres: f32, degrees: f32, ticks: usize) -> &mut Self {
        for _ in 0..ticks {
            self.pose = self.pose.then(Pose { x: metres, y: 0.0, heading: degrees.to_radians() });
            let laser = Ranges::new(std::array::from_fn(|at| self.distance(at as f32)));
            let senses = Senses {
                laser: Some(laser),
                detections: Some(self.detections().collect()),
                ..Senses::default()
            };
            self.ticks.push(Tick { time: self.ticks.len() as f32 / 10.0, pose: self.pose, senses });
        }
        self
    }
}
