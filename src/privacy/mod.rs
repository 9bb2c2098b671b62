//! Hiding faces. The only maker of a [`SafeFrame`].

mod safe_frame;

pub use safe_frame::SafeFrame;
