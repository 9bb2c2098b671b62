use std::process::ExitCode;

use evaps::internals::{privacy, runtime};

fn main() -> ExitCode {
    runtime::disable_telemetry();
    match privacy::forbid_core_dumps().and_then(|()| evaps_train::cli::run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("evaps-train: {error}");
            ExitCode::from(error.exit_status())
        }
    }
}
