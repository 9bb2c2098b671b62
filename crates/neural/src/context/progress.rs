//! What a candidate has yet to do where the trials stop knowing its run.

use evaps_core::dsl::{Bracket, Token};

/// A token is the untried action, is sure to be reached after it, or may be.
pub const PROGRESS_FEATURES: usize = 3;
const PENDING: usize = 0;
const SURE: usize = 1;
const POSSIBLE: usize = 2;

/// The features of each token, for a run that waits at the action `pending`.
pub(super) fn progress(
    tokens: &[Token],
    owners: &[usize],
    pending: Option<usize>,
) -> Vec<[f32; PROGRESS_FEATURES]> {
    let mut features = vec![[0.0; PROGRESS_FEATURES]; tokens.len()];
    let Some(pending) = pending else { return features };
    features[pending][PENDING] = 1.0;
    // `depth` counts the bodies opened since, and `is_passed` marks the branch that was not taken.
    let (mut depth, mut is_passed) = (0, false);
    for (index, token) in tokens.iter().enumerate().skip(pending + 1) {
        if !is_passed {
            features[index][if depth == 0 { SURE } else { POSSIBLE }] = 1.0;
        }
        match token {
            Token::Open(Bracket::Condition) | Token::Close(Bracket::Condition) => {}
            Token::Open(_) => depth += 1,
            Token::Close(_) if depth > 0 => {
                depth -= 1;
                is_passed &= depth > 0;
            }
            Token::Close(Bracket::Then) => is_passed = tokens[index + 1] == Token::Else,
            Token::Close(Bracket::While | Bracket::Repeat) => {
                features[owners[index]..index].iter_mut().for_each(|again| again[POSSIBLE] = 1.0);
            }
            _ => {}
        }
    }
    features
}

#[cfg(test)]
mod tests {
    use evaps_core::domain::Domain;
    use evaps_core::dsl::Program;

    use super::*;
    use crate::context::graph::owners;

    /// The features of the actions, while the first waits.
    fn of_actions(source: &str) -> Vec<[f32; PROGRESS_FEATURES]> {
        let tokens = Program::parse(source, &Domain::shipped("vizdoom").unwrap()).unwrap().tokens();
        let is_action = |index: &usize| matches!(tokens[*index], Token::Action(_));
        let features = progress(&tokens, &owners(&tokens), (0..).find(is_action));
        (0..tokens.len()).filter(is_action).map(|index| features[index]).collect()
    }

    #[test]
    fn the_other_branch_is_out_of_reach_and_a_loop_may_turn_again() {
        let branches = "IF ISTHERE Demon:\n ATTACK\n MOVE_LEFT\nELSE:\n TURN_LEFT\nATTACK";
        let (pending, sure, possible) = ([1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]);
        assert_eq!(of_actions(branches), [pending, sure, [0.0; 3], sure]);
        let looping = "WHILE ISTHERE Demon:\n ATTACK\nIF ISTHERE Demon:\n TURN_LEFT";
        assert_eq!(of_actions(looping), [[1.0, 0.0, 1.0], possible]);
    }
}
