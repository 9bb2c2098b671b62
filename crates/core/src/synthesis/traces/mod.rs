//! The search over traces: the most probable programs that reproduce the demonstrations.
//!
//! It writes a program hole by hole while the demonstrations run through it (`sketch`), in
//! passes of growing width (`beam`). A decision tree over whole runs (`tree`), or one in a loop
//! (`policy`), is the answer until a pass finds a better one, and
//! small edits (`variants`) supply the runners-up.

mod beam;
mod costs;
mod coverage;
mod judge;
mod mend;
mod policy;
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
use crate::dsl::{Condition, Program, Statement, Token};
use crate::example::Demonstration;

const ALL_PERCEPTS: u64 = u64::MAX;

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
    let (settings, demonstrations) = (&judge.settings, judge.demonstrations);
    if demonstrations.iter().all(|demonstration| demonstration.steps.is_empty()) {
        return idle_programs(judge, count);
    }
    let mut found = Shortlist::new(judge, count.max(settings.varied));
    let mendings = if judge.tolerate > 0 { settings.mendings } else { 0 };
    let reserved = mendings as u64 * (settings.mending_work + settings.variant_work);
    let mut effort = Effort::new(settings.max_work.saturating_sub(reserved), expired);
    let agreeing = agreeing(demonstrations);
    let seeds = [tree::program(&agreeing), policy::program(judge.domain, &agreeing)];
    for seed in seeds.into_iter().flatten() {
        found.offer(seed, &mut effort).ok();
    }
    if judge.tolerate > 0 || agreeing.len() == demonstrations.len() {
        if settings.many_percepts.is_some_and(|many| judge.domain.percepts.len() > many) {
            let informative = policy::informative_percepts(judge.domain, demonstrations);
            let mut first = Effort::new(effort.limit / 2, expired);
            widen(judge, demonstrations, (0, informative), &mut found, &mut first);
            effort.limit = effort.limit.saturating_sub(first.work);
        }
        widen(judge, demonstrations, (0, ALL_PERCEPTS), &mut found, &mut effort);
    }
    vary(judge, &mut found, expired);
    // A pass can only leave a whole demonstration out, and with it a branch that no other shows.
    let mut tried = Vec::new();
    while tried.len() < mendings
        && let Some(mending) = mend::next(judge, &found.programs, &tried)
    {
        let mended = mend::apply(judge.demonstrations, &mending);
        let mut effort = Effort::new(settings.mending_work, expired);
        widen(
            judge,
            &Vec::from_iter(&mended),
            (mending.len(), ALL_PERCEPTS),
            &mut found,
            &mut effort,
        );
        vary(judge, &mut found, expired);
        tried.push(mending);
    }
    found.programs.truncate(count);
    found.programs
}

/// Runs ever wider passes, until one has missed nothing better than the best, or they stop paying.
/// `demonstrations` are the judge's, with so many readings `mended`. Only the percepts with a bit in
/// `tested` are looked at.
fn widen(
    judge: &Judge<'_>,
    demonstrations: &[&Demonstration],
    (mended, tested): (usize, u64),
    found: &mut Shortlist<'_>,
    effort: &mut Effort<'_>,
) {
    let settings = &judge.settings;
    let mut followed = most_varied(demonstrations, settings.first_followed);
    let (mut width, most_work) = (settings.first_width, effort.limit);
    if found.programs.first().is_some_and(|best| is_trusted(judge, &best.program)) {
        effort.limit = most_work.min(settings.min_work);
    }
    while width <= settings.max_width && !effort.is_spent() {
        let best_before = found.best_cost();
        let demonstrations: Vec<&Demonstration> =
            followed.iter().map(|index| demonstrations[*index]).collect();
        let record = Record::new(judge, &demonstrations, tested);
        effort.work += Effort::PER_PROGRAM * record.steps.len() as u64;
        found.begin_pass();
        let searched_below =
            Pass::new(&record, judge.tolerate - mended, mended, width).run(found, effort);
        let mut refuting = std::mem::take(&mut found.counterexamples);
        refuting.retain(|example| !followed.contains(example));
        if refuting.is_empty() && searched_below >= found.best_cost() + settings.loop_bonus as f32 {
            return;
        }
        if found.best_cost() < best_before || !refuting.is_empty() {
            effort.limit = (effort.work * settings.patience).max(settings.min_work).min(most_work);
        }
        if refuting.is_empty() || followed.len() >= settings.max_followed {
            width *= 4;
        }
        followed.extend(refuting);
        followed.drain(..followed.len().saturating_sub(settings.max_followed + judge.tolerate));
    }
}

fn is_trusted(judge: &Judge<'_>, program: &Program) -> bool {
    let steps: usize = judge.demonstrations.iter().map(|one| one.steps.len()).sum();
    let actions = program.tokens().iter().filter(|token| matches!(token, Token::Action(_))).count();
    judge.settings.steps_to_trust.is_some_and(|each| steps >= each * actions)
}

/// Where to begin: one demonstration for each sequence of actions, then the others.
fn most_varied(demonstrations: &[&Demonstration], count: usize) -> Vec<usize> {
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
    order.into_iter().take(count).map(|(_, index)| index).collect()
}

/// Offers the programs that are one edit away from the best.
fn vary(judge: &Judge<'_>, found: &mut Shortlist<'_>, expired: &dyn Fn() -> bool) {
    let settings = &judge.settings;
    let effort = &mut Effort::new(settings.variant_work, expired);
    let conditions: Vec<_> = Condition::all(judge.domain).collect();
    let mut varied: Vec<Program> = Vec::new();
    while let Some(next) =
        found.programs.iter().take(settings.varied).find(|next| !varied.contains(&next.program))
    {
        let program = next.program.clone();
        if effort.is_spent() || program.tokens().len() > settings.max_varied_tokens {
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
    /// What copying a partial program and judging a whole one take, in those units.
    const PER_SKETCH: u64 = 20;
    const PER_PROGRAM: u64 = 300;
    /// About a millisecond.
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
