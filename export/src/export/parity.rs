//! Comparing a bundle with libtorch, on random inputs of several batch sizes and lengths.

use evaps::internals::context::{
    EXAMPLES, FRAME_PIXELS, FRAMES_PER_EXAMPLE, Frames, GRID, Layout, RepairContext, adjacency,
};
use evaps::internals::domain::Domain;
use evaps::internals::dsl::{Program, Token};
use evaps::internals::error::Result;
use evaps::internals::model::{Bundle, Networks};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::Tensor;

use super::Export;
use crate::networks::{Candidates, Evaps, Repair, Synthesizer};
use crate::nn::{Pass, values};

/// The most that a logit may differ: absolutely up to a size of 1, and relatively above.
pub const TOLERANCE: f32 = 1e-4;
/// Rows and tokens.
const SIZES: [(usize, usize); 4] = [(1, 3), (2, 20), (3, 7), (8, 12)];
const FRAMES: usize = 4;

pub(super) fn difference(export: &Export, domain: &Domain, bundle: &mut Bundle) -> Result<f32> {
    let _no_grad = tch::no_grad_guard();
    let mut probe = Probe {
        layout: bundle.layout().clone(),
        domain,
        bundle,
        rng: ChaCha8Rng::seed_from_u64(0),
        worst: 0.0,
    };
    for (rows, length) in SIZES {
        let shape = [1, EXAMPLES, probe.layout.example_channels(), GRID[0], GRID[1]];
        let examples = probe.random(shape.iter().product(), -1.0);
        probe.bundle.read_examples(&examples)?;
        let examples = Pass::EXACT.floats(&examples, &shape.map(|size| size as i64));
        let programs: Vec<_> = (0..rows).map(|_| probe.tokens(length)).collect();
        let synthesizer = &export.synthesizer.network;
        probe.decode(synthesizer, &examples, &programs)?;
        if let Some(repair) = &export.repair {
            probe.repair(&repair.network, &synthesizer.summarize(&examples, false), &programs)?;
        }
    }
    Ok(probe.worst)
}

struct Probe<'a> {
    layout: Layout,
    domain: &'a Domain,
    bundle: &'a mut Bundle,
    rng: ChaCha8Rng,
    worst: f32,
}

impl Probe<'_> {
    fn random(&mut self, count: usize, lowest: f32) -> Vec<f32> {
        (0..count).map(|_| self.rng.random_range(lowest..1.0)).collect()
    }

    /// The beginning of one long random program.
    fn tokens(&mut self, length: usize) -> Vec<Token> {
        let (vocabulary, mut tokens) = (self.layout.vocabulary(), vec![Token::BEGIN]);
        while tokens.len() < length {
            let more = Program::sample(self.domain, 2, &mut self.rng).tokens();
            let known =
                more[1..more.len() - 1].iter().filter(|token| vocabulary.id(**token).is_some());
            tokens.extend(known);
        }
        tokens.truncate(length);
        tokens
    }

    fn ids(&self, tokens: impl IntoIterator<Item = Token>) -> Vec<i64> {
        let vocabulary = self.layout.vocabulary();
        tokens.into_iter().filter_map(|token| vocabulary.id(token)).collect()
    }

    fn compare(&mut self, wanted: &Tensor, found: &[f32]) {
        for (wanted, found) in values(wanted).into_iter().zip(found) {
            let difference = (wanted - found).abs() / wanted.abs().max(1.0);
            self.worst =
                self.worst.max(if difference.is_nan() { f32::INFINITY } else { difference });
        }
    }

    /// libtorch reads each program whole, and the graph reads all of them a token at a time.
    fn decode(
        &mut self,
        network: &Evaps,
        examples: &Tensor,
        programs: &[Vec<Token>],
    ) -> Result<()> {
        let reading = network.read(examples, false);
        let whole = |tokens: &Vec<Token>| {
            let ids = self.ids(tokens.iter().copied().filter(|token| network.reads(*token)));
            network.advance(&reading, &Pass::EXACT.integers(&ids, &[1, -1]), false).logits.get(0)
        };
        let wanted: Vec<Tensor> = programs.iter().map(whole).collect();
        for step in 0..programs[0].len() {
            let parents: Vec<usize> = (0..programs.len()).filter(|_| step > 0).collect();
            let ids = self.ids(programs.iter().map(|tokens| tokens[step]));
            let found = self.bundle.decode(&parents, &ids)?;
            for ((tokens, wanted), found) in
                programs.iter().zip(&wanted).zip(found.chunks(found.len() / programs.len()))
            {
                let read = tokens[..=step].iter().filter(|token| network.reads(**token)).count();
                self.compare(&wanted.get(read as i64 - 1), found);
            }
        }
        Ok(())
    }

    fn repair(
        &mut self,
        network: &Repair,
        summary: &Tensor,
        programs: &[Vec<Token>],
    ) -> Result<()> {
        let frames = Frames {
            depth: self.random(FRAMES * FRAME_PIXELS, 0.0),
            map: self.random(FRAMES * 3 * FRAME_PIXELS, 0.0),
        };
        let context = |tokens: &Vec<Token>| RepairContext {
            tokens: self.ids(tokens.iter().copied()),
            adjacency: adjacency(tokens),
            readings: self.random(tokens.len() * EXAMPLES * self.layout.reading_features(), -1.0),
            frames: (0..tokens.len() * EXAMPLES * FRAMES_PER_EXAMPLE)
                .map(|_| self.rng.random_range(0..FRAMES as i64))
                .collect(),
        };
        let contexts: Vec<RepairContext> = programs.iter().map(context).collect();
        let batch: Vec<&RepairContext> = contexts.iter().collect();
        let encoded = network.frames.forward(&frames, Pass::EXACT);
        let wanted = network.forward(&Candidates::new(&batch, Pass::EXACT), &encoded, summary);
        let found = self.bundle.edit_logits(&frames, &batch)?;
        self.compare(&wanted, &found);
        Ok(())
    }
}
