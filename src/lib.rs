//! Teach a robot by example.
//!
//! evaps is used through its command line and its zenoh keys, which the README and `docs/`
//! describe. This crate holds the commands, and its only public item is [`main`]. The work is done
//! in the workspace's inner crates, which promise nothing to outside programs. It must not know of
//! libtorch.

mod cli;

pub use cli::main;
