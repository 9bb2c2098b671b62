//! Hiding faces. The only maker of a [`evaps_core::picture::Picture`].

mod detector;
mod gate;
mod grid;
mod options;
mod raw;
mod region;
mod rewrite;
mod safe_frame;
mod screen;
mod stream;
mod unmasked;
mod view;
mod yunet;

pub use gate::{Counters, Gate};
pub use options::{Mode, PrivacyOptions, Rotation};
pub use region::Mask;
pub use rewrite::Masked;
pub use screen::{MAX_UNEXPLAINED, Screen, Screened, screen_text};
pub use stream::Stream;

/// Keeps this process's memory, which holds unmasked pictures, out of core dumps.
///
/// The size limit is inherited by children, but a crash handler behind a pipe ignores it; that is
/// what the dumpable flag is for.
pub fn forbid_core_dumps() -> evaps_core::error::Result<()> {
    use evaps_core::error::{ErrorCode, OrFail};
    use rustix::process::{Resource, Rlimit, setrlimit};

    let forbidden = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    #[cfg(target_os = "linux")]
    let forbidden = forbidden.and_then(|()| {
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
    });
    forbidden.or_fail(ErrorCode::Internal, "cannot turn core dumps off")
}
