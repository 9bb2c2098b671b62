//! The two networks of EVAPS, and what all synthesizers have in common.

mod encoder;
mod evaps;
mod frames;
mod repair;
mod syntax;

use ::evaps::internals::dsl::Token;
use tch::Tensor;

pub use self::evaps::{Evaps, EvapsShape};
pub use encoder::{Encoder, EncoderShape, channels_last, flatten_cells};
pub use frames::{FrameEncoder, PictureEncoder};
pub use repair::{Candidates, Repair, RepairShape};
pub use syntax::{Syntax, SyntaxShape};

/// A network that writes programs token by token.
pub trait Synthesizer: Send {
    /// Whether the token is fed to the network, and predicted by it.
    fn reads(&self, token: Token) -> bool;

    /// From `[tasks, EXAMPLES, channels, 5, 3]`.
    fn read(&self, examples: &Tensor, train: bool) -> Reading;

    /// Continues each row with `[rows, steps]` tokens.
    fn advance(&self, reading: &Reading, tokens: &Tensor, train: bool) -> Advanced;
}

/// What a synthesizer knows of each row's task and prefix. Rows are every tensor's first dimension.
pub struct Reading {
    /// Stays the same throughout a task.
    pub memory: Vec<Tensor>,
    /// Changes with each token.
    pub state: Vec<Tensor>,
}

impl Reading {
    #[must_use]
    pub fn narrow(&self, first: i64, rows: i64) -> Self {
        let part = |all: &[Tensor]| all.iter().map(|one| one.narrow(0, first, rows)).collect();
        Self { memory: part(&self.memory), state: part(&self.state) }
    }
}

pub struct Advanced {
    /// `[rows, steps, vocabulary]`, with the syntax term taken off.
    pub logits: Tensor,
    /// That term, where there is one.
    pub syntax: Option<Tensor>,
    pub state: Vec<Tensor>,
}
