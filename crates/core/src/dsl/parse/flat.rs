//! The form `DEF run m( … m)`.

use super::{Word, join};
use crate::domain::Domain;
use crate::dsl::grammar::Expected;
use crate::dsl::{Bracket, Grammar, MAX_NESTING, Program, Token, check_nesting};
use crate::error::{Error, Result};

pub(super) fn parse(words: &[Word<'_>], domain: &Domain) -> Result<Program> {
    if !matches!(words, [_, run, open, ..] if run.is("run") && open.is("m(")) {
        return Err(words[0].error("expected `DEF run m(`"));
    }
    let (mut grammar, mut tokens, mut negations) = (Grammar::default(), vec![Token::BEGIN], 0);
    grammar.push(Token::BEGIN);
    let mut rest = &words[3..];
    while let Some(word) = rest.first() {
        let Some(expected) = grammar.expected() else {
            return Err(word.error(format!("{} follows the final `m)`; remove it", word.quoted())));
        };
        let found = next_token(rest, expected, domain)?;
        let Some((token, used)) = found.filter(|(token, _)| grammar.push(*token)) else {
            if found.is_some() && grammar.is_deepest() {
                check_nesting(MAX_NESTING + 1).map_err(|error| word.place(error))?;
            }
            let wanted = describe(expected, domain);
            return Err(word.error(format!("expected {wanted}, found {}", word.quoted())));
        };
        match token {
            Token::Not => negations += 1,
            Token::Percept(_) => negations = 0,
            _ => {}
        }
        word.check_negations(negations)?;
        tokens.push(token);
        rest = &rest[used..];
    }
    if let Some(expected) = grammar.expected() {
        let wanted = describe(expected, domain);
        return Err(
            words[words.len() - 1].error(format!("the program ends here; expected {wanted}"))
        );
    }
    Program::from_tokens(&tokens)
        .ok_or_else(|| Error::internal("the grammar accepted a non-program"))
}

/// The token at the front and its number of words, or `None` if nothing of the kind is there.
fn next_token(
    words: &[Word<'_>],
    expected: Expected,
    domain: &Domain,
) -> Result<Option<(Token, usize)>> {
    let word = &words[0];
    let found = match expected {
        Expected::PerceptOrNot if word.is("not") => Some((Token::Not, 1)),
        Expected::PerceptOrNot => {
            match words.iter().take_while(|word| bracket(word).is_none()).count() {
                0 => None,
                used => {
                    let percept = domain.percept(&join(&words[..used]));
                    Some((Token::Percept(percept.map_err(|error| word.place(error))?), used))
                }
            }
        }
        Expected::Count => {
            match word.text.strip_prefix(['R', 'r']).and_then(|rest| rest.strip_prefix('=')) {
                None => None,
                Some("") if words.len() > 1 => Some((Token::Count(word.count(words[1].text)?), 2)),
                Some(digits) => Some((Token::Count(word.count(digits)?), 1)),
            }
        }
        Expected::Token(_) => keyword(word).map(|token| (token, 1)),
        Expected::Statement | Expected::StatementOrClose(_) => match keyword(word) {
            Some(token) => Some((token, 1)),
            None => Some((
                Token::Action(domain.action(word.text).map_err(|error| word.place(error))?),
                1,
            )),
        },
    };
    Ok(found)
}

fn keyword(word: &Word<'_>) -> Option<Token> {
    let keywords = [
        ("IF", Token::If),
        ("IFELSE", Token::IfElse),
        ("ELSE", Token::Else),
        ("WHILE", Token::While),
        ("REPEAT", Token::Repeat),
    ];
    keywords
        .into_iter()
        .find(|(text, _)| word.is(text))
        .map(|(_, token)| token)
        .or_else(|| bracket(word))
}

fn bracket(word: &Word<'_>) -> Option<Token> {
    let &[letter, side] = word.text.as_bytes() else { return None };
    let letter = char::from(letter.to_ascii_lowercase());
    let bracket = Bracket::ALL.into_iter().find(|bracket| bracket.letter() == letter)?;
    match side {
        b'(' => Some(Token::Open(bracket)),
        b')' => Some(Token::Close(bracket)),
        _ => None,
    }
}

fn describe(expected: Expected, domain: &Domain) -> String {
    match expected {
        Expected::Token(token) => format!("`{}`", token.text(domain)),
        Expected::Count => "a count such as `R=3`".to_owned(),
        Expected::PerceptOrNot => "a percept or `not`".to_owned(),
        Expected::Statement => "a statement".to_owned(),
        Expected::StatementOrClose(bracket) => format!("a statement or `{})`", bracket.letter()),
    }
}
