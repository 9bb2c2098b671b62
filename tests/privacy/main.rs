//! The runtime, the decoders, the privacy gate and `evaps desensitize`.

mod access_control;
mod bags;
mod depth;
mod desensitize;
mod encoder;
mod encodings;
mod faces;
mod fail_closed;
mod overload;
mod runtime;
mod setup;
mod side_doors;
mod things;
