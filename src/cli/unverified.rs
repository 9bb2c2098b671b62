//! The mark on a program that does not fit what it was shown. A listing has it only in a comment.

use std::path::Path;

use evaps_core::error::{Error, Result};
use evaps_core::skill::Skill;
use evaps_core::text;

const DOUBT: &str = "it is marked as not verified, so it may not do what it was shown";

/// A program's text, to be saved.
pub fn marked(program: &str, is_verified: bool) -> String {
    let mark = if is_verified || Skill::is_file(program) { "" } else { "# Not verified\n" };
    format!("{mark}{program}")
}

/// A skill that could not replay its demonstrations is refused, unless that `is_allowed`.
pub fn check(skill: &Skill, source: &str, file: &Path, is_allowed: bool) -> Result<()> {
    if skill.unverified && !is_allowed {
        return Err(Error::bad_input(format!("{DOUBT}; teach it again, or add --unverified")));
    }
    let mut comments = source.split(['\r', '\n']).filter_map(|line| line.split_once('#'));
    if skill.unverified || comments.any(|(_, words)| text::fold(words).starts_with("not verified"))
    {
        tracing::warn!("{}: {DOUBT}", file.display());
    }
    Ok(())
}
