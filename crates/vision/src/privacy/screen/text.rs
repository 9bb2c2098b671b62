//! Telling words from data that is written as text: base64, hexadecimal, or lists of numbers.

use std::collections::HashMap;

use evaps_core::error::{Error, Result};

use super::MAX_UNEXPLAINED;

/// A byte of a word, past its first two, pays for this many others. Robot descriptions and logs have more than a third
/// of their bytes in words, and base64 has about one in a hundred.
const WORD_CREDIT: usize = 8;

const LONGEST_WORD: usize = 40;

/// Refuses text in which some stretch of over [`MAX_UNEXPLAINED`] bytes has hardly any words.
pub(super) fn check(text: &str) -> Result<()> {
    let (mut unexplained, mut controls) = (0_usize, 0);
    for piece in text.split_inclusive(|sign: char| !sign.is_alphanumeric()) {
        let run = piece.trim_end_matches(|sign: char| !sign.is_alphanumeric());
        // Bytes that are printed with escapes spell short words by chance.
        unexplained = match is_word(run) && !piece.ends_with('\\') {
            true => unexplained.saturating_sub(WORD_CREDIT * run.len().saturating_sub(2)),
            // Indentation and rules drawn with one sign carry nothing.
            false if run.is_empty() && piece.starts_with([' ', '\t', '-', '=']) => unexplained,
            false => unexplained + piece.len(),
        };
        controls += piece[run.len()..].chars().filter(|sign| is_binary(*sign)).count();
        if unexplained > MAX_UNEXPLAINED || controls > MAX_UNEXPLAINED / 16 {
            return Err(Error::bad_input(
                "its text holds a long run of data, which may be a picture",
            ));
        }
    }
    check_records(text)
}

/// Refuses a list of over [`MAX_UNEXPLAINED`] records of numbers. Their keys are words, and each
/// may still be a pixel.
fn check_records(text: &str) -> Result<()> {
    let (mut counts, quotes) = (HashMap::new(), ['"', '\'']);
    for (colon, _) in text.match_indices(':') {
        let value = text[colon + 1..].trim_start().trim_start_matches(['[', '-']);
        let key = text[..colon].strip_suffix(quotes).and_then(|key| key.rsplit(quotes).next());
        let Some(key) = key.filter(|_| value.starts_with(|sign: char| sign.is_ascii_digit()))
        else {
            continue;
        };
        if *counts.entry(key).and_modify(|count| *count += 1).or_insert(1) > MAX_UNEXPLAINED {
            return Err(Error::bad_input("its text lists records of numbers, which may be pixels"));
        }
    }
    Ok(())
}

fn is_binary(sign: char) -> bool {
    // The escape begins a log's colours.
    sign == char::REPLACEMENT_CHARACTER || (sign.is_control() && !"\t\n\r\x1b".contains(sign))
}

fn is_word(run: &str) -> bool {
    // Scripts past Latin may have neither spaces nor letter case.
    if run.chars().any(|sign| sign > '\u{36f}') {
        return true;
    }
    let stem = run.trim_end_matches(|sign: char| sign.is_ascii_digit());
    let pairs = stem.chars().skip(1).zip(stem.chars().skip(2));
    let humps = pairs.filter(|(one, next)| one.is_lowercase() != next.is_lowercase()).count();
    (3..=LONGEST_WORD).contains(&stem.len())
        && stem.chars().all(char::is_alphabetic)
        && humps <= stem.len() / 4
        && stem.contains(|sign| "aeiouyAEIOUY".contains(sign))
        // `ff`, and `xff` after a backslash.
        && !stem.trim_start_matches('x').chars().all(|sign| sign.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_logs_and_other_scripts_are_words() {
        let joint =
            "<joint name=\"wheel_1\">\n  <origin xyz=\"0.0 0.1435 -0.023\" rpy=\"-1.57 0 0\"/>\n";
        let json = r#"{"linearVelocity":0.2534,"batteryVoltage":12.4401,"id":77},"#;
        for line in [
            joint,
            json,
            "\x1b[33m[WARN] [17.25]: costmap late\x1b[0m\n",
            "前方に障害物があります。",
        ] {
            assert_eq!(check(&line.repeat(500)), Ok(()), "{line}");
        }
        assert!(check(&format!("{joint}{}{joint}", "12, 255, 7,\n".repeat(200))).is_err());
    }
}
