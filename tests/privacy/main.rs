//! The runtime, the decoders, the privacy gate and `evaps desensitize`.

#[path = "../common/mod.rs"]
pub mod common;

#[path = "../service/daemon.rs"]
pub mod daemon;

mod access_control;
mod bags;
mod depth;
mod desensitize;
mod encodings;
mod faces;
mod fail_closed;
mod fixtures;
mod overload;
mod runtime;
