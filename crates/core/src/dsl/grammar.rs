//! Which tokens may follow a prefix. Decoders mask with it, and the parser checks with it.

use smallvec::{SmallVec, smallvec};

use super::{Bracket, MAX_NESTING, Token};

/// Something that has yet to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Expected {
    Token(Token),
    Count,
    PerceptOrNot,
    Statement,
    StatementOrClose(Bracket),
}

/// Equal for grammars that allow the same tokens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outlook(Option<Expected>, bool);

/// A pushdown recognizer, cheap to clone for each entry of a beam.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grammar {
    /// The next thing expected is last.
    pending: SmallVec<[Expected; 12]>,
}

impl Default for Grammar {
    fn default() -> Self {
        let mut grammar = Self { pending: smallvec![] };
        grammar.expect_body(Bracket::Main);
        grammar
    }
}

impl Grammar {
    pub fn is_complete(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn expected(&self) -> Option<Expected> {
        self.pending.last().copied()
    }

    pub fn outlook(&self) -> Outlook {
        Outlook(self.expected(), self.is_deepest())
    }

    /// The only token that may follow, if there is just one.
    pub fn forced(&self) -> Option<Token> {
        match self.expected()? {
            Expected::Token(token) => Some(token),
            _ => None,
        }
    }

    pub fn allows(&self, token: Token) -> bool {
        let starts_statement = match token {
            Token::Action(_) => true,
            Token::If | Token::IfElse | Token::While | Token::Repeat => !self.is_deepest(),
            _ => false,
        };
        match self.expected() {
            None => false,
            Some(Expected::Token(expected)) => token == expected,
            Some(Expected::Count) => matches!(token, Token::Count(_)),
            Some(Expected::PerceptOrNot) => matches!(token, Token::Percept(_) | Token::Not),
            Some(Expected::Statement) => starts_statement,
            Some(Expected::StatementOrClose(bracket)) => {
                starts_statement || token == Token::Close(bracket)
            }
        }
    }

    /// Takes the token if it is allowed, and says whether it was.
    pub fn push(&mut self, token: Token) -> bool {
        if !self.allows(token) {
            return false;
        }
        let stays_open = matches!(self.expected(), Some(Expected::StatementOrClose(_)))
            && !matches!(token, Token::Close(_));
        if !stays_open {
            self.pending.pop();
        }
        match token {
            Token::If => self.expect_guarded(Bracket::Then),
            Token::While => self.expect_guarded(Bracket::While),
            Token::IfElse => {
                self.expect_body(Bracket::Else);
                self.pending.push(Expected::Token(Token::Else));
                self.expect_guarded(Bracket::Then);
            }
            Token::Repeat => {
                self.expect_body(Bracket::Repeat);
                self.pending.push(Expected::Count);
            }
            Token::Not => self.expect_condition(),
            _ => {}
        }
        true
    }

    /// The fewest tokens that would complete the program.
    pub fn tokens_needed(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn is_deepest(&self) -> bool {
        // An ELSE still to come holds a bracket that is not open yet.
        let levels = |expected: &Expected| match expected {
            Expected::StatementOrClose(_) => 1,
            Expected::Token(Token::Else) => -1,
            _ => 0,
        };
        self.pending.len() > MAX_NESTING
            && self.pending.iter().map(levels).sum::<isize>() > MAX_NESTING as isize
    }

    fn expect_guarded(&mut self, bracket: Bracket) {
        self.expect_body(bracket);
        self.expect_condition();
    }

    fn expect_body(&mut self, bracket: Bracket) {
        let open = Expected::Token(Token::Open(bracket));
        self.pending.extend([Expected::StatementOrClose(bracket), Expected::Statement, open]);
    }

    fn expect_condition(&mut self) {
        let [open, close] = [Token::Open, Token::Close].map(|side| side(Bracket::Condition));
        self.pending.extend([
            Expected::Token(close),
            Expected::PerceptOrNot,
            Expected::Token(open),
        ]);
    }
}
