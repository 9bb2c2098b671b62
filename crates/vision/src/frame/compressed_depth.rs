//! image_transport's `compressedDepth`: twelve bytes, then a PNG or an RVL stream.

use evaps_core::error::{Error, Result};
use image::DynamicImage;

use super::depth_codec::Readings;
use super::{check_size, file, quoted};

pub(super) fn decode(format: &str, data: &[u8]) -> Result<(u32, u32, Readings)> {
    let name = format.to_ascii_lowercase();
    let (header, body) = data.split_first_chunk::<12>().ok_or_else(cut_off)?;
    let (width, height, words) =
        if name.trim_end().ends_with("rvl") { rvl(body)? } else { png(body)? };
    // The header claims inverse depth for millimetres too, so only the format string can tell.
    let readings = match name.split(';').next().unwrap_or_default().trim() {
        "16uc1" | "mono16" => Readings::Words(words),
        "32fc1" => {
            let fields = header.as_chunks().0;
            let (a, b) = (f32::from_le_bytes(fields[1]), f32::from_le_bytes(fields[2]));
            let metres = |&word: &u16| if word == 0 { f32::NAN } else { a / (f32::from(word) - b) };
            Readings::Metres(words.iter().map(metres).collect())
        }
        _ => {
            let format = quoted(format);
            return Err(Error::bad_input(format!("the format {format} is not 16UC1 or 32FC1")));
        }
    };
    Ok((width, height, readings))
}

fn cut_off() -> Error {
    Error::bad_input("the compressedDepth data is cut off or damaged")
}

fn png(body: &[u8]) -> Result<(u32, u32, Vec<u16>)> {
    match DynamicImage::from_decoder(file::open(body)?).map_err(file::failure)? {
        DynamicImage::ImageLuma16(grey) => Ok((grey.width(), grey.height(), grey.into_raw())),
        _ => Err(Error::bad_input("the compressedDepth data is not a 16-bit grey PNG")),
    }
}

/// Wilson's RVL (2017): by turns a run of zeros, and a run of zigzag-coded differences.
fn rvl(body: &[u8]) -> Result<(u32, u32, Vec<u16>)> {
    let mut words = body.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let (width, height) = words.next().zip(words.next()).ok_or_else(cut_off)?;
    check_size(width, height)?;
    let mut nibbles = words.flat_map(|word| (0..8).rev().map(move |at| (word >> (4 * at)) & 15));
    let mut number = || {
        let mut value = 0;
        for shift in (0..30).step_by(3) {
            let nibble = nibbles.next().ok_or_else(cut_off)?;
            value |= (nibble & 7) << shift;
            if nibble < 8 {
                return Ok(value as usize);
            }
        }
        Err(cut_off())
    };
    let total = width as usize * height as usize;
    let (mut depth, mut previous) = (Vec::new(), 0_u16);
    while depth.len() < total {
        let (zeros, others) = (number()?, number()?);
        if zeros + others > total - depth.len() {
            return Err(cut_off());
        }
        depth.resize(depth.len() + zeros, 0);
        for _ in 0..others {
            let zigzag = number()?;
            let size = (zigzag >> 1) as u16;
            previous = previous.wrapping_add(if zigzag & 1 == 0 { size } else { !size });
            depth.push(previous);
        }
    }
    Ok((width, height, depth))
}
