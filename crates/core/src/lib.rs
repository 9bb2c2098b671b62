//! The language, the examples and the searches: all that evaps decides.
//!
//! This crate does no I/O and reads no clock. It must not know of zenoh, an ONNX engine, a picture
//! codec or the store. Networks, worlds and pictures reach it through [`synthesis::Model`],
//! [`world::World`] and [`picture::MaskedPicture`].

pub mod domain;
pub mod dsl;
pub mod error;
pub mod example;
pub mod learn;
pub mod picture;
pub mod senses;
pub mod skill;
pub mod synthesis;
pub mod text;
pub mod world;
