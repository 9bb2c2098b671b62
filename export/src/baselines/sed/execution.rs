//! A candidate together with the states that it really visited.

use evaps_core::dsl::{Bracket, Program, Token};
use evaps_core::example::{Example, Outcome};
use evaps_core::world::Trials;
use evaps_neural::context::{EXAMPLES, Layout};

#[derive(Clone)]
pub struct Execution {
    pub tokens: Vec<i64>,
    /// `[EXAMPLES, channels, 5, 3]`
    pub examples: Vec<f32>,
    /// `[states, 2 × channels, 5, 3]`: each example's grid, and that of the way from the state to
    /// the goal.
    pub states: Vec<f32>,
    pub shares: Vec<Share>,
}

/// The part of a state's embedding that one token gets in one example.
#[derive(Clone, Copy)]
pub struct Share {
    pub example: usize,
    pub token: usize,
    pub state: usize,
    pub weight: f32,
}

impl Execution {
    /// As far as `trials` know it. `None` if the networks cannot read the program.
    pub fn new(layout: &Layout, trials: &Trials<'_>, program: &Program) -> Option<Self> {
        let ids =
            layout.vocabulary().encode(program).filter(|ids| ids.len() <= layout.max_tokens)?;
        let (tokens, code, domain) = (program.tokens(), program.compile(), trials.domain());
        let examples = layout.encode_examples(domain, &Vec::from_iter(trials.examples()));
        let (size, mut states, mut shares) = (examples.len() / EXAMPLES, Vec::new(), Vec::new());
        for (slot, grid) in examples.chunks(size).enumerate() {
            let number = slot % trials.examples().len();
            let (run, first) = (trials.recall(&code, number), states.len() / (2 * size));
            let example = &trials.examples()[number];
            for node in &run.nodes {
                let rest = Example::Outcome(Outcome {
                    scene: serde_json::Value::Null,
                    start: trials.node(*node).observation.clone(),
                    goal: example.last().clone(),
                    goal_has_percepts: example.last_percepts().is_some(),
                });
                states.extend_from_slice(grid);
                states.extend_from_slice(&layout.encode_examples(domain, &[&rest])[..size]);
            }
            for visit in &run.trace.visits {
                // An action is given the state that it leads to, and a test the state that it reads.
                let step =
                    (visit.step + usize::from(visit.held.is_none())).min(run.nodes.len() - 1);
                let length = statement_length(&tokens[visit.token..]);
                let (state, weight) = (first + step, 1.0 / length as f32);
                let covered = visit.token..visit.token + length;
                shares.extend(covered.map(|token| Share { example: slot, token, state, weight }));
            }
        }
        Some(Self { tokens: ids, examples, states, shares })
    }
}

/// The tokens of the statement that `tokens` begin with.
fn statement_length(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let last = tokens.iter().enumerate().position(|(index, token)| {
        match token {
            Token::Open(_) => depth += 1,
            Token::Close(_) => depth -= 1,
            _ => {}
        }
        let ends = matches!(token, Token::Action(_) | Token::Close(_))
            && *token != Token::Close(Bracket::Condition);
        depth == 0 && ends && tokens.get(index + 1) != Some(&Token::Else)
    });
    last.map_or(1, |last| last + 1)
}
