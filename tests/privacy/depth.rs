//! Depth in metres, whatever it was sent as.

use evaps_core::picture::Depth;
use evaps_testkit::photos::*;
use evaps_vision::frame::{decode_depth, depth_to_png};
use evaps_wire::ros::Image;
use image::{GrayImage, ImageBuffer, ImageFormat, Luma, RgbImage};

const UNKNOWN: f32 = f32::NAN;

#[track_caller]
fn assert_metres(bytes: &[u8], scale: Option<f32>, expected: &[f32]) {
    let depth = decode_depth(bytes, scale).unwrap();
    let same = |(a, b): (&f32, &f32)| a == b || (a - b).abs() < 1e-3 || (a.is_nan() && b.is_nan());
    assert_eq!(depth.metres().len(), expected.len());
    assert!(depth.metres().iter().zip(expected).all(same), "{depth:?}");
}

fn png16(words: &[u16]) -> Vec<u8> {
    let grey = ImageBuffer::<Luma<u16>, _>::from_raw(words.len() as u32, 1, words.to_vec());
    file(grey.unwrap(), ImageFormat::Png)
}

fn header(a: f32, b: f32) -> Vec<u8> {
    [[0; 4], a.to_le_bytes(), b.to_le_bytes()].concat()
}

/// `compressedDepth` data in RVL, as its paper defines it.
pub fn rvl(width: u32, mut words: &[u16]) -> Vec<u8> {
    let height = words.len() as u32 / width;
    let (mut numbers, mut previous) = (Vec::new(), 0);
    while !words.is_empty() {
        let zeros = words.iter().take_while(|&&word| word == 0).count();
        let others = words[zeros..].iter().take_while(|&&word| word != 0).count();
        numbers.extend([zeros as i32, others as i32]);
        for &word in &words[zeros..zeros + others] {
            let step = i32::from(word) - std::mem::replace(&mut previous, i32::from(word));
            numbers.push((step << 1) ^ (step >> 31));
        }
        words = &words[zeros + others..];
    }
    let mut nibbles = Vec::new();
    for mut number in numbers {
        while number > 7 {
            nibbles.push(number as u32 & 7 | 8);
            number >>= 3;
        }
        nibbles.push(number as u32);
    }
    nibbles.resize(nibbles.len().next_multiple_of(8), 0);
    let packed = nibbles.chunks(8).map(|eight| eight.iter().fold(0, |word, one| word << 4 | one));
    let body = [width, height].into_iter().chain(packed).flat_map(u32::to_le_bytes);
    header(0.0, 0.0).into_iter().chain(body).collect()
}

#[test]
fn raw_depth_honours_byte_order_and_padding() {
    let (encoding, data) = ("16UC1", &[0x03, 0xe8, 9, 9, 0, 0, 9, 9]);
    let image =
        Image { header: HEADER, width: 1, height: 2, encoding, is_bigendian: true, step: 4, data };
    assert_metres(&image.encode(), None, &[1.0, UNKNOWN]);
    assert_metres(&image.encode(), Some(0.0002), &[0.2, UNKNOWN]);
    assert_metres(&Image { is_bigendian: false, ..image }.encode(), None, &[59.395, UNKNOWN]);
}

#[test]
fn floats_keep_too_close_too_far_and_unknown_apart() {
    let sent = [1.5, f32::NEG_INFINITY, f32::INFINITY, f32::NAN, 0.0];
    let message = raw("32FC1", (5, 1), 20, &sent.map(f32::to_le_bytes).concat());
    assert_metres(&message, Some(7.0), &[1.5, f32::NEG_INFINITY, f32::INFINITY, UNKNOWN, UNKNOWN]);
}

#[test]
fn all_forms_of_compressed_depth_give_the_same_metres() {
    let (millimetres, metres) = ([1000, 0, 2500, 500], [1.0, UNKNOWN, 2.5, 0.5]);
    let arbitrary_header = [header(1e30, f32::NAN), png16(&millimetres)].concat();
    for format in ["16UC1; compressedDepth", "16UC1; compressedDepth png"] {
        assert_metres(&compressed(format, &arbitrary_header), None, &metres);
    }
    assert_metres(&compressed("16UC1; compressedDepth rvl", &rvl(2, &millimetres)), None, &metres);
    assert_metres(&compressed("16UC1; png compressed ", &png16(&millimetres)), None, &metres);
    let inverse = [header(10100.0, -1009.0), png16(&[9091, 0, 3031, 19191])].concat();
    assert_metres(&compressed("32FC1; compressedDepth png", &inverse), None, &metres);
}

#[test]
fn a_real_frame_survives_rvl_and_a_cut_off_one_is_refused() {
    let Some(path) = evaps_testkit::data("depth/7scenes/frame-000000.depth.png") else { return };
    let words = image::open(&path).unwrap().into_luma16();
    let (data, format) = (rvl(words.width(), &words), "16UC1; compressedDepth rvl");
    let from_file = decode_depth(&std::fs::read(path).unwrap(), None).unwrap();
    assert_metres(&compressed(format, &data), None, from_file.metres());
    assert!(decode_depth(&compressed(format, &data[..data.len() - 8]), None).is_err());
}

#[test]
fn depth_that_went_through_the_picture_codec_is_refused() {
    let jpeg = file(GrayImage::new(8, 8), ImageFormat::Jpeg);
    let narrowed =
        compressed("16UC1; png compressed", &file(GrayImage::new(8, 8), ImageFormat::Png));
    let colour = rgb8(&RgbImage::new(2, 2));
    for bytes in [compressed("16UC1; jpeg compressed", &jpeg), jpeg, narrowed, colour] {
        let refusal = decode_depth(&bytes, Some(0.1)).unwrap_err();
        assert!(refusal.message.contains("/compressedDepth"), "{refusal}");
    }
}

#[test]
fn eight_bits_demand_a_scale_and_zero_is_unknown() {
    let message = raw("mono8", (2, 1), 2, &[14, 0]);
    assert!(decode_depth(&message, None).unwrap_err().message.contains("scale"));
    assert!(decode_depth(&message, Some(0.0)).is_err());
    assert_metres(&message, Some(0.25), &[3.5, UNKNOWN]);
    assert_metres(&raw("mono8", (2, 1), 2, &[0, 0]), Some(0.25), &[UNKNOWN; 2]);
    assert!(decode_depth(&raw("mono8", (2, 1), 2, &[9, 9]), Some(0.25)).unwrap().is_constant());
    assert!(!decode_depth(&message, Some(0.25)).unwrap().is_constant());
}

#[test]
fn a_pgm_is_not_stretched_to_its_maximum() {
    assert_metres(b"P5 2 1 4000\n\x03\xe8\x0f\xa0", None, &[1.0, 4.0]);
}

#[test]
fn a_saved_png_is_millimetres_and_reads_back_under_any_scale() {
    let metres = [1.234, UNKNOWN, f32::NEG_INFINITY, f32::INFINITY];
    let png = depth_to_png(&Depth::new(2, 2, metres).unwrap()).unwrap();
    assert_eq!(*image::load_from_memory(&png).unwrap().into_luma16(), [1234, 0, 1, 65535]);
    assert_metres(&png, Some(0.25), &metres);
    assert_metres(&depth_to_png(&Depth::new(1, 1, [120.0]).unwrap()).unwrap(), None, &[120.0]);
}
