//! The drives' motions, with all that has been measured and fitted on them so far.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::amount::{self, Amount};
use super::choice::{self, Choice};
use super::cut::{Cutting, Run, Symbol};
use super::path::Path;
use super::signal::Catalogue;
use super::span::{Course, Span};
use super::steering::Walls;
use super::things;
use super::trigger::{Crossings, Observed, Trigger};
use crate::skill::Direction;

/// One motion of one drive.
pub(super) struct Instance {
    id: usize,
    pub drive: usize,
    pub course: Course,
    pub span: Span,
    crossings: OnceCell<Crossings>,
    walls: OnceCell<Option<Walls>>,
}

impl Instance {
    pub fn walls(&self) -> Option<Walls> {
        *self.walls.get_or_init(|| Walls::of(&self.span))
    }
}

pub(super) type Motions = Vec<Rc<Instance>>;

/// Where a choice was made: at the end of a motion or, if not `is_after`, at its start.
#[derive(Clone)]
pub(super) struct Moment {
    pub motion: Rc<Instance>,
    pub is_after: bool,
}

/// The motions that one stopping rule is fitted to.
#[derive(Clone, Default)]
pub(super) struct Ends {
    pub stopped: Motions,
    /// Those that something else ended first.
    pub passed: Motions,
}

type Cache<K, V> = RefCell<FxHashMap<K, V>>;
type EndsKey = [Vec<usize>; 2];
type ChoiceKey = (Vec<(usize, bool, bool)>, Option<Direction>);

pub(super) struct Evidence<'a> {
    pub paths: Vec<Path<'a>>,
    pub catalogue: Catalogue,
    instances: Cache<(usize, Run, u32), Rc<Instance>>,
    priors: Cache<Symbol, Rc<[Vec<f32>]>>,
    triggers: Cache<(EndsKey, Option<usize>), Option<Trigger>>,
    amounts: Cache<EndsKey, Amount>,
    facings: Cache<EndsKey, Option<(f32, usize)>>,
    choices: Cache<ChoiceKey, Option<Choice>>,
}

impl<'a> Evidence<'a> {
    pub fn new(paths: Vec<Path<'a>>, catalogue: Catalogue) -> Self {
        let (instances, priors, triggers, amounts, facings, choices) = Default::default();
        Self { paths, catalogue, instances, priors, triggers, amounts, facings, choices }
    }

    /// Each drive's motions.
    pub fn motions(&self, cutting: Cutting) -> Vec<Motions> {
        let cut = self.paths.iter().enumerate().map(|(drive, path)| {
            let courses = Course::of_runs(path, &cutting.cut(path));
            courses.into_iter().map(|course| self.instance(drive, course)).collect()
        });
        cut.collect()
    }

    /// A motion of no length, which could have been made at that moment.
    pub fn omitted(&self, symbol: Symbol, moment: &Moment) -> Rc<Instance> {
        self.instance(
            moment.motion.drive,
            moment.motion.course.empty_beside(symbol, moment.is_after),
        )
    }

    fn instance(&self, drive: usize, course: Course) -> Rc<Instance> {
        let mut instances = self.instances.borrow_mut();
        let (id, key) = (instances.len(), (drive, course.run.clone(), course.length.to_bits()));
        let instance = instances.entry(key).or_insert_with(|| {
            let span = course.span(&self.paths[drive]);
            Rc::new(Instance {
                id,
                drive,
                course,
                span,
                crossings: OnceCell::new(),
                walls: OnceCell::new(),
            })
        });
        instance.clone()
    }

    pub fn amount(&self, symbol: Symbol, ends: &Ends) -> Amount {
        let lengths =
            |motions: &Motions| motions.iter().map(|it| it.span.length).collect::<Vec<_>>();
        let fit = || amount::fit(symbol, &lengths(&ends.stopped), &lengths(&ends.passed));
        *self.amounts.borrow_mut().entry(ends.cache_key()).or_insert_with(fit)
    }

    /// The best condition, or the best on one signal.
    pub fn trigger(&self, symbol: Symbol, ends: &Ends, signal: Option<usize>) -> Option<Trigger> {
        *self.triggers.borrow_mut().entry((ends.cache_key(), signal)).or_insert_with(|| {
            let mut priors = self.priors.borrow_mut();
            let priors =
                priors.entry(symbol).or_insert_with(|| self.catalogue.priors(symbol).into());
            let [stopped, passed] = [&ends.stopped, &ends.passed].map(|motions| {
                let crossings = motions.iter().map(|it| {
                    it.crossings.get_or_init(|| Crossings::new(it.drive, &it.span, &self.catalogue))
                });
                crossings.collect()
            });
            let allows =
                |rule: super::signal::Rule| signal.is_none_or(|signal| rule.signal == signal);
            Observed { symbol, stopped, passed }.fit(&self.catalogue, priors, allows)
        })
    }

    /// The thing that these turns most likely ended facing, after the cost of that.
    pub fn facing(&self, turns: &Ends) -> Option<(f32, usize)> {
        (!things::are_corners(&turns.stopped)).then_some(())?;
        *self.facings.borrow_mut().entry(turns.cache_key()).or_insert_with(|| {
            let costs = self.catalogue.things.iter().map(|it| it.facing_cost(&turns.stopped));
            costs.zip(0..).min_by(|one, other| one.0.total_cmp(&other.0))
        })
    }

    pub fn choice(
        &self,
        decisions: &[(Moment, bool)],
        first_turn: Option<Direction>,
    ) -> Option<Choice> {
        let key = decisions.iter().map(|(at, taken)| (at.motion.id, at.is_after, *taken)).collect();
        *self.choices.borrow_mut().entry((key, first_turn)).or_insert_with(|| {
            let measured = decisions.iter().map(|(Moment { motion, is_after }, taken)| {
                let senses = motion.span.at(if *is_after { motion.span.length } else { 0.0 });
                let Catalogue { signals, things, .. } = &self.catalogue;
                (
                    signals.iter().map(|it| it.measure(things, motion.drive, senses)).collect(),
                    *taken,
                )
            });
            choice::fit(&self.catalogue, &measured.collect::<Vec<_>>(), first_turn)
        })
    }
}

impl Ends {
    pub fn joined(&self, other: &Self) -> Self {
        Self {
            stopped: [&self.stopped[..], &other.stopped].concat(),
            passed: [&self.passed[..], &other.passed].concat(),
        }
    }

    fn cache_key(&self) -> EndsKey {
        [&self.stopped, &self.passed].map(|motions| {
            let mut ids: Vec<usize> = motions.iter().map(|motion| motion.id).collect();
            ids.sort_unstable();
            ids
        })
    }
}
