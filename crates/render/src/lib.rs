//! Programs and results in the formats of other tools: behaviour trees, Python and HTML.
//!
//! This crate makes text from results. It must not know of files, zenoh or the daemon.

mod export;
mod report;
pub mod view;

pub use export::{Exported, Form, behavior_tree, export, python};
pub use report::{report, skill_report};
