//! The text of a `.msg`, `.srv` or `.action` file.

use std::sync::Arc;

use toml::Value;

use super::{Count, Field, Item, Layout};
use crate::error::{Error, Result};

/// ROS 2 gives this field to a message that has none.
pub(super) const FILLER: &str = "structure_needs_at_least_one_member";

type Nested<'a> = &'a mut dyn FnMut(&str) -> Result<Arc<Layout>>;

/// The first `parts` of those that `---` divides.
pub(super) fn parse(text: &str, parts: usize, nested: Nested<'_>) -> Result<Vec<Arc<Layout>>> {
    let mut all = vec![Vec::new()];
    for (line, number) in text.lines().map(|line| without_comment(line).trim()).zip(1..) {
        let part = all.len();
        if line == "---" {
            all.push(Vec::new());
        } else if part <= parts {
            let field = field(line, nested).map_err(|it| it.at(format_args!("line {number}")))?;
            all[part - 1].extend(field);
        }
    }
    if all.len() < parts {
        return Err(Error::bad_input("it has no line `---` before its reply"));
    }
    let layouts = all.into_iter().take(parts).map(|mut fields| {
        if fields.is_empty() {
            fields.extend(field(&format!("uint8 {FILLER}"), nested)?);
        }
        Ok(Arc::new(Layout { fields }))
    });
    layouts.collect()
}

/// `None` for a blank line or a constant.
fn field(line: &str, nested: Nested<'_>) -> Result<Option<Field>> {
    if line.is_empty() {
        return Ok(None);
    }
    let garbled = || Error::bad_input(format!("{line:?} is not a type and a field's name"));
    let (kind, rest) = line.split_once(char::is_whitespace).ok_or_else(garbled)?;
    let rest = rest.trim_start();
    let (name, default) = rest.split_at(rest.find([' ', '\t', '=']).unwrap_or(rest.len()));
    let default = default.trim();
    if default.starts_with('=') {
        return Ok(None);
    }
    let size = |digits: &str| digits.parse().ok().filter(|size| *size > 0).ok_or_else(garbled);
    let (kind, count) = match kind.strip_suffix(']').and_then(|kind| kind.split_once('[')) {
        None => (kind, Count::One),
        Some((kind, "")) => (kind, Count::UpTo(usize::MAX)),
        Some((kind, count)) => match count.strip_prefix("<=") {
            Some(most) => (kind, Count::UpTo(size(most)?)),
            None => (kind, Count::Exactly(size(count)?)),
        },
    };
    let integer = |bytes| Item::Integer { bytes, is_signed: kind.starts_with("int") };
    let item = match kind {
        "bool" => Item::Bool,
        "byte" | "char" | "int8" | "uint8" => integer(1),
        "int16" | "uint16" => integer(2),
        "int32" | "uint32" => integer(4),
        "int64" | "uint64" => integer(8),
        "float32" => Item::Real { bytes: 4 },
        "float64" => Item::Real { bytes: 8 },
        "string" => Item::Text(usize::MAX),
        // Fast DDS and Cyclone write it differently.
        _ if kind.starts_with("wstring") => {
            return Err(Error::bad_input("evaps cannot send or read a wstring"));
        }
        _ => match kind.strip_prefix("string<=") {
            Some(most) => Item::Text(size(most)?),
            None => Item::Message(nested(kind)?),
        },
    };
    let default = match default {
        "" => None,
        _ if count == Count::One => Some(literal(default, &item).ok_or_else(garbled)?),
        _ => Some(list(default, &item).ok_or_else(garbled)?),
    };
    Ok(Some(Field { name: name.to_owned(), item, count, default }))
}

fn literal(text: &str, item: &Item) -> Option<Value> {
    match item {
        Item::Bool => match &*text.to_ascii_lowercase() {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        Item::Integer { .. } => text.parse::<i64>().ok().map(Value::from),
        Item::Real { .. } => text.parse::<f64>().ok().map(Value::from),
        Item::Text(_) => {
            let inside = |quote| {
                let inside = text.strip_prefix(quote)?.strip_suffix(quote)?;
                Some(inside.replace(&format!("\\{quote}"), quote))
            };
            Some(inside("\"").or_else(|| inside("'")).unwrap_or_else(|| text.to_owned()).into())
        }
        Item::Message(_) => None,
    }
}

fn list(text: &str, item: &Item) -> Option<Value> {
    let (mut rest, mut items) = (text.strip_prefix('[')?.strip_suffix(']')?.trim(), Vec::new());
    while !rest.is_empty() {
        let (first, others) = rest.split_at(unquoted(rest, ',').unwrap_or(rest.len()));
        items.push(literal(first.trim(), item)?);
        rest = others.strip_prefix(',').unwrap_or(others).trim();
    }
    Some(items.into())
}

/// Without comments and blank lines.
pub(super) fn bare(text: &str) -> String {
    let lines = text.lines().map(|line| without_comment(line).trim());
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn without_comment(line: &str) -> &str {
    &line[..unquoted(line, '#').unwrap_or(line.len())]
}

/// Where `wanted` first stands outside quotes.
fn unquoted(text: &str, wanted: char) -> Option<usize> {
    let (mut quote, mut letters) = (None, text.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (quote, letter) {
            (None, '"' | '\'') => quote = Some(letter),
            (None, _) if letter == wanted => return Some(at),
            (Some(_), '\\') => _ = letters.next(),
            (Some(open), _) if letter == open => quote = None,
            _ => {}
        }
    }
    None
}
