//! A record's bytes. Each says what it is and carries a checksum, so that it can be checked, and
//! found again, without the database around it.
//!
//! The layout is [`MAGIC`], the XXH3 of all that follows, the lengths of the label and the body,
//! the label as JSON, and the body. The numbers have eight bytes each, the lowest first.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_robot::bus::json_bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::Fault;
use super::catalog::Entry;

const MAGIC: &[u8; 8] = b"\x89evaps2\n";
const HEAD_BYTES: usize = 32;
const WINDOW_BYTES: u64 = 1 << 20;

/// The catalog itself has none.
pub(super) type Label = Option<(u64, Entry)>;

pub(super) fn seal(label: Option<(u64, &Entry)>, body: &[u8]) -> Vec<u8> {
    let label = json_bytes(&label);
    let [label_bytes, body_bytes] =
        [&label[..], body].map(|part| (part.len() as u64).to_le_bytes());
    let mut record = [&MAGIC[..], &[0; 8], &label_bytes, &body_bytes, &label, body].concat();
    let checksum = xxh3_64(&record[16..]);
    record[8..16].copy_from_slice(&checksum.to_le_bytes());
    record
}

/// `None` unless the record is sound.
pub(super) fn unseal(record: &[u8]) -> Option<(Label, &[u8])> {
    let (head, rest) = record.split_first_chunk::<HEAD_BYTES>()?;
    let [checksum, label_bytes, _] = numbers(head);
    (head.starts_with(MAGIC) && xxh3_64(&record[16..]) == checksum).then_some(())?;
    let (label, body) = rest.split_at_checked(usize::try_from(label_bytes).ok()?)?;
    Some((serde_json::from_slice(label).ok()?, body))
}

fn numbers(head: &[u8; HEAD_BYTES]) -> [u64; 3] {
    let words = head.as_chunks::<8>().0;
    [1, 2, 3].map(|index| u64::from_le_bytes(words[index]))
}

/// Shows `found` every sound record in a file, also those in pages that are no longer in use.
pub(super) fn scan(
    file: &File,
    mut found: impl FnMut(Label, &[u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (length, mut start) = (file.metadata()?.len(), 0);
    let read = |at: u64, bytes: u64| {
        let mut buffer = vec![0; bytes.min(length - at) as usize];
        file.read_exact_at(&mut buffer, at).map(|()| buffer)
    };
    while start < length {
        // The windows overlap, so that each head is whole in one of them.
        let window = read(start, WINDOW_BYTES + HEAD_BYTES as u64 - 1)?;
        for offset in memchr::memmem::find_iter(&window, MAGIC) {
            let Some(head) = window[offset..].first_chunk() else { continue };
            let ([_, label, body], at) = (numbers(head), start + offset as u64);
            let bytes = label.saturating_add(body).saturating_add(HEAD_BYTES as u64);
            if bytes <= length - at
                && let Some((label, body)) = unseal(&read(at, bytes)?)
            {
                found(label, body)?;
            }
        }
        start += WINDOW_BYTES;
    }
    Ok(())
}

/// JSON, compressed with zstd.
pub(super) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    zstd::encode_all(&json_bytes(value)[..], 1).or_fail(ErrorCode::Internal, "cannot compress")
}

pub(super) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T, Fault> {
    parse(&inflate(packed, usize::MAX)?)
}

/// The JSON of a packed value, cut off after `limit` bytes.
pub(super) fn inflate(packed: &[u8], limit: usize) -> Result<Vec<u8>, Fault> {
    let mut json = Vec::new();
    let read = |reader: zstd::Decoder<_>| reader.take(limit as u64).read_to_end(&mut json);
    zstd::Decoder::with_buffer(packed)
        .and_then(read)
        .map_err(|cause: io::Error| Fault::damage(cause))?;
    Ok(json)
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(Fault::damage)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn no_changed_bit_goes_unnoticed() {
        let record = seal(None, b"body");
        assert_eq!(unseal(&record), Some((None, &b"body"[..])));
        for bit in 0..8 * record.len() {
            let mut changed = record.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(unseal(&changed), None, "bit {bit}");
        }
    }

    #[test]
    fn a_record_is_found_once_wherever_it_lies() {
        for before in WINDOW_BYTES as usize - HEAD_BYTES - 1..=WINDOW_BYTES as usize + 1 {
            let (mut file, mut bodies) = (tempfile::tempfile().unwrap(), Vec::new());
            file.write_all(&[vec![0; before], seal(None, b"body"), MAGIC.to_vec()].concat())
                .unwrap();
            let collect = |_, body: &[u8]| {
                bodies.push(body.to_vec());
                Ok(())
            };
            assert!(scan(&file, collect).is_ok());
            assert_eq!(bodies, [b"body"], "{before}");
        }
    }
}
