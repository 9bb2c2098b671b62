//! Results on standard output, and the log on standard error or in the journal.

use std::io::{self, ErrorKind, IsTerminal, Write};

use evaps_core::error::{ErrorCode, OrFail, Result};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

/// A reader that has had enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.or_fail(ErrorCode::Internal, "cannot write the result"),
    }
}

/// `EVAPS_LOG` overrides the level, as in `debug` or `evaps=debug,zenoh=info`.
pub fn start_log(is_daemon: bool) -> Result<()> {
    let usual = if is_daemon { "error,evaps=info" } else { "evaps=warn" };
    let wanted = std::env::var("EVAPS_LOG").ok().filter(|wanted| !wanted.is_empty());
    let filter: Targets =
        wanted.as_deref().unwrap_or(usual).parse().or_fail(ErrorCode::BadInput, "EVAPS_LOG")?;
    let plain = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let plain =
        plain.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    let journal = (is_daemon && writes_to_journal()).then(tracing_journald::layer);
    let layer = match journal {
        Some(Ok(journal)) => journal.with_field_prefix(Some("EVAPS".to_owned())).boxed(),
        _ if is_daemon => plain.boxed(),
        _ => plain.without_time().boxed(),
    };
    // Only an embedding program could have set a log before, and then it keeps its own.
    let _ = tracing_subscriber::registry().with(layer).with(filter).try_init();
    Ok(())
}

/// The variable alone proves nothing: children inherit it, and may be redirected.
fn writes_to_journal() -> bool {
    let own =
        rustix::fs::fstat(io::stderr()).map(|file| format!("{}:{}", file.st_dev, file.st_ino));
    own.is_ok_and(|own| std::env::var("JOURNAL_STREAM") == Ok(own))
}

/// `1 step`, `2 steps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
