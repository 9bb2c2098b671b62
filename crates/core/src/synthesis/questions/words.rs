//! Open questions in words, for people, who count from one.

use std::fmt::{self, Display};

use super::document::{Move, RivalDocument, SetAsideDocument, StepDocument};
use crate::synthesis::ResultDocument;

impl ResultDocument {
    /// What was set aside, the clashes, and what no example showed: a sentence each.
    pub fn remarks(&self) -> Vec<String> {
        let (open, best) = (&self.open, self.programs.first());
        let set_aside = best.iter().flat_map(|best| &best.set_aside).map(ToString::to_string);
        let clashes = open.clashes.iter().map(|clash| {
            let ([one, other], [first, second]) =
                (clash.examples.map(|index| index + 1), &clash.does);
            format!(
                "Examples {one} and {other} clash at step {}: nothing seen until then tells them \
                 apart, yet example {one} {first} and example {other} {second}.",
                clash.step + 1
            )
        });
        let untaken = open.untaken.iter().map(|untaken| {
            let (line, text) = (untaken.line + 1, untaken.text.trim_end_matches(':'));
            format!("In no example is the condition of line {line} ({text}) {}.", untaken.never)
        });
        let unvaried = [("Never", &open.never_held), ("Always", &open.always_held)]
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(when, names)| format!("{when} true in the examples: {}.", names.join(", ")));
        let mut remarks: Vec<String> = set_aside.chain(clashes).collect();
        if !open.clashes.is_empty() && best.is_none_or(|best| best.set_aside.is_empty()) {
            remarks.push(
                "Remove one example of each pair, add a percept that tells them apart, or let \
                 some be set aside with `tolerate`."
                    .to_owned(),
            );
        }
        if open.transcript {
            remarks.push(
                "No rule was found: this program only lists what was done. Add the percept that \
                 the teacher went by or, if the list is what you mean, show it a second time."
                    .to_owned(),
            );
        }
        remarks.extend(untaken.chain(unvaried).chain(self.remarks.iter().cloned()));
        remarks
    }

    /// The remarks and the rivals as text for a terminal, each line ended. Empty if there are none.
    pub fn open_questions(&self) -> String {
        let mut lines = self.remarks();
        for rival in &self.open.rivals {
            lines.extend([String::new(), "This program fits as well:".to_owned()]);
            lines.extend(rival.indented.lines().map(|line| format!("    {line}")));
            lines.push("  To tell them apart, demonstrate this:".to_owned());
            let numbered = rival.instructions().into_iter().zip(1..);
            lines.extend(numbered.map(|(step, number)| format!("    {number}. {step}")));
        }
        lines.iter().skip_while(|line| line.is_empty()).flat_map(|line| [line, "\n"]).collect()
    }
}

impl RivalDocument {
    /// The situation, a sentence for each run of like steps.
    pub fn instructions(&self) -> Vec<String> {
        let runs = self.situation.chunk_by(PartialEq::eq);
        let sentences = runs.map(|run| {
            let times =
                if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
            let deed = match &run[0].action {
                Some(action) => format!("{action}{times}"),
                None => format!(
                    "show what is right: the best program {}, and this one {}",
                    self.best_does, self.rival_does
                ),
            };
            format!("{}, {deed}.", setting(&run[0]))
        });
        sentences.collect()
    }
}

fn setting(step: &StepDocument) -> String {
    let absent = step.absent.iter().map(|name| format!("not {name}"));
    let readings: Vec<String> = step.percepts.iter().cloned().chain(absent).collect();
    if readings.is_empty() {
        "Whatever is seen".to_owned()
    } else {
        format!("With {}", readings.join(" and "))
    }
}

impl Display for Move {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Action(action) => write!(out, "does {action}"),
            Self::Stop => out.write_str("stops"),
            Self::Stall => out.write_str("loops without acting"),
        }
    }
}

impl Display for SetAsideDocument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let example = self.example + 1;
        match (self.step, &self.percept) {
            (Some(step), Some(percept)) => {
                write!(
                    out,
                    "Set aside: the reading of {percept} in example {example}, step {}.",
                    step + 1
                )
            }
            _ => write!(out, "Set aside: the whole of example {example}."),
        }
    }
}
