//! zenoh: sessions, keys, replies and the remote world.

mod key;
mod reply;
pub mod ros;
mod security;
mod session;
mod world;

pub use key::{Key, RobotName};
pub use reply::{Failure, answer, ask, json_bytes, refuse};
pub use security::{Auth, Permit, Tls};
pub use session::{Mode, ZenohSettings, connect};
pub use world::{RemoteWorld, ServedWorld, Viewer, WORLD_TIMEOUT, WorldCounters, read_world_reply};
pub use zenoh::Session;
