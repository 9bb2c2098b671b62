//! Decoding under the grammar mask, every live prefix in one batch.

use super::Networks;
use crate::context::{Scored, Vocabulary};
use crate::dsl::{Grammar, Program, Token};
use crate::error::{Error, Result};

#[derive(Clone)]
struct Prefix {
    tokens: Vec<Token>,
    grammar: Grammar,
    log: f32,
}

impl Prefix {
    fn begin() -> Self {
        Self { tokens: Vec::new(), grammar: Grammar::default(), log: 0.0 }.with(Token::BEGIN, 0.0)
    }

    fn with(&self, token: Token, log: f32) -> Self {
        let mut longer = Self { log, ..self.clone() };
        longer.grammar.push(token);
        longer.tokens.push(token);
        longer
    }

    /// The legal tokens' ids, each with the log-probability of this prefix followed by it.
    fn continuations(
        &self,
        vocabulary: &Vocabulary,
        logits: &[f32],
    ) -> impl Iterator<Item = (usize, f32)> {
        let legal = vocabulary.tokens().iter().zip(logits).enumerate();
        let legal = legal
            .filter(|(_, (token, _))| self.grammar.allows(**token))
            .map(|(id, (_, logit))| (id, *logit));
        let best = legal.clone().map(|(_, logit)| logit).fold(f32::MIN, f32::max);
        let total = best + legal.clone().map(|(_, logit)| (logit - best).exp()).sum::<f32>().ln();
        legal
            .map(move |(id, logit)| (id, self.log + (logit - total)))
            .filter(|(_, log)| log.is_finite())
    }
}

fn decode(
    networks: &mut dyn Networks,
    vocabulary: &Vocabulary,
    parents: &[usize],
    live: &[Prefix],
) -> Result<Vec<f32>> {
    let last = |prefix: &Prefix| prefix.tokens.last().and_then(|token| vocabulary.id(*token));
    let ids: Vec<i64> = live.iter().filter_map(last).collect();
    let logits = networks.decode(parents, &ids)?;
    if logits.len() != live.len() * vocabulary.size() {
        return Err(Error::internal(
            "the decoder's output does not match the vocabulary; export the bundle again",
        ));
    }
    Ok(logits)
}

/// The `width` most probable programs for the examples last read, best first.
pub fn beam_search(networks: &mut dyn Networks, width: usize) -> Result<Vec<Scored>> {
    let (vocabulary, max_tokens) = (networks.layout().vocabulary(), networks.layout().max_tokens);
    let (mut live, mut parents, mut finished) =
        (vec![Prefix::begin()], Vec::new(), Vec::<Scored>::new());
    while !live.is_empty() {
        let logits = decode(networks, &vocabulary, &parents, &live)?;
        let floor =
            finished.get(width.saturating_sub(1)).map_or(f32::MIN, |worst| worst.log_probability);
        let mut choices = Vec::new();
        for (parent, (prefix, logits)) in
            live.iter().zip(logits.chunks_exact(vocabulary.size())).enumerate()
        {
            let hopeful = prefix.continuations(&vocabulary, logits).filter(|(_, log)| *log > floor);
            choices.extend(hopeful.map(|(id, log)| (log, parent, id)));
        }
        choices.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut next = Vec::new();
        parents.clear();
        for (log, parent, id) in choices {
            let token = vocabulary.tokens()[id];
            if token != Token::END && next.len() == width {
                continue;
            }
            let longer = live[parent].with(token, log);
            if longer.grammar.is_complete() {
                let program = Program::from_tokens(&longer.tokens);
                finished.extend(program.map(|program| Scored { program, log_probability: log }));
            } else if longer.tokens.len() + longer.grammar.tokens_needed() <= max_tokens {
                next.push(longer);
                parents.push(parent);
            }
        }
        finished.sort_by(|one, other| other.log_probability.total_cmp(&one.log_probability));
        finished.truncate(width);
        live = next;
    }
    Ok(finished)
}

/// The log-probability of each program for the examples last read; −∞ for one that the networks
/// cannot write. Shared prefixes are decoded once.
pub fn score_programs(networks: &mut dyn Networks, programs: &[&Program]) -> Result<Vec<f32>> {
    let (vocabulary, max_tokens) = (networks.layout().vocabulary(), networks.layout().max_tokens);
    let mut scores = vec![f32::NEG_INFINITY; programs.len()];
    let encoded = programs
        .iter()
        .map(|program| vocabulary.encode(program).filter(|ids| ids.len() <= max_tokens));
    let mut encoded: Vec<(Vec<i64>, usize)> =
        encoded.zip(0..).filter_map(|(ids, index)| Some((ids?, index))).collect();
    encoded.sort();
    let (mut live, mut sharers, mut parents) =
        (vec![Prefix::begin()], vec![&encoded[..]], Vec::new());
    for depth in 1.. {
        if live.is_empty() || encoded.is_empty() {
            break;
        }
        let logits = decode(networks, &vocabulary, &parents, &live)?;
        let (mut next, mut next_sharers) = (Vec::new(), Vec::new());
        parents.clear();
        for (parent, (prefix, logits)) in
            live.iter().zip(logits.chunks_exact(vocabulary.size())).enumerate()
        {
            for group in sharers[parent].chunk_by(|one, other| one.0[depth] == other.0[depth]) {
                let id = group[0].0[depth] as usize;
                let Some((_, log)) =
                    prefix.continuations(&vocabulary, logits).find(|next| next.0 == id)
                else {
                    continue;
                };
                if vocabulary.tokens()[id] == Token::END {
                    group.iter().for_each(|(_, index)| scores[*index] = log);
                } else {
                    next.push(prefix.with(vocabulary.tokens()[id], log));
                    next_sharers.push(group);
                    parents.push(parent);
                }
            }
        }
        (live, sharers) = (next, next_sharers);
    }
    Ok(scores)
}
