//! Where the bytes of a raw ROS 2 `Image` lie, checked once against the message's length.

use evaps_core::error::{Error, Result};
use evaps_wire::ros::Image;

use super::{check_size, quoted};

/// How samples make a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Grey,
    /// Interleaved channels, with red at this index, green at 1 and blue opposite red.
    Colour {
        channels: usize,
        red: usize,
    },
    /// Two pixels in four bytes, with the first luma at this index.
    Yuv422 {
        luma: usize,
    },
    /// A luma plane, then pairs of chroma for each square of `shared` pixels a side.
    SemiPlanar {
        shared: usize,
        v_first: bool,
    },
    /// A mosaic of 2×2 cells, with red at this column and row.
    Bayer {
        red: (usize, usize),
    },
    /// Metres as `f32`.
    Float,
}

/// A block of rows in a message's data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane {
    pub start: usize,
    pub step: usize,
    pub rows: usize,
    /// Bytes in a row, without its padding.
    pub length: usize,
}

impl Plane {
    pub fn row(&self, index: usize) -> std::ops::Range<usize> {
        let start = self.start + index * self.step;
        start..start + self.length
    }
}

/// A raw picture whose every row is there.
pub(crate) struct Raster<'a> {
    pub layout: Layout,
    pub width: usize,
    pub height: usize,
    /// Bytes in one sample.
    pub sample_bytes: usize,
    pub big_endian: bool,
    pub main: Plane,
    pub chroma: Option<Plane>,
    pub data: &'a [u8],
}

impl<'a> Raster<'a> {
    pub fn new(image: &Image<'a>) -> Result<Self> {
        let Image { width, height, step, data, encoding, .. } = *image;
        let (layout, sample_bytes) = parse(encoding)?;
        check_size(width, height)?;
        let (width, height, step) = (width as usize, height as usize, step as usize);
        let length = match layout {
            Layout::Colour { channels, .. } => width * channels * sample_bytes,
            Layout::Yuv422 { .. } => width.next_multiple_of(2) * 2,
            _ => width * sample_bytes,
        };
        let refuse = |fault: String| {
            let encoding = quoted(encoding);
            Error::bad_input(format!(
                "a {width}x{height} {encoding} Image {fault}; correct the driver's encoding or size"
            ))
        };
        // Some drivers leave the step at 0. Only the exact length shows that rows are unpadded.
        let unstated = step == 0;
        let step = if unstated { length } else { step };
        if step < length {
            return Err(refuse(format!("needs {length} bytes a row, and its step is {step}")));
        }
        let main = Plane { start: 0, step, rows: height, length };
        let chroma = match layout {
            Layout::SemiPlanar { shared, .. } => Some(Plane {
                start: step * height,
                step: step.div_ceil(shared) * 2,
                rows: height.div_ceil(shared),
                length: width.div_ceil(shared) * 2,
            }),
            _ => None,
        };
        let last = chroma.unwrap_or(main);
        let needed = last.row(last.rows - 1).end;
        // A whole spare row means that the step or the encoding is not what the message says.
        let spare = data.len().saturating_sub(last.start + last.rows * last.step);
        if data.len() < needed || spare >= step.max(4) || (unstated && spare > 0) {
            let (step, held) = (image.step, data.len());
            return Err(refuse(format!("with step {step} needs {needed} bytes, and holds {held}")));
        }
        let big_endian = image.is_bigendian;
        Ok(Self { layout, width, height, sample_bytes, big_endian, main, chroma, data })
    }

    /// The main plane without its padding.
    pub fn bytes(&self) -> Vec<u8> {
        self.rows().collect::<Vec<_>>().concat()
    }

    /// The main plane's 16-bit samples.
    pub fn words(&self) -> Vec<u16> {
        let read = if self.big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        self.rows().flat_map(|row| row.as_chunks().0).map(|&word| read(word)).collect()
    }

    pub fn floats(&self) -> Vec<f32> {
        let read = if self.big_endian { f32::from_be_bytes } else { f32::from_le_bytes };
        self.rows().flat_map(|row| row.as_chunks().0).map(|&float| read(float)).collect()
    }

    fn rows(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.height).map(|index| &self.data[self.main.row(index)])
    }
}

/// The layout and the bytes in a sample.
fn parse(encoding: &str) -> Result<(Layout, usize)> {
    let name = encoding.trim().to_ascii_lowercase();
    let (stem, sample_bytes) = match name.strip_suffix("16") {
        Some(stem) => (stem, 2),
        None => (name.strip_suffix('8').unwrap_or_default(), 1),
    };
    let colour = |channels, red| Layout::Colour { channels, red };
    Ok(match (stem, name.as_str()) {
        ("mono", _) => (Layout::Grey, sample_bytes),
        ("rgb", _) => (colour(3, 0), sample_bytes),
        ("bgr", _) => (colour(3, 2), sample_bytes),
        ("rgba", _) => (colour(4, 0), sample_bytes),
        ("bgra", _) => (colour(4, 2), sample_bytes),
        ("bayer_rggb", _) => (Layout::Bayer { red: (0, 0) }, sample_bytes),
        ("bayer_grbg", _) => (Layout::Bayer { red: (1, 0) }, sample_bytes),
        ("bayer_gbrg", _) => (Layout::Bayer { red: (0, 1) }, sample_bytes),
        ("bayer_bggr", _) => (Layout::Bayer { red: (1, 1) }, sample_bytes),
        (_, "8uc1") => (Layout::Grey, 1),
        (_, "16uc1") => (Layout::Grey, 2),
        // These state no channel order, and come from OpenCV, whose order is BGR.
        (_, "8uc3") => (colour(3, 2), 1),
        (_, "8uc4") => (colour(4, 2), 1),
        (_, "16uc3") => (colour(3, 2), 2),
        (_, "16uc4") => (colour(4, 2), 2),
        (_, "uyvy" | "yuv422") => (Layout::Yuv422 { luma: 1 }, 1),
        (_, "yuyv" | "yuv422_yuy2") => (Layout::Yuv422 { luma: 0 }, 1),
        (_, "nv12") => (Layout::SemiPlanar { shared: 2, v_first: false }, 1),
        (_, "nv21") => (Layout::SemiPlanar { shared: 2, v_first: true }, 1),
        (_, "nv24") => (Layout::SemiPlanar { shared: 1, v_first: false }, 1),
        (_, "32fc1") => (Layout::Float, 4),
        _ => {
            return Err(Error::bad_input(format!(
                "the Image's encoding {} is not one that evaps reads; publish rgb8, bgr8, mono8, \
                 yuyv, nv12 or a Bayer form, and depth as 16UC1 or 32FC1",
                quoted(encoding)
            )));
        }
    })
}
