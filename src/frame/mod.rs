//! Pictures and depth in the encodings that robots send.
//!
//! This module tells what a message holds, checks its size and decodes depth. It hands out no
//! colour picture: the type for those is private to `privacy`.

mod compressed_depth;
mod depth;
mod depth_codec;
pub(crate) mod file;
mod payload;
pub(crate) mod raster;

pub use depth::Depth;
pub use depth_codec::decode_depth;
pub use payload::{MAX_BYTES, MAX_PIXELS};
pub(crate) use payload::{Payload, check_size, quoted};
