//! A folder of ONNX graphs, loaded and run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use evaps_core::dsl::Token;
use evaps_core::error::{Error, ErrorCode, Result};
use evaps_host::files;

use super::feed::{Graphs, faulty, floats, integers, padded, whole};
use super::{GraphFile, LookAheadGraphs, Manifest, Networks, Part, no_perception};
use crate::context::{
    Batch, CAMERA, EDIT_SLOTS, EXAMPLES, FRAME_HEIGHT, FRAME_PIXELS, FRAME_WIDTH, Frames, GRID,
    Layout, RepairContext, Scored, Vocabulary, decode_edits,
};
use crate::runtime::{NEXT_STATE, Runtime, STATE, Tensor};

/// The networks of one domain.
pub struct Bundle {
    manifest: Manifest,
    vocabulary: Vocabulary,
    graphs: Graphs,
    look_ahead: Option<LookAheadGraphs>,
    /// What the encoder made of the current examples.
    summary: Tensor,
    context: Tensor,
    first_state: Tensor,
    /// In format 1, the decoder's state for each row of its last step.
    state: Tensor,
    /// The current task's frames that have been encoded.
    encoded_frames: Tensor,
    /// Whether batches are padded to a power of two and to the longest program. A GPU prepares
    /// its kernels anew for each shape that it meets, and computes the padding for nothing.
    pub buckets_shapes: bool,
}

impl Bundle {
    /// Loads the bundle in `folder`, checks its files, and runs each graph once.
    pub fn load(folder: &Path, runtime: &Runtime) -> Result<Self> {
        let read = |file: &str| files::read_bytes(&folder.join(file)).map(Cow::Owned);
        Self::from_files(&folder.display().to_string(), read, runtime)
    }

    /// As [`Self::load`], from files that `read` fetches by name.
    pub fn from_files(
        place: &str,
        read: impl Fn(&str) -> Result<Cow<'static, [u8]>>,
        runtime: &Runtime,
    ) -> Result<Self> {
        // A damaged bundle is a needed thing that failed, not a fault of the task.
        let unusable = |code: ErrorCode| move |error: Error| Error::new(code, error);
        let manifest =
            Manifest::parse(&read(Manifest::FILE).map_err(unusable(ErrorCode::NotFound))?);
        let manifest = manifest.map_err(|error| {
            unusable(ErrorCode::Internal)(error.at(format_args!("{place}/{}", Manifest::FILE)))
        })?;
        let mut graphs = BTreeMap::new();
        for (part, listed) in &manifest.graphs {
            let (bytes, name) = (
                read(&listed.file).map_err(unusable(ErrorCode::NotFound))?,
                format!("{place}/{}", listed.file),
            );
            if GraphFile::new(&listed.file, &bytes) != *listed {
                return Err(Error::internal(format!(
                    "{name} does not match the checksum in its manifest: it is cut off or changed; copy the bundle again"
                )));
            }
            // Earlier formats give exactly the programs that they were released with.
            let load = if manifest.format < 3 { Runtime::load } else { Runtime::load_quantized };
            graphs.insert(*part, load(runtime, &name, &bytes)?);
        }
        let own = graphs.split_off(&Part::Map);
        let look_ahead =
            (!own.is_empty()).then(|| LookAheadGraphs::new(Graphs(own), &manifest.layout));
        let look_ahead = look_ahead.transpose().map_err(|error| error.at(place))?;
        let (summary, context, first_state, state, encoded_frames) = Default::default();
        let vocabulary = manifest.layout.vocabulary();
        let mut bundle = Self {
            manifest,
            vocabulary,
            graphs: Graphs(graphs),
            look_ahead,
            summary,
            context,
            first_state,
            state,
            encoded_frames,
            buckets_shapes: runtime.device() == "cuda",
        };
        bundle.warm_up().map_err(|error| error.at(place))?;
        Ok(bundle)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What the encoder made of the examples last read, which the repair network reads too.
    pub fn summary(&self) -> &[f32] {
        &self.summary.values
    }

    /// Runs every graph, so that one which disagrees with the layout fails now and not in a task.
    fn warm_up(&mut self) -> Result<()> {
        let layout = self.manifest.layout.clone();
        self.read_examples(&vec![0.0; EXAMPLES * layout.example_channels() * GRID[0] * GRID[1]])?;
        self.decode(&[], &[0])?;
        let blank = RepairContext::blank(&layout, &[Token::BEGIN, Token::END]);
        let contexts = std::slice::from_ref(&blank);
        if self.can_repair() {
            self.repair(&Frames::default(), contexts, 1)?;
        }
        if self.can_appraise() {
            self.appraise(&Frames::default(), contexts)?;
        }
        if self.graphs.0.contains_key(&Part::Perception) {
            self.perceive(&vec![0; CAMERA[0] * CAMERA[1] * 3])?;
        }
        Ok(())
    }

    fn bucket(&self, rows: usize) -> usize {
        if self.buckets_shapes { rows.next_power_of_two() } else { rows }
    }

    fn encode_new_frames(&mut self, frames: &Frames) -> Result<()> {
        let done = self.encoded_frames.shape.first().copied().unwrap_or(0);
        let new = frames.count() - done;
        if new == 0 {
            return Ok(());
        }
        let rows = self.bucket(new);
        let shapes = [FRAME_WIDTH, 3 * FRAME_WIDTH].map(|width| [rows, 1, FRAME_HEIGHT, width]);
        let [depth, map] = [(&frames.depth, FRAME_PIXELS), (&frames.map, 3 * FRAME_PIXELS)].map(
            |(pixels, size)| {
                let mut pixels = Cow::Borrowed(&pixels[done * size..]);
                if rows > new {
                    pixels.to_mut().resize(rows * size, 0.0);
                }
                pixels
            },
        );
        let inputs = [floats("depth", &shapes[0], &depth), floats("map", &shapes[1], &map)];
        let [encoded] = self.graphs.run(Part::Frames, &inputs, ["encoded"])?;
        let width = encoded.shape[1];
        self.encoded_frames.shape = vec![frames.count(), width];
        self.encoded_frames.values.extend(encoded.values.into_iter().take(new * width));
        Ok(())
    }

    /// The edit logits of candidates that have the same length, and so need no padding.
    pub fn edit_logits(&mut self, frames: &Frames, batch: &[&RepairContext]) -> Result<Vec<f32>> {
        self.encode_new_frames(frames)?;
        let batch = Batch::new(batch, 0, 0);
        let more = [whole("encoded", &self.encoded_frames), whole("summary", &self.summary)];
        let logits = self.graphs.run_on_batch(Part::Repair, &batch, &more, "edits")?;
        let wanted = [batch.rows, batch.length, EDIT_SLOTS, self.vocabulary.edit_classes()];
        (logits.shape == wanted).then_some(logits.values).ok_or_else(|| faulty(Part::Repair))
    }

    fn step_on_device(&mut self, parents: &[usize], tokens: &[i64]) -> Result<Tensor> {
        let rows = [self.bucket(tokens.len())];
        let tokens = padded(tokens.iter().copied(), rows[0]);
        let sources = padded(parents.iter().map(|row| *row as i64), rows[0]);
        let mut inputs = vec![
            integers("token", &rows, &tokens),
            integers("parents", &rows, &sources),
            whole("context", &self.context),
        ];
        inputs.extend(parents.is_empty().then(|| whole(STATE, &self.first_state)));
        self.graphs.get(Part::Decoder)?.step(&inputs, "logits")
    }

    fn step_on_host(&mut self, parents: &[usize], tokens: &[i64]) -> Result<Tensor> {
        let (rows, width) = (tokens.len(), self.first_state.values.len());
        let state = match parents {
            [] => self.first_state.values.repeat(rows),
            _ => {
                let of = |row: &usize| &self.state.values[row * width..][..width];
                parents.iter().map(of).collect::<Vec<_>>().concat()
            }
        };
        let [logits, state] = self.graphs.run(
            Part::Decoder,
            &[
                integers("token", &[rows], tokens),
                whole("context", &self.context),
                floats(STATE, &[rows, width], &state),
            ],
            ["logits", NEXT_STATE],
        )?;
        self.state = state;
        (self.state.values.len() == rows * width)
            .then_some(logits)
            .ok_or_else(|| faulty(Part::Decoder))
    }
}

impl Networks for Bundle {
    fn layout(&self) -> &Layout {
        &self.manifest.layout
    }

    fn read_examples(&mut self, examples: &[f32]) -> Result<()> {
        let shape = [1, EXAMPLES, self.manifest.layout.example_channels(), GRID[0], GRID[1]];
        [self.summary, self.context, self.first_state] = self.graphs.run(
            Part::Encoder,
            &[floats("examples", &shape, examples)],
            ["summary", "context", "state"],
        )?;
        self.encoded_frames = Tensor::default();
        Ok(())
    }

    fn decode(&mut self, parents: &[usize], tokens: &[i64]) -> Result<Vec<f32>> {
        let Tensor { shape, mut values } = match self.manifest.format {
            1 => self.step_on_host(parents, tokens)?,
            _ => self.step_on_device(parents, tokens)?,
        };
        values.truncate(tokens.len() * self.vocabulary.size());
        let is_sound = shape.get(1) == Some(&self.vocabulary.size());
        is_sound.then_some(values).ok_or_else(|| faulty(Part::Decoder))
    }

    fn skips_forced(&self) -> bool {
        self.manifest.skips_forced
    }

    fn can_repair(&self) -> bool {
        self.graphs.0.contains_key(&Part::Repair)
    }

    fn repair(
        &mut self,
        frames: &Frames,
        contexts: &[RepairContext],
        width: usize,
    ) -> Result<Vec<Vec<Scored>>> {
        let mut order: Vec<usize> = (0..contexts.len()).collect();
        order.sort_by_key(|index| contexts[*index].tokens.len());
        let mut repairs = vec![Vec::new(); contexts.len()];
        for group in order
            .chunk_by(|one, other| contexts[*one].tokens.len() == contexts[*other].tokens.len())
        {
            let batch: Vec<&RepairContext> = group.iter().map(|index| &contexts[*index]).collect();
            let logits = self.edit_logits(frames, &batch)?;
            for (index, logits) in group.iter().zip(logits.chunks_exact(logits.len() / group.len()))
            {
                let max_tokens = self.manifest.layout.max_tokens;
                repairs[*index] = decode_edits(
                    &self.vocabulary,
                    &contexts[*index].tokens,
                    logits,
                    max_tokens,
                    width,
                );
            }
        }
        Ok(repairs)
    }

    fn can_appraise(&self) -> bool {
        self.graphs.0.contains_key(&Part::Appraisal)
    }

    fn appraise(&mut self, frames: &Frames, contexts: &[RepairContext]) -> Result<Vec<f32>> {
        if contexts.is_empty() {
            return Ok(Vec::new());
        }
        self.encode_new_frames(frames)?;
        let length = if self.buckets_shapes { self.manifest.layout.max_tokens } else { 0 };
        let batch = Batch::new(&Vec::from_iter(contexts), self.bucket(contexts.len()), length);
        let more = [whole("encoded", &self.encoded_frames)];
        let mut scores = self.graphs.run_on_batch(Part::Appraisal, &batch, &more, "appraisal")?;
        scores.values.truncate(contexts.len());
        let is_sound = scores.shape == [batch.rows, 1];
        is_sound.then_some(scores.values).ok_or_else(|| faulty(Part::Appraisal))
    }

    fn take_look_ahead(&mut self) -> Option<LookAheadGraphs> {
        self.look_ahead.take()
    }

    fn perceive(&mut self, pixels: &[u8]) -> Result<Vec<f32>> {
        if !self.graphs.0.contains_key(&Part::Perception) {
            return Err(no_perception());
        }
        let values: Vec<f32> = pixels.iter().copied().map(f32::from).collect();
        let shape = [1, CAMERA[0], CAMERA[1], 3];
        let inputs = [floats("camera", &shape, &values)];
        let [logits] = self.graphs.run(Part::Perception, &inputs, ["percepts"])?;
        let is_sound = logits.shape == [1, self.manifest.layout.percepts]
            && logits.values.iter().all(|logit| logit.is_finite());
        is_sound.then_some(logits.values).ok_or_else(|| faulty(Part::Perception))
    }
}
