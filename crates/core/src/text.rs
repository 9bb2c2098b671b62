//! Turning what people saved into text and typed values, with errors that name the place.

use std::borrow::Cow;

use clap::ValueEnum;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};

/// Decodes UTF-8, or whatever encoding a byte order mark names.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        return Err(Error::bad_input(format!("line {line} is not UTF-8 text; save it as UTF-8")));
    }
    Ok(text)
}

/// A document's version alone, which can be read even where the rest cannot.
#[derive(serde::Deserialize)]
pub struct Version {
    pub format: u32,
}

/// Parses JSON. An error names the field, the line and the column.
pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let text = decode(bytes)?;
    if text.trim().is_empty() {
        return Err(Error::bad_input("it is empty, where JSON was expected"));
    }
    let mut reader = serde_json::Deserializer::from_str(&text);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(Error::bad_input)?;
    reader.end().map_err(Error::bad_input)?;
    Ok(value)
}

/// Parses TOML. An error quotes the line.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let message = error.to_string();
        let remedy = if message.contains('\u{a0}') {
            "; the line holds a no-break space, so type its spaces again"
        } else {
            ""
        };
        Error::bad_input(format!("{}{remedy}", message.trim_end()))
    })
}

/// Reads one of a few words, whatever its letter case. For serde's `deserialize_with`.
pub fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(reader: D) -> Result<T, D::Error> {
    let word = String::deserialize(reader)?;
    T::from_str(&fold(&word), true).map_err(|_| {
        let words = T::value_variants().iter().filter_map(T::to_possible_value);
        let words: Vec<String> = words.map(|word| format!("`{}`", word.get_name())).collect();
        serde::de::Error::custom(format_args!("{word:?} is not one of {}", words.join(", ")))
    })
}

/// Refuses a stored format that this release does not know.
pub fn check_format(what: &str, found: u32, newest: u32) -> Result<()> {
    if (1..=newest).contains(&found) {
        return Ok(());
    }
    Err(Error::bad_input(format!(
        "this {what} has format {found}, and this evaps reads formats up to {newest}; \
         correct `format` or upgrade evaps"
    )))
}

/// The form in which names are compared: letter case, Unicode form and spacing do not count.
pub fn fold(name: &str) -> String {
    let words = name.split_whitespace().collect::<Vec<_>>().join(" ");
    if words.is_ascii() {
        return words.to_ascii_lowercase();
    }
    caseless::default_case_fold_str(&words.nfkd().collect::<String>()).nfkc().collect()
}

/// The remedy for an unknown name: the nearest known one, or else all of them.
pub fn suggest(unknown: &str, known: &[impl AsRef<str>]) -> String {
    let unknown = fold(unknown);
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&unknown, &fold(name.as_ref())), name.as_ref()))
        .min();
    match nearest {
        None => "the domain has none".to_owned(),
        Some((distance, name)) if distance <= 2 => format!("did you mean {name:?}?"),
        Some(_) => {
            let names: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
            format!("use one of {}", names.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfab").unwrap(), "ab");
        assert_eq!(decode(b"\xff\xfea\0b\0").unwrap(), "ab");
        assert!(decode(b"a\nb\xe9").unwrap_err().message.starts_with("line 2"));
    }

    #[test]
    fn folding_ignores_case_form_and_spacing() {
        assert_eq!(fold(" ISTHERE\u{a0} Tu\u{308}r"), fold("isthere T\u{dc}R"));
        assert_ne!(fold("Tur"), fold("T\u{fc}r"));
    }

    #[test]
    fn json_errors_name_the_field() {
        let error = from_json::<std::collections::BTreeMap<String, u32>>(br#"{"top": "x"}"#);
        assert!(error.unwrap_err().message.starts_with("top: invalid type"));
    }
}
