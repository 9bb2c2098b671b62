//! A simulated rover that faces a wall: it obeys `/cmd_vel`, and publishes depth.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use evaps_wire::ros::{Twist, TwistStamped};
use parking_lot::{Mutex, MutexGuard};

use crate::network::{IMAGE, Network};
use crate::rover::{DEPTH, wall};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Camera {
    #[default]
    Working,
    Silent,
    Garbled,
}

#[derive(Default)]
pub struct State {
    /// Metres to the wall.
    pub distance: f64,
    /// Radians. Past half of one, the wall is out of view.
    pub heading: f64,
    pub camera: Camera,
    /// Every command so far, as its linear and angular speed.
    pub commands: Vec<(f64, f64)>,
    is_off: bool,
}

pub struct Base {
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

impl Base {
    /// It takes commands of this type only, and never stops by itself.
    pub fn start(network: &Network, type_name: &'static str, distance: f64) -> Self {
        let state = Arc::new(Mutex::new(State { distance, ..State::default() }));
        network.announce("MP", DEPTH, IMAGE);
        network.announce("MS", "/cmd_vel", type_name);
        let commands = network.listen(&network.key("/cmd_vel", type_name));
        let (network, shared, mut last) = (network.clone(), state.clone(), Instant::now());
        let thread = std::thread::spawn(move || {
            while !shared.lock().is_off {
                let mut state = shared.lock();
                let seconds = std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
                let (linear, angular) = state.commands.last().copied().unwrap_or_default();
                state.distance -= linear * seconds;
                state.heading += angular * seconds;
                state.commands.extend(commands.try_iter().map(|sample| {
                    let bytes = sample.payload().to_bytes();
                    let twist = match type_name {
                        Twist::TYPE => Twist::decode(&bytes).unwrap(),
                        _ => TwistStamped::decode(&bytes).unwrap().twist,
                    };
                    (twist.linear[0], twist.angular[2])
                }));
                let frame = wall(if state.heading > 0.5 { 4.0 } else { state.distance as f32 });
                let camera = state.camera;
                drop(state);
                match camera {
                    Camera::Working => network.publish(DEPTH, IMAGE, frame),
                    Camera::Garbled => network.publish(DEPTH, IMAGE, frame[..100].to_vec()),
                    Camera::Silent => {}
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        Self { state, thread: Some(thread) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl Drop for Base {
    fn drop(&mut self) {
        self.state().is_off = true;
        let ended = self.thread.take().unwrap().join();
        assert!(ended.is_ok() || std::thread::panicking());
    }
}
