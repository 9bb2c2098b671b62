//! Best-first search: debug the candidate that is known to pass most examples, until one passes all.

use evaps_core::synthesis::{Pool, Search, Settings, Source, Stop};
use evaps_core::world::{Interrupt, Verdict};
use evaps_neural::model::Networks;
use evaps_neural::proposer::NetworkProposer;

use super::{Debugger, Execution};
use crate::networks::Live;
use crate::nn::Pass;

const ROUNDS: usize = 25;

pub struct Sed {
    pub synthesizer: Live,
    pub debugger: Debugger,
    pub pass: Pass,
}

impl Search for Sed {
    /// Candidates are verified as those of every other method are, under the same budget.
    fn run(&mut self, pool: &mut Pool<'_>, settings: &Settings) -> Result<Stop, Interrupt> {
        let (layout, examples) = (self.synthesizer.layout().clone(), pool.trials.examples());
        let mut proposer = NetworkProposer::new(&mut self.synthesizer, examples, settings.networks);
        let stop = proposer.run(pool, settings)?;
        if stop != Stop::Exhausted {
            return Ok(stop);
        }
        let (mut order, mut debugged) = (Vec::from_iter(0..examples.len()), Vec::new());
        for _ in 0..ROUNDS {
            let waiting = (0..pool.candidates.len()).rev().filter(|id| !debugged.contains(id));
            let Some(parent) = waiting.max_by_key(|id| pool.fits(*id)) else { break };
            debugged.push(parent);
            for example in 0..examples.len() {
                pool.attempt(parent, example, |_| true)?;
            }
            let execution = Execution::new(&layout, &pool.trials, &pool.candidates[parent].program);
            for program in execution.iter().flat_map(|seen| self.debugger.correct(seen, self.pass))
            {
                let id = pool.add(program, Source::Repaired);
                if pool.settle(id, &mut order)? == Verdict::Fits {
                    return Ok(Stop::Solved);
                }
            }
        }
        Ok(Stop::Exhausted)
    }
}
