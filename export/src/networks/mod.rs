//! The two networks of EVAPS, the perception and look-ahead networks, and what all synthesizers have in common.

mod appraiser;
mod encoder;
mod evaps;
mod frames;
mod live;
mod look_ahead;
mod per_example;
mod perception;
mod repair;
mod syntax;

use ::evaps_core::dsl::Token;
pub use appraiser::Appraiser;
pub use encoder::{Encoder, EncoderShape, channels_last, flatten_cells};
pub use frames::{FrameEncoder, PictureEncoder};
pub use live::Live;
pub use look_ahead::{LookAhead, LookAheadShape, MAP_CHANNELS, PATCH_POINTS};
pub use per_example::{PerExample, PerExampleShape};
pub use perception::{Perception, PerceptionShape};
pub use repair::{Candidates, Repair, RepairShape};
pub use syntax::{Syntax, SyntaxShape};
use tch::Tensor;

pub use self::evaps::{Evaps, EvapsShape};

/// The target of a padded position.
pub const IGNORED: i64 = -1;

/// A network that writes programs token by token.
pub trait Synthesizer: Send {
    /// Whether it passes over the tokens that the grammar forces.
    fn skips_forced(&self) -> bool;

    /// Whether the token is fed to the network, and predicted by it.
    fn reads(&self, token: Token) -> bool {
        !(self.skips_forced() && token.is_forced())
    }

    /// From `[tasks, EXAMPLES, channels, 5, 3]`.
    fn read(&self, examples: &Tensor, train: bool) -> DecoderState;

    /// Continues each row with `[rows, steps]` tokens.
    fn advance(&self, reading: &DecoderState, tokens: &Tensor, train: bool) -> Advanced;

    /// For a network that predicts traces: each task's loss on the true ones, which are
    /// `[tasks, EXAMPLES, steps]` actions with [`IGNORED`] after the end.
    fn trace_loss(&self, _reading: &DecoderState, _traces: &Tensor) -> Option<Tensor> {
        None
    }
}

/// What a synthesizer knows of each row's task and prefix. Rows are every tensor's first dimension.
pub struct DecoderState {
    /// Stays the same throughout a task.
    pub memory: Vec<Tensor>,
    /// Changes with each token.
    pub state: Vec<Tensor>,
}

impl DecoderState {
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
    /// `[rows, steps]`, for a network that imagines the program's run: its loss if that ends here.
    pub ending_loss: Option<Tensor>,
    pub state: Vec<Tensor>,
}
