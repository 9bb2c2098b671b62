//! A result, for people.

use evaps_core::synthesis::{ProgramDocument, ResultDocument, Stop};

use crate::cli::output::counted;

/// The best program in full, what is still open, and the others in a line each. With
/// `as_program`, all but the best program is a comment, so that `run` and `export` read the whole.
pub fn listing(result: &ResultDocument, as_program: bool) -> String {
    let Some((best, others)) = result.programs.split_first() else { return String::new() };
    let spent = match result.world_actions {
        0 => String::new(),
        count => format!(", after {}", counted(count, "world action")),
    };
    let sections = [
        format!("{}{spent}:\n  {}\n", standing(best), best.text),
        result.open_questions(),
        table("Next best", others),
        table("Tried, in order", &result.tried),
    ];
    let remarks = sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>();
    let mut text = format!("{}\n\n", best.indented.trim_end());
    for line in remarks.join("\n").lines() {
        text.extend([if as_program && !line.is_empty() { "# " } else { "" }, line, "\n"]);
    }
    text
}

/// The learner's program, alone or as its `whole` skill, with the remarks as comments.
pub fn learned(result: &ResultDocument, whole: bool) -> String {
    let Some(best) = result.programs.first() else { return String::new() };
    let remarks = result.remarks().join("\n");
    let comments: String = remarks.lines().map(|line| format!("# {line}\n")).collect();
    match best.file.as_ref().filter(|_| whole) {
        // Above the skill, whose last section may be another language's.
        Some(file) => format!("{comments}\n{file}"),
        None => format!("{}\n\n{comments}", best.indented.trim_end()),
    }
}

fn standing(program: &ProgramDocument) -> String {
    match (program.verified, program.examples) {
        (true, 1) => "Verified on the one example".to_owned(),
        (true, examples) => format!("Verified on all {examples} examples"),
        (false, examples) => format!("Not verified: known to fit {} of {examples}", program.fits),
    }
}

fn table(title: &str, programs: &[ProgramDocument]) -> String {
    let rows = programs
        .iter()
        .map(|program| format!("  fits {}/{}  {}\n", program.fits, program.examples, program.text));
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { format!("{title}:\n{rows}") }
}

pub fn why_none(result: &ResultDocument) -> &'static str {
    let is_driven = result.programs.first().is_some_and(|best| best.file.is_some());
    match result.stop {
        Stop::Exhausted if is_driven => {
            "no short program explains the driving; show one job at a time, the same way each \
             time, or if a demonstration went wrong, try --tolerate 1"
        }
        Stop::Untried => {
            "outcomes can be checked only in a world; name one with --world and --connect"
        }
        Stop::Budget => "no program fitted within the budget; raise it with --budget",
        Stop::Deadline => "no program fitted in time; allow more with --deadline-ms",
        Stop::Exhausted | Stop::Solved | Stop::Cancelled => {
            "no program fits every example; if a demonstration may be faulty, try --tolerate 1"
        }
    }
}
