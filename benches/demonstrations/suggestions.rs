//! A teacher who shows what the result asks for, against one who shows random scenes.

use std::sync::Arc;

use evaps_core::domain::{Domain, Percepts};
use evaps_core::dsl::Program;
use evaps_core::example::Demonstration;
use evaps_core::synthesis::questions::Situation;

use crate::attempt::learn;
use crate::lesson::Lesson;

/// A teacher gives up after so many demonstrations.
const MAX_SHOWN: usize = 25;

/// `runs` gives all that a teacher could show of a program, in random order.
pub fn compare(
    domain: &Arc<Domain>,
    lessons: &[Lesson],
    mut runs: impl FnMut(&Program) -> Vec<Demonstration>,
) {
    let mut counts = Vec::new();
    for lesson in lessons {
        let runs = runs(&lesson.truth);
        counts.push([true, false].map(|listens| needed(domain, lesson, runs.clone(), listens)));
    }
    let total = lessons.len() as f64;
    println!("\n| Next demonstration | Mean needed | Learned within 5 | 10 | {MAX_SHOWN} |");
    println!("| --- | --- | --- | --- | --- |");
    for (side, name) in ["suggested", "random"].into_iter().enumerate() {
        let needed = || counts.iter().map(|pair| pair[side]);
        let within = |most| 100.0 * needed().filter(|count| *count <= most).count() as f64 / total;
        let mean = needed().sum::<usize>() as f64 / total;
        let [five, ten, all] = [5, 10, MAX_SHOWN].map(within);
        println!("| {name} | {mean:.2} | {five:.1}% | {ten:.1}% | {all:.1}% |");
    }
    let fewer = counts.iter().filter(|[suggested, random]| suggested < random).count();
    let more = counts.iter().filter(|[suggested, random]| suggested > random).count();
    println!("\nSuggestions took fewer demonstrations for {fewer} programs, and more for {more}.");
}

/// The demonstrations after which the best program first behaves like the true one, or one more
/// than [`MAX_SHOWN`]. Both teachers go through `unshown` in order, unless they listen and it has
/// what is asked for.
fn needed(
    domain: &Arc<Domain>,
    lesson: &Lesson,
    mut unshown: Vec<Demonstration>,
    listens: bool,
) -> usize {
    let (mut shown, mut next) = (Vec::new(), 0);
    while shown.len() < MAX_SHOWN {
        shown.push(unshown.remove(next));
        let (result, _) = learn(domain, &shown, 0);
        if result.programs.first().is_some_and(|best| lesson.is_learned_by(&best.program)) {
            return shown.len();
        }
        let mut asked = result.open.rivals.iter().filter(|_| listens);
        let found =
            asked.find_map(|rival| unshown.iter().position(|run| arises(&rival.situation, run)));
        next = found.unwrap_or(0);
    }
    MAX_SHOWN + 1
}

/// Whether a teacher who sets the situation up meets it, as far as the true program goes its way.
fn arises(situation: &Situation, run: &Demonstration) -> bool {
    let sees = |step, wanted: Percepts| {
        (run.observation(step).percepts.holding ^ wanted.holding) & !wanted.unknown == 0
    };
    for (step, (wanted, action)) in situation.steps.iter().enumerate() {
        if !sees(step, *wanted) {
            return false;
        }
        if run.steps.get(step).is_none_or(|(_, taken)| taken != action) {
            return true;
        }
    }
    sees(situation.steps.len(), situation.parting)
}
