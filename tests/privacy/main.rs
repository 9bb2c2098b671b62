//! The runtime, the decoders, the privacy gate and `evaps desensitize`.

mod access_control;
mod bags;
mod depth;
mod desensitize;
mod encodings;
mod faces;
mod fail_closed;
mod overload;
mod runtime;
mod side_doors;
