//! Pictures: their encodings, the privacy gate, the encoder, and the documents that carry them.
//!
//! A decoded colour picture leaves this crate only after it has passed the gate. The crate must not
//! know where a message came from.

pub mod document;
pub mod encoder;
pub mod frame;
pub mod privacy;
pub mod weights;
