//! Labelled photographs, ROS messages and detectors to order.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::OnceLock;

use evaps_core::error::Result;
use evaps_core::picture::Picture;
use evaps_host::locate;
use evaps_neural::runtime::{Graph, Input, Runtime, RuntimeOptions, Tensor};
use evaps_vision::encoder::Encoder;
use evaps_vision::privacy::{Gate, PrivacyOptions};
use evaps_wire::Stamp;
use evaps_wire::ros::{CompressedImage, Header, Image};
use image::{DynamicImage, ImageFormat, RgbImage};

pub const HEADER: Header<'static> = Header { stamp: Stamp { sec: 7, nanosec: 9 }, frame_id: "eye" };

/// x, y, width and height.
pub type Label = [u32; 4];

pub struct Photo {
    pub path: PathBuf,
    pub labels: Vec<Label>,
}

impl Photo {
    pub fn pixels(&self) -> RgbImage {
        image::open(&self.path).unwrap().into_rgb8()
    }
}

/// dlib's nine photographs with their 43 labelled faces, if they and the detector are there.
pub fn photos() -> Option<Vec<Photo>> {
    weights()?;
    let folder = crate::data("faces/dlib")?;
    let mut photos = Vec::new();
    for list in ["training.xml", "testing.xml"] {
        for line in std::fs::read_to_string(folder.join(list)).unwrap().lines() {
            let value = |key| Some(line.split_once(&format!(" {key}='"))?.1.split_once('\'')?.0);
            if let Some(file) = value("file") {
                photos.push(Photo { path: folder.join(file), labels: Vec::new() });
            } else if line.contains("<box") {
                let label = ["left", "top", "width", "height"].map(|key| value(key).unwrap());
                photos.last_mut()?.labels.push(label.map(|number| number.parse().unwrap()));
            }
        }
    }
    Some(photos)
}

/// Four faces of the first labelled photograph, in 160 by 192 pixels: tests run unoptimized.
pub fn photo() -> Option<(RgbImage, Vec<Label>)> {
    const PART: Label = [84, 72, 160, 192];
    static PIXELS: OnceLock<RgbImage> = OnceLock::new();
    let (photo, [left, top, width, height]) = (photos()?.remove(0), PART);
    let cut = || image::imageops::crop_imm(&photo.pixels(), left, top, width, height).to_image();
    let inside = photo.labels.iter().filter(|[x, ..]| *x < left + width);
    let labels: Vec<_> = inside.map(|&[x, y, w, h]| [x - left, y - top, w, h]).collect();
    assert_eq!(labels.len(), 4);
    Some((PIXELS.get_or_init(cut).clone(), labels))
}

pub fn weights() -> Option<Vec<u8>> {
    let found = locate::face_model(None).unwrap();
    if found.is_none() {
        crate::skip("the face detector's weights are missing; run `make build`");
    }
    found.map(|found| std::fs::read(found.path).unwrap())
}

pub fn encoder() -> Option<Encoder> {
    let encoder = Encoder::open(&runtime()).unwrap();
    if encoder.is_none() {
        crate::skip("the camera encoder's weights are missing; run `make test` with a network");
    }
    encoder
}

pub fn runtime() -> Runtime {
    Runtime::open(&RuntimeOptions::default()).unwrap()
}

pub fn gate(options: &PrivacyOptions) -> Gate {
    Gate::open(&runtime(), options).unwrap()
}

/// How many of the labels are at least 90% black. `slack` allows for JPEG.
pub fn hidden(picture: &RgbImage, labels: &[Label], slack: u8) -> usize {
    let is_hidden = |&&[x, y, width, height]: &&Label| {
        let pixels = (y..y + height).flat_map(|y| (x..x + width).map(move |x| picture[(x, y)].0));
        let black = pixels.filter(|pixel| pixel.iter().all(|&sample| sample <= slack)).count();
        black * 10 >= (width * height * 9) as usize
    };
    labels.iter().filter(is_hidden).count()
}

pub fn pixels(frame: &Picture) -> RgbImage {
    RgbImage::from_raw(frame.width() as u32, frame.height() as u32, frame.rgb().to_vec()).unwrap()
}

/// What a message decodes to, with no detector in the way.
pub fn decoded(bytes: &[u8]) -> Result<RgbImage> {
    Ok(pixels(&Gate::dropping().admit_map(bytes, true)?.unwrap()))
}

pub fn file(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn raw(encoding: &str, (width, height): (u32, u32), step: u32, data: &[u8]) -> Vec<u8> {
    Image { header: HEADER, height, width, encoding, is_bigendian: false, step, data }.encode()
}

pub fn rgb8(picture: &RgbImage) -> Vec<u8> {
    raw("rgb8", picture.dimensions(), 3 * picture.width(), picture)
}

pub fn compressed(format: &str, data: &[u8]) -> Vec<u8> {
    CompressedImage { header: HEADER, format, data }.encode()
}

/// Every raw colour encoding, and those of one channel.
pub const COLOUR: [&str; 21] = [
    "rgb8",
    "bgr8",
    "rgba8",
    "bgra8",
    "8UC3",
    "8UC4",
    "rgb16",
    "bgr16",
    "bgra16",
    "uyvy",
    "yuv422",
    "yuyv",
    "yuv422_yuy2",
    "nv12",
    "nv21",
    "nv24",
    "bayer_rggb8",
    "bayer_bggr8",
    "bayer_gbrg8",
    "bayer_grbg8",
    "bayer_rggb16",
];
pub const GREY: [&str; 4] = ["mono8", "8UC1", "mono16", "16UC1"];

/// A picture with even sides as a raw message, with four bytes of padding after each row.
pub fn encoded(picture: &RgbImage, encoding: &str) -> Vec<u8> {
    let (width, height) = picture.dimensions();
    let yuv = |x: u32, y: u32| {
        let [r, g, b] = picture[(x, y)].0.map(f32::from);
        let luma = 0.299 * r + 0.587 * g + 0.114 * b;
        [16.5 + luma * 0.8588, 128.5 + (b - luma) * 0.4957, 128.5 + (r - luma) * 0.6266]
            .map(|value| value as u8)
    };
    let samples = |x: u32, y: u32| {
        let [r, g, b] = picture[(x, y)].0;
        match encoding {
            "rgb8" | "rgb16" => vec![r, g, b],
            "bgr8" | "bgr16" | "8UC3" => vec![b, g, r],
            "rgba8" => vec![r, g, b, 255],
            "bgra8" | "bgra16" | "8UC4" => vec![b, g, r, 255],
            "uyvy" | "yuv422" => vec![yuv(x & !1, y)[1 + x as usize % 2], yuv(x, y)[0]],
            "yuyv" | "yuv422_yuy2" => vec![yuv(x, y)[0], yuv(x & !1, y)[1 + x as usize % 2]],
            "nv12" | "nv21" | "nv24" => vec![yuv(x, y)[0]],
            _ => match encoding.strip_prefix("bayer_") {
                Some(cell) if cell.as_bytes()[(y % 2 * 2 + x % 2) as usize] == b'r' => vec![r],
                Some(cell) if cell.as_bytes()[(y % 2 * 2 + x % 2) as usize] == b'b' => vec![b],
                _ => vec![g],
            },
        }
    };
    let mut data = Vec::new();
    for y in 0..height {
        for sample in (0..width).flat_map(|x| samples(x, y)) {
            // Twelve bits in sixteen, as sensors send them.
            let wide = (u16::from(sample) << 4).to_le_bytes();
            data.extend_from_slice(if encoding.contains("16") {
                &wide
            } else {
                std::slice::from_ref(&sample)
            });
        }
        data.extend([0xab; 4]);
    }
    let step = data.len() as u32 / height;
    if encoding.starts_with("nv") {
        let shared = if encoding == "nv24" { 1 } else { 2 };
        let order = if encoding == "nv21" { [2, 1] } else { [1, 2] };
        for y in (0..height).step_by(shared) {
            data.extend((0..width).step_by(shared).flat_map(|x| order.map(|at| yuv(x, y)[at])));
            data.extend(vec![0xab; 8 / shared]);
        }
    }
    raw(encoding, (width, height), step, &data)
}

/// A graph whose every run is the closure's.
pub struct Scripted<F>(pub F);

impl<F: FnMut(&[Input<'_>], &[&str]) -> Result<Vec<Tensor>> + Send> Graph for Scripted<F> {
    fn run(&mut self, inputs: &[Input<'_>], outputs: &[&str]) -> Result<Vec<Tensor>> {
        self.0(inputs, outputs)
    }

    fn step(&mut self, _: &[Input<'_>], _: &str) -> Result<Tensor> {
        unreachable!("a detector has no state")
    }
}

/// YuNet's outputs for one face of 16 px centred at a place, or for none.
pub fn sighting(input: &Input<'_>, centre: Option<(f32, f32)>) -> Vec<Tensor> {
    let mut tensors = Vec::new();
    for stride in [8, 16, 32] {
        let cells = input.shape[2] / stride * (input.shape[3] / stride);
        let (mut score, mut boxes) = (vec![0.0; cells], vec![0.0; 4 * cells]);
        if let Some((x, y)) = centre.filter(|_| stride == 16) {
            score[0] = 1.0;
            // The network sees a margin of one such cell around the picture.
            boxes[..2].copy_from_slice(&[x / 16.0 + 1.0, y / 16.0 + 1.0]);
        }
        let tensor =
            |values: Vec<f32>| Tensor { shape: vec![1, cells, values.len() / cells], values };
        tensors.extend([score.clone(), score, boxes].map(tensor));
    }
    tensors
}

/// A gate whose detector sees what `next` says, once for each small picture.
pub fn scripted_gate(mut next: impl FnMut() -> Option<(f32, f32)> + Send + 'static) -> Gate {
    let graph = Scripted(move |inputs: &[Input<'_>], _: &[&str]| Ok(sighting(&inputs[0], next())));
    Gate::with_graph(Box::new(graph), &PrivacyOptions::default())
}
