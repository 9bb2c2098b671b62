use std::convert::Infallible;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::domain::Domain;

fn domain() -> Domain {
    Domain::parse("format = 1\nname = 'a'\nactions = ['GO', 'TURN', 'run']\npercepts = ['way is clear', 'lit:']")
        .unwrap()
}

/// Runs in a corridor that is clear for `cells` moves.
fn run(source: &str, cells: usize, limit: usize) -> Trace {
    let domain = domain();
    let mut left = cells;
    let seen = |left: usize| Percepts::default().with(Percept(0), left > 0);
    let Ok(trace) =
        Program::parse(source, &domain).unwrap().compile().run(seen(left), limit, |action| {
            left = left.saturating_sub(usize::from(action == Action(0)));
            Ok::<_, Infallible>(Some(seen(left)))
        });
    trace
}

#[test]
fn every_form_round_trips() {
    let (domain, mut rng) = (domain(), StdRng::seed_from_u64(1));
    for _ in 0..500 {
        let program = Program::sample(&domain, 4, &mut rng);
        let (text, tokens) = (program.text(&domain), program.tokens());
        assert_eq!(Program::parse(&text, &domain).unwrap(), program);
        assert_eq!(Program::parse(&program.indented(&domain), &domain).unwrap(), program);
        assert_eq!(Program::from_tokens(&tokens).unwrap(), program);
        assert_eq!(program.word_count(&domain), text.split(' ').count());
        assert!(program.log_prior(&domain).is_finite());
    }
}

#[test]
fn the_mask_allows_only_prefixes_of_programs() {
    let mut rng = StdRng::seed_from_u64(2);
    let mut all =
        vec![Token::If, Token::IfElse, Token::Else, Token::While, Token::Repeat, Token::Not];
    all.extend([Token::Count(2), Token::Action(Action(0)), Token::Percept(Percept(0))]);
    all.extend(
        Bracket::ALL.into_iter().flat_map(|bracket| [Token::Open(bracket), Token::Close(bracket)]),
    );
    for _ in 0..300 {
        let (mut grammar, mut tokens, room) =
            (Grammar::default(), Vec::new(), rng.random_range(3..40));
        while !grammar.is_complete() {
            let (token, mut next) = (*all.choose(&mut rng).unwrap(), grammar.clone());
            if next.push(token) && tokens.len() + 1 + next.tokens_needed() <= room {
                grammar = next;
                tokens.push(token);
            }
        }
        assert_eq!(Program::from_tokens(&tokens).unwrap().tokens(), tokens);
    }
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let domain = domain();
    let clean = "DEF run m( WHILE c( not c( way is clear c) c) w( REPEAT R=2 r( TURN r) w) GO m)";
    for saved in [
        "\u{feff}def RUN m(\r\n while C( NOT c( Way  is CLEAR c) c)\r\n\r\nw( repeat r= 2 r( turn r) w) go m) # end",
        "# turn\r\nwhile not way is clear :\r\n\trepeat 2\r\n\t    Turn\r\n\r\nGO",
        "  WHILE not way is clear:\r      REPEAT 2:\r        TURN\r  GO\r",
    ] {
        assert_eq!(Program::parse(saved, &domain).unwrap().text(&domain), clean);
    }
}

#[test]
fn errors_give_the_place_and_the_remedy() {
    let deep = format!("DEF run m( {}", "REPEAT R=2 r( ".repeat(9000));
    for (source, expected) in [
        ("", "the program is empty; write at least one action"),
        (r#"{"format": 1}"#, "this is JSON, not a program; from a result, save `programs[0].text`"),
        ("DEF run m( m)", "line 1, column 12: expected a statement, found \"m)\""),
        ("DEF run m(\n  GOO m)", "line 2, column 3: unknown action \"GOO\"; did you mean \"GO\"?"),
        ("DEF run m( IF c( lit: c) w( GO w) m)", "line 1, column 26: expected `i(`, found \"w(\""),
        ("DEF run m( GO", "line 1, column 12: the program ends here; expected a statement or `m)`"),
        ("DEF run m( GO m) GO", "line 1, column 18: \"GO\" follows the final `m)`; remove it"),
        ("REPEAT -1:\n GO", "line 1, column 8: expected a whole number from 0 to 100000"),
        (
            "GO\nELSE:\n GO",
            "line 2, column 1: this ELSE has no IF above it at the same indentation",
        ),
        ("IF lit::\nGO", "line 1, column 1: this needs a body; indent a statement under it"),
        (&deep, "line 1, column 460: nesting is over the limit of 32 levels"),
    ] {
        assert_eq!(Program::parse(source, &domain()).unwrap_err().message, expected);
    }
}

#[test]
fn a_trace_pairs_tokens_with_observations() {
    let trace = run("WHILE way is clear:\n GO\nIF way is clear:\n GO\nELSE:\n TURN", 1, 9);
    let visits: Vec<_> =
        trace.visits.iter().map(|visit| (visit.token, visit.step, visit.held)).collect();
    let expected =
        [(1, 0, Some(true)), (6, 0, None), (1, 1, Some(false)), (8, 1, Some(false)), (17, 1, None)];
    assert_eq!(visits, expected);
    assert_eq!((trace.actions, trace.ending), (vec![Action(0), Action(1)], Some(Ending::Finished)));
}

#[test]
fn runs_end_at_the_limit_or_when_a_loop_is_idle() {
    let corridor = "WHILE way is clear:\n GO";
    assert_eq!(run(corridor, 3, 3).ending, Some(Ending::Finished));
    assert_eq!(run(corridor, 4, 3).ending, Some(Ending::Overran));
    assert_eq!(run("WHILE not lit::\n IF way is clear:\n  GO", 2, 9).ending, Some(Ending::Stalled));
    let repeats =
        run("REPEAT 100000:\n REPEAT 100000:\n  IF way is clear:\n   GO\nREPEAT 2:\n TURN", 3, 9);
    assert_eq!((repeats.actions.len(), repeats.ending), (5, Some(Ending::Finished)));
}

#[test]
fn the_prior_is_the_papers() {
    let domain = Domain::shipped("vizdoom").unwrap();
    let program = Program::parse("IF not ISTHERE Demon:\n ATTACK", &domain).unwrap();
    let expected: f64 = 0.5 * 0.25 * (0.2 / 8.0) * 0.8 * 0.2;
    assert!((program.log_prior(&domain) - expected.ln()).abs() < 1e-9);
}
