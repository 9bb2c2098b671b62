//! ROS 2 types, as `.msg`, `.srv` and `.action` files define them.

mod definition;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use values::{Scalar, Values};

use crate::error::{Error, Result};
use crate::text;

const BUILT_IN: &str = include_str!("built_in.txt");
/// `std_msgs` has a message of each, and a `MultiArray` of the numbers.
const WRAPPED: [&str; 14] = [
    "Bool", "Char", "String", "Byte", "Float32", "Float64", "Int8", "Int16", "Int32", "Int64",
    "UInt8", "UInt16", "UInt32", "UInt64",
];
/// A deeper type holds itself.
const MAX_DEPTH: usize = 24;

/// The fields of a message, in order. It has at least one.
#[derive(Debug)]
pub struct Layout {
    pub fields: Vec<Field>,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub item: Item,
    pub count: Count,
    default: Option<toml::Value>,
}

#[derive(Clone, Debug)]
pub enum Item {
    Bool,
    Integer {
        bytes: u8,
        is_signed: bool,
    },
    Real {
        bytes: u8,
    },
    /// With its most bytes.
    Text(usize),
    Message(Arc<Layout>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    One,
    Exactly(usize),
    /// A sequence, which is sent after its length.
    UpTo(usize),
}

/// A type's name as its package spells it, and the text of its file.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub text: String,
}

/// Where types come from that are not built in. Letter case does not count in a name.
pub trait TypeFiles {
    /// `folders` are those that the domain names.
    fn in_folders(&self, folders: &[String], name: &str) -> Result<Option<Definition>>;

    /// From a ROS installation.
    fn installed(&self, name: &str) -> Result<Option<Definition>>;
}

/// The types of one domain.
pub(in crate::domain) struct Types<'a> {
    /// The domain's `[types]`.
    given: &'a BTreeMap<String, String>,
    folders: &'a [String],
    files: Option<&'a dyn TypeFiles>,
    messages: BTreeMap<String, Arc<Layout>>,
    /// Those that came from a file.
    pub fetched: BTreeMap<String, String>,
}

impl<'a> Types<'a> {
    pub fn new(
        given: &'a BTreeMap<String, String>,
        folders: &'a [String],
        files: Option<&'a dyn TypeFiles>,
    ) -> Self {
        Self { given, folders, files, messages: BTreeMap::new(), fetched: BTreeMap::new() }
    }

    /// A type's own spelling, and its first `parts` layouts: of a message, or of a request and its reply.
    pub fn load(&mut self, name: &str, parts: usize) -> Result<(String, Vec<Arc<Layout>>)> {
        self.load_at(name, parts, 0)
    }

    fn load_at(
        &mut self,
        name: &str,
        parts: usize,
        depth: usize,
    ) -> Result<(String, Vec<Arc<Layout>>)> {
        let Definition { name, text } = self.find(name)?;
        let package = name.split('/').next().unwrap_or_default();
        let mut nested = |other: &str| match other.split('/').collect::<Vec<_>>()[..] {
            [name] => self.message(&format!("{package}/msg/{name}"), depth + 1),
            [package, name] => self.message(&format!("{package}/msg/{name}"), depth + 1),
            _ => self.message(other, depth + 1),
        };
        let layouts = definition::parse(&text, parts, &mut nested).map_err(|it| it.at(&name))?;
        Ok((name, layouts))
    }

    fn message(&mut self, name: &str, depth: usize) -> Result<Arc<Layout>> {
        if let Some(known) = self.messages.get(name) {
            return Ok(known.clone());
        }
        if depth > MAX_DEPTH {
            return Err(Error::bad_input(format!("{name} holds itself")));
        }
        let layout = self.load_at(name, 1, depth)?.1.remove(0);
        self.messages.insert(name.to_owned(), layout.clone());
        Ok(layout)
    }

    fn find(&mut self, name: &str) -> Result<Definition> {
        let is_plain = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if name.split('/').count() != 3 || !name.split('/').all(is_plain) {
            return Err(Error::bad_input(format!(
                "{name:?} is not a type; write it as in `std_msgs/msg/Bool`"
            )));
        }
        let given = self.given.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        if let Some((name, text)) = given {
            return Ok(Definition { name: name.clone(), text: text.clone() });
        }
        let mut found =
            self.files.map_or(Ok(None), |files| files.in_folders(self.folders, name))?;
        if found.is_none() {
            if let Some(own) = built_in().find(|it| it.name.eq_ignore_ascii_case(name)) {
                return Ok(own);
            }
            found = self.files.map_or(Ok(None), |files| files.installed(name))?;
        }
        let found = found.ok_or_else(|| unknown(name))?;
        self.fetched.insert(found.name.clone(), definition::bare(&found.text));
        Ok(found)
    }
}

fn built_in() -> impl Iterator<Item = Definition> {
    let listed = BUILT_IN.split("\n= ").skip(1).map(|entry| {
        let (name, text) = entry.split_once('\n').unwrap_or((entry, ""));
        Definition { name: name.to_owned(), text: text.to_owned() }
    });
    let single = WRAPPED.iter().map(|name| Definition {
        name: format!("std_msgs/msg/{name}"),
        text: format!("{} data", name.to_lowercase()),
    });
    let arrays = WRAPPED[3..].iter().map(|name| Definition {
        name: format!("std_msgs/msg/{name}MultiArray"),
        text: format!("MultiArrayLayout layout\n{}[] data", name.to_lowercase()),
    });
    listed.chain(single).chain(arrays)
}

fn unknown(name: &str) -> Error {
    let known: Vec<String> = built_in().map(|it| it.name).collect();
    let guess = Some(text::suggest(name, &known)).filter(|guess| guess.ends_with('?'));
    let kind = name.split('/').nth(1).unwrap_or_default();
    let remedy = guess.unwrap_or_else(|| {
        format!(
            "name the folder that has {name}.{kind} in the domain's `interfaces`, or source your \
             ROS workspace"
        )
    });
    Error::bad_input(format!("the type {name} is not known; {remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_type_has_all_its_parts() {
        let given = BTreeMap::new();
        for Definition { name, .. } in built_in() {
            let parts = if name.contains("/msg/") { 1 } else { 2 };
            let (_, layouts) = Types::new(&given, &[], None).load(&name, parts).unwrap();
            assert!(!layouts[0].fill(&toml::Table::new()).unwrap().0.is_empty(), "{name}");
        }
    }
}
