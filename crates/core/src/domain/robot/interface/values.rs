//! A message's values, in the order in which they are sent.

use toml::{Table, Value};

use super::definition::FILLER;
use super::{Count, Field, Item, Layout};
use crate::error::{Error, Result};
use crate::text;

const MAX_VALUES: usize = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Integer { value: i64, bytes: u8 },
    Real { value: f64, bytes: u8 },
    Text(String),
}

/// Each with its path, such as `pose.position.x` or `names[0]`. A sequence's own path has its length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(pub Vec<(String, Scalar)>);

impl Values {
    pub fn get(&self, path: &str) -> Option<&Scalar> {
        self.0.iter().find(|(own, _)| own == path).map(|(_, value)| value)
    }

    pub fn number(&self, path: &str) -> Option<f64> {
        match *self.get(path)? {
            Scalar::Integer { value, .. } => Some(value as f64),
            Scalar::Real { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        if let Scalar::Text(text) = self.get(path)? { Some(text) } else { None }
    }

    /// Whether `sent` says the same, whatever its stamps. An older release's lacks a last flag.
    pub fn is_same_as(&self, sent: &Self) -> bool {
        let is_alike = |((path, one), (_, other)): (&(String, Scalar), &(String, Scalar))| {
            path.contains("stamp.") || path.ends_with(FILLER) || one == other
        };
        let is_whole = match self.0.get(sent.0.len()..) {
            Some([(_, Scalar::Bool(false))]) => !sent.0.is_empty(),
            rest => rest.is_some_and(<[_]>::is_empty),
        };
        is_whole && self.0.iter().zip(&sent.0).all(is_alike)
    }
}

impl Layout {
    /// The message that has these fields, and the defaults of the others.
    pub(in crate::domain) fn fill(&self, given: &Table) -> Result<Values> {
        let mut values = Values::default();
        self.fill_at("", given, &mut values).map(|()| values)
    }

    fn fill_at(&self, prefix: &str, given: &Table, values: &mut Values) -> Result<()> {
        let mut by_field = vec![None; self.fields.len()];
        for (key, value) in given {
            let index = self.fields.iter().position(|it| it.name.eq_ignore_ascii_case(key));
            let place = format!("message.{prefix}{key}");
            let index = index.ok_or_else(|| self.no_such_field(key).at(&place))?;
            if by_field[index].replace(value).is_some() {
                return Err(Error::bad_input("it is given twice, letter case aside").at(place));
            }
        }
        for (field, value) in self.fields.iter().zip(by_field) {
            field.fill(
                &format!("{prefix}{}", field.name),
                value.or(field.default.as_ref()),
                values,
            )?;
        }
        Ok(())
    }

    fn no_such_field(&self, key: &str) -> Error {
        let names: Vec<&str> = self.fields.iter().map(|field| &*field.name).collect();
        Error::bad_input(match names[..] {
            [FILLER] => "this type has no fields; leave it out".to_owned(),
            _ => format!("there is no such field; {}", text::suggest(key, &names)),
        })
    }
}

impl Field {
    fn fill(&self, path: &str, given: Option<&Value>, values: &mut Values) -> Result<()> {
        let (least, most) = match self.count {
            Count::One => return self.item.fill(path, given, values),
            Count::Exactly(count) => (count, count),
            Count::UpTo(most) => (0, most),
        };
        let items = given.map(|given| given.as_array().ok_or_else(|| give(path, "a list in [ ]")));
        let items = items.transpose()?;
        let length = items.map_or(least, Vec::len);
        if !(least..=most).contains(&length) {
            let bound = if least == most { "exactly" } else { "at most" };
            return Err(give(path, format_args!("{bound} {most} items")));
        }
        if least != most {
            values.0.push((path.to_owned(), Scalar::Integer { value: length as i64, bytes: 4 }));
        }
        (0..length).try_for_each(|index| {
            self.item.fill(&format!("{path}[{index}]"), items.map(|items| &items[index]), values)
        })
    }
}

impl Item {
    fn fill(&self, path: &str, given: Option<&Value>, values: &mut Values) -> Result<()> {
        if values.0.len() >= MAX_VALUES {
            return Err(Error::too_large(format!("message: it has over {MAX_VALUES} values")));
        }
        let scalar = match *self {
            Self::Message(ref layout) => {
                let empty = Table::new();
                let table = given.map_or(Some(&empty), Value::as_table);
                let table = table.ok_or_else(|| give(path, "its fields in { }"))?;
                return layout.fill_at(&format!("{path}."), table, values);
            }
            Self::Bool => {
                let value = given.map_or(Some(false), Value::as_bool);
                Scalar::Bool(value.ok_or_else(|| give(path, "true or false"))?)
            }
            Self::Integer { bytes, is_signed } => {
                let span = 1_i128 << (8 * bytes);
                let (least, most) =
                    if is_signed { (-span / 2, span / 2 - 1) } else { (0, span - 1) };
                let value = given.map_or(Some(0), whole_number);
                let value = value.filter(|value| (least..=most).contains(&i128::from(*value)));
                let wrong = || give(path, format_args!("a whole number from {least} to {most}"));
                Scalar::Integer { value: value.ok_or_else(wrong)?, bytes }
            }
            Self::Real { bytes } => {
                let number = |it: &Value| it.as_float().or(it.as_integer().map(|it| it as f64));
                let value =
                    given.map_or(Some(0.0), number).ok_or_else(|| give(path, "a number"))?;
                Scalar::Real {
                    value: if bytes == 4 { (value as f32).into() } else { value },
                    bytes,
                }
            }
            Self::Text(most) => {
                let value = given.map_or(Some(""), Value::as_str).filter(|it| !it.contains('\0'));
                match value.ok_or_else(|| give(path, "text in quotes"))? {
                    long if long.len() > most => {
                        return Err(give(path, format_args!("at most {most} bytes")));
                    }
                    value => Scalar::Text(value.to_owned()),
                }
            }
        };
        values.0.push((path.to_owned(), scalar));
        Ok(())
    }
}

fn whole_number(value: &Value) -> Option<i64> {
    let float = value.as_float().filter(|float| float.fract() == 0.0 && float.abs() < 1e15);
    value.as_integer().or(float.map(|float| float as i64))
}

fn give(path: &str, what: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("message.{path}: give {what}"))
}
