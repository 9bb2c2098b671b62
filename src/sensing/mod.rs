//! From messages to percepts, steps and demonstrations.
//!
//! Time is passed in, and only [`recording`] opens a file: live topics and recordings go through
//! the same [`Recorder`].

mod command;
mod cutter;
mod draft;
mod measure;
mod recorder;
pub mod recording;
mod seen;
mod sensors;
mod source;

pub use command::{Command, Skill, Verb};
pub use draft::Recorded;
pub use recorder::{Fault, Recorder};
pub use sensors::{Reading, Sensors};
pub use source::{Key, Source};

fn constant_depth() -> crate::error::Error {
    crate::error::Error::bad_input("the depth picture holds one value throughout; check the sensor")
}
