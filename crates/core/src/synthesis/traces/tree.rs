//! Demonstrations as a decision tree: a program that fits whenever any does, and otherwise the
//! steps that clash.

use rustc_hash::FxHashMap;

use crate::domain::{Action, Percept, Percepts};
use crate::dsl::{Condition, MAX_NESTING, Program, Statement};
use crate::example::Demonstration;

/// Two demonstrations that no program can tell apart up to a step at which they act differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clash {
    /// First the one that acts as most do.
    pub between: [usize; 2],
    pub step: usize,
}

/// Every clash between a demonstration and the most usual action among those like it.
pub fn clashes(demonstrations: &[&Demonstration]) -> Vec<Clash> {
    let tree = Tree { demonstrations, is_eager: true };
    let mut clashes = Vec::new();
    let mut groups = vec![((0..demonstrations.len()).collect::<Vec<_>>(), 0)];
    while let Some((group, step)) = groups.pop() {
        if group.len() < 2 {
            continue;
        }
        if let Some(percept) = tree.varying(&group, step).next() {
            groups.extend(tree.split(&group, step, percept).map(|side| (side, step)));
            continue;
        }
        let sides = tree.by_action(&group, step);
        for side in &sides[1..] {
            clashes.extend(side.iter().map(|stray| Clash { between: [sides[0][0], *stray], step }));
        }
        let going = sides.into_iter().filter(|side| tree.action(side[0], step).is_some());
        groups.extend(going.map(|side| (side, step + 1)));
    }
    clashes.sort_unstable();
    clashes
}

/// The demonstrations that stray in no clash.
pub fn agreeing<'a>(demonstrations: &[&'a Demonstration]) -> Vec<&'a Demonstration> {
    let mut kept: Vec<_> = demonstrations.iter().copied().map(Some).collect();
    clashes(demonstrations).iter().for_each(|clash| kept[clash.between[1]] = None);
    kept.into_iter().flatten().collect()
}

/// A program without loops that fits, unless there is a clash or it would nest too deep.
pub fn program(demonstrations: &[&Demonstration]) -> Option<Program> {
    let all: Vec<usize> = (0..demonstrations.len()).collect();
    // Late tests make the smaller tree, but an unknown reading can leave them no way out.
    let grow = |is_eager| Tree { demonstrations, is_eager }.body(&all, 0, 0);
    Program::new(grow(false).or_else(|| grow(true))?).ok()
}

struct Tree<'a> {
    demonstrations: &'a [&'a Demonstration],
    is_eager: bool,
}

impl Tree<'_> {
    fn action(&self, example: usize, step: usize) -> Option<Action> {
        self.demonstrations[example].steps.get(step).map(|(_, action)| *action)
    }

    fn percepts(&self, example: usize, step: usize) -> Percepts {
        self.demonstrations[example].observation(step).percepts
    }

    fn body(&self, group: &[usize], from: usize, depth: usize) -> Option<Vec<Statement>> {
        let first = *group.first()?;
        let actions = |until| (from..until).filter_map(|step| self.action(first, step));
        let parts = |step: &usize| {
            group.iter().any(|other| self.action(*other, *step) != self.action(first, *step))
        };
        let length = self.demonstrations[first].steps.len();
        let Some(parting) = (from..=length).find(parts) else {
            return Some(actions(length).map(Statement::Act).collect());
        };
        (depth < MAX_NESTING).then_some(())?;
        let steps: Vec<usize> = (from..=parting).collect();
        let step = if self.is_eager {
            *steps.iter().find(|step| self.varying(group, **step).next().is_some())?
        } else {
            from + steps.partition_point(|step| self.can_tell_apart(group, *step)).checked_sub(1)?
        };
        let disorder = |percept: &Percept| {
            let sides = self.split(group, step, *percept);
            let strays = |side: &Vec<usize>| side.len() - self.by_action(side, parting)[0].len();
            (sides.iter().map(strays).sum::<usize>(), sides[0].len().abs_diff(sides[1].len()))
        };
        let percept = self.varying(group, step).min_by_key(disorder)?;
        let [on, off] = self.split(group, step, percept);
        let (then, otherwise) =
            (self.body(&on, step, depth + 1)?, self.body(&off, step, depth + 1)?);
        let test = match (then.is_empty(), otherwise.is_empty()) {
            (_, true) => Statement::If(Condition::new(percept, false), then),
            (true, _) => Statement::If(Condition::new(percept, true), otherwise),
            _ => Statement::IfElse(Condition::new(percept, false), then, otherwise),
        };
        Some(actions(step).map(Statement::Act).chain([test]).collect())
    }

    /// Whether what the group sees from `step` on is enough to decide what each does.
    fn can_tell_apart(&self, group: &[usize], step: usize) -> bool {
        let mut trie = FxHashMap::default();
        group.iter().all(|example| {
            let mut node = 0;
            (step..=self.demonstrations[*example].steps.len()).all(|step| {
                let new = (trie.len() + 1, self.action(*example, step));
                let known = *trie.entry((node, self.percepts(*example, step))).or_insert(new);
                node = known.0;
                known.1 == new.1
            })
        })
    }

    /// The percepts that all of the group know at `step`, and that hold for only some.
    fn varying(&self, group: &[usize], step: usize) -> impl Iterator<Item = Percept> + use<> {
        let (mut on, mut off, mut unknown) = (0, 0, 0);
        for percepts in group.iter().map(|example| self.percepts(*example, step)) {
            on |= percepts.holding;
            off |= !percepts.holding;
            unknown |= percepts.unknown;
        }
        let mask: u64 = on & off & !unknown;
        (0..64).filter(move |bit| mask >> bit & 1 == 1).map(Percept)
    }

    fn split(&self, group: &[usize], step: usize, percept: Percept) -> [Vec<usize>; 2] {
        let holds = |example: &&usize| self.percepts(**example, step).holds(percept);
        let (on, off) = group.iter().partition(holds);
        [on, off]
    }

    /// The group by what each does at `step`, the most usual way first.
    fn by_action(&self, group: &[usize], step: usize) -> Vec<Vec<usize>> {
        let mut sorted = group.to_vec();
        sorted.sort_by_key(|example| self.action(*example, step));
        let alike =
            |one: &usize, other: &usize| self.action(*one, step) == self.action(*other, step);
        let mut ways: Vec<Vec<usize>> = sorted.chunk_by(alike).map(<[usize]>::to_vec).collect();
        ways.sort_by_key(|way| (std::cmp::Reverse(way.len()), way[0]));
        ways
    }
}
