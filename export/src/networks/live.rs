//! Any synthesizer on libtorch, as the product's pipeline asks for networks.

use evaps_core::error::Result;
use evaps_neural::context::{EXAMPLES, Frames, GRID, Layout, RepairContext, Scored};
use evaps_neural::model::Networks;
use rustc_hash::FxHashMap;
use tch::Tensor;

use super::{DecoderState, Synthesizer};
use crate::nn::{Pass, values};

/// Remembers each prefix of the latest examples, since scoring decodes the same beam several times.
pub struct Live {
    network: Box<dyn Synthesizer>,
    layout: Layout,
    pass: Pass,
    examples: Vec<f32>,
    memory: Vec<Tensor>,
    /// The empty prefix is first.
    prefixes: Vec<Prefix>,
    longer: FxHashMap<(usize, i64), usize>,
    /// The prefix in each row of the last step.
    rows: Vec<usize>,
}

struct Prefix {
    state: Vec<Tensor>,
    logits: Vec<f32>,
}

impl Live {
    pub fn new(network: Box<dyn Synthesizer>, layout: &Layout, pass: Pass) -> Self {
        let (examples, memory, prefixes, longer, rows) = Default::default();
        let (layout, pass) = (layout.clone(), pass.evaluating());
        Self { network, layout, pass, examples, memory, prefixes, longer, rows }
    }

    /// Continues each prefix with its token. All are equally long.
    fn extend(&mut self, steps: &[(usize, i64)]) {
        let _no_grad = tch::no_grad_guard();
        let part = |part: usize| {
            let rows = steps.iter().map(|(prefix, _)| &self.prefixes[*prefix].state[part]);
            Tensor::cat(&rows.collect::<Vec<_>>(), 0)
        };
        let repeated = |memory: &Tensor| {
            memory.expand([&[steps.len() as i64], &memory.size()[1..]].concat(), false)
        };
        let reading = DecoderState {
            memory: self.memory.iter().map(repeated).collect(),
            state: (0..self.prefixes[0].state.len()).map(part).collect(),
        };
        let tokens: Vec<i64> = steps.iter().map(|(_, token)| *token).collect();
        let advanced =
            self.network.advance(&reading, &self.pass.integers(&tokens, &[-1, 1]), false);
        let logits = values(&advanced.logits);
        for ((step, logits), row) in
            steps.iter().zip(logits.chunks(logits.len() / steps.len())).zip(0..)
        {
            let state = advanced.state.iter().map(|part| part.narrow(0, row, 1)).collect();
            self.longer.insert(*step, self.prefixes.len());
            self.prefixes.push(Prefix { state, logits: logits.to_vec() });
        }
    }
}

impl Networks for Live {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read_examples(&mut self, examples: &[f32]) -> Result<()> {
        if self.examples != examples {
            let shape = [1, EXAMPLES as i64, -1, GRID[0] as i64, GRID[1] as i64];
            let DecoderState { memory, state } =
                tch::no_grad(|| self.network.read(&self.pass.floats(examples, &shape), false));
            (self.examples, self.memory) = (examples.to_vec(), memory);
            self.prefixes = vec![Prefix { state, logits: Vec::new() }];
            self.longer.clear();
        }
        Ok(())
    }

    fn decode(&mut self, parents: &[usize], tokens: &[i64]) -> Result<Vec<f32>> {
        let parent = |row: usize| parents.get(row).map_or(0, |parent| self.rows[*parent]);
        let steps: Vec<_> = (0..tokens.len()).map(|row| (parent(row), tokens[row])).collect();
        let new: Vec<_> =
            steps.iter().copied().filter(|step| !self.longer.contains_key(step)).collect();
        if !new.is_empty() {
            self.extend(&new);
        }
        self.rows = steps.iter().map(|step| self.longer[step]).collect();
        Ok(self.rows.iter().flat_map(|prefix| &self.prefixes[*prefix].logits).copied().collect())
    }

    fn skips_forced(&self) -> bool {
        self.network.skips_forced()
    }

    fn can_repair(&self) -> bool {
        false
    }

    fn repair(&mut self, _: &Frames, _: &[RepairContext], _: usize) -> Result<Vec<Vec<Scored>>> {
        Ok(Vec::new())
    }

    fn can_appraise(&self) -> bool {
        false
    }

    fn appraise(&mut self, _: &Frames, _: &[RepairContext]) -> Result<Vec<f32>> {
        Ok(Vec::new())
    }
}
