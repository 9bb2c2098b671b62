//! `evaps desensitize`: a copy of a picture, a folder or a recording, with its faces covered.

mod bag;
mod bag_writer;
mod output;
mod plan;
mod report;
mod table;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use evaps_core::error::{Error, ErrorCode, Result};
use evaps_host::files;
use evaps_neural::runtime::{Device, Runtime, RuntimeOptions};
use evaps_vision::privacy::{Gate, PrivacyOptions, Rotation};
use image::ImageFormat;
use output::{Interrupt, Pending};
use plan::{Job, Kind};
use report::Report;

/// Cover the faces in a picture, a folder or a recording
///
/// Pictures come out upright and without metadata. A recording keeps its times, and the messages
/// that are known to hold no picture; the rest is left out and named. IN is never changed, and a
/// file of OUT is replaced only by a whole one.
#[derive(clap::Args)]
pub struct Args {
    /// A picture, a folder, a bag's file (.mcap, .db3 or .bag) or a ROS 2 bag's folder
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file or folder to write; a recording becomes a bag's folder unless this ends in .mcap
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Print each picture's masks: [{"file", "faces": [[x, y, w, h]]}]
    #[arg(long)]
    json: bool,
    /// The clockwise turn (90, 180 or 270) that brings the pictures, or one topic's, upright
    #[arg(long, value_name = "[TOPIC=]DEGREES", value_parser = mounting, allow_negative_numbers = true)]
    rotation: Vec<(Option<String>, Rotation)>,
    /// Seek faces at all four rotations, at four times the cost
    #[arg(long)]
    all_rotations: bool,
    /// The least score that counts as a face; lower hides more
    #[arg(long, value_name = "SCORE", default_value_t = PrivacyOptions::default().threshold)]
    threshold: f64,
    /// A mask's side over its face's longer side
    #[arg(long, value_name = "FACTOR", default_value_t = PrivacyOptions::default().grow)]
    grow: f64,
    /// In a recording, for how many frames a mask outlasts its face's last sighting
    #[arg(long, value_name = "FRAMES", default_value_t = PrivacyOptions::default().hold_frames)]
    hold_frames: u32,
    /// Copy this topic as it is, UNMASKED: for one that you know to show nobody
    #[arg(long, value_name = "TOPIC")]
    keep: Vec<String>,
    /// YuNet's weights, in place of those that would be found
    #[arg(long, value_name = "FILE")]
    face_model: Option<PathBuf>,
    /// Where the detector runs
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// Threads for the detector
    #[arg(long, value_name = "N", default_value_t = 1)]
    threads: usize,
}

fn mounting(text: &str) -> Result<(Option<String>, Rotation)> {
    let (topic, degrees) =
        text.rsplit_once('=').map_or((None, text), |(one, two)| (Some(one), two));
    let degrees: i64 = (degrees.trim().parse())
        .map_err(|_| Error::bad_input("write degrees, such as 90, or /camera/image_raw=90"))?;
    Ok((topic.map(str::to_owned), degrees.try_into()?))
}

impl Args {
    fn gate(&self) -> Result<Gate> {
        let for_all = self.rotation.iter().rfind(|(topic, _)| topic.is_none());
        let options = PrivacyOptions {
            model: self.face_model.clone(),
            threshold: self.threshold,
            grow: self.grow,
            rotation: for_all.map(|(_, rotation)| *rotation).unwrap_or_default(),
            all_rotations: self.all_rotations,
            hold_frames: self.hold_frames,
            ..PrivacyOptions::default()
        };
        options.check()?;
        evaps_host::locate::face_model(options.model.as_deref())?.ok_or_else(Gate::no_weights)?;
        let (device, threads) = (self.device, self.threads);
        Gate::open(
            &Runtime::open(&RuntimeOptions { device, threads, ..Default::default() })?,
            &options,
        )
    }
}

/// What every job of one run works with.
struct Run<'a> {
    args: &'a Args,
    gate: Gate,
    report: Report,
    interrupt: Interrupt,
    /// The topics named by flags that no recording has had so far.
    unseen_topics: Vec<&'a str>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let plan = plan::plan(&args.input, &args.output)?;
    let rotated = args.rotation.iter().filter_map(|(topic, _)| topic.as_deref());
    let mut run = Run {
        args,
        gate: args.gate()?,
        interrupt: Interrupt::watch()?,
        report: Report::new(args.json, plan.jobs.len()),
        unseen_topics: rotated.chain(args.keep.iter().map(String::as_str)).collect(),
    };
    plan.left_out.iter().for_each(|reason| run.report.left_out(reason));
    plan.unreadable.iter().for_each(|error| run.report.left_out(error));
    let (mut failed, mut written) = (plan.unreadable.len(), 0);
    for (index, job) in plan.jobs.iter().enumerate() {
        run.report.start(index);
        match run.job(job) {
            Ok(()) => {
                run.report.written();
                written += 1;
            }
            // One bad file does not hold up the rest of a folder; a full disk or Ctrl-C does.
            Err(error) if plan.is_folder && error.code != ErrorCode::Internal => {
                run.report.left_out(&error);
                failed += 1;
            }
            Err(error) => return Err(error),
        }
    }
    if written > 0 || args.json {
        run.report.finish(&args.output)?;
    }
    if failed > 0 {
        return Err(Error::bad_input(format!(
            "{} holds {} that could not be read, named above; {}",
            args.input.display(),
            crate::cli::output::counted(failed as u64, "file"),
            if written > 0 { "the rest is written" } else { "nothing was written" }
        )));
    }
    match run.unseen_topics.first() {
        Some(topic) => Err(no_such_topic(&args.input, topic)),
        None => Ok(ExitCode::SUCCESS),
    }
}

fn no_such_topic(input: &Path, topic: &str) -> Error {
    Error::bad_input(format!(
        "{} has no topic {topic:?}, so the copy was made without that setting; correct the name, \
         and run again",
        input.display()
    ))
}

impl Run<'_> {
    fn job(&mut self, job: &Job) -> Result<()> {
        self.interrupt.check()?;
        match job.kind {
            Kind::Picture(format) => self.picture(job, format),
            Kind::Mcap | Kind::BagFolder => self.recording(job),
        }
    }

    fn picture(&mut self, job: &Job, format: ImageFormat) -> Result<()> {
        let masked = (self.gate.rewrite_file(&files::read_bytes(&job.input)?, format))
            .map_err(|error| error.at(job.input.display()))?;
        Pending::holding(&job.output, &masked.bytes)?.publish()?;
        self.report.picture(&job.input, None, &masked.masks)
    }
}
