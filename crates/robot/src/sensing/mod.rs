//! From messages to senses, recordings and demonstrations.
//!
//! Time is passed in, and only [`bags`] opens a file. Live topics, bags and stored recordings all go
//! through the same [`Sensing`], so a condition measures in a run what it measured in learning.

pub mod bags;
mod calls;
mod clock;
mod command;
mod discovery;
mod distances;
mod draft;
mod fusion;
mod habits;
mod measure;
mod recorder;
mod recording;
mod rules;
mod sample;
mod scan;
mod seen;
mod segmenter;
mod source;
mod travel;

pub use command::{Command, SkillName, Verb, action_name};
pub use discovery::{Discovery, Offer, discover};
pub use draft::Recorded;
pub use fusion::Sensing;
pub use recorder::{Fault, Recorder};
pub use recording::Recording;
pub use rules::Reading;
pub use source::{InputKey, MessageSource};

fn constant_depth() -> evaps_core::error::Error {
    evaps_core::error::Error::bad_input(
        "the depth picture holds one value throughout; check the sensor",
    )
}
