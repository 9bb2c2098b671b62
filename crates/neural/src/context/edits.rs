//! The repair network's output. Each token of a candidate has [`EDIT_SLOTS`] choices: the first
//! keeps, replaces or deletes it, and the others insert tokens after it until one inserts nothing.

use evaps_core::dsl::{Grammar, Program, Token};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Vocabulary, log_softmax_over};

/// Enough to insert a whole guarded statement in one round.
pub const EDIT_SLOTS: usize = 9;
/// Choices this much less likely than a slot's best are not followed.
const NEGLIGIBLE: f32 = -9.0;

/// A program and its log-probability under a network.
#[derive(Clone, Debug, PartialEq)]
pub struct Scored {
    pub program: Program,
    pub log_probability: f32,
}

/// `[candidate tokens, EDIT_SLOTS]`: the classes of a shortest script from `candidate` towards
/// `wanted`, and -1 in the slots after an insertion's end, which no loss should count.
fn edit_targets(vocabulary: &Vocabulary, candidate: &[i64], wanted: &[i64]) -> Vec<i64> {
    // The outer brackets stay where they are.
    let (from, to) = (&candidate[1..candidate.len() - 1], &wanted[1..wanted.len() - 1]);
    let mut cost = vec![vec![0; to.len() + 1]; from.len() + 1];
    for i in (0..=from.len()).rev() {
        for j in (0..=to.len()).rev() {
            cost[i][j] = if i == from.len() || j == to.len() {
                from.len() - i + to.len() - j
            } else {
                (cost[i + 1][j + 1] + usize::from(from[i] != to[j]))
                    .min(1 + cost[i + 1][j].min(cost[i][j + 1]))
            };
        }
    }
    let keep = vocabulary.keep() as i64;
    let mut scripts = vec![vec![keep]];
    let (mut i, mut j) = (0, 0);
    while i < from.len() || j < to.len() {
        if i < from.len()
            && j < to.len()
            && cost[i][j] == cost[i + 1][j + 1] + usize::from(from[i] != to[j])
        {
            scripts.push(vec![if from[i] == to[j] { keep } else { to[j] }]);
            (i, j) = (i + 1, j + 1);
        } else if i < from.len() && cost[i][j] == 1 + cost[i + 1][j] {
            scripts.push(vec![vocabulary.delete() as i64]);
            i += 1;
        } else {
            scripts[i].push(to[j]);
            j += 1;
        }
    }
    scripts.push(vec![keep]);
    let padded = |script: Vec<i64>| {
        script.into_iter().chain([keep]).chain(std::iter::repeat(-1)).take(EDIT_SLOTS)
    };
    scripts.into_iter().flat_map(padded).collect()
}

/// What a class adds to the program in a slot of the token `own`; `None` if it is not legal there.
fn emitted(
    vocabulary: &Vocabulary,
    grammar: &Grammar,
    own: i64,
    slot: usize,
    class: usize,
) -> Option<Option<Token>> {
    let token = match class {
        _ if class < vocabulary.keep() => Some(vocabulary.tokens()[class]),
        _ if class == vocabulary.keep() && slot == 0 => Some(vocabulary.tokens()[own as usize]),
        _ if class == vocabulary.keep() || slot == 0 => None,
        _ => return None,
    };
    token.is_none_or(|token| grammar.allows(token)).then_some(token)
}

/// One decision of a script, as [`decode_edits`] meets it.
#[derive(Clone, Debug)]
pub struct EditChoice {
    /// In `[candidate tokens, EDIT_SLOTS]`.
    pub place: usize,
    pub class: usize,
    /// For each class, whether it is legal after the decisions before.
    pub legal: Vec<bool>,
}

/// The decisions that lead from `candidate` to `wanted`, or as far as the slots reach.
pub fn edit_choices(vocabulary: &Vocabulary, candidate: &[i64], wanted: &[i64]) -> Vec<EditChoice> {
    let mut grammar = Grammar::default();
    let targets = edit_targets(vocabulary, candidate, wanted).into_iter().enumerate();
    let choices = targets.filter(|(_, class)| *class >= 0).map_while(|(place, class)| {
        let (own, slot, class) =
            (candidate[place / EDIT_SLOTS], place % EDIT_SLOTS, class as usize);
        let option = |class| emitted(vocabulary, &grammar, own, slot, class);
        let legal = (0..vocabulary.edit_classes()).map(|class| option(class).is_some()).collect();
        if let Some(token) = option(class)? {
            grammar.push(token);
        }
        Some(EditChoice { place, class, legal })
    });
    choices.collect()
}

#[derive(Clone)]
struct Partial {
    tokens: SmallVec<[Token; 20]>,
    grammar: Grammar,
    log: f32,
}

/// The `width` most probable programs that edits make of `candidate`, best first, from logits of
/// shape `[candidate tokens, EDIT_SLOTS, edit_classes]`.
pub fn decode_edits(
    vocabulary: &Vocabulary,
    candidate: &[i64],
    logits: &[f32],
    max_tokens: usize,
    width: usize,
) -> Vec<Scored> {
    let classes = vocabulary.edit_classes();
    let mut beam = vec![Partial { tokens: SmallVec::new(), grammar: Grammar::default(), log: 0.0 }];
    for (&own, slots) in candidate.iter().zip(logits.chunks_exact(EDIT_SLOTS * classes)) {
        let mut settled = Vec::new();
        for (slot, logits) in slots.chunks_exact(classes).enumerate() {
            let (mut choices, mut options) = (Vec::new(), FxHashMap::default());
            for (parent, Partial { grammar, log, .. }) in beam.iter().enumerate() {
                let options = options.entry(grammar.outlook()).or_insert_with(|| {
                    likely(logits, |class| emitted(vocabulary, grammar, own, slot, class))
                });
                choices.extend(options.iter().map(|(token, own)| (log + own, parent, *token)));
            }
            choices.sort_by(|one, other| other.0.total_cmp(&one.0));
            let floor = settled.get(3 * width).map_or(f32::MIN, |worst: &Partial| worst.log);
            let mut growing = Vec::new();
            for (log, parent, token) in
                choices.into_iter().take(3 * width).filter(|choice| choice.0 > floor)
            {
                let mut next = Partial { log, ..beam[parent].clone() };
                if let Some(token) = token {
                    next.grammar.push(token);
                    next.tokens.push(token);
                }
                if next.tokens.len() + next.grammar.tokens_needed() <= max_tokens {
                    let is_settled = slot == EDIT_SLOTS - 1 || (slot > 0 && token.is_none());
                    if is_settled { settled.push(next) } else { growing.push(next) }
                }
            }
            settled.sort_by(|one, other| other.log.total_cmp(&one.log));
            beam = growing;
            if beam.is_empty() {
                break;
            }
        }
        beam = merge(settled, 3 * width);
    }
    let scored = |partial: Partial| {
        Some(Scored {
            program: Program::from_tokens(&partial.tokens)?,
            log_probability: partial.log,
        })
    };
    beam.into_iter().filter_map(scored).take(width).collect()
}

/// What the legal classes of a slot emit, with their log-probabilities. Sharing the probability
/// among them alone makes a forced bracket free.
fn likely(
    logits: &[f32],
    legal: impl Fn(usize) -> Option<Option<Token>>,
) -> Vec<(Option<Token>, f32)> {
    let classes: Vec<usize> = (0..logits.len()).filter(|class| legal(*class).is_some()).collect();
    let best = classes.iter().map(|class| logits[*class]).fold(f32::MIN, f32::max);
    let logs = log_softmax_over(classes.iter().copied(), logits);
    let likely = logs.filter(|(class, _)| logits[*class] - best > NEGLIGIBLE);
    likely.filter_map(|(class, log)| Some((legal(class)?, log))).collect()
}

/// Adds up the scripts that give the same tokens, and keeps the best.
fn merge(partials: Vec<Partial>, width: usize) -> Vec<Partial> {
    let mut places = FxHashMap::default();
    let mut merged: Vec<Partial> = Vec::new();
    for partial in partials {
        let place = *places.entry(partial.tokens.clone()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(better) => better.log += (partial.log - better.log).exp().ln_1p(),
            None => merged.push(partial),
        }
    }
    merged.sort_by(|one, other| other.log.total_cmp(&one.log));
    merged.truncate(width);
    merged
}

#[cfg(test)]
mod tests {
    use evaps_core::domain::Domain;
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_network_that_predicts_the_targets_gives_the_wanted_program() {
        let domain = Domain::shipped("vizdoom").unwrap();
        let vocabulary = Vocabulary::new(domain.actions.len(), domain.percepts.len());
        let mut rng = rand::rngs::StdRng::seed_from_u64(3);
        let mut checked = 0;
        for _ in 0..200 {
            let [candidate, wanted] = [(); 2].map(|()| Program::sample(&domain, 1, &mut rng));
            let [from, to] =
                [&candidate, &wanted].map(|program| vocabulary.encode(program).unwrap());
            let targets = edit_targets(&vocabulary, &from, &to);
            if targets.chunks(EDIT_SLOTS).any(|script| script[EDIT_SLOTS - 1] >= 0) {
                continue;
            }
            let one_hot = |target: &i64| {
                let target = *target;
                (0..vocabulary.edit_classes() as i64)
                    .map(move |class| if class == target { 20.0 } else { 0.0 })
            };
            let logits: Vec<f32> = targets.iter().flat_map(one_hot).collect();
            assert_eq!(decode_edits(&vocabulary, &from, &logits, 99, 2)[0].program, wanted);
            let choices = edit_choices(&vocabulary, &from, &to);
            assert_eq!(choices.len(), targets.iter().filter(|class| **class >= 0).count());
            assert!(
                choices
                    .iter()
                    .all(|choice| choice.legal[choice.class] && choice.legal.contains(&false))
            );
            checked += 1;
        }
        assert!(checked > 100);
    }
}
