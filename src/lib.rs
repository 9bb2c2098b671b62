//! Teach a robot by example.
//!
//! evaps is used through its command line and its zenoh keys, which the README and `docs/`
//! describe. The only stable item of this library is [`main`].

mod error;

mod text;

mod locate;

mod domain;

mod dsl;

mod runtime;

mod wire;

mod frame;

mod privacy;

mod example;

mod sensing;

mod world;

mod context;

mod model;

mod synthesis;

mod render;

mod bus;

mod daemon;

mod cli;

pub use cli::main;

/// What `evaps-train`, the tests and the benchmarks need. Not for outside use: any release may
/// change it.
#[doc(hidden)]
pub mod internals {
    macro_rules! expose {
        ($name:ident) => {
            pub mod $name {
                pub use crate::$name::*;
            }
        };
    }
    expose!(error);
    expose!(text);
    expose!(locate);
    expose!(domain);
    expose!(dsl);
    expose!(runtime);
    expose!(wire);
    expose!(frame);
    expose!(privacy);
    expose!(example);
    expose!(sensing);
    expose!(world);
    expose!(context);
    expose!(model);
    expose!(synthesis);
    expose!(render);
    expose!(bus);
    expose!(daemon);
}
