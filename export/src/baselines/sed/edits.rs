//! The debugger's output: a script that a pointer applies while it walks the candidate.

use evaps_core::dsl::{Grammar, Program, Token};
use evaps_neural::context::{EDIT_SLOTS, Vocabulary, edit_choices};

/// Tokens are the vocabulary's ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Start,
    End,
    Keep,
    Delete,
    Insert(i64),
    Replace(i64),
}

impl Edit {
    /// In the order of their classes.
    pub fn all(vocabulary: &Vocabulary) -> impl Iterator<Item = Self> + use<> {
        let tokens =
            (0..vocabulary.size() as i64).flat_map(|id| [Self::Insert(id), Self::Replace(id)]);
        [Self::Start, Self::End, Self::Keep, Self::Delete].into_iter().chain(tokens)
    }

    pub fn class(self) -> i64 {
        match self {
            Self::Start => 0,
            Self::End => 1,
            Self::Keep => 2,
            Self::Delete => 3,
            Self::Insert(id) => 4 + 2 * id,
            Self::Replace(id) => 5 + 2 * id,
        }
    }
}

/// A script so far.
#[derive(Clone)]
pub struct Cursor<'a> {
    vocabulary: &'a Vocabulary,
    candidate: &'a [i64],
    pointer: usize,
    emitted: Vec<i64>,
    grammar: Grammar,
    latest: Edit,
}

impl<'a> Cursor<'a> {
    pub fn new(vocabulary: &'a Vocabulary, candidate: &'a [i64]) -> Self {
        let (pointer, emitted, grammar) = Default::default();
        Self { vocabulary, candidate, pointer, emitted, grammar, latest: Edit::Start }
    }

    /// What the decoder reads next: the latest edit's class, the last token emitted, the pointer.
    pub fn inputs(&self) -> [i64; 3] {
        let last = self.emitted.last().copied().unwrap_or(self.vocabulary.size() as i64);
        [self.latest.class(), last, self.pointer as i64]
    }

    /// The token that `edit` emits, if any; `None` if the pointer or the grammar rules it out.
    fn emits(&self, edit: Edit) -> Option<Option<i64>> {
        let own = self.candidate.get(self.pointer).copied();
        let id = match edit {
            Edit::Start => return None,
            Edit::End => return (own.is_none() && self.grammar.is_complete()).then_some(None),
            Edit::Delete => return own.map(|_| None),
            Edit::Keep => own?,
            Edit::Insert(id) => id,
            Edit::Replace(id) => own.filter(|own| *own != id).map(|_| id)?,
        };
        self.grammar.allows(self.token(id)).then_some(Some(id))
    }

    pub fn allows(&self, edit: Edit) -> bool {
        self.emits(edit).is_some()
    }

    /// `None` if the edit is not allowed.
    pub fn after(&self, edit: Edit) -> Option<Self> {
        let mut next = Self { latest: edit, ..self.clone() };
        if let Some(id) = self.emits(edit)? {
            next.grammar.push(self.token(id));
            next.emitted.push(id);
        }
        next.pointer += usize::from(matches!(edit, Edit::Keep | Edit::Delete | Edit::Replace(_)));
        Some(next)
    }

    /// The fewest tokens that the program can have.
    pub fn least_tokens(&self) -> usize {
        self.emitted.len() + self.grammar.tokens_needed()
    }

    /// `None` until the script has ended.
    pub fn program(&self) -> Option<Program> {
        let tokens: Vec<Token> = self.emitted.iter().map(|id| self.token(*id)).collect();
        Program::from_tokens(&tokens).filter(|_| self.latest == Edit::End)
    }

    fn token(&self, id: i64) -> Token {
        self.vocabulary.tokens()[id as usize]
    }
}

/// A shortest script from `candidate` to `wanted`, unless it inserts very much at one place.
pub fn shortest_script(
    vocabulary: &Vocabulary,
    candidate: &[i64],
    wanted: &[i64],
) -> Option<Vec<Edit>> {
    let edits =
        edit_choices(vocabulary, candidate, wanted).into_iter().filter_map(|choice| {
            match (choice.place % EDIT_SLOTS, choice.class) {
                (0, class) if class == vocabulary.keep() => Some(Edit::Keep),
                (0, class) if class == vocabulary.delete() => Some(Edit::Delete),
                (0, class) => Some(Edit::Replace(class as i64)),
                (_, class) => (class != vocabulary.keep()).then_some(Edit::Insert(class as i64)),
            }
        });
    let script: Vec<Edit> = edits.chain([Edit::End]).collect();
    let end =
        script.iter().try_fold(Cursor::new(vocabulary, candidate), |at, edit| at.after(*edit))?;
    (end.emitted == wanted).then_some(script)
}
