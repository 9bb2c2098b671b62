//! Keys that name one thing, so that no wildcard lets one robot hear or answer for another.

use std::fmt;
use std::str::FromStr;

use evaps_core::error::{Error, Result};
use serde::{Deserialize, Serialize};
use zenoh::key_expr::{KeyExpr, OwnedKeyExpr};

const MAX_KEY_BYTES: usize = 256;

/// A zenoh key with no wildcard, such as `worlds/doom`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(OwnedKeyExpr);

impl Key {
    /// The key of one of our own names under this one.
    pub fn join(&self, name: &'static str) -> KeyExpr<'static> {
        self.0.join(name).expect("our own names are plain words").into()
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().trim_matches('/');
        if plain.len() > MAX_KEY_BYTES {
            return Err(Error::bad_input(format!("a key may have at most {MAX_KEY_BYTES} bytes")));
        }
        let has_sign = plain.contains(|sign: char| "*$?#".contains(sign) || sign.is_control());
        match OwnedKeyExpr::new(plain) {
            Ok(key) if !has_sign => Ok(Self(key)),
            _ => Err(Error::bad_input(format!(
                "{text:?} is not a key; write words between single slashes, such as \
                 \"worlds/doom\", with none of * $ ? #"
            ))),
        }
    }
}

/// A robot's name, which is one level of a key. It is kept as the prefix `evaps/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RobotName(Key);

impl RobotName {
    /// `evaps/<robot>/<name>`.
    pub fn key(&self, name: &'static str) -> KeyExpr<'static> {
        self.0.join(name)
    }
}

impl FromStr for RobotName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim();
        let is_one_level = !name.is_empty() && !name.contains('/') && !name.starts_with('@');
        let key = format!("evaps/{name}").parse().ok().filter(|_| is_one_level);
        key.map(Self).ok_or_else(|| {
            Error::bad_input(format!(
                "{text:?} cannot name a robot; use a short word such as \"r1\", with none of \
                 / * $ ? # and no leading @"
            ))
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.as_str())
    }
}

impl fmt::Display for RobotName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.0.as_str()["evaps/".len()..])
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }
    )*};
}
stored_as_text!(Key, RobotName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_empty_levels_are_refused() {
        for text in ["", "/", "a//b", "a/*", "**", "a$*", "a?b", "a#b", "a\nb"] {
            assert!(text.parse::<Key>().is_err(), "{text:?}");
            assert!(text.parse::<RobotName>().is_err(), "{text:?}");
        }
        assert!("a/b".parse::<RobotName>().is_err());
    }

    #[test]
    fn stray_slashes_and_spaces_do_not_count() {
        assert_eq!(
            " /worlds/doom/".parse::<Key>().unwrap().join("step").as_str(),
            "worlds/doom/step"
        );
        let robot: RobotName = "r\u{f6}1 ".parse().unwrap();
        assert_eq!(robot.key("status").as_str(), "evaps/r\u{f6}1/status");
        assert_eq!(robot.to_string(), "r\u{f6}1");
    }
}
