//! The program graph, over which attention aligns each token with its syntactic neighbours.

use evaps_core::dsl::{Bracket, Token};

/// For each token, the first token of the statement that it belongs to. The outer brackets belong
/// to token 0, and an action to itself.
pub(super) fn owners(tokens: &[Token]) -> Vec<usize> {
    let (mut open, mut latest) = (Vec::new(), 0);
    let owners = tokens.iter().enumerate().map(|(index, token)| {
        match token {
            Token::Action(_) | Token::If | Token::IfElse | Token::While | Token::Repeat => {
                latest = index
            }
            Token::Open(_) => open.push(latest),
            Token::Close(_) => latest = open.pop().unwrap_or(0),
            Token::Else | Token::Not | Token::Count(_) | Token::Percept(_) => {}
        }
        latest
    });
    owners.collect()
}

/// `[tokens, tokens]`, 1 for an edge. A token is joined to itself, to those beside it, to its
/// statement's keyword, and, if it begins a statement, to the keyword and percept that guard it.
pub fn adjacency(tokens: &[Token]) -> Vec<f32> {
    let (count, owners) = (tokens.len(), owners(tokens));
    let mut edges = vec![0.0; count * count];
    let mut join = |one: usize, other: usize| {
        edges[one * count + other] = 1.0;
        edges[other * count + one] = 1.0;
    };
    let mut enclosing = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        join(index, index);
        join(index, index.saturating_sub(1));
        join(index, owners[index]);
        match token {
            Token::Open(Bracket::Condition) | Token::Close(Bracket::Condition) => {}
            Token::Open(_) => enclosing.push(owners[index]),
            Token::Close(_) => drop(enclosing.pop()),
            _ if owners[index] == index => {
                let guard = enclosing.last().copied().unwrap_or(0);
                join(index, guard);
                let is_its_percept = |other: &usize| {
                    owners[*other] == guard && matches!(tokens[*other], Token::Percept(_))
                };
                (guard..index).filter(is_its_percept).for_each(|percept| join(index, percept));
            }
            _ => {}
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use evaps_core::domain::Domain;
    use evaps_core::dsl::Program;

    use super::*;

    #[test]
    fn an_action_in_the_else_branch_sees_its_guard() {
        let domain = Domain::shipped("vizdoom").unwrap();
        let source = "IF ISTHERE Demon:\n ATTACK\nELSE:\n TURN_LEFT\nATTACK";
        let tokens = Program::parse(source, &domain).unwrap().tokens();
        assert_eq!(owners(&tokens), [0, 1, 1, 1, 1, 1, 6, 1, 1, 1, 10, 1, 12, 0]);
        let edges = adjacency(&tokens);
        let neighbours: Vec<_> = (0..14).filter(|other| edges[10 * 14 + other] == 1.0).collect();
        assert_eq!(neighbours, [1, 3, 9, 10, 11]);
    }
}
