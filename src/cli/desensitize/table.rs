//! What became of each topic of a recording.

use std::path::Path;

use console::{Alignment, measure_text_width, pad_str};
use evaps_wire::bag::Channel;

use super::report::printable;
use crate::cli::output::counted;

/// One topic's messages, by their fate.
#[derive(Default)]
pub struct Tally {
    pub copied: u64,
    pub depth: u64,
    pub masked: u64,
    pub kept: u64,
    left_out: u64,
    first_reason: Option<String>,
}

impl Tally {
    pub fn leave_out(&mut self, reason: String) {
        self.left_out += 1;
        self.first_reason.get_or_insert(reason);
    }

    /// How many were left out, and why.
    pub fn omission(&self) -> Option<String> {
        let reason = self.first_reason.as_ref()?;
        let all = counted(self.fates().iter().map(|(count, _)| count).sum(), "message");
        Some(format!("{} of {all}: {reason}", self.left_out))
    }

    fn fates(&self) -> [(u64, &'static str); 5] {
        [
            (self.copied, "copied"),
            (self.depth, "copied as depth"),
            (self.masked, "masked"),
            (self.kept, "copied UNMASKED by --keep"),
            (self.left_out, "left out"),
        ]
    }

    fn summary(&self) -> String {
        let occurred = self.fates().into_iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = occurred.map(|(count, fate)| format!("{count} {fate}")).collect();
        if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
    }
}

pub fn table<'a>(input: &Path, topics: impl Iterator<Item = (&'a Channel, &'a Tally)>) -> String {
    let mut rows = vec![["TOPIC", "TYPE", "MESSAGES"].map(str::to_owned)];
    let mut lost_any = false;
    for (channel, tally) in topics {
        rows.push([printable(&channel.topic), printable(channel.type_name()), tally.summary()]);
        lost_any |= tally.left_out > 0;
    }
    rows[1..].sort();
    let widths = [0, 1].map(|at| rows.iter().map(|row| measure_text_width(&row[at])).max());
    let mut lines = vec![format!("\n{}", printable(input.display()))];
    lines.extend(rows.iter().map(|row| {
        let [topic, kind] =
            [0, 1].map(|at| pad_str(&row[at], widths[at].unwrap_or(0), Alignment::Left, None));
        format!("  {topic}  {kind}  {}", row[2])
    }));
    if lost_any {
        lines.push("  `--keep TOPIC` copies a topic that you know to show nobody.".to_owned());
    }
    lines.join("\n")
}
