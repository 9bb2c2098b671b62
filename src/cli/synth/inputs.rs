//! The files on `synth`'s command line, made into one task.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::{MAX_EXAMPLES, Task, TaskOptions};
use evaps_daemon::check_bulk;
use evaps_host::files;
use evaps_robot::sensing::SkillName;
use evaps_robot::sensing::recording::Lessons;
use evaps_vision::document::{PictureReader, TaskDocument};
use evaps_vision::privacy::Gate;

use crate::cli::output::counted;

const RECORDING_EXTENSIONS: [&str; 4] = ["mcap", "db3", "bag", "zstd"];

pub struct Inputs<'a> {
    paths: &'a [PathBuf],
    tasks: Vec<(&'a Path, TaskDocument)>,
    recordings: Vec<&'a Path>,
}

impl<'a> Inputs<'a> {
    /// Parses the task files. Pictures and recordings wait for [`Self::resolve`].
    pub fn read(paths: &'a [PathBuf]) -> Result<Self> {
        let mut inputs = Self { paths, tasks: Vec::new(), recordings: Vec::new() };
        for path in paths {
            if is_recording(path) {
                inputs.recordings.push(path);
                continue;
            }
            let json = files::read_bytes(if path == "-" { Path::new("/dev/stdin") } else { path })?;
            let task = check_bulk(&json).and_then(|()| TaskDocument::parse(&json));
            inputs.tasks.push((path, task.map_err(|error| error.at(path.display()))?));
        }
        Ok(inputs)
    }

    /// The first file that sets an option decides it.
    pub fn options(&self) -> TaskOptions {
        self.tasks
            .iter()
            .fold(TaskOptions::default(), |options, (_, task)| options.or(task.options()))
    }

    pub fn title(&self) -> String {
        let names = self.paths.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()));
        names.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join(", ")
    }

    /// Whether a task file has a picture that only the face detector can let pass.
    pub fn has_photographs(&self, domain: &Domain) -> bool {
        let examples = self.tasks.iter().flat_map(|(_, task)| &task.examples);
        let mut seen = examples.flat_map(|example| {
            example.start.iter().chain(&example.goal).chain(example.steps.iter().flatten())
        });
        seen.any(|seen| seen.camera.is_some() || (seen.map.is_some() && !domain.map_rendered))
    }

    /// Refuses a report that could not be written, or that would replace an input.
    pub fn check_report(&self, report: &Path) -> Result<()> {
        let place = format!("cannot write {}", report.display());
        let existing = report.canonicalize().ok();
        let is_input = self.paths.iter().any(|path| path.canonicalize().ok() == existing);
        if existing.is_some() && (is_input || report.is_dir()) {
            return Err(Error::bad_input(format!(
                "{place}: it is an input or a folder; name a file"
            )));
        }
        let folder = report.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        File::open(folder).map(drop).or_fail(ErrorCode::BadInput, place)
    }

    pub fn resolve(
        &self,
        skill: Option<&SkillName>,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Result<Task> {
        let mut whole = Task::default();
        for (path, document) in &self.tasks {
            let mut pictures = PictureReader::for_file(gate, path.parent().unwrap_or(path));
            let task = document.resolve(domain, &mut pictures);
            let task = task.map_err(|error| error.at(path.display()))?;
            whole.id = whole.id.or(task.id);
            whole.examples.extend(task.examples);
        }
        if !self.recordings.is_empty() {
            let lessons = Lessons::read(&self.recordings, skill, domain, gate)?;
            lessons.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            for (example, origin) in lessons.task.examples.into_iter().zip(&lessons.origins) {
                let steps = example.as_demonstration().map_or(0, |shown| shown.steps.len());
                whole.examples.push(example);
                let steps = counted(steps as u64, "step");
                eprintln!("example {}: {steps}, from {origin}", whole.examples.len());
            }
        }
        match whole.examples.len() {
            0..=MAX_EXAMPLES => Ok(whole),
            count => Err(Error::too_large(format!(
                "{count} examples are over the limit of {MAX_EXAMPLES}; name fewer files"
            ))),
        }
    }
}

fn is_recording(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut magic = [0; 5];
    // A pipe can be read only once, so only a plain file is looked into.
    path.is_dir()
        || path.ends_with("metadata.yaml")
        || RECORDING_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || (path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"\x89MCAP")
}
