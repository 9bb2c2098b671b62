//! What `desensitize` says: a progress bar and notes on standard error, results on standard output.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_vision::privacy::Mask;
use evaps_wire::bag::Message;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::output::counted;

/// Steps of the bar for each job, so that a recording can move it.
const STEPS: u64 = 1000;

pub struct Report {
    /// Whether a JSON list is due, and not yet closed.
    json: bool,
    bar: ProgressBar,
    job: u64,
    listed: u64,
    /// Pictures and masks: those in the files written so far, and those in the file in hand.
    written: [u64; 2],
    in_hand: [u64; 2],
    left_out: u64,
    tables: Vec<String>,
}

#[derive(serde::Serialize)]
struct Entry<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_time: Option<u64>,
    faces: &'a [Mask],
}

impl Report {
    pub fn new(json: bool, jobs: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {msg}, {eta} left");
        let bar = ProgressBar::new(jobs as u64 * STEPS)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(counted(0, "picture"))
            .with_finish(ProgressFinish::AndClear);
        Self {
            json,
            bar,
            job: 0,
            listed: 0,
            written: [0; 2],
            in_hand: [0; 2],
            left_out: 0,
            tables: Vec::new(),
        }
    }

    pub fn start(&mut self, job: usize) {
        self.job = job as u64;
        self.in_hand = [0; 2];
        self.progress(0.0);
    }

    /// The job in hand is on the disk.
    pub fn written(&mut self) {
        self.written = [0, 1].map(|at| self.written[at] + self.in_hand[at]);
    }

    pub fn end_with(&mut self, table: String) {
        self.tables.push(table);
    }

    /// How much of the job in hand is done, from 0 to 1.
    pub fn progress(&self, share: f64) {
        self.bar.set_position(self.job * STEPS + (share * STEPS as f64) as u64);
    }

    /// The list is printed as it grows, since a recording may hold millions of pictures.
    pub fn picture(
        &mut self,
        file: &Path,
        message: Option<&Message>,
        faces: &[Mask],
    ) -> Result<()> {
        if self.json {
            let entry = Entry {
                file: &file.to_string_lossy(),
                topic: message.map(|message| message.channel.topic.as_str()),
                log_time: message.map(|message| message.log_time),
                faces,
            };
            let entry = serde_json::to_string(&entry).or_fail(ErrorCode::Internal, "JSON")?;
            self.print(format_args!("{}{entry}", if self.listed == 0 { '[' } else { ',' }))?;
        }
        self.listed += 1;
        self.in_hand = [self.in_hand[0] + 1, self.in_hand[1] + faces.len() as u64];
        self.bar.set_message(counted(self.listed, "picture"));
        Ok(())
    }

    pub fn left_out(&mut self, what: impl Display) {
        self.left_out += 1;
        self.note(format_args!("left out: {what}"));
    }

    pub fn note(&self, note: impl Display) {
        let note = printable(note);
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "evaps: {note}"));
    }

    pub fn finish(&mut self, output: &Path) -> Result<()> {
        self.bar.finish_and_clear();
        if std::mem::take(&mut self.json) {
            self.tables.iter().for_each(|table| _ = writeln!(std::io::stderr(), "{table}"));
            return self.print(if self.listed == 0 { "[]" } else { "]" });
        }
        let (pictures, masks) =
            (counted(self.written[0], "picture"), counted(self.written[1], "mask"));
        let left_out = match self.left_out {
            0 => String::new(),
            count => format!("; {} left out", counted(count, "item")),
        };
        self.print(format_args!("{}: {masks} in {pictures}{left_out}", output.display()))?;
        self.tables.iter().try_for_each(|table| self.print(table))
    }

    fn print(&self, line: impl Display) -> Result<()> {
        (self.bar.suspend(|| writeln!(std::io::stdout(), "{line}")))
            .or_fail(ErrorCode::Internal, "cannot write to standard output")
    }
}

/// A name from a folder or a recording must not steer the terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, "\u{fffd}")
}

impl Drop for Report {
    /// A run that fails midway still leaves JSON that parses.
    fn drop(&mut self) {
        if self.json && self.listed > 0 {
            let _ = self.print("]");
        }
    }
}
