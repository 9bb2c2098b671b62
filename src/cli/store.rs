//! `evaps store`: looking after the daemon's store.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use evaps_core::error::{Error, Result};
use evaps_daemon::Config;
use evaps_daemon::store::upkeep::{self, Contents, Findings};

use super::output::{counted, print};

/// Check, back up or restore the daemon's store, while it runs or not
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    request: Request,
    /// The daemon's config, for its `state_dir`
    #[arg(long, global = true, value_name = "FILE", default_value = super::serve::USUAL_CONFIG)]
    config: PathBuf,
    /// A store's file or folder, in place of the config's
    #[arg(long, global = true, value_name = "PATH")]
    store: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Request {
    /// Read every record, and change nothing; exits with 1 if the store is damaged
    Check {
        /// Save the sound records as a new store, which `restore` takes
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Copy the store to one file
    Backup {
        file: PathBuf,
        /// Replace the file if it exists
        #[arg(long)]
        force: bool,
    },
    /// Replace the store by a backup; the old one is kept beside it
    Restore { file: PathBuf },
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let store = match &args.store {
        // The state folder itself may be what was lost.
        Some(path) if !path.exists() && path.extension().is_none() => path.join(upkeep::FILE_NAME),
        Some(path) => upkeep::file_at(path),
        None => Config::load(&args.config)?.state_dir.join(upkeep::FILE_NAME),
    };
    let said = match &args.request {
        Request::Check { save } => {
            let save = save.as_deref().map(|path| target(path, &store, false)).transpose()?;
            return report(&store, &upkeep::check(&store, save.as_deref())?, save.as_deref());
        }
        Request::Backup { file, force } => {
            let file = target(file, &store, *force)?;
            format!("{} has {}\n", file.display(), in_words(upkeep::backup(&store, &file)?))
        }
        Request::Restore { file } => {
            let (contents, replaced) = upkeep::restore(&upkeep::file_at(file), &store)?;
            let old = replaced.map(|old| format!("the old store is now {}\n", old.display()));
            format!("{} has {}\n{}", store.display(), in_words(contents), old.unwrap_or_default())
        }
    };
    print(&said).map(|()| ExitCode::SUCCESS)
}

fn target(path: &Path, store: &Path, may_replace: bool) -> Result<PathBuf> {
    let file = upkeep::file_at(path);
    let remedy = match file.canonicalize() {
        Ok(real) if store.canonicalize().is_ok_and(|store| store == real) => "is the store itself",
        Ok(_) if !may_replace => "exists already",
        _ => return Ok(file),
    };
    Err(Error::bad_input(format!("{} {remedy}; name another file", file.display())))
}

fn report(store: &Path, findings: &Findings, saved: Option<&Path>) -> Result<ExitCode> {
    let (store, sound) = (store.display(), in_words(findings.sound));
    let mut lines = match &findings.damage {
        None => vec![format!("{store} is sound, and has {sound}")],
        Some(damage) => vec![format!("{store} is damaged: {damage}"), format!("sound: {sound}")],
    };
    lines.extend(findings.lost.iter().map(|record| format!("lost: {record}")));
    match saved {
        Some(file) => {
            lines.push(format!("saved in {}, which `evaps store restore` takes", file.display()))
        }
        None if findings.damage.is_some() => {
            lines.push("--save FILE saves what is sound".to_owned())
        }
        None => {}
    }
    print(&(lines.join("\n") + "\n"))?;
    Ok(ExitCode::from(u8::from(findings.damage.is_some())))
}

fn in_words(Contents { skills, examples, programs }: Contents) -> String {
    let [skills, examples, programs] =
        [(skills, "skill"), (examples, "example"), (programs, "program")]
            .map(|(count, noun)| counted(count as u64, noun));
    format!("{skills}, {examples} and {programs}")
}
