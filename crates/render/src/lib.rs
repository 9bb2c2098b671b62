//! Programs and results in the formats of other tools: behaviour trees, Python and HTML.
//!
//! This crate makes text from results. It must not know of files, topics or the daemon.

mod behavior_tree;
mod python;
mod report;
pub mod view;

pub use behavior_tree::behavior_tree;
use evaps_core::dsl::Statement;
pub use python::python;
pub use report::{report, skill_report};

/// Whether some way through `body` takes no action, so that a `WHILE` around it can stall.
fn may_idle(body: &[Statement]) -> bool {
    body.iter().all(|statement| match statement {
        Statement::Act(_) => false,
        Statement::If(..) | Statement::While(..) => true,
        Statement::IfElse(_, then, otherwise) => may_idle(then) || may_idle(otherwise),
        Statement::Repeat(count, body) => *count == 0 || may_idle(body),
    })
}
