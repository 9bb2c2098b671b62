//! SED (Gupta et al., 2020): a synthesizer like LGRL's proposes, the interpreter executes, and a
//! debugger edits the candidate by what that execution showed.

mod debugger;
mod edits;
mod execution;
mod search;

pub use debugger::{Debugger, DebuggerShape};
pub use edits::{Cursor, Edit, shortest_script};
pub use execution::Execution;
pub use search::Sed;
