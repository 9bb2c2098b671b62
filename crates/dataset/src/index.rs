//! `index.jsonl.zst`: a header line, then a line for each task.

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::text::{self, Version};
use evaps_host::files;
use evaps_neural::context::{EXAMPLES, Layout};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const FILE: &str = "index.jsonl.zst";

/// Tasks of 2, 3, 4, 5, 6 and 7 or more steps.
pub const BUCKETS: usize = 6;
/// Each pool of scenes has this many seeds to itself.
pub const POOL_SPACING: u32 = 1_000_000_000;

pub fn bucket_of(steps: usize) -> usize {
    steps.saturating_sub(2).min(BUCKETS - 1)
}

pub fn bucket_name(bucket: usize) -> String {
    format!("{}{}", bucket + 2, if bucket == BUCKETS - 1 { "+" } else { "" })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    /// The seeds of the split's first `count` scenes. No two splits share one.
    pub fn scenes(self, count: u32) -> Range<u32> {
        let first = self as u32 * POOL_SPACING;
        first..first + count.min(POOL_SPACING)
    }

    /// Seeds that no task of any split uses.
    pub fn fresh_scenes(count: u32) -> Range<u32> {
        3 * POOL_SPACING..3 * POOL_SPACING + count.min(POOL_SPACING)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub program: Program,
    /// The given examples' seeds, then the held-out one's.
    pub scenes: [u32; EXAMPLES + 1],
    /// The states in the longest given example: one more than its actions.
    pub steps: usize,
}

/// Everything that decides which tasks are drawn. Lists are by [`Split`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub seed: u64,
    pub tasks: [usize; 3],
    pub scenes: [u32; 3],
    pub max_words: usize,
    pub max_depth: usize,
}

pub struct Index {
    pub domain: Arc<Domain>,
    pub recipe: Recipe,
    /// The programs drawn so far for each split, from which an unfinished run goes on.
    pub draws: [u64; 3],
    /// `None` until every split is whole.
    pub layout: Option<Layout>,
    pub splits: [Vec<Entry>; 3],
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    domain: String,
    recipe: Recipe,
    draws: [u64; 3],
    layout: Option<Layout>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    split: Split,
    program: String,
    scenes: [u32; EXAMPLES + 1],
    steps: usize,
}

impl Index {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !Self::exists(folder) {
            return Err(Error::not_found(format!(
                "there is no {}; run `evaps-train generate` first",
                path.display()
            )));
        }
        let bytes = zstd::decode_all(&*files::read_bytes(&path)?)
            .or_fail(ErrorCode::BadInput, path.display())?;
        Self::parse(&text::decode(&bytes)?).map_err(|error| error.at(path.display()))
    }

    pub fn parse(lines: &str) -> Result<Self> {
        let first = lines.lines().next().unwrap_or_default().as_bytes();
        text::check_format("data set", text::from_json::<Version>(first)?.format, FORMAT)?;
        let Header { domain, recipe, draws, layout, .. } = text::from_json(first)?;
        let domain = Arc::new(Domain::parse(&domain)?);
        let counts = [domain.actions.len(), domain.percepts.len(), domain.numbers.len()];
        if layout.as_ref().is_some_and(|layout| !layout.is_sound_for(counts)) {
            return Err(Error::bad_input("`layout` does not match `domain`; generate it again"));
        }
        let mut splits: [Vec<Entry>; 3] = Default::default();
        for (number, line) in (1..).zip(lines.lines()).skip(1) {
            let at_line = |error: Error| error.at(format_args!("line {number}"));
            let Line { split, program, scenes, steps } =
                text::from_json(line.as_bytes()).map_err(at_line)?;
            let program = Program::parse(&program, &domain).map_err(at_line)?;
            splits[split as usize].push(Entry { program, scenes, steps });
        }
        Ok(Self { domain, recipe, draws, layout, splits })
    }

    /// Replaces the file in one step, so that a stop at any moment leaves a whole index.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let partial = folder.join(format!("{FILE}.partial"));
            let level = if self.layout.is_some() { 15 } else { 1 };
            let mut out = std::io::BufWriter::new(zstd::Encoder::new(
                std::fs::File::create(&partial)?,
                level,
            )?);
            let (domain, recipe, layout) =
                (self.domain.source.clone(), self.recipe.clone(), self.layout.clone());
            serde_json::to_writer(
                &mut out,
                &Header { format: FORMAT, domain, recipe, draws: self.draws, layout },
            )?;
            for (split, entries) in Split::ALL.into_iter().zip(&self.splits) {
                for &Entry { ref program, scenes, steps } in entries {
                    writeln!(out)?;
                    serde_json::to_writer(
                        &mut out,
                        &Line { split, program: program.text(&self.domain), scenes, steps },
                    )?;
                }
            }
            out.into_inner()?.finish()?.sync_all()?;
            std::fs::rename(partial, folder.join(FILE))
        };
        write().or_fail(
            ErrorCode::Internal,
            format_args!("cannot write {}", folder.join(FILE).display()),
        )
    }
}
