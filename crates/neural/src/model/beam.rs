//! Decoding under the grammar mask, every live prefix in one batch.

use evaps_core::dsl::{Grammar, Outlook, Program, Token};
use evaps_core::error::{Error, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Networks;
use crate::context::{Scored, Vocabulary, log_softmax_over};

#[derive(Clone)]
struct Prefix {
    tokens: SmallVec<[Token; 20]>,
    grammar: Grammar,
    log: f32,
    /// The id of the token that the decoder reads next.
    latest: i64,
}

impl Prefix {
    fn begin(vocabulary: &Vocabulary) -> Self {
        let empty =
            Self { tokens: SmallVec::new(), grammar: Grammar::default(), log: 0.0, latest: 0 };
        empty.with(vocabulary, vocabulary.id(Token::BEGIN).unwrap_or(0) as usize, 0.0, false)
    }

    /// With one more token and, if the decoder `skips` them, the forced ones after it.
    fn with(&self, vocabulary: &Vocabulary, id: usize, log: f32, skips: bool) -> Self {
        let mut tokens = SmallVec::from_slice(&self.tokens);
        let (mut grammar, mut next) = (self.grammar.clone(), Some(vocabulary.tokens()[id]));
        while let Some(token) = next {
            grammar.push(token);
            tokens.push(token);
            next = grammar.forced().filter(|_| skips);
        }
        Self { tokens, grammar, log, latest: id as i64 }
    }
}

/// The ids of the tokens that may follow, worked out once for each outlook.
#[derive(Default)]
struct Masks(FxHashMap<Outlook, Vec<usize>>);

impl Masks {
    /// The legal tokens' ids, each with the log-probability of `prefix` followed by it.
    fn continuations(
        &mut self,
        vocabulary: &Vocabulary,
        prefix: &Prefix,
        logits: &[f32],
    ) -> impl Iterator<Item = (usize, f32)> + Clone {
        let legal = self.0.entry(prefix.grammar.outlook()).or_insert_with(|| {
            (0..vocabulary.size())
                .filter(|id| prefix.grammar.allows(vocabulary.tokens()[*id]))
                .collect()
        });
        let logs = log_softmax_over(legal.iter().copied(), logits);
        let logs = logs.map(|(id, log)| (id, prefix.log + log));
        logs.filter(|(_, log)| log.is_finite())
    }
}

fn decode(
    networks: &mut dyn Networks,
    vocabulary: &Vocabulary,
    parents: &[usize],
    live: &[Prefix],
) -> Result<Vec<f32>> {
    let ids: Vec<i64> = live.iter().map(|prefix| prefix.latest).collect();
    let logits = networks.decode(parents, &ids)?;
    if logits.len() != live.len() * vocabulary.size() {
        return Err(Error::internal(
            "the decoder's output does not match the vocabulary; export the bundle again",
        ));
    }
    Ok(logits)
}

/// The `width` most probable programs for the examples last read, best first. Once it has any,
/// `expired` may end it early.
pub fn beam_search(
    networks: &mut dyn Networks,
    width: usize,
    expired: &dyn Fn() -> bool,
) -> Result<Vec<Scored>> {
    let (vocabulary, max_tokens) = (networks.layout().vocabulary(), networks.layout().max_tokens);
    let (skips, mut masks) = (networks.skips_forced(), Masks::default());
    let (mut live, mut parents, mut finished) =
        (vec![Prefix::begin(&vocabulary)], Vec::new(), Vec::<Scored>::new());
    while !live.is_empty() && (finished.is_empty() || !expired()) {
        let logits = decode(networks, &vocabulary, &parents, &live)?;
        let floor =
            finished.get(width.saturating_sub(1)).map_or(f32::MIN, |worst| worst.log_probability);
        let mut choices = Vec::new();
        for (parent, (prefix, logits)) in
            live.iter().zip(logits.chunks_exact(vocabulary.size())).enumerate()
        {
            let all = masks.continuations(&vocabulary, prefix, logits);
            let hopeful = all.filter(|(_, log)| *log > floor);
            choices.extend(hopeful.map(|(id, log)| (log, parent, id)));
        }
        choices.sort_unstable_by(|one, other| other.0.total_cmp(&one.0));
        let mut next = Vec::with_capacity(width.min(choices.len()));
        parents.clear();
        for (log, parent, id) in choices {
            if vocabulary.tokens()[id] != Token::END && next.len() == width {
                continue;
            }
            let longer = live[parent].with(&vocabulary, id, log, skips);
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
    let (mut scores, skips) = (vec![f32::NEG_INFINITY; programs.len()], networks.skips_forced());
    let encoded = programs
        .iter()
        .map(|program| vocabulary.encode(program).filter(|ids| ids.len() <= max_tokens));
    let mut encoded: Vec<(Vec<i64>, usize)> =
        encoded.zip(0..).filter_map(|(ids, index)| Some((ids?, index))).collect();
    for (ids, _) in encoded.iter_mut().filter(|_| skips) {
        ids.retain(|id| !vocabulary.tokens()[*id as usize].is_forced());
    }
    encoded.sort();
    let mut masks = Masks::default();
    let (mut live, mut sharers, mut parents) =
        (vec![Prefix::begin(&vocabulary)], vec![&encoded[..]], Vec::new());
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
            let continuations = masks.continuations(&vocabulary, prefix, logits);
            for group in sharers[parent].chunk_by(|one, other| one.0[depth] == other.0[depth]) {
                let id = group[0].0[depth] as usize;
                let Some((_, log)) = continuations.clone().find(|next| next.0 == id) else {
                    continue;
                };
                if vocabulary.tokens()[id] == Token::END {
                    group.iter().for_each(|(_, index)| scores[*index] = log);
                } else {
                    next.push(prefix.with(&vocabulary, id, log, skips));
                    next_sharers.push(group);
                    parents.push(parent);
                }
            }
        }
        (live, sharers) = (next, next_sharers);
    }
    Ok(scores)
}
