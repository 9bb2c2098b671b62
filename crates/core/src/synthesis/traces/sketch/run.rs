//! Running threads through a sketch, as the interpreter would run the finished program.

use super::{Op, PartialProgram, Place, Record, TURN_BITS, Thread};
use crate::domain::Kind;

impl PartialProgram {
    /// Runs the threads that wait at `from` to their next holes, and sets aside those that fail.
    pub(super) fn run_threads(
        &mut self,
        from: Place,
        record: &Record,
        work: &mut u64,
    ) -> Option<()> {
        let mut index = 0;
        while let Some(mut thread) = self.threads.get(index).copied() {
            let fits = if self.is_complete() {
                record.steps[thread.step as usize].action.is_none()
            } else {
                thread.at != from || self.run_thread(&mut thread, record, work).is_some()
            };
            if fits {
                self.threads[index] = thread;
                index += 1;
            } else {
                self.spare = self.spare.checked_sub(1)?;
                self.cost += record.penalty;
                self.threads.remove(index);
            }
        }
        *work += index as u64;
        (index > 0).then_some(())
    }

    fn run_thread(&self, thread: &mut Thread, record: &Record, work: &mut u64) -> Option<()> {
        loop {
            *work += 1;
            let step = &record.steps[thread.step as usize];
            thread.at = match self.ops[usize::from(thread.at)] {
                Op::Hole => return Some(()),
                Op::Act { action, next } => {
                    (step.action? == action).then_some(())?;
                    (thread.step, thread.idle) = (thread.step + 1, 0);
                    next
                }
                Op::Test { kind, condition, depth, next } => {
                    let holds = step.percepts.get(condition.percept)? != condition.is_negated();
                    thread.idle |= u8::from(holds && kind == Kind::While) << depth;
                    match (holds, kind) {
                        (true, _) => next + 1,
                        (false, Kind::IfElse) => next + 2,
                        (false, _) => next,
                    }
                }
                Op::Repeat { next, .. } => {
                    thread.turns <<= TURN_BITS;
                    next + 1
                }
                Op::End { of } => match self.ops[usize::from(of)] {
                    Op::Test { kind: Kind::While, depth, .. } => {
                        (thread.idle >> depth & 1 == 0).then_some(of)?
                    }
                    Op::Repeat { count, is_open, next } => {
                        if thread.turns % (1 << TURN_BITS) + 1 < count.into() {
                            thread.turns += 1;
                            next + 1
                        } else if is_open {
                            return Some(());
                        } else {
                            thread.turns >>= TURN_BITS;
                            next
                        }
                    }
                    Op::Test { next, .. } => next,
                    Op::Hole | Op::Act { .. } | Op::End { .. } => return None,
                },
            };
        }
    }

    /// Whether more threads wait together with one that they can never be told from, and disagree
    /// with it, than may be set aside.
    pub fn is_doomed(&self, record: &Record) -> bool {
        let mut unpaired = smallvec::SmallVec::<[&Thread; 32]>::new();
        let mut pairs = 0;
        for thread in &self.threads {
            let rival = unpaired.iter().position(|other| {
                (other.at, other.turns) == (thread.at, thread.turns)
                    && record.clash(other.step, thread.step)
            });
            match rival {
                Some(_) if pairs == self.spare => return true,
                Some(rival) => {
                    unpaired.swap_remove(rival);
                    pairs += 1;
                }
                None => unpaired.push(thread),
            }
        }
        false
    }
}
