//! One pass over sketches in the order of their bounds.
//!
//! Sketches whose bounds lie within one nat form a level. A pass expands at most `width` of a
//! level, those that explain most. If it leaves none out, it has found the cheapest program.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Effort;
use super::record::Record;
use super::shortlist::Shortlist;
use super::sketch::{Choice, Estimate, PartialProgram};

/// The most sketches that one pass expands, which bounds its history.
const MAX_EXPANDED: usize = 1 << 20;
/// The room for one level's sketches. About twenty levels are alive at a time.
const LEVEL_BYTES: usize = 3 << 20;

/// A sketch that has been expanded.
struct Parent {
    sketch: PartialProgram,
    /// Its last choice's place in the history.
    origin: Option<u32>,
}

/// A sketch, kept as the choice that makes it.
struct Entry {
    parent: Rc<Parent>,
    choice: Choice,
    estimate: Estimate,
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        let (own, other) = (self.estimate, other.estimate);
        own.progress.total_cmp(&other.progress).then(other.bound.total_cmp(&own.bound))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

pub struct Pass<'a> {
    record: &'a Record,
    root: PartialProgram,
    width: usize,
    /// The level being expanded, and its number.
    present: (BinaryHeap<Entry>, usize),
    later: VecDeque<Vec<Entry>>,
    /// Each expanded sketch's choice, and the place of the one before.
    history: Vec<(Choice, Option<u32>)>,
    /// The least cost at which each [dominance key](PartialProgram::dominance_key) was expanded.
    cheapest: FxHashMap<u64, f32>,
    /// The least bound of a sketch that was left out.
    left_out: f32,
    child: PartialProgram,
    choices: Vec<Choice>,
}

impl<'a> Pass<'a> {
    /// `spare` demonstrations may be set aside, and `mended` have been paid for.
    pub fn new(record: &'a Record, spare: usize, mended: usize, width: usize) -> Self {
        let mut root = PartialProgram::new(record, spare);
        root.cost = mended as f32 * record.penalty;
        Self {
            record,
            root,
            width,
            present: Default::default(),
            later: VecDeque::new(),
            history: Vec::new(),
            cheapest: FxHashMap::default(),
            left_out: f32::INFINITY,
            child: PartialProgram::default(),
            choices: Vec::new(),
        }
    }

    /// Offers the programs that it completes. Returns a cost below which it has missed none.
    pub fn run(mut self, found: &mut Shortlist<'_>, effort: &mut Effort<'_>) -> f32 {
        self.expand(Parent { sketch: self.root.clone(), origin: None }, found, effort);
        loop {
            let (mut expanded, mut bytes) = (0, 0);
            while let Some(entry) = self.present.0.pop() {
                if effort.is_spent() || self.history.len() == MAX_EXPANDED {
                    return 0.0;
                }
                if expanded == self.width || bytes > LEVEL_BYTES {
                    self.left_out = self.left_out.min(self.present.1 as f32);
                    break;
                }
                if entry.estimate.bound < found.ceiling()
                    && let Some(parent) = self.open(&entry, effort)
                {
                    (expanded, bytes) = (expanded + 1, bytes + parent.sketch.bytes());
                    self.expand(parent, found, effort);
                }
            }
            let Some(level) = self.later.pop_front() else { return self.left_out };
            self.present = (level.into(), self.present.1 + 1);
        }
    }

    /// The entry's sketch, unless it is hopeless or a cheaper one dominates it.
    fn open(&mut self, entry: &Entry, effort: &mut Effort<'_>) -> Option<Parent> {
        self.child.copy_from(&entry.parent.sketch);
        self.child.apply(entry.choice, self.record, &mut effort.work)?;
        if self.is_dominated() || self.child.is_doomed(self.record) {
            return None;
        }
        if let Some(key) = self.child.dominance_key() {
            self.cheapest.insert(key, self.child.cost);
        }
        let origin = Some(self.history.len() as u32);
        self.history.push((entry.choice, entry.parent.origin));
        Some(Parent { sketch: self.child.clone(), origin })
    }

    fn is_dominated(&self) -> bool {
        let key = self.child.dominance_key().filter(|_| self.record.settings.prunes_dominated);
        let rival = key.and_then(|key| self.cheapest.get(&key));
        rival.is_some_and(|cost| *cost <= self.child.cost)
    }

    fn expand(&mut self, parent: Parent, found: &mut Shortlist<'_>, effort: &mut Effort<'_>) {
        let parent = Rc::new(parent);
        parent.sketch.choices(self.record, &mut self.choices);
        for index in 0..self.choices.len() {
            let choice = self.choices[index];
            self.child.copy_from(&parent.sketch);
            effort.work += Effort::PER_SKETCH;
            if self.child.apply(choice, self.record, &mut effort.work).is_none() {
                continue;
            }
            let estimate = self.child.estimate(self.record);
            if estimate.bound >= found.ceiling() || self.is_dominated() {
                continue;
            }
            if !self.child.is_complete() {
                self.push(Entry { parent: Rc::clone(&parent), choice, estimate });
            } else if let Some(program) =
                self.root.clone().finish(&self.path(choice, parent.origin), self.record)
            {
                found.offer_followed(program, effort);
            }
        }
    }

    fn push(&mut self, entry: Entry) {
        let level = entry.estimate.bound as usize;
        let Some(ahead) = level.checked_sub(self.present.1 + 1) else {
            return self.present.0.push(entry);
        };
        if ahead >= self.later.len() {
            self.later.resize_with(ahead + 1, Vec::new);
        }
        let entries = &mut self.later[ahead];
        entries.push(entry);
        // Some will prove hopeless when opened, so more than `width` are kept.
        let kept = 2 * self.width;
        if entries.len() > kept + self.width {
            entries.select_nth_unstable_by(kept, |one, other| other.cmp(one));
            entries.truncate(kept);
            self.left_out = self.left_out.min(level as f32);
        }
    }

    fn path(&self, last: Choice, origin: Option<u32>) -> Vec<Choice> {
        let before = |(_, origin): &(Choice, Option<u32>)| Some(self.history[(*origin)? as usize]);
        let links = std::iter::successors(Some((last, origin)), before);
        let mut choices: Vec<Choice> = links.map(|(choice, _)| choice).collect();
        choices.reverse();
        choices
    }
}
