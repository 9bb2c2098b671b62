//! Which of a recording's messages may show a face.

use evaps_wire::bag::Channel;
use evaps_wire::ros::{CompressedImage, Image};
use memchr::memmem;

use crate::frame::raster::Raster;
use crate::frame::{Payload, decode_depth};

/// A coloured cloud smaller than this, some 64 by 64 points, is too coarse to show a face.
const LEAST_REVEALING_CLOUD: usize = 64 << 10;

/// What a message holds, as far as faces go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Depth, or no picture at all.
    Harmless,
    /// A picture for [`Gate::rewrite_message`](super::Gate::rewrite_message).
    Camera,
    /// Pixels in a form that the gate cannot write back, and why.
    Unmaskable(String),
}

impl Content {
    /// What a channel's type says of all its messages.
    pub fn of_channel(channel: &Channel) -> Self {
        let (name, encoding) = (channel.type_name(), &channel.message_encoding);
        if encoding == "cdr" && [Image::TYPE, CompressedImage::TYPE].contains(&name.as_str()) {
            return Self::Camera;
        }
        let Some(schema) = &channel.schema else { return Self::Harmless };
        if names_pictures(&name) {
            let reason = format!("its pictures are {name:?} in {encoding:?}, not ROS 2 images");
            return Self::Unmaskable(reason);
        }
        // A Marker has room for a texture that is nearly always empty. A full one is caught by
        // its file signature.
        if embeds_pictures(&schema.data) && !name.starts_with("visualization_msgs/") {
            return Self::Unmaskable(format!("{name:?} has a picture inside it"));
        }
        Self::Harmless
    }

    /// Narrows what [`Content::of_channel`] said to one message.
    pub fn of_message(&self, channel: &Channel, data: &[u8]) -> Self {
        let untyped_image = || {
            channel.schema.is_none()
                && Image::decode(data).is_ok_and(|image| Raster::new(&image).is_ok())
        };
        match self {
            Self::Camera if is_depth(&channel.topic, data) => Self::Harmless,
            Self::Harmless if untyped_image() => Self::Camera.of_message(channel, data),
            Self::Harmless if holds_picture_file(data) => {
                Self::Unmaskable("a JPEG or PNG lies inside its messages".to_owned())
            }
            Self::Harmless if is_coloured_cloud(channel, data) => {
                Self::Unmaskable("a coloured point cloud shows faces as a picture does".to_owned())
            }
            other => other.clone(),
        }
    }
}

fn names_pictures(type_name: &str) -> bool {
    let name = type_name.to_lowercase();
    let own_name = name.rsplit(['/', '.', ':']).next().unwrap_or_default();
    let codecs = ["ffmpeg", "theora", "h264", "h265", "h26x"];
    ["image", "images", "video", "videoframe"].iter().any(|ending| own_name.ends_with(ending))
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

/// Whether the start of a JPEG or a PNG, plain or in base64, lies anywhere in `data`.
pub fn holds_picture_file(data: &[u8]) -> bool {
    // Three bytes alone turn up by chance in any point cloud.
    let jpeg = memmem::find_iter(data, b"\xff\xd8\xff").any(|at| match &data[at + 3..] {
        [0xdb, 0, 0x43 | 0x84, ..] => true,
        [0xe0..=0xfe, _, _, tag @ ..] => {
            [b"JFIF", b"Exif", b"AVI1", b"Adob", b"Lavc"].iter().any(|name| tag.starts_with(*name))
        }
        _ => false,
    });
    let signatures = [&b"\x89PNG\r\n\x1a\n"[..], b"iVBORw0KGgo", b"/9j/4A", b"/9j/4Q", b"/9j/2w"];
    jpeg || signatures.iter().any(|signature| memmem::find(data, signature).is_some())
}

fn is_coloured_cloud(channel: &Channel, data: &[u8]) -> bool {
    data.len() >= LEAST_REVEALING_CLOUD
        && channel.type_name().ends_with("PointCloud2")
        && [&b"rgb\0"[..], b"rgba\0"].iter().any(|name| memmem::find(&data[..1024], name).is_some())
}

/// Infrared comes in depth's encodings and shows faces, so the topic's name has a say.
fn is_depth(topic: &str, data: &[u8]) -> bool {
    let encoding = match Payload::sniff(data) {
        Ok(Payload::Raw(image)) => image.encoding.to_lowercase(),
        Ok(Payload::Compressed(image)) => image.format.to_lowercase(),
        _ => return false,
    };
    let topic = topic.to_lowercase();
    let infrared = ["ir", "infra", "infrared", "amplitude", "intensity", "thermal"];
    let mut words = topic.split(|letter: char| !letter.is_ascii_alphabetic());
    let stated = encoding.starts_with("32fc1") || encoding.contains("compresseddepth");
    let wide = encoding.starts_with("16uc1") || encoding.starts_with("mono16");
    (stated || wide && topic.contains("depth"))
        && !words.any(|word| infrared.contains(&word))
        && decode_depth(data, None).is_ok()
}
