//! The search for tasks with outcomes, which spends trials where they tell most.
//!
//! A candidate's score is its log prior, plus the log of the forecast chance that it fits, plus
//! its log-probability under the synthesizer if there is one. Each round tries the best
//! candidate on its least certain example, and what that shows changes every score.

mod effects;
mod forecast;
mod foresight;
mod scan;
mod sight;

use effects::Effects;
use forecast::{Conditions, Forecast};
pub use foresight::Foresight;
use scan::{Scan, Scanned};
use sight::Sight;

use super::{OutcomeSettings, Pool, Proposer, Search, Settings, Sketches, Source, Stop};
use crate::error::Result;
use crate::world::{Interrupt, Trials, Verdict};

/// The synthesizer rates this many leaders together, whenever one of the first few is unrated.
const RATED_TOGETHER: usize = 32;
const ALWAYS_RATED: usize = 3;

pub struct OutcomeSearch<'a> {
    pub proposer: Option<Box<dyn Proposer + 'a>>,
    pub foresight: Option<Foresight<'a>>,
    pub sketches: &'a mut Sketches,
}

impl Search for OutcomeSearch<'_> {
    fn run(&mut self, pool: &mut Pool<'_>, settings: &Settings) -> Result<Stop, Interrupt> {
        let sight = self.foresight.map(|foresight| foresight.sight);
        let proposer = self.proposer.as_deref_mut();
        let stop =
            Rounds::new(pool, proposer, sight, self.sketches, settings.outcomes).run(settings);
        sight.map_or(Ok(()), |sight| sight.predictions.check())?;
        stop
    }
}

/// A candidate that is not yet refuted.
struct Live {
    id: usize,
    log_prior: f64,
    log_chance: f64,
}

/// The search at work on one task.
struct Rounds<'a, 'b, 'c> {
    settings: OutcomeSettings,
    pool: &'a mut Pool<'b>,
    proposer: Option<&'a mut (dyn Proposer + 'c)>,
    sight: Option<Sight<'a>>,
    sketches: &'a mut Sketches,
    effects: Effects,
    /// Not yet refuted, best first.
    live: Vec<Live>,
    /// Those that `live` had no room for, best last. They return as others are refuted.
    reserve: Vec<Live>,
    /// The candidates before this id in the pool have been taken into `live`.
    admitted: usize,
    scanned: Scanned,
    /// The example that last refuted a candidate comes first.
    examples: Vec<usize>,
    /// No program outside the beam is likelier than this to the synthesizer; 0 if there is none.
    outside_beam: f64,
}

impl<'a, 'b, 'c> Rounds<'a, 'b, 'c> {
    fn new(
        pool: &'a mut Pool<'b>,
        proposer: Option<&'a mut (dyn Proposer + 'c)>,
        sight: Option<Sight<'a>>,
        sketches: &'a mut Sketches,
        settings: OutcomeSettings,
    ) -> Self {
        Self {
            settings,
            effects: Effects::learn(&pool.trials, settings.model),
            examples: (0..pool.example_count()).collect(),
            pool,
            proposer,
            sight,
            sketches,
            live: Vec::new(),
            reserve: Vec::new(),
            admitted: 0,
            scanned: Scanned::default(),
            outside_beam: 0.0,
        }
    }

    fn run(mut self, settings: &Settings) -> Result<Stop, Interrupt> {
        if let Some(proposer) = &mut self.proposer {
            proposer.read(self.pool, 0)?;
        }
        self.propose(self.settings.beam.max(settings.top))?;
        let (mut next_scan, mut failed) = (0, Vec::new());
        for round in 0usize.. {
            let effects = Effects::learn(&self.pool.trials, self.settings.model);
            let is_astray =
                |sight: &mut Sight<'_>| !sight.agrees_with(&self.pool.trials, &effects.groups);
            let changed = match (self.sight.take_if(is_astray), self.sight) {
                (Some(_), _) => u64::MAX,
                (None, Some(_)) => 0,
                (None, None) => effects.changed_since(&self.effects),
            };
            self.scanned.reopen(self.sketches.list(), changed);
            let mut scans = round >= next_scan || changed != 0;
            self.effects = effects;
            self.rescore()?;
            self.widen_beam()?;
            scans |= self.next_candidate().is_none();
            if scans {
                self.scan()?;
                // Later trials change less, so scans grow rarer.
                next_scan = round + 1 + round / 3;
            }
            if self.pool.trials.is_expired() {
                return Ok(Stop::Deadline);
            }
            let Some(id) = self.next_candidate() else { break };
            let example = self.most_telling(id);
            match self.attempt(id, example) {
                Err(error @ Interrupt::Error(_)) => return Err(error),
                Err(limit) => {
                    // The last steps still change the ranking.
                    self.rescore()?;
                    if !scans {
                        self.scan()?;
                    }
                    return Err(limit);
                }
                Ok(Verdict::Fits) => {}
                Ok(_) => {
                    let position =
                        self.examples.iter().position(|other| *other == example).unwrap_or(0);
                    self.examples[..=position].rotate_right(1);
                    failed.push(id);
                }
            }
            if let Some(proposer) =
                self.proposer.as_mut().filter(|_| failed.len() >= settings.networks.repair_batch)
            {
                proposer.repair(self.pool, &std::mem::take(&mut failed))?;
            }
        }
        Ok(Stop::Exhausted)
    }

    fn propose(&mut self, width: usize) -> Result<()> {
        let Some(proposer) = &mut self.proposer else { return Ok(()) };
        let last = proposer.propose(self.pool, width)?.pop();
        self.outside_beam = last.and_then(|id| self.pool.candidates[id].log_network).unwrap_or(0.0);
        Ok(())
    }

    /// Scans find few of the long, rare programs, and the synthesizer lists those far down.
    fn widen_beam(&mut self) -> Result<()> {
        let least = self.network_share(None) - self.settings.widening_margin;
        let convinces = self.live.first().is_some_and(|best| {
            best.log_chance + self.network_share(self.pool.candidates[best.id].log_network) > least
        });
        let is_wanted = !convinces && self.proposer.is_some();
        match self.settings.wide_beam.take_if(|_| is_wanted) {
            Some(width) => self.propose(width).and_then(|()| self.rescore()),
            None => Ok(()),
        }
    }

    fn forecast_examples(&self) -> Vec<usize> {
        self.examples
            .iter()
            .copied()
            .filter(|example| *example < self.settings.forecast_examples)
            .collect()
    }

    fn network_share(&self, log_network: Option<f64>) -> f64 {
        self.sight.map_or(self.settings.network_weight, |sight| sight.settings.network_weight)
            * log_network.unwrap_or(self.outside_beam).max(self.settings.network_floor)
    }

    /// Takes in new candidates, drops the refuted, and sorts the rest by what is now known.
    fn rescore(&mut self) -> Result<()> {
        let domain = self.pool.trials.domain();
        for (id, candidate) in self.pool.candidates.iter().enumerate().skip(self.admitted) {
            self.live.push(Live {
                id,
                log_prior: candidate.program.log_prior(domain),
                log_chance: 0.0,
            });
        }
        self.admitted = self.pool.candidates.len();
        self.live.retain(|live| self.pool.status(live.id) != Verdict::Fails);
        while self.live.len() < self.settings.max_live
            && let Some(waiting) = self.reserve.pop()
        {
            self.live.extend((self.pool.status(waiting.id) != Verdict::Fails).then_some(waiting));
        }
        let (examples, pool) = (self.forecast_examples(), &*self.pool);
        let mut forecast = Forecast::new(&pool.trials, &self.effects, self.sight);
        let (mut open, lowest) = (Vec::new(), self.settings.lowest_score);
        for live in &mut self.live {
            open.clear();
            open.extend(
                examples
                    .iter()
                    .filter(|example| pool.verdict(live.id, **example) == Verdict::Unknown),
            );
            let code = &pool.candidates[live.id].code;
            live.log_chance =
                forecast.log_chance(code, Conditions::AsWritten, &open, lowest).max(lowest);
        }
        // An unrated candidate is given the benefit of the doubt, so the leaders must be rated.
        loop {
            self.sort();
            let leaders = |count: usize| self.live.iter().take(count).map(|live| live.id);
            let is_rated =
                leaders(ALWAYS_RATED).all(|id| self.pool.candidates[id].log_network.is_some());
            let leaders: Vec<usize> = leaders(RATED_TOGETHER).collect();
            let Some(proposer) = self.proposer.as_mut().filter(|_| !is_rated) else { break };
            proposer.rate(self.pool, &leaders)?;
        }
        let surplus = self.live.drain(self.settings.max_live.min(self.live.len())..);
        // Scans add only a few at a time, so without a beam what drops out has lost on its merits.
        self.reserve.extend(surplus.rev().filter(|_| self.proposer.is_some()));
        Ok(())
    }

    fn sort(&mut self) {
        for live in &self.live {
            let share = self.network_share(self.pool.candidates[live.id].log_network);
            let weight = self.sight.map_or(1.0, |sight| sight.settings.prior_weight);
            self.pool.candidates[live.id].score = weight * live.log_prior + live.log_chance + share;
        }
        let score = |live: &Live| self.pool.candidates[live.id].score;
        self.live.sort_by(|one, other| score(other).total_cmp(&score(one)));
    }

    /// Adds the programs that come near the best candidate.
    fn scan(&mut self) -> Result<()> {
        let (domain, examples) = (self.pool.trials.domain(), self.forecast_examples());
        let OutcomeSettings { scan: settings, lowest_score, .. } = self.settings;
        loop {
            let best =
                self.live.first().map_or(lowest_score, |best| self.pool.candidates[best.id].score);
            // A scan counts the whole prior.
            let spared = self
                .sight
                .zip(self.live.first())
                .map_or(0.0, |(sight, best)| (1.0 - sight.settings.prior_weight) * best.log_prior);
            let floor = best + spared - self.network_share(None) - settings.margin;
            let (trials, margin) = (&self.pool.trials, settings.margin + 1.0);
            let forecast = Forecast::new(trials, &self.effects, self.sight.map(Sight::for_scan));
            let scanned = &mut self.scanned;
            let scan =
                Scan { forecast, trials, examples: &examples, scanned, settings, floor, margin };
            let reach = settings.first_reach + settings.reach_per_action * trials.spent() as usize;
            let list = self.sketches.list();
            let listed = list.len();
            for program in
                scan.run(&list[..if self.live.is_empty() { listed } else { reach.min(listed) }])
            {
                self.pool.add(program, Source::Searched);
            }
            self.rescore()?;
            let tail_matters = self.sketches.list().last().is_none_or(|last| last.log > floor);
            let wants_more = self.live.is_empty() || (tail_matters && reach > 3 * listed);
            let expired = || self.pool.trials.is_expired();
            if !wants_more || expired() || !self.sketches.lengthen(domain, &expired) {
                return Ok(());
            }
        }
    }

    /// The best unverified candidate, unless a verified one leaves it no prospect.
    fn next_candidate(&mut self) -> Option<usize> {
        let pool = &mut *self.pool;
        let verified = self
            .live
            .iter()
            .find(|live| live.log_chance == 0.0 && pool.status(live.id) == Verdict::Fits);
        let to_beat = verified.map_or(f64::NEG_INFINITY, |live| pool.candidates[live.id].score);
        let has_prospects = |live: &&Live| {
            let score = pool.candidates[live.id].score;
            score - live.log_chance > to_beat + 1e-6 && score > to_beat - self.settings.rival_margin
        };
        self.live.iter().find(has_prospects).map(|live| live.id)
    }

    /// The untried example where success would surprise most, for each action that trying it costs:
    /// those that bring the world back to where the trials end, and about two new ones.
    fn most_telling(&self, id: usize) -> usize {
        let (trials, code) = (&self.pool.trials, &self.pool.candidates[id].code);
        let mut forecast = Forecast::new(trials, &self.effects, self.sight);
        let open = self
            .examples
            .iter()
            .copied()
            .filter(|example| self.pool.verdict(id, *example) == Verdict::Unknown);
        let worths = open.take(self.settings.forecast_examples).map(|example| {
            let surprise =
                0.1 - forecast.chance(code, Conditions::AsWritten, example).max(0.01).ln();
            let replay = trials
                .recall(code, example)
                .nodes
                .last()
                .map_or(0, |node| trials.cost_to_reach(*node));
            (surprise / (replay + 2) as f64, example)
        });
        worths.max_by(|one, other| one.0.total_cmp(&other.0)).map_or(0, |(_, example)| example)
    }

    fn attempt(&mut self, id: usize, example: usize) -> Result<Verdict, Interrupt> {
        let code = self.pool.candidates[id].code.clone();
        let chance = |trials: &Trials<'_>| {
            Forecast::new(trials, &self.effects, self.sight).chance(
                &code,
                Conditions::AsWritten,
                example,
            )
        };
        let least = self.settings.give_up_share.unwrap_or(0.0) * chance(&self.pool.trials);
        self.pool.attempt(id, example, |trials| chance(trials) >= least)
    }
}
