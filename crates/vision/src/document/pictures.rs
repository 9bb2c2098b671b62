//! The pictures of a task: `data:` URIs, or paths beside the task's file.

use std::path::Path;

use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use evaps_core::domain::Domain;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::picture::{Depth, Picture};
use evaps_host::files;

use crate::frame::{self};
use crate::privacy::Gate;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// How much memory the decoded pictures of one task may take.
const MAX_DECODED_BYTES: usize = 512 << 20;

/// Fetches one task's pictures and takes them through the privacy gate.
pub struct PictureReader<'a> {
    gate: &'a mut Gate,
    folder: Option<&'a Path>,
    decoded_bytes: usize,
    goes_on: &'a dyn Fn(usize) -> bool,
}

impl<'a> PictureReader<'a> {
    /// For a task from the network, which must not make evaps open a file.
    pub fn for_message(gate: &'a mut Gate) -> Self {
        Self { gate, folder: None, decoded_bytes: 0, goes_on: &|_| true }
    }

    /// For a task whose file lies in `folder`.
    pub fn for_file(gate: &'a mut Gate, folder: &'a Path) -> Self {
        Self { gate, folder: Some(folder), decoded_bytes: 0, goes_on: &|_| true }
    }

    /// Leaves a picture out unless `goes_on`, which is told how many bytes are decoded so far.
    #[must_use]
    pub fn only_while(self, goes_on: &'a dyn Fn(usize) -> bool) -> Self {
        Self { goes_on, ..self }
    }

    pub(super) fn camera(&mut self, source: &str) -> Result<Option<Picture>> {
        let Some(bytes) = self.fetch_wanted(source)? else { return Ok(None) };
        let frame = self.gate.admit(&bytes)?;
        self.keep(frame)
    }

    pub(super) fn map(&mut self, source: &str, domain: &Domain) -> Result<Option<Picture>> {
        let Some(bytes) = self.fetch_wanted(source)? else { return Ok(None) };
        let frame = self.gate.admit_map_in(domain, &bytes)?;
        self.keep(frame)
    }

    pub(super) fn depth(&mut self, source: &str, domain: &Domain) -> Result<Option<Depth>> {
        let Some(bytes) = self.fetch_wanted(source)? else { return Ok(None) };
        let depth = frame::decode_depth(&bytes, domain.depth_scale)?;
        self.count(size_of_val(depth.metres()))?;
        Ok(Some(depth))
    }

    fn keep(&mut self, frame: Option<Picture>) -> Result<Option<Picture>> {
        self.count(frame.as_ref().map_or(0, |frame| frame.rgb().len()))?;
        Ok(frame)
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.decoded_bytes += bytes;
        if self.decoded_bytes > MAX_DECODED_BYTES {
            return Err(Error::too_large(format!(
                "the task's pictures decode to over the limit of {} MiB; send fewer or smaller ones",
                MAX_DECODED_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn fetch_wanted(&self, source: &str) -> Result<Option<Vec<u8>>> {
        (self.goes_on)(self.decoded_bytes).then(|| self.fetch(source)).transpose()
    }

    fn fetch(&self, source: &str) -> Result<Vec<u8>> {
        if source.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) {
            return decode_uri(source);
        }
        let Some(folder) = self.folder else {
            return Err(Error::bad_input("a path is allowed in a file only; send a `data:` URI"));
        };
        let path = folder.join(source);
        // A path written on Windows still finds its file.
        let forward = folder.join(source.replace('\\', "/"));
        files::read_bytes(if !path.exists() && forward.exists() { &forward } else { &path })
    }
}

fn decode_uri(uri: &str) -> Result<Vec<u8>> {
    let parts =
        uri.split_once(',').filter(|(head, _)| head.to_ascii_lowercase().ends_with(";base64"));
    let (_, data) = parts.ok_or_else(|| Error::bad_input("expected `data:image/png;base64,…`"))?;
    let data: Vec<u8> = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64.decode(data).or_fail(ErrorCode::BadInput, "the `data:` URI is not base64")
}

pub(super) fn png_uri(png: &[u8]) -> String {
    format!("data:image/png;base64,{}", BASE64.encode(png))
}
