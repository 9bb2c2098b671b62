//! Holding ranked programs against a task's true one. Nothing learned here reaches the pipeline.

use evaps_core::dsl::{Ending, Program};
use evaps_core::error::Result;
use evaps_core::example::Outcome;
use evaps_core::world::Pictures;
use evaps_neural::context::EXAMPLES;

use crate::dataset::{Dataset, Entry, Split, outcome};

/// Strict generalization takes this many fresh scenes in which the true program ends,
const STRICT_SCENES: usize = 20;
/// from among this many.
const FRESH_SCENES: u32 = 100;

/// The first place, counted from 1, at which a program meets each condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ranks {
    pub exact: Option<usize>,
    pub semantic: Option<usize>,
    pub general: Option<usize>,
}

pub(super) struct Judge<'a> {
    dataset: &'a mut Dataset,
    entry: &'a Entry,
}

impl<'a> Judge<'a> {
    pub fn new(dataset: &'a mut Dataset, entry: &'a Entry) -> Self {
        Self { dataset, entry }
    }

    pub fn ranks(&mut self, programs: &[Program]) -> Result<Ranks> {
        let exact = programs.iter().position(|program| *program == self.entry.program);
        let mut ranks = Ranks { exact: exact.map(|place| place + 1), ..Ranks::default() };
        let (given, held_out) = self.entry.scenes.split_at(EXAMPLES);
        for (rank, program) in (1..).zip(programs) {
            if self.agrees(program, given)? {
                ranks.semantic.get_or_insert(rank);
                if self.agrees(program, held_out)? {
                    ranks.general = Some(rank);
                    break;
                }
            }
        }
        Ok(ranks)
    }

    pub fn is_strictly_right(&mut self, program: &Program) -> Result<bool> {
        if *program == self.entry.program {
            return Ok(true);
        }
        let mut judged = 0;
        for seed in Split::fresh_scenes(FRESH_SCENES) {
            let Some(truth) = self.truth(seed)? else { continue };
            if !self.reaches(program, seed, &truth)? {
                return Ok(false);
            }
            judged += 1;
            if judged == STRICT_SCENES {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn agrees(&mut self, program: &Program, seeds: &[u32]) -> Result<bool> {
        for &seed in seeds {
            match self.truth(seed)? {
                Some(truth) if self.reaches(program, seed, &truth)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Where the true program ends, if it does.
    fn truth(&mut self, seed: u32) -> Result<Option<Outcome>> {
        let episode = self.dataset.play(&self.entry.program, seed, Pictures::None)?;
        Ok((episode.trace.ending == Some(Ending::Finished)).then(|| outcome(seed, &episode)))
    }

    fn reaches(&mut self, program: &Program, seed: u32, truth: &Outcome) -> Result<bool> {
        let episode = self.dataset.play(program, seed, Pictures::None)?;
        let has_ended = episode.trace.ending == Some(Ending::Finished);
        Ok(has_ended && truth.is_reached_by(episode.end(), self.dataset.domain()))
    }
}
