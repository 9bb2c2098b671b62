//! The one error type: a code that programs act on, and a message that people act on.

use std::fmt::Display;

/// The result of anything in evaps that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure occurred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The input is wrong, and sending it again will not help.
    BadInput,
    /// The input is past a stated limit.
    TooLarge,
    /// A queue is full; the same request may succeed later.
    Busy,
    /// Something asked for, or needed, does not exist.
    NotFound,
    /// The world failed, fell silent or broke the protocol.
    World,
    /// evaps, or something that it runs on, failed.
    Internal,
}

/// A failure. The message names the file or key, the place and the remedy.
#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        Self { code, message: without_base64(&message.to_string()) }
    }

    pub fn bad_input(message: impl Display) -> Self {
        Self::new(ErrorCode::BadInput, message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(ErrorCode::TooLarge, message)
    }

    pub fn busy(message: impl Display) -> Self {
        Self::new(ErrorCode::Busy, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(ErrorCode::NotFound, message)
    }

    pub fn world(message: impl Display) -> Self {
        Self::new(ErrorCode::World, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorCode::Internal, message)
    }

    /// Puts a file, key or position in front of the message.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.code, format_args!("{place}: {}", self.message))
    }

    /// 2 for bad input, 3 when something needed is missing or failed.
    pub fn exit_status(&self) -> u8 {
        match self.code {
            ErrorCode::BadInput | ErrorCode::TooLarge => 2,
            ErrorCode::Busy | ErrorCode::NotFound | ErrorCode::World | ErrorCode::Internal => 3,
        }
    }
}

/// A message may quote a misplaced value, and that may be an unmasked picture on its way to a log.
fn without_base64(message: &str) -> String {
    /// Longer than a path is likely to be.
    const LONGEST_RUN: usize = 512;
    const SHOWN: usize = 16;
    // With the line breaks of wrapped base64, plain or escaped, and the URL-safe alphabet.
    let ends_run =
        |letter: char| !letter.is_ascii_alphanumeric() && !"+/=-_\\\r\n".contains(letter);
    let mut short = String::new();
    for piece in message.split_inclusive(ends_run) {
        let run = piece.trim_end_matches(ends_run).len();
        if run > if short.ends_with(";base64,") { SHOWN } else { LONGEST_RUN } {
            short.extend([&piece[..SHOWN], "…", &piece[run..]]);
        } else {
            short.push_str(piece);
        }
    }
    short
}

/// Gives another library's error a code and a place.
pub trait OrFail<T> {
    fn or_fail(self, code: ErrorCode, place: impl Display) -> Result<T>;
}

impl<T, E: Display> OrFail<T> for std::result::Result<T, E> {
    fn or_fail(self, code: ErrorCode, place: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(code, format_args!("{place}: {cause}")))
    }
}
