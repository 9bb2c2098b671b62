//! Programs with their conditions left open, in order of prior probability. There are far fewer
//! sketches than programs, and most can be ruled out by their actions alone.

use crate::domain::{Domain, Kind, Percept, Weights};
use crate::dsl::{Code, Condition, Program, Statement, Token};

/// How many sketches are listed at first, which serves most tasks, and at most. The list is kept
/// between tasks, so these are no settings of one.
const COUNTS: [usize; 2] = [10_000, 120_000];
/// Deeper bodies and higher counts are too unlikely to be among those.
const MAX_DEPTH: usize = 3;
const MAX_REPEAT: u32 = 12;

pub(super) struct Sketch {
    /// Its `n`th condition tests percept `n`.
    pub code: Code,
    tokens: Box<[Token]>,
    /// The log prior of its likeliest programs.
    pub log: f64,
    pub conditions: usize,
    /// A bit for each action that it has.
    pub actions: u64,
}

/// The sketches of one domain. They are listed when first needed, and kept between tasks.
#[derive(Default)]
pub struct Sketches {
    list: Vec<Sketch>,
    /// Every sketch that is at least this likely is listed.
    floor: f64,
    lengthenings: usize,
}

impl Sketches {
    pub(super) fn list(&self) -> &[Sketch] {
        &self.list
    }

    /// Lists more, and says whether there were any. Earlier sketches keep their places, and a
    /// listing that the deadline cuts short leaves no trace.
    pub(super) fn lengthen(&mut self, domain: &Domain, expired: &dyn Fn() -> bool) -> bool {
        let Some(&wanted) = COUNTS.get(self.lengthenings) else { return false };
        let lister =
            Lister { domain, condition: best_condition(domain), most: 2 * wanted, expired };
        let (mut floor, mut parts) = (self.floor, Vec::new());
        for _ in 0..80 {
            floor -= 0.5;
            parts = lister.top_level_parts(floor);
            let mut count = 0;
            lister.programs(&parts, floor, &mut |_, _| count += 1);
            if count >= wanted || expired() {
                break;
            }
        }
        let above = if self.list.is_empty() { f64::INFINITY } else { self.floor };
        let mut more = Vec::new();
        lister.programs(&parts, floor, &mut |chosen, log| {
            if log < above {
                more.extend(Sketch::new(joined(chosen), log));
            }
        });
        if expired() {
            return false;
        }
        more.sort_by(|one, other| other.log.total_cmp(&one.log));
        let known = self.list.len();
        self.list.extend(more);
        self.list.truncate(wanted);
        (self.floor, self.lengthenings) = (floor, self.lengthenings + 1);
        self.list.len() > known
    }
}

pub(super) fn best_condition(domain: &Domain) -> f64 {
    Condition::all(domain)
        .map(|condition| condition.log_prior(domain))
        .fold(f64::NEG_INFINITY, f64::max)
}

/// Replaces the conditions, in the order in which they are written.
fn set_conditions(body: &mut [Statement], next: &mut impl FnMut() -> Condition) {
    for statement in body {
        match statement {
            Statement::Act(_) => {}
            Statement::Repeat(_, body) => set_conditions(body, next),
            Statement::If(condition, body) | Statement::While(condition, body) => {
                *condition = next();
                set_conditions(body, next);
            }
            Statement::IfElse(condition, then, otherwise) => {
                *condition = next();
                set_conditions(then, next);
                set_conditions(otherwise, next);
            }
        }
    }
}

impl Sketch {
    fn new(mut statements: Vec<Statement>, log: f64) -> Option<Self> {
        let mut conditions = 0;
        set_conditions(&mut statements, &mut || {
            conditions += 1;
            Condition::new(Percept(conditions as u8 - 1), false)
        });
        let program = Program::new(statements).ok()?;
        let tokens: Box<[Token]> = program.tokens().into();
        let actions = tokens.iter().fold(0, |bits, token| match token {
            Token::Action(action) => bits | 1 << action.0,
            _ => bits,
        });
        Some(Self { code: program.compile(), tokens, log, conditions, actions })
    }

    /// The program with these conditions, one for each of the sketch's.
    pub fn fill(&self, conditions: &[Condition]) -> Option<Program> {
        let (mut statements, mut used) =
            (Program::from_tokens(&self.tokens)?.statements().to_vec(), 0);
        set_conditions(&mut statements, &mut || {
            used += 1;
            conditions[used - 1]
        });
        Program::new(statements).ok()
    }
}

/// Statements and their log prior.
struct Part {
    statements: Vec<Statement>,
    log: f64,
}

fn joined(parts: &[&Part]) -> Vec<Statement> {
    parts.iter().flat_map(|part| part.statements.iter().cloned()).collect()
}

/// Lists everything whose log prior is at least a floor, likeliest first.
struct Lister<'a> {
    domain: &'a Domain,
    condition: f64,
    /// No list grows past this.
    most: usize,
    expired: &'a dyn Fn() -> bool,
}

impl Lister<'_> {
    fn programs(&self, parts: &[Part], floor: f64, found: &mut impl FnMut(&[&Part], f64)) {
        let is_run = |part: &Part| part.statements[0].kind() == Kind::Actions;
        self.sequences(parts, &self.domain.prior.program_lengths, floor, &mut |chosen, log| {
            // Two runs of actions side by side are listed as one.
            if !chosen.windows(2).any(|pair| is_run(pair[0]) && is_run(pair[1])) {
                found(chosen, log);
            }
        });
    }

    fn top_level_parts(&self, floor: f64) -> Vec<Part> {
        let prior = &self.domain.prior;
        let mut parts = self.compounds(floor, 0, |kind| prior.log_top_level(kind));
        let run = prior.log_top_level(Kind::Actions);
        self.sequences(
            &sorted(self.actions(0.0)),
            &prior.run_lengths,
            floor - run,
            &mut |chosen, log| {
                parts.push(Part { statements: joined(chosen), log: log + run });
            },
        );
        sorted(parts)
    }

    fn actions(&self, log: f64) -> Vec<Part> {
        let weights = &self.domain.prior.actions;
        let part = |action| Part {
            statements: vec![Statement::Act(action)],
            log: log + weights.log(action.index()),
        };
        self.domain.all_actions().map(part).collect()
    }

    fn bodies(&self, floor: f64, depth: usize) -> Vec<Part> {
        let (prior, mut bodies) = (&self.domain.prior, Vec::new());
        if floor <= 0.0 {
            let mut items = self.compounds(floor, depth, |kind| prior.log_in_body(kind));
            items.extend(self.actions(prior.log_in_body(Kind::Actions)));
            self.sequences(&sorted(items), &prior.body_lengths, floor, &mut |chosen, log| {
                bodies.push(Part { statements: joined(chosen), log });
            });
        }
        sorted(bodies)
    }

    fn compounds(&self, floor: f64, depth: usize, log_kind: impl Fn(Kind) -> f64) -> Vec<Part> {
        if depth == MAX_DEPTH {
            return Vec::new();
        }
        let [if_log, if_else_log, while_log] =
            [Kind::If, Kind::IfElse, Kind::While].map(|kind| log_kind(kind) + self.condition);
        let cheapest = if_log.max(if_else_log).max(while_log).max(log_kind(Kind::Repeat));
        let (bodies, open) =
            (self.bodies(floor - cheapest, depth + 1), Condition::new(Percept(0), false));
        let mut parts = Vec::new();
        let mut add = |header: f64, make: &dyn Fn(Vec<Statement>) -> Statement| {
            let likely = bodies
                .iter()
                .take_while(|body| header + body.log >= floor)
                .take(self.most.saturating_sub(parts.len()));
            parts.extend(likely.map(|body| Part {
                statements: vec![make(body.statements.clone())],
                log: header + body.log,
            }));
        };
        add(if_log, &|body| Statement::If(open, body));
        add(while_log, &|body| Statement::While(open, body));
        for count in 2..=MAX_REPEAT {
            let header =
                log_kind(Kind::Repeat) + self.domain.prior.repeat_counts.log(count as usize - 1);
            add(header, &|body| Statement::Repeat(count, body));
        }
        for then in &bodies {
            add(if_else_log + then.log, &|body| {
                Statement::IfElse(open, then.statements.clone(), body)
            });
        }
        parts
    }

    fn sequences(
        &self,
        items: &[Part],
        lengths: &Weights,
        floor: f64,
        found: &mut impl FnMut(&[&Part], f64),
    ) {
        fn extend<'a>(
            items: &'a [Part],
            chosen: &mut Vec<&'a Part>,
            (left, log, floor): (usize, f64, f64),
            found: &mut impl FnMut(&[&Part], f64) -> bool,
        ) -> bool {
            let Some(left) = left.checked_sub(1) else { return found(chosen, log) };
            let mut likely = items
                .iter()
                .take_while(|item| log + item.log + left as f64 * items[0].log >= floor);
            likely.all(|item| {
                chosen.push(item);
                let goes_on = extend(items, chosen, (left, log + item.log, floor), found);
                chosen.pop();
                goes_on
            })
        }
        let mut count = 0;
        let mut counted = |chosen: &[&Part], log: f64| {
            found(chosen, log);
            count += 1;
            count < self.most && (count % 1024 != 0 || !(self.expired)())
        };
        let _ = (1..=16).all(|length| {
            extend(items, &mut Vec::new(), (length, lengths.log(length - 1), floor), &mut counted)
        });
    }
}

fn sorted(mut parts: Vec<Part>) -> Vec<Part> {
    parts.sort_by(|one, other| other.log.total_cmp(&one.log));
    parts
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn every_likely_program_has_its_sketch_at_its_prior() {
        let domain =
            Domain::parse("format = 1\nname = 'a'\nactions = ['A', 'B']\npercepts = ['p']")
                .unwrap();
        let mut sketches = Sketches::default();
        assert!(!sketches.lengthen(&domain, &|| true) && sketches.list().is_empty());
        assert!(sketches.lengthen(&domain, &|| false));
        let plain = Condition::new(Percept(0), false);
        let filled =
            |sketch: &Sketch| (sketch.fill(&vec![plain; sketch.conditions]).unwrap(), sketch.log);
        let listed: std::collections::HashMap<_, _> = sketches.list().iter().map(filled).collect();
        assert_eq!(listed.len(), sketches.list().len());
        assert!(
            listed.iter().all(|(program, log)| (program.log_prior(&domain) - log).abs() < 1e-9)
        );
        let (mut rng, last) =
            (rand::rngs::StdRng::seed_from_u64(4), sketches.list().last().unwrap().log);
        let drawn = (0..500).map(|_| {
            let mut statements =
                Program::sample(&domain, MAX_DEPTH, &mut rng).statements().to_vec();
            set_conditions(&mut statements, &mut || plain);
            Program::new(statements).unwrap()
        });
        let likely: Vec<_> =
            drawn.filter(|program| program.log_prior(&domain) > last + 1e-6).collect();
        assert!(likely.len() > 100 && likely.iter().all(|program| listed.contains_key(program)));
    }
}
