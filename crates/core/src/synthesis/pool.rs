//! The candidates of one task, what is known of each, and their ranking.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::questions::{CONSIDERED, Open};
use super::traces::SetAside;
use super::{Counts, Found, Settings, Stop, Synthesis};
use crate::dsl::{Code, Program, Token};
use crate::error::Result;
use crate::world::{Interrupt, Trials, Verdict};

/// The most candidates that `explain` lists.
const MAX_EXPLAINED: usize = 200;
/// A program with up to this many actions may well be a fixed sequence that was shown once.
const MAX_UNREPEATED_ACTIONS: usize = 40;

/// Who first put a program forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Proposed,
    Repaired,
    Searched,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub program: Program,
    pub code: Code,
    pub source: Source,
    /// The id in the pool of the candidate that repair made this one from.
    pub repaired_from: Option<usize>,
    /// Higher is better. The engine that runs decides what it measures.
    pub score: f64,
    /// Its log-probability under the synthesizer, once that has been asked.
    pub log_network: Option<f64>,
    /// What `tolerate` disregards for it to fit. If anything, it ranks among the verified.
    pub set_aside: Vec<SetAside>,
    refuted: bool,
    /// What its own trials showed, in a world where those of others prove nothing.
    own_verdicts: Vec<(usize, Verdict)>,
}

pub struct Pool<'a> {
    pub trials: Trials<'a>,
    pub candidates: Vec<Candidate>,
    pub counts: Counts,
    ids: FxHashMap<Program, usize>,
    /// In the order of their first trial.
    tried: Vec<usize>,
}

impl<'a> Pool<'a> {
    pub fn new(trials: Trials<'a>) -> Self {
        let (candidates, counts, ids, tried) = Default::default();
        Self { trials, candidates, counts, ids, tried }
    }

    /// The id of `program`, which is added with a score of −∞ if it is new.
    pub fn add(&mut self, program: Program, source: Source) -> usize {
        *self.ids.entry(program).or_insert_with_key(|program| {
            self.candidates.push(Candidate {
                code: program.compile(),
                program: program.clone(),
                source,
                repaired_from: None,
                score: f64::NEG_INFINITY,
                log_network: None,
                set_aside: Vec::new(),
                refuted: false,
                own_verdicts: Vec::new(),
            });
            self.candidates.len() - 1
        })
    }

    pub fn example_count(&self) -> usize {
        self.trials.examples().len()
    }

    /// What is known of a candidate on an example, at no cost.
    pub fn verdict(&self, id: usize, example: usize) -> Verdict {
        let candidate = &self.candidates[id];
        if self.trials.repeats_itself(example) {
            return self.trials.verdict(&candidate.code, example);
        }
        let own = candidate.own_verdicts.iter().find(|(tried, _)| *tried == example);
        own.map_or(Verdict::Unknown, |(_, verdict)| *verdict)
    }

    /// `Fits` if the candidate is verified, and `Fails` if any example refutes it.
    pub fn status(&mut self, id: usize) -> Verdict {
        if self.candidates[id].refuted {
            return Verdict::Fails;
        }
        let mut status = Verdict::Fits;
        for example in 0..self.example_count() {
            match self.verdict(id, example) {
                Verdict::Fits => {}
                Verdict::Unknown => status = Verdict::Unknown,
                Verdict::Fails => {
                    self.candidates[id].refuted = true;
                    return Verdict::Fails;
                }
            }
        }
        status
    }

    /// The examples that a candidate is known to fit.
    pub fn fits(&self, id: usize) -> usize {
        (0..self.example_count())
            .filter(|example| self.verdict(id, *example) == Verdict::Fits)
            .count()
    }

    /// Tries a candidate on one example; see [`Trials::attempt`].
    pub fn attempt(
        &mut self,
        id: usize,
        example: usize,
        go_on: impl FnMut(&Trials<'_>) -> bool,
    ) -> Result<Verdict, Interrupt> {
        self.note_tried(id);
        let verdict = self.trials.attempt(&self.candidates[id].code, example, go_on)?;
        if verdict != Verdict::Unknown && !self.trials.repeats_itself(example) {
            self.candidates[id].own_verdicts.push((example, verdict));
        }
        Ok(verdict)
    }

    /// Tries a candidate until it is verified or refuted. An example that refutes it moves to the
    /// front of `order`, since it is likely to refute the next one too.
    pub fn settle(&mut self, id: usize, order: &mut [usize]) -> Result<Verdict, Interrupt> {
        self.note_tried(id);
        if let status @ (Verdict::Fits | Verdict::Fails) = self.status(id) {
            return Ok(status);
        }
        for position in 0..order.len() {
            if self.verdict(id, order[position]) == Verdict::Fits {
                continue;
            }
            let verdict = self.attempt(id, order[position], |_| true)?;
            if verdict != Verdict::Fits {
                order[..=position].rotate_right(1);
                return Ok(verdict);
            }
        }
        Ok(self.status(id))
    }

    fn note_tried(&mut self, id: usize) {
        if self.tried.len() < MAX_EXPLAINED && !self.tried.contains(&id) {
            self.tried.push(id);
        }
    }

    /// The best `top`: the verified, then those not yet refuted, then by the examples that they fit.
    pub fn ranking(&mut self, top: usize) -> Vec<usize> {
        let mut ids: Vec<usize> = (0..self.candidates.len()).collect();
        ids.sort_by(|one, other| {
            self.candidates[*other].score.total_cmp(&self.candidates[*one].score)
        });
        let (mut verified, mut open, mut refuted) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            match self.status(id) {
                _ if !self.candidates[id].set_aside.is_empty() => verified.push(id),
                Verdict::Fits => verified.push(id),
                Verdict::Unknown => open.push(id),
                Verdict::Fails => refuted.push(id),
            }
        }
        if verified.len() + open.len() < top {
            refuted.sort_by_cached_key(|id| Reverse(self.fits(*id)));
        }
        verified.into_iter().chain(open).chain(refuted).take(top).collect()
    }

    /// Whether a long program only lists what was done: all the examples together run most of its
    /// actions just once. It fits them, and says nothing of any other situation.
    fn is_transcript(&self, id: usize) -> bool {
        let Candidate { program, code, .. } = &self.candidates[id];
        let tokens = program.tokens();
        let actions = tokens.iter().filter(|token| matches!(token, Token::Action(_))).count();
        if actions <= MAX_UNREPEATED_ACTIONS {
            return false;
        }
        let mut runs = vec![0_usize; tokens.len()];
        for example in 0..self.example_count() {
            let visits = self.trials.recall(code, example).trace.visits;
            visits.iter().filter(|visit| visit.held.is_none()).for_each(|act| runs[act.token] += 1);
        }
        2 * runs.iter().filter(|runs| **runs == 1).count() > actions
    }

    fn found(&self, id: usize) -> Found {
        let (candidate, fits) = (&self.candidates[id], self.fits(id));
        let is_transcript = self.is_transcript(id);
        Found {
            program: candidate.program.clone(),
            verified: fits == self.example_count() && !is_transcript,
            fits,
            set_aside: if is_transcript { Vec::new() } else { candidate.set_aside.clone() },
            source: candidate.source,
            repaired_from: candidate
                .repaired_from
                .map(|parent| self.candidates[parent].program.clone()),
        }
    }

    pub fn finish(mut self, stop: Stop, settings: &Settings) -> Synthesis {
        let ranking = self.ranking(settings.top);
        let programs: Vec<Found> = ranking.iter().map(|id| self.found(*id)).collect();
        let episodes = ranking.first().map_or_else(Vec::new, |best| {
            let recall = |example| self.trials.recall(&self.candidates[*best].code, example);
            (0..self.example_count()).map(|example| self.trials.episode(recall(example))).collect()
        });
        let mut fitting = self.ranking(1 + CONSIDERED);
        fitting.retain(|id| self.found(*id).is_accepted());
        let tried = self.tried.iter().filter(|_| settings.explain).map(|id| self.found(*id));
        let is_transcript = ranking.first().is_some_and(|best| self.is_transcript(*best));
        Synthesis {
            stop: if programs.first().is_some_and(|best| best.verified) {
                Stop::Solved
            } else {
                stop
            },
            tried: tried.collect(),
            open: Open { is_transcript, ..Open::new(&self, &fitting, &episodes) },
            world_actions: self.trials.spent(),
            examples: self.example_count(),
            counts: self.counts,
            programs,
            episodes,
        }
    }
}
