//! From messages to percepts, steps and demonstrations.
//!
//! Time is passed in, and only [`recording`] opens a file: live topics and recordings go through
//! the same [`Recorder`].

mod command;
mod draft;
mod measure;
mod recorder;
pub mod recording;
mod seen;
mod segmenter;
mod sensors;
mod source;

pub use command::{Command, SkillName, Verb};
pub use draft::Recorded;
pub use recorder::{Fault, Recorder};
pub use sensors::{Reading, Sensors};
pub use source::{InputKey, MessageSource};

fn constant_depth() -> evaps_core::error::Error {
    evaps_core::error::Error::bad_input(
        "the depth picture holds one value throughout; check the sensor",
    )
}
