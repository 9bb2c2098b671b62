//! Comparing a bundle with libtorch, on random inputs of several batch sizes and lengths, with
//! the padding that a GPU gets and without.

use evaps_core::domain::Domain;
use evaps_core::dsl::{Program, Token};
use evaps_core::error::Result;
use evaps_neural::context::{
    CAMERA, EXAMPLES, FRAME_PIXELS, FRAMES_PER_EXAMPLE, Frames, GRID, Layout, MAP, MapFrame,
    PROGRESS_FEATURES, RepairContext, adjacency,
};
use evaps_neural::model::{Bundle, LookAheadGraphs, Networks};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::Tensor;

use super::Export;
use crate::networks::{Candidates, Evaps, LookAhead, Repair, Synthesizer};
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
    for ((rows, length), buckets_shapes) in
        SIZES.into_iter().flat_map(|size| [(size, false), (size, true)])
    {
        probe.bundle.buckets_shapes = buckets_shapes;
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
    if let Some(perception) = &export.perception {
        let pixels: Vec<u8> = (0..CAMERA[0] * CAMERA[1] * 3).map(|_| probe.rng.random()).collect();
        let picture = Tensor::from_slice(&pixels).view([1, CAMERA[0] as i64, -1, 3]);
        let found = probe.bundle.perceive(&pixels)?;
        probe.compare(&perception.network.forward(&picture, false), &found);
    }
    if let Some((model, graphs)) = export.look_ahead.as_ref().zip(probe.bundle.take_look_ahead()) {
        probe.look_ahead(&model.network, graphs)?;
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
        let read = |tokens: &Vec<Token>| {
            self.ids(tokens.iter().copied().filter(|token| network.reads(*token)))
        };
        let scripts: Vec<Vec<i64>> = programs.iter().map(read).collect();
        let whole = |ids: &Vec<i64>| {
            network.advance(&reading, &Pass::EXACT.integers(ids, &[1, -1]), false).logits.get(0)
        };
        let wanted: Vec<Tensor> = scripts.iter().map(whole).collect();
        // The rows change places at each step, and drop out as they end, as they do in a beam.
        let (mut rows, mut parents) = (Vec::from_iter(0..scripts.len()), Vec::new());
        for step in 0.. {
            let ids: Vec<i64> = rows.iter().map(|row| scripts[*row][step]).collect();
            let found = self.bundle.decode(&parents, &ids)?;
            for (row, found) in rows.iter().zip(found.chunks(found.len() / rows.len())) {
                self.compare(&wanted[*row].get(step as i64), found);
            }
            let going = rows.into_iter().enumerate().rev();
            (parents, rows) = going.filter(|(_, row)| scripts[*row].len() > step + 1).unzip();
            if rows.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// libtorch samples the encoded map with its own operator.
    fn look_ahead(&mut self, network: &LookAhead, mut graphs: LookAheadGraphs) -> Result<()> {
        // Mostly blank, as a map is.
        let pixel = |_| if self.rng.random_bool(0.1) { self.rng.random() } else { 0 };
        let pixels: Vec<u8> = (0..MAP[0] * MAP[1] * 3).map(pixel).collect();
        let map = Tensor::from_slice(&pixels).view([1, MAP[0] as i64, -1, 3]);
        let (encoded, own) = (network.encode(&map, false), graphs.encode(&pixels)?);
        let farthest = network.points.tensor.abs().max().double_value(&[]) as f32;
        for _ in 0..FRAMES {
            let frame = MapFrame([(); 2].map(|()| {
                let random = self.random(3, -1.0);
                [random[0] / farthest, random[1] / farthest, random[2]]
            }));
            let situation = self.random(self.layout.situation_features(), -1.0);
            let frames = Pass::EXACT.floats(frame.0.as_flattened(), &[1, 1, 2, 3]);
            let wanted =
                network.forward(&encoded, &frames, &Pass::EXACT.floats(&situation, &[1, -1]));
            self.compare(&wanted, &graphs.outputs(&own, frame, &situation)?);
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
        let mut context = |tokens: &[Token]| RepairContext {
            tokens: self.ids(tokens.iter().copied()),
            adjacency: adjacency(tokens),
            readings: self.random(tokens.len() * EXAMPLES * self.layout.reading_features(), -1.0),
            frames: (0..tokens.len() * EXAMPLES * FRAMES_PER_EXAMPLE)
                .map(|_| self.rng.random_range(0..FRAMES as i64))
                .collect(),
            progress: self.random(tokens.len() * EXAMPLES * PROGRESS_FEATURES, 0.0),
        };
        let contexts: Vec<RepairContext> = programs.iter().map(|tokens| context(tokens)).collect();
        let shortened =
            |(cut, tokens): (usize, &Vec<Token>)| context(&tokens[..tokens.len() - cut]);
        let uneven: Vec<RepairContext> = programs.iter().enumerate().map(shortened).collect();
        let batch: Vec<&RepairContext> = contexts.iter().collect();
        let encoded = network.frames.forward(&frames, Pass::EXACT);
        let wanted = network.forward(&Candidates::new(&batch, Pass::EXACT), &encoded, summary);
        let found = self.bundle.edit_logits(&frames, &batch)?;
        self.compare(&wanted, &found);
        if let Some(head) = &network.appraiser {
            let candidates = Candidates::new(&Vec::from_iter(&uneven), Pass::EXACT);
            let found = self.bundle.appraise(&frames, &uneven)?;
            self.compare(&head.forward(&candidates, &encoded).0, &found);
        }
        Ok(())
    }
}
