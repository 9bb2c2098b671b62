//! Pictures and depth in the encodings that robots send.

mod depth;

pub use depth::Depth;
