//! A folder of ONNX graphs, loaded and run.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use super::{GraphFile, Manifest, Networks, Part};
use crate::context::{
    EDIT_SLOTS, EXAMPLES, FRAME_HEIGHT, FRAME_PIXELS, FRAME_WIDTH, FRAMES_PER_EXAMPLE, Frames,
    GRID, Layout, RepairContext, Scored, Vocabulary, adjacency, decode_edits,
};
use crate::dsl::Token;
use crate::error::{Code, Error, Result};
use crate::runtime::{Graph, Input, Runtime, Tensor, Values};
use crate::text;

/// The networks of one domain.
pub struct Bundle {
    manifest: Manifest,
    vocabulary: Vocabulary,
    graphs: Graphs,
    /// What the encoder made of the current examples.
    summary: Tensor,
    context: Tensor,
    first_state: Tensor,
    /// The decoder's state for each row of its last step.
    state: Tensor,
    /// The current task's frames that have been encoded.
    encoded_frames: Tensor,
}

struct Graphs(BTreeMap<Part, Box<dyn Graph>>);

impl Graphs {
    fn run<const N: usize>(
        &mut self,
        part: Part,
        inputs: &[Input<'_>],
        outputs: [&str; N],
    ) -> Result<[Tensor; N]> {
        let missing = || {
            Error::internal(format!("the bundle has no working {part:?} graph; export it again"))
        };
        let outputs = self.0.get_mut(&part).ok_or_else(missing)?.run(inputs, &outputs)?;
        let matrices =
            outputs.iter().all(|output| output.shape.len() >= 2 && !output.values.is_empty());
        outputs.try_into().ok().filter(|_| matrices).ok_or_else(missing)
    }
}

fn floats<'a>(name: &'a str, shape: &'a [usize], values: &'a [f32]) -> Input<'a> {
    Input { name, shape, values: Values::F32(values) }
}

fn whole<'a>(name: &'a str, tensor: &'a Tensor) -> Input<'a> {
    floats(name, &tensor.shape, &tensor.values)
}

fn integers<'a>(name: &'a str, shape: &'a [usize], values: &'a [i64]) -> Input<'a> {
    Input { name, shape, values: Values::I64(values) }
}

impl Bundle {
    /// Loads the bundle in `folder`, checks its files, and runs each graph once.
    pub fn load(folder: &Path, runtime: &Runtime) -> Result<Self> {
        let read = |file: &str| text::read_bytes(&folder.join(file)).map(Cow::Owned);
        Self::from_files(&folder.display().to_string(), read, runtime)
    }

    /// As [`Self::load`], from files that `read` fetches by name.
    pub fn from_files(
        place: &str,
        read: impl Fn(&str) -> Result<Cow<'static, [u8]>>,
        runtime: &Runtime,
    ) -> Result<Self> {
        // A damaged bundle is a needed thing that failed, not a fault of the task.
        let unusable = |code: Code| move |error: Error| Error::new(code, error);
        let manifest = Manifest::parse(&read(Manifest::FILE).map_err(unusable(Code::NotFound))?);
        let manifest = manifest.map_err(|error| {
            unusable(Code::Internal)(error.at(format_args!("{place}/{}", Manifest::FILE)))
        })?;
        let mut graphs = BTreeMap::new();
        for (part, listed) in &manifest.graphs {
            let (bytes, name) = (
                read(&listed.file).map_err(unusable(Code::NotFound))?,
                format!("{place}/{}", listed.file),
            );
            if GraphFile::new(&listed.file, &bytes) != *listed {
                return Err(Error::internal(format!(
                    "{name} does not match the checksum in its manifest: it is cut off or changed; copy the bundle again"
                )));
            }
            graphs.insert(*part, runtime.load(&name, &bytes)?);
        }
        let (summary, context, first_state, state, encoded_frames) = Default::default();
        let vocabulary = manifest.layout.vocabulary();
        let mut bundle = Self {
            manifest,
            vocabulary,
            graphs: Graphs(graphs),
            summary,
            context,
            first_state,
            state,
            encoded_frames,
        };
        bundle.warm_up().map_err(|error| error.at(place))?;
        Ok(bundle)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Runs every graph, so that one which disagrees with the layout fails now and not in a task.
    fn warm_up(&mut self) -> Result<()> {
        let layout = self.manifest.layout.clone();
        self.read_examples(&vec![0.0; EXAMPLES * layout.example_channels() * GRID[0] * GRID[1]])?;
        if self.decode(&[], &[0])?.len() != self.vocabulary.size() {
            return Err(Error::internal(
                "the decoder does not match the manifest; export the bundle again",
            ));
        }
        if self.can_repair() {
            let tokens = [Token::BEGIN, Token::END];
            let context = RepairContext {
                tokens: tokens.iter().filter_map(|token| self.vocabulary.id(*token)).collect(),
                adjacency: adjacency(&tokens),
                readings: vec![0.0; tokens.len() * EXAMPLES * layout.reading_features()],
                frames: vec![0; tokens.len() * EXAMPLES * FRAMES_PER_EXAMPLE],
            };
            self.repair(&Frames::default(), &[context], 1)?;
        }
        Ok(())
    }

    fn encode_new_frames(&mut self, frames: &Frames) -> Result<()> {
        let done = self.encoded_frames.shape.first().copied().unwrap_or(0);
        let new = frames.count() - done;
        if new == 0 {
            return Ok(());
        }
        let shapes = [FRAME_WIDTH, 3 * FRAME_WIDTH].map(|width| [new, 1, FRAME_HEIGHT, width]);
        let inputs = [
            floats("depth", &shapes[0], &frames.depth[done * FRAME_PIXELS..]),
            floats("map", &shapes[1], &frames.map[done * 3 * FRAME_PIXELS..]),
        ];
        let [encoded] = self.graphs.run(Part::Frames, &inputs, ["encoded"])?;
        self.encoded_frames.shape = vec![frames.count(), encoded.shape[1]];
        self.encoded_frames.values.extend(encoded.values);
        Ok(())
    }

    /// The edit logits of candidates that have the same length, and so need no padding.
    pub fn edit_logits(&mut self, frames: &Frames, batch: &[&RepairContext]) -> Result<Vec<f32>> {
        fn joined<T: Copy>(
            batch: &[&RepairContext],
            field: impl Fn(&RepairContext) -> &[T],
        ) -> Vec<T> {
            batch.iter().map(|context| field(context)).collect::<Vec<_>>().concat()
        }
        self.encode_new_frames(frames)?;
        let (count, length) = (batch.len(), batch.first().map_or(0, |first| first.tokens.len()));
        let [logits] = self.graphs.run(
            Part::Repair,
            &[
                integers("tokens", &[count, length], &joined(batch, |context| &context.tokens)),
                floats(
                    "adjacency",
                    &[count, length, length],
                    &joined(batch, |context| &context.adjacency),
                ),
                floats(
                    "readings",
                    &[count, length, EXAMPLES, self.manifest.layout.reading_features()],
                    &joined(batch, |context| &context.readings),
                ),
                integers(
                    "frames",
                    &[count, length, EXAMPLES, FRAMES_PER_EXAMPLE],
                    &joined(batch, |context| &context.frames),
                ),
                whole("encoded", &self.encoded_frames),
                whole("summary", &self.summary),
            ],
            ["edits"],
        )?;
        if logits.shape != [count, length, EDIT_SLOTS, self.vocabulary.edit_classes()] {
            return Err(Error::internal(
                "the repair network does not match the manifest; export the bundle again",
            ));
        }
        Ok(logits.values)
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
        let width = self.first_state.values.len();
        let state = match parents {
            [] => self.first_state.values.repeat(tokens.len()),
            _ => parents
                .iter()
                .map(|row| &self.state.values[row * width..][..width])
                .collect::<Vec<_>>()
                .concat(),
        };
        let [logits, state] = self.graphs.run(
            Part::Decoder,
            &[
                integers("token", &[tokens.len()], tokens),
                whole("context", &self.context),
                floats("state", &[tokens.len(), width], &state),
            ],
            ["logits", "next_state"],
        )?;
        if state.values.len() != tokens.len() * width {
            return Err(Error::internal(
                "the decoder does not match the encoder; export the bundle again",
            ));
        }
        self.state = state;
        Ok(logits.values)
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
}
