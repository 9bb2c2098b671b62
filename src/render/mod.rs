//! Programs and results in the formats of other tools: behaviour trees, Python and HTML.

mod behavior_tree;
mod python;
mod report;

pub use behavior_tree::behavior_tree;
pub use python::python;
pub use report::report;

use crate::dsl::Statement;

/// Whether some way through `body` takes no action, so that a `WHILE` around it can stall.
fn may_idle(body: &[Statement]) -> bool {
    body.iter().all(|statement| match statement {
        Statement::Act(_) => false,
        Statement::If(..) | Statement::While(..) => true,
        Statement::IfElse(_, then, otherwise) => may_idle(then) || may_idle(otherwise),
        Statement::Repeat(count, body) => *count == 0 || may_idle(body),
    })
}
