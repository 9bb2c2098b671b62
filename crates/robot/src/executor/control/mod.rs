//! The controller, free of I/O: time, pose and senses go in, and a velocity comes out.

mod facing;
mod governor;
mod lookout;
mod movement;
mod obstacles;
mod pilot;
mod steering;
mod velocity;
mod watchdog;

pub use governor::{Governor, Moment};
pub use pilot::{Order, Pilot};
pub use velocity::Velocity;

#[cfg(test)]
mod tests;
