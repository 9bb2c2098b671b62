//! The files on `synth`'s command line, made into one task.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use evaps_core::domain::Domain;
use evaps_core::domain::robot::Role;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::example::{Example, MAX_EXAMPLES, Task, TaskOptions};
use evaps_core::skill::Setup;
use evaps_core::text;
use evaps_daemon::check_bulk;
use evaps_host::files;
use evaps_robot::sensing::bags::{Choices, Lessons, Survey};
use evaps_robot::sensing::{Offer, Recorded, Recording};
use evaps_vision::document::{PictureReader, TaskDocument};
use evaps_vision::privacy::Gate;

use crate::cli::output::counted;

const RECORDING_EXTENSIONS: [&str; 4] = ["mcap", "db3", "bag", "zstd"];

pub struct Inputs<'a> {
    paths: &'a [PathBuf],
    tasks: Vec<(&'a Path, TaskDocument)>,
    bags: Vec<(&'a Path, Survey)>,
}

/// All the inputs' examples.
pub struct Examples {
    /// Those that have no recording.
    pub task: Task,
    pub recordings: Vec<Recording>,
    pub warnings: Vec<String>,
}

impl<'a> Inputs<'a> {
    /// Parses the task files, and looks through the bags. The rest waits for [`Self::resolve`].
    pub fn read(paths: &'a [PathBuf]) -> Result<Self> {
        let mut inputs = Self { paths, tasks: Vec::new(), bags: Vec::new() };
        for path in paths {
            if is_recording(path) {
                inputs.bags.push((path, Survey::take(path)?));
                continue;
            }
            let json = files::read_bytes(if path == "-" { Path::new("/dev/stdin") } else { path })?;
            let task = check_bulk(&json).and_then(|()| TaskDocument::parse(&json));
            inputs.tasks.push((path, task.map_err(|error| error.at(path.display()))?));
        }
        Ok(inputs)
    }

    /// With no name, a robot's bag means `auto`. So does driving, in a domain with no steps for it.
    pub fn domain(&self, named: Option<&str>) -> Result<Domain> {
        let all_bags = |test: fn(&Survey) -> bool| {
            self.tasks.is_empty() && self.bags.iter().all(|(_, survey)| test(survey))
        };
        let usual = if all_bags(Survey::is_of_a_robot) { Domain::AUTO } else { Domain::DEFAULT };
        let mut domain = files::load_domain(named.unwrap_or(usual))?;
        // Calls come by name too, and are no steps of driving.
        let has_only_calls = domain.robot.calls.len() == domain.actions.len();
        domain.auto |= domain.robot.drive.is_none()
            && domain.name != Domain::DEFAULT
            && all_bags(if has_only_calls { Survey::has_motion } else { Survey::is_driven });
        Ok(domain)
    }

    /// Refuses a topic that was asked for by name, and that no bag has.
    pub fn check_topics(&self, setup: &Setup) -> Result<()> {
        let offered: Vec<_> = self.offers().filter_map(Offer::topic).collect();
        let Setup { drive, odometry, laser, cloud, depth, camera, detections, rangers, .. } = setup;
        let mut named = [drive, odometry, laser, cloud, depth, camera, detections]
            .into_iter()
            .flatten()
            .chain(rangers);
        let Some(missing) = named.find(|topic| !offered.contains(topic)) else { return Ok(()) };
        let offered: Vec<_> = offered.iter().map(ToString::to_string).collect();
        let remedy = text::suggest(&missing.to_string(), &offered);
        let remedy = if offered.is_empty() { "give a bag that has" } else { &remedy };
        Err(Error::bad_input(format!("no bag has a message on {missing}; {remedy}")))
    }

    fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.bags.iter().flat_map(|(_, survey)| &survey.offers)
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

    /// Whether an input has a picture that is needed, and that only the face detector can let pass.
    pub fn has_photographs(&self, domain: &Domain) -> bool {
        let examples = self.tasks.iter().flat_map(|(_, task)| &task.examples);
        let mut seen = examples.flat_map(|example| {
            example.start.iter().chain(&example.goal).chain(example.steps.iter().flatten())
        });
        seen.any(|seen| seen.camera.is_some() || (seen.map.is_some() && !domain.map_rendered))
            || (domain.auto && self.offers().any(|offer| offer.role() == Some(Role::Camera)))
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

    pub fn resolve(&self, choices: Choices<'_>, gate: &mut Gate) -> Result<Examples> {
        let (domain, mut whole) = (choices.domain, Task::default());
        for (path, document) in &self.tasks {
            let mut pictures = PictureReader::for_file(gate, path.parent().unwrap_or(path));
            let task = document.resolve(domain, &mut pictures);
            let task = task.map_err(|error| error.at(path.display()))?;
            whole.id = whole.id.or(task.id);
            whole.examples.extend(task.examples);
        }
        let mut lessons = Lessons::default();
        for (path, survey) in &self.bags {
            lessons.add(path, survey, choices, gate)?;
        }
        lessons.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let mut shown: Vec<_> = lessons.shown.into_iter().zip(lessons.origins).collect();
        shown.sort_by_key(|(recorded, _)| recorded.recording.is_some());
        let mut recordings = Vec::new();
        for (Recorded { demonstration, recording, .. }, origin) in shown {
            let size = match recording.as_ref().filter(|_| domain.auto) {
                Some(recording) => format!("{:.1} s", recording.duration().as_secs_f32()),
                None => counted(demonstration.steps.len() as u64, "step"),
            };
            match recording {
                Some(recording) => recordings.push(recording),
                None => whole.examples.push(Example::Demonstration(demonstration)),
            }
            eprintln!("example {}: {size}, from {origin}", whole.examples.len() + recordings.len());
        }
        match whole.examples.len() + recordings.len() {
            0..=MAX_EXAMPLES => {
                Ok(Examples { task: whole, recordings, warnings: lessons.warnings })
            }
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
            && [b"\x89MCAP", b"SQLit", b"#ROSB"].contains(&&magic))
}
