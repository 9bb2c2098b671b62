//! `evaps manuals`: manual pages and shell completions, for packagers.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use clap::CommandFactory;
use clap_complete::Shell;
use evaps_core::error::{ErrorCode, OrFail, Result};

use super::Cli;

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "evaps"),
    (Shell::Fish, "fish/vendor_completions.d", "evaps.fish"),
    (Shell::Zsh, "zsh/vendor-completions", "_evaps"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The folder to fill, laid out like /usr/share
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    write(&args.folder)
        .or_fail(ErrorCode::Internal, format!("cannot write to {:?}", args.folder))?;
    Ok(ExitCode::SUCCESS)
}

fn write(share: &Path) -> io::Result<()> {
    let pages = share.join("man/man1");
    fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(Cli::command(), &pages)?;
    for (shell, folder, name) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "evaps", &mut script);
        let folder = share.join(folder);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(name), script)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_visible_command_gets_a_page_and_completions() {
        let share = tempfile::tempdir().unwrap();
        write(share.path()).unwrap();
        assert!(share.path().join("man/man1/evaps.1").is_file());
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            assert!(share.path().join(format!("man/man1/evaps-{name}.1")).is_file(), "{name}");
            for (_, folder, file) in COMPLETIONS {
                let script = fs::read_to_string(share.path().join(folder).join(file)).unwrap();
                assert!(script.contains(name), "{file} lacks {name}");
            }
        }
    }
}
