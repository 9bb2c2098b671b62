//! Which inputs become which outputs, settled before anything is written.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_vision::frame::file;
use evaps_wire::bag::is_recording;
use image::ImageFormat;
use walkdir::WalkDir;

pub const BAG_METADATA: &str = "metadata.yaml";

/// What a job writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Picture(ImageFormat),
    Mcap,
    /// One MCAP file and a `metadata.yaml`.
    BagFolder,
}

pub struct Job {
    pub input: PathBuf,
    pub output: PathBuf,
    pub kind: Kind,
}

#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    pub is_folder: bool,
    /// A folder's files that are neither pictures nor recordings. They may be videos, so they are
    /// not copied.
    pub left_out: Vec<String>,
    pub unreadable: Vec<Error>,
}

pub fn plan(input: &Path, output: &Path) -> Result<Plan> {
    let place = format!("cannot read {}", input.display());
    let is_folder = input.metadata().or_fail(ErrorCode::BadInput, &place)?.is_dir();
    let plan = match is_folder {
        true if has_extension(output, "mcap") && is_recording(input) => {
            Job { input: input.into(), output: output.into(), kind: Kind::Mcap }.into()
        }
        true => folder(input, output)?,
        false => single(input, output)?.into(),
    };
    // Links may lead from the input to anywhere, and from the output back into it.
    let sources: HashSet<PathBuf> = plan.jobs.iter().map(|job| resolved(&job.input)).collect();
    let root = resolved(input);
    let mut targets = HashSet::new();
    for job in &plan.jobs {
        let (target, shown) = (resolved(&job.output), job.output.display());
        let over_part = job.kind == Kind::BagFolder && root.parent() == Some(&target);
        if target.starts_with(&root) || sources.contains(&target) || over_part {
            return Err(Error::bad_input(format!(
                "writing {shown} would change the input, {}; choose an output outside it",
                input.display()
            )));
        }
        if !targets.insert(target) {
            return Err(Error::bad_input(format!("two inputs would become {shown}; remove one")));
        }
    }
    Ok(plan)
}

impl From<Job> for Plan {
    fn from(job: Job) -> Self {
        Self { jobs: vec![job], ..Self::default() }
    }
}

fn single(input: &Path, output: &Path) -> Result<Job> {
    let into_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let job = |output: &Path, kind| Ok(Job { input: input.into(), output: output.into(), kind });
    let refuse = |endings: &str| {
        let output = output.display();
        Err(Error::bad_input(format!("cannot tell what to write at {output}; end it in {endings}")))
    };
    match kind_of(input)? {
        Some(Kind::Picture(format)) if into_folder => {
            job(&output.join(input.file_name().unwrap_or_default()), Kind::Picture(format))
        }
        Some(Kind::Picture(format)) => match format_by_name(output) {
            Some(named) => job(output, Kind::Picture(named)),
            None if output.extension().is_none() => job(output, Kind::Picture(format)),
            None => refuse(".png, .jpg, .ppm, .pgm, .bmp, .tiff or .webp"),
        },
        Some(_) if has_extension(output, "mcap") && !into_folder => job(output, Kind::Mcap),
        Some(_) if !into_folder && (is_recording(output) || format_by_name(output).is_some()) => {
            refuse(".mcap, or name a folder")
        }
        Some(_) => job(output, Kind::BagFolder),
        None => Err(Error::bad_input(unknown(input))),
    }
}

fn folder(input: &Path, output: &Path) -> Result<Plan> {
    if output.exists() && !output.is_dir() {
        let (input, output) = (input.display(), output.display());
        return Err(Error::bad_input(format!("{input} is a folder, so {output} must be one too")));
    }
    let mut plan = Plan { is_folder: true, ..Plan::default() };
    let mut bags = HashSet::new();
    for entry in WalkDir::new(input).follow_links(true).sort_by_file_name() {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(cause) => {
                plan.unreadable.push(Error::bad_input(cause));
                continue;
            }
        };
        let mut target = output.join(path.strip_prefix(input).unwrap_or(&path));
        let kind = if path.is_dir() {
            (is_bag_folder(&path) && bags.insert(path.clone())).then_some(Kind::BagFolder)
        } else if is_recording(&path) && path.parent().is_some_and(|bag| bags.contains(bag)) {
            None
        } else {
            match kind_of(&path) {
                Ok(Some(kind)) => Some(kind),
                Ok(None) => {
                    plan.left_out.push(unknown(&path));
                    None
                }
                Err(error) => {
                    plan.unreadable.push(error);
                    None
                }
            }
        };
        if kind == Some(Kind::Mcap) && ["zst", "zstd"].iter().any(|end| has_extension(&path, end)) {
            target.set_extension("");
        }
        // Whatever its storage was, a recording is written as MCAP.
        if kind == Some(Kind::Mcap) && ["db3", "bag"].iter().any(|end| has_extension(&target, end))
        {
            target.set_extension("mcap");
        }
        plan.jobs.extend(kind.map(|kind| Job { input: path, output: target, kind }));
    }
    if plan.jobs.is_empty() {
        let cause = plan.unreadable.first().map(|error| format!(" ({error})")).unwrap_or_default();
        let input = input.display();
        return Err(Error::bad_input(format!("{input} holds no picture and no recording{cause}")));
    }
    Ok(plan)
}

/// A folder with rosbag2's metadata or, as after a power cut, with only parts named after it.
fn is_bag_folder(folder: &Path) -> bool {
    let name = resolved(folder).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_part = |entry: std::fs::DirEntry| {
        let file = entry.file_name().to_string_lossy().into_owned();
        let number = file.strip_prefix(&format!("{name}_")).and_then(|rest| rest.split('.').next());
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    is_recording(folder)
        && (folder.join(BAG_METADATA).is_file()
            || folder.read_dir().is_ok_and(|entries| entries.flatten().all(is_part)))
}

/// By content first. A name that promises a picture or a recording counts too, so that a damaged
/// one is reported as damaged.
fn kind_of(path: &Path) -> Result<Option<Kind>> {
    // `._name` is what macOS leaves beside each file on a memory stick.
    let stray = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
    if !path.is_file() || stray || path.ends_with(BAG_METADATA) {
        return Ok(None);
    }
    let mut start = Vec::new();
    (std::fs::File::open(path).and_then(|file| file.take(32).read_to_end(&mut start)))
        .or_fail(ErrorCode::BadInput, format_args!("cannot read {}", path.display()))?;
    // Any text may begin with the two letters that mark PNM and BMP.
    let by_content = file::format(&start)
        .filter(|format| ![ImageFormat::Pnm, ImageFormat::Bmp].contains(format));
    Ok(match format_by_name(path).or(by_content) {
        _ if start.starts_with(mcap::MAGIC) => Some(Kind::Mcap),
        Some(format) => Some(Kind::Picture(format)),
        None => is_recording(path).then_some(Kind::Mcap),
    })
}

fn unknown(path: &Path) -> String {
    format!("{} is no PNG, JPEG, PNM, BMP, TIFF or WebP picture and no recording", path.display())
}

fn format_by_name(path: &Path) -> Option<ImageFormat> {
    ImageFormat::from_path(path).ok().filter(ImageFormat::writing_enabled)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The place that a path leads to, also if its end does not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let mut place = std::env::current_dir().unwrap_or_default();
    for part in path.components() {
        if part == Component::ParentDir {
            place.pop();
        } else {
            place.push(part);
            place = place.canonicalize().unwrap_or(place);
        }
    }
    place
}
