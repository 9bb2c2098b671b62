use std::process::ExitCode;

use evaps_neural::runtime;
use evaps_vision::privacy;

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
