//! Pictures and depth in the encodings that robots send.
//!
//! This module tells what a message holds, checks its size and decodes depth. It hands out no
//! colour picture: the type for those is private to `privacy`.

mod compressed_depth;
mod depth_codec;
pub mod file;
mod levels;
mod payload;
pub(crate) mod raster;

pub use depth_codec::{decode_depth, depth_to_png};
pub(crate) use levels::Levels;
pub use payload::{MAX_BYTES, MAX_PIXELS};
pub(crate) use payload::{Payload, check_size, quoted};

/// Checks what can be checked of a picture's message without decoding it.
pub fn check_message(bytes: &[u8]) -> evaps_core::error::Result<()> {
    match Payload::sniff(bytes)? {
        Payload::Raw(image) => raster::Raster::new(&image).map(drop),
        _ => Ok(()),
    }
}
