//! The world protocol, from both ends.

mod inbox;
mod link;
mod messages;
mod remote;
mod served;

pub use link::WORLD_TIMEOUT;
pub use messages::read_world_reply;
pub use remote::{RemoteWorld, Viewer, WorldCounters};
pub use served::ServedWorld;

/// The picture topics under a world's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Topic {
    Camera,
    Depth,
    Map,
}

impl Topic {
    const ALL: [Self; 3] = [Self::Camera, Self::Depth, Self::Map];

    fn name(self) -> &'static str {
        ["camera", "depth", "map"][self as usize]
    }
}
