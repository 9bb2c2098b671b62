//! The search over demonstrations: the most probable programs that reproduce them.
//!
//! It writes a program hole by hole while the demonstrations run through it (`sketch`), in
//! passes of growing width (`beam`). A decision tree (`tree`) is the answer until a pass finds a
//! better one, and small edits (`variants`) supply the runners-up.

mod beam;
mod costs;
mod coverage;
mod judge;
mod mend;
mod record;
mod shortlist;
mod sketch;
mod tree;
mod variants;

pub use judge::{Judge, Judged, SetAside};
pub use tree::{Clash, agreeing, clashes};

use self::beam::Pass;
use self::record::Record;
use self::shortlist::Shortlist;
use crate::domain::Domain;
use crate::dsl::{Condition, Program, Statement};
use crate::example::Demonstration;

const FIRST_WIDTH: usize = 8;
const MAX_WIDTH: usize = 8192;
/// How many demonstrations a pass follows at first. Others join when they refute its programs.
const FIRST_FOLLOWED: usize = 16;
const MAX_FOLLOWED: usize = 64;
/// The work that the passes may do: at least half a second's, and at most some six seconds'.
const MIN_WORK: u64 = 50_000_000;
const MAX_WORK: u64 = 600_000_000;
/// In between, they go on to this many times the work that found the best program. That is
/// enough for one more pass.
const PATIENCE: u64 = 5;
/// Where readings may be set aside, this many further searches reverse the doubted ones. Their
/// work is taken from the first search's.
const MENDINGS: usize = 2;
const MENDED_WORK: u64 = 100_000_000;
const VARIANT_WORK: u64 = 20_000_000;
/// How many of the best programs are edited, and the longest that is.
const VARIED: usize = 6;
const MAX_VARIED_TOKENS: usize = 300;

/// Up to `count` programs that fit every demonstration, the most probable first.
pub fn programs(
    domain: &Domain,
    demonstrations: &[&Demonstration],
    count: usize,
    expired: &dyn Fn() -> bool,
) -> Vec<Program> {
    let found = search(&Judge::new(domain, demonstrations, 0), count, expired);
    found.into_iter().map(|judged| judged.program).collect()
}

/// Up to `count` programs that `judge` accepts, the best first.
pub fn search(judge: &Judge<'_>, count: usize, expired: &dyn Fn() -> bool) -> Vec<Judged> {
    let mut found = Shortlist::new(judge, count.max(VARIED));
    let reserved =
        if judge.tolerate > 0 { MENDINGS as u64 * (MENDED_WORK + VARIANT_WORK) } else { 0 };
    let mut effort = Effort::new(MAX_WORK - reserved, expired);
    if judge.demonstrations.iter().all(|demonstration| demonstration.steps.is_empty()) {
        return idle_programs(judge, count);
    }
    let agreeing = agreeing(judge.demonstrations);
    if let Some(tree) = tree::program(&agreeing) {
        found.offer(tree, &mut effort).ok();
    }
    if judge.tolerate > 0 || agreeing.len() == judge.demonstrations.len() {
        widen(judge, judge.demonstrations, 0, &mut found, &mut effort);
    }
    vary(judge.domain, &mut found, &mut Effort::new(VARIANT_WORK, expired));
    // A pass can only leave a whole demonstration out, and with it a branch that no other shows.
    let mut tried = Vec::new();
    while tried.len() < MENDINGS
        && let Some(mending) = mend::next(judge, &found.programs, &tried)
    {
        let mended = mend::apply(judge.demonstrations, &mending);
        let mut effort = Effort::new(MENDED_WORK, expired);
        widen(judge, &Vec::from_iter(&mended), mending.len(), &mut found, &mut effort);
        vary(judge.domain, &mut found, &mut Effort::new(VARIANT_WORK, expired));
        tried.push(mending);
    }
    found.programs.truncate(count);
    found.programs
}

/// Runs ever wider passes, until one has missed nothing better than the best, or they stop paying.
/// `demonstrations` are the judge's demonstrations, with so many readings `mended`.
fn widen(
    judge: &Judge<'_>,
    demonstrations: &[&Demonstration],
    mended: usize,
    found: &mut Shortlist<'_>,
    effort: &mut Effort<'_>,
) {
    let (mut followed, mut width, most_work) =
        (most_varied(demonstrations), FIRST_WIDTH, effort.limit);
    while width <= MAX_WIDTH && !effort.is_spent() {
        let best_before = found.best_cost();
        let demonstrations: Vec<&Demonstration> =
            followed.iter().map(|index| demonstrations[*index]).collect();
        let record = Record::new(judge.domain, &demonstrations, judge.penalty as f32);
        effort.work += Effort::PER_PROGRAM * record.steps.len() as u64;
        found.begin_pass();
        let searched_below =
            Pass::new(&record, judge.tolerate - mended, mended, width).run(found, effort);
        let mut refuting = std::mem::take(&mut found.counterexamples);
        refuting.retain(|example| !followed.contains(example));
        if refuting.is_empty() && searched_below >= found.best_cost() + judge::LOOP_BONUS as f32 {
            return;
        }
        if found.best_cost() < best_before || !refuting.is_empty() {
            effort.limit = (effort.work * PATIENCE).max(MIN_WORK).min(most_work);
        }
        if refuting.is_empty() || followed.len() >= MAX_FOLLOWED {
            width *= 4;
        }
        followed.extend(refuting);
        followed.drain(..followed.len().saturating_sub(MAX_FOLLOWED + judge.tolerate));
    }
}

/// Where to begin: one demonstration for each sequence of actions, then the others.
fn most_varied(demonstrations: &[&Demonstration]) -> Vec<usize> {
    let mut seen = rustc_hash::FxHashMap::<Vec<_>, usize>::default();
    let repeats = demonstrations.iter().map(|demonstration| {
        let repeats = seen
            .entry(demonstration.steps.iter().map(|(_, action)| *action).collect())
            .or_default();
        *repeats += 1;
        *repeats
    });
    let mut order: Vec<(usize, usize)> = repeats.zip(0..).collect();
    order.sort_unstable();
    order.into_iter().take(FIRST_FOLLOWED).map(|(_, index)| index).collect()
}

fn vary(domain: &Domain, found: &mut Shortlist<'_>, effort: &mut Effort<'_>) {
    let conditions: Vec<_> = Condition::all(domain).collect();
    let mut varied: Vec<Program> = Vec::new();
    while let Some(next) =
        found.programs.iter().take(VARIED).find(|next| !varied.contains(&next.program))
    {
        let program = next.program.clone();
        if effort.is_spent() || program.tokens().len() > MAX_VARIED_TOKENS {
            return;
        }
        variants::each(program.statements(), &conditions, &mut |statements| {
            if !effort.is_spent()
                && let Ok(variant) = Program::new(statements)
            {
                found.offer(variant, effort).ok();
            }
        });
        varied.push(program);
    }
}

/// For demonstrations without an action. A program cannot be empty, so these have a dead branch.
fn idle_programs(judge: &Judge<'_>, count: usize) -> Vec<Judged> {
    let guarded = Condition::all(judge.domain).flat_map(|condition| {
        let guard = move |action| Statement::If(condition, vec![Statement::Act(action)]);
        judge.domain.all_actions().map(guard)
    });
    let judged =
        guarded.filter_map(|only| judge.judge(Program::new(vec![only]).ok()?, &mut 0).ok());
    let mut found: Vec<Judged> = judged.collect();
    found.sort_by(|one, other| other.score.total_cmp(&one.score));
    found.truncate(count);
    found
}

/// Counts work, so that the search ends without a clock and asks for the deadline only now and then.
struct Effort<'a> {
    /// In units of about one op run by one thread.
    work: u64,
    limit: u64,
    next_look: u64,
    expired: &'a dyn Fn() -> bool,
}

impl<'a> Effort<'a> {
    const PER_SKETCH: u64 = 20;
    const PER_PROGRAM: u64 = 300;
    const BETWEEN_LOOKS: u64 = 100_000;

    fn new(limit: u64, expired: &'a dyn Fn() -> bool) -> Self {
        Self { work: 0, limit, next_look: 0, expired }
    }

    fn is_spent(&mut self) -> bool {
        if self.work >= self.next_look {
            self.next_look = self.work + Self::BETWEEN_LOOKS;
            if (self.expired)() {
                self.limit = 0;
            }
        }
        self.work >= self.limit
    }
}
