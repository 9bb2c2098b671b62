//! What may be copied from a recording: only what is known to hold no picture, or has been masked.
//!
//! One rule covers every message that is no picture: evaps accounts for its bytes by the layout of
//! its type, and at most [`MAX_UNEXPLAINED`] may be left over.

mod cloud;
mod fields;
mod layouts;
mod pictures;
mod signatures;
mod text;

use evaps_core::error::{Error, Result};
use evaps_wire::bag::Channel;
use fields::{Encoding, Fields};
use layouts::Account;
use pictures::Wrapping;

use super::{Gate, Masked, Rotation, Stream};

/// The bytes of a grey picture of 32 by 32.
pub const MAX_UNEXPLAINED: usize = 1024;

/// A message that may be written.
#[derive(Debug)]
pub enum Screened {
    /// As it is: it holds no picture.
    Harmless,
    /// As it is: it is depth, in which no face was found.
    Depth,
    Masked(Masked),
}

/// Judges the messages of one topic, in their order.
pub struct Screen {
    type_name: String,
    encoding: Option<Encoding>,
    /// Why no further message can pass.
    refusal: Option<Error>,
    stream: Stream,
    /// A face was seen in what looked like depth, so the topic is a camera's.
    has_shown_face: bool,
}

impl Screen {
    pub fn new(gate: &Gate, channel: &Channel, rotation: Option<Rotation>) -> Self {
        let (type_name, encoding) =
            (channel.type_name(), Encoding::named(&channel.message_encoding));
        let definition = channel.schema.as_ref().map_or(&[][..], |schema| &schema.data);
        let refusal = if encoding.is_some() && Wrapping::of_type(&type_name).is_some() {
            None
        } else if names_pictures(&type_name) {
            let encoding = &channel.message_encoding;
            Some(format!("its pictures are {type_name:?} in {encoding:?}, not ROS images"))
        } else {
            // A Marker has room for a texture, which its layout accounts for.
            (embeds_pictures(definition) && !type_name.starts_with("visualization_msgs/"))
                .then(|| format!("{type_name:?} has a picture inside it"))
        };
        let stream = rotation.into_iter().fold(gate.stream(), Stream::mounted);
        let refusal = refusal.map(Error::bad_input);
        Self { type_name, encoding, refusal, stream, has_shown_face: false }
    }

    /// An error says why the message must be left out. Only an internal one is evaps's own fault.
    pub fn message(&mut self, gate: &mut Gate, data: &[u8]) -> Result<Screened> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        if let Some(encoding) = self.encoding {
            let wrapping = Wrapping::of_type(&self.type_name);
            if let Some(wrapping) = wrapping.or_else(|| Wrapping::of_content(encoding, data)) {
                return self.picture(gate, wrapping, encoding, data);
            }
        }
        refuse_picture_files(data)?;
        if data.len() <= MAX_UNEXPLAINED {
            return Ok(Screened::Harmless);
        }
        let layouts = layouts::of(&self.type_name);
        let read = |layout| Account::of(Fields::new(self.encoding?, data)?, layout);
        match layouts.iter().copied().find_map(read) {
            Some(account) => account.judge(gate)?,
            None if !layouts.is_empty() && self.encoding.is_some() => {
                let name = &self.type_name;
                return Err(Error::bad_input(format!("its bytes are not laid out as a {name}")));
            }
            None => str::from_utf8(data).map_or_else(|_| self.refuse_unknown(data), text::check)?,
        }
        Ok(Screened::Harmless)
    }

    /// The topic's later messages go too, since a video's small frames amend its large ones.
    fn refuse_unknown(&mut self, data: &[u8]) -> Result<()> {
        let error = Error::bad_input(format!(
            "evaps does not know the type {:?}, and a message of {} bytes may hold a picture (up \
             to {MAX_UNEXPLAINED} pass)",
            self.type_name,
            data.len()
        ));
        Err(self.refusal.insert(error).clone())
    }
}

/// Passes an attachment or a record's value only if it is text with no picture in it.
pub fn screen_text(data: &[u8]) -> Result<()> {
    refuse_picture_files(data)?;
    text::check(str::from_utf8(data).map_err(|_| Error::bad_input("it is not plain text"))?)
}

fn refuse_picture_files(data: &[u8]) -> Result<()> {
    signatures::picture_file_in(data)
        .map_or(Ok(()), |format| Err(Error::bad_input(format!("a {format} picture lies in it"))))
}

fn names_pictures(type_name: &str) -> bool {
    let name = type_name.to_lowercase();
    let own_name = name.rsplit(['/', '.', ':']).next().unwrap_or_default();
    let codecs = ["ffmpeg", "theora", "h264", "h265", "h26x"];
    ["image", "images", "video", "videoframe", "videodata"]
        .iter()
        .any(|end| own_name.ends_with(end))
        || codecs.iter().any(|codec| name.contains(codec))
}

/// Whether a schema has a field of a picture type, in ROS `.msg` or IDL, protobuf or JSON Schema.
fn embeds_pictures(schema: &[u8]) -> bool {
    let text = String::from_utf8_lossy(schema);
    let mut included = text.lines().filter_map(|line| line.trim().split_once(": "));
    let foxglove = ["foxglove.RawImage", "foxglove.CompressedImage", "foxglove.CompressedVideo"];
    included.any(|(kind, name)| ["MSG", "IDL"].contains(&kind) && names_pictures(name))
        || foxglove.iter().any(|name| text.contains(name))
}
