//! What is worth writing into a hole, given the threads that wait there.

use super::{Choice, Hole, MAX_DEPTH, MAX_REPEAT_DEPTH, Op, PartialProgram, Record};
use crate::domain::{Kind, Percept};

impl PartialProgram {
    /// Replaces `choices` with those for the hole in focus.
    pub fn choices(&self, record: &Record, choices: &mut Vec<Choice>) {
        choices.clear();
        let hole = self.holes[self.focus];
        if self.open_count(hole).is_some() {
            return choices.extend([Choice::Close, Choice::Again]);
        }
        if hole.length > 0 {
            choices.push(Choice::Close);
        }
        let waiting = self.threads.iter().filter(|thread| thread.at == hole.at);
        let steps = waiting.map(|thread| &record.steps[thread.step as usize]);
        // Of any `spare + 1` threads one must be followed.
        for action in steps.clone().take(self.spare + 1).filter_map(|step| step.action) {
            if !choices.contains(&Choice::Act(action)) {
                choices.push(Choice::Act(action));
            }
        }
        if hole.depth == MAX_DEPTH {
            return;
        }
        // By percept: whether some thread has it off, and on.
        let (mut seen, mut ended) = ([0u64; 2], [0u64; 2]);
        for step in steps {
            let sides = [!(step.percepts.holding | step.percepts.unknown), step.percepts.holding];
            for (side, mask) in sides.into_iter().enumerate() {
                seen[side] |= mask;
                ended[side] |= if step.action.is_none() && self.spare == 0 { mask } else { 0 };
            }
        }
        let guard = self.guard(hole);
        for (index, test) in record.tests.iter().enumerate() {
            let percept = test.condition.percept;
            let side = usize::from(!test.condition.is_negated());
            let has = |masks: [u64; 2], side: usize| masks[side] >> percept.0 & 1 == 1;
            // In a loop, a later turn may go the way that none goes now.
            let later = hole.in_loop && guard != Some(percept);
            let (enters, skips) = (later || has(seen, side), later || has(seen, 1 - side));
            let kinds = [
                (Kind::While, enters && !has(ended, side)),
                (Kind::If, enters && skips),
                (Kind::IfElse, enters && skips && !test.is_mirror),
            ];
            let useful = kinds.into_iter().filter(|(_, useful)| *useful);
            choices.extend(useful.map(|(kind, _)| Choice::Test(kind, index as u8)));
        }
        if hole.repeats < MAX_REPEAT_DEPTH {
            choices.push(Choice::Repeat);
        }
    }

    /// The percept that was tested just before this hole, whose value is therefore known.
    fn guard(&self, hole: Hole) -> Option<Percept> {
        match self.ops[usize::from(hole.owner)] {
            Op::Test { condition, .. } if hole.length == 0 => Some(condition.percept),
            _ => None,
        }
    }
}
