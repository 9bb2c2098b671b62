//! Every form that a camera's or a map's picture comes in.

use evaps_core::error::ErrorCode;
use evaps_testkit::photos::*;
use evaps_vision::frame::decode_depth;
use evaps_vision::privacy::Gate;
use evaps_wire::ros::{Image, OccupancyGrid};
use image::{ImageFormat, Rgb, RgbImage};
use rand::{RngExt, SeedableRng};

/// Squares of 2×2 pixels, which subsampled encodings hold without loss.
fn chart() -> RgbImage {
    let colours = [[250, 10, 20], [15, 240, 30], [5, 40, 230], [200, 180, 60], [0; 3], [255; 3]];
    RgbImage::from_fn(6, 4, |x, y| Rgb(colours[(y / 2 * 3 + x / 2) as usize]))
}

fn difference(one: &RgbImage, other: &RgbImage) -> u8 {
    assert_eq!(one.dimensions(), other.dimensions());
    one.iter().zip(other.iter()).map(|(one, other)| one.abs_diff(*other)).max().unwrap()
}

#[test]
fn each_raw_encoding_with_padded_rows_gives_the_same_pixels() {
    for encoding in COLOUR {
        let rounding = if encoding.contains('v') { 2 } else { 0 };
        let picture = decoded(&encoded(&chart(), encoding)).unwrap();
        assert!(difference(&picture, &chart()) <= rounding, "{encoding}: {picture:?}");
    }
    let grey = RgbImage::from_fn(6, 4, |x, y| Rgb([chart()[(x, y)][1]; 3]));
    for encoding in GREY {
        assert_eq!(decoded(&encoded(&chart(), encoding)).unwrap(), grey, "{encoding}");
    }
}

#[test]
fn the_byte_order_flag_governs_wide_samples() {
    let (encoding, data) = ("mono16", &[0xf0, 0x01, 0x10, 0x02]);
    let image =
        Image { header: HEADER, width: 2, height: 1, encoding, is_bigendian: true, step: 4, data };
    assert_eq!(decoded(&image.encode()).unwrap().into_raw(), [0xf0, 0xf0, 0xf0, 0x10, 0x10, 0x10]);
}

#[test]
fn a_step_of_zero_is_accepted_only_for_unpadded_rows() {
    assert_eq!(decoded(&raw("rgb8", (6, 4), 0, &chart())).unwrap(), chart());
    assert!(decoded(&raw("rgb8", (5, 4), 0, &chart())).is_err());
}

#[test]
fn a_frame_at_odds_with_its_label_is_refused_with_the_numbers() {
    let refusal = |message: Vec<u8>| decoded(&message).unwrap_err().message;
    let short_step = refusal(raw("rgb8", (1920, 2), 3840, &[0; 7680]));
    assert!(short_step.contains("5760") && short_step.contains("3840"), "{short_step}");
    let short_data = refusal(raw("rgb8", (640, 480), 1920, &[0; 30]));
    assert!(short_data.contains("921600") && short_data.contains("holds 30"), "{short_data}");
    assert!(refusal(raw("mono8", (6, 4), 6, &chart())).contains("holds 72"));
    assert!(refusal(raw("nv12", (6, 4), 6, &[0; 24])).contains("needs 36"));
    assert!(refusal(raw("yuv411", (6, 4), 9, &[0; 36])).contains("\"yuv411\""));
    for codec in ["zstd", "theora", "h264"] {
        assert!(refusal(compressed(codec, &[1; 64])).contains(codec));
    }
}

#[test]
fn compressed_images_go_by_their_bytes_and_keep_their_colours() {
    let png = file(chart(), ImageFormat::Png);
    for format in ["png", "", "jpeg", "rgb8; png compressed bgr8", "bgr8; png compressed bgr8 "] {
        assert_eq!(decoded(&compressed(format, &png)).unwrap(), chart(), "{format}");
    }
    let exchanged = decoded(&compressed("rgb8; png compressed rgb8", &png)).unwrap();
    assert_eq!(exchanged[(0, 0)].0, [20, 10, 250]);
    for format in [ImageFormat::Tiff, ImageFormat::Bmp, ImageFormat::Pnm, ImageFormat::WebP] {
        assert_eq!(decoded(&file(chart(), format)).unwrap(), chart(), "{format:?}");
    }
}

#[test]
fn an_occupancy_grid_has_row_zero_at_the_bottom_and_needs_no_detector() {
    for occupied in [100, 1] {
        let grid = OccupancyGrid {
            header: HEADER,
            map_load_time: HEADER.stamp,
            resolution: 0.05,
            width: 2,
            height: 2,
            position: [0.0; 3],
            orientation: [0.0, 0.0, 0.0, 1.0],
            data: &[occupied, 0, 0, 255],
        };
        let map = Gate::dropping().admit_map(&grid.encode(), false).unwrap().unwrap();
        assert_eq!(map.rgb().iter().step_by(3).collect::<Vec<_>>(), [&255, &205, &0, &255]);
        assert!(decoded(&OccupancyGrid { height: 3, ..grid }.encode()).is_err());
    }
}

#[test]
fn a_claimed_size_is_bounded_before_anything_is_allocated() {
    let huge_rvl = [&[0; 12][..], &[0xff; 8]].concat();
    for bytes in [raw("rgb8", (60_000, 60_000), 180_000, &[]), b"P5 60000 60000 255 ".to_vec()] {
        assert_eq!(decoded(&bytes).unwrap_err().code, ErrorCode::TooLarge);
        assert_eq!(decode_depth(&bytes, None).unwrap_err().code, ErrorCode::TooLarge);
    }
    let refusal = decode_depth(&compressed("16UC1; compressedDepth rvl", &huge_rvl), None);
    assert_eq!(refusal.unwrap_err().code, ErrorCode::TooLarge);
}

#[test]
fn every_pngsuite_file_decodes() {
    let Some(folder) = evaps_testkit::data("pngsuite") else { return };
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension().unwrap() == "png").collect();
    assert_eq!(files.len(), 160);
    for path in files {
        let picture = decoded(&std::fs::read(&path).unwrap()).unwrap();
        assert!(difference(&picture, &image::open(&path).unwrap().into_rgb8()) <= 1, "{path:?}");
    }
}

#[test]
fn every_exif_orientation_comes_out_upright() {
    let Some(folder) = evaps_testkit::data("exif/orientation") else { return };
    for shape in ["Landscape", "Portrait"] {
        let samples = |orientation: u8| {
            let bytes = std::fs::read(folder.join(format!("{shape}_{orientation}.jpg"))).unwrap();
            let picture = decoded(&bytes).unwrap();
            assert_eq!(picture.width() > picture.height(), shape == "Landscape");
            picture.iter().step_by(997).copied().collect::<Vec<u8>>()
        };
        let upright = samples(1);
        for orientation in [0, 2, 3, 4, 5, 6, 7, 8] {
            let apart =
                upright.iter().zip(samples(orientation)).filter(|(a, b)| a.abs_diff(*b) > 30);
            // Each has its own number written on it.
            assert!(apart.count() < upright.len() / 30, "{shape}_{orientation}");
        }
    }
}

#[test]
fn a_cut_off_file_is_refused() {
    let picture = RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y) as u8, x as u8, y as u8]));
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Pnm] {
        let whole = file(picture.clone(), format);
        assert_eq!(decoded(&whole[..whole.len() * 3 / 4]).unwrap_err().code, ErrorCode::BadInput);
    }
}

#[test]
fn damaged_messages_are_refused_or_decoded_and_never_panic() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(5);
    let mut seeds: Vec<_> =
        COLOUR.iter().chain(&GREY).map(|name| encoded(&chart(), name)).collect();
    seeds.push(compressed("png", &file(chart(), ImageFormat::Png)));
    seeds
        .push(compressed("16UC1; compressedDepth rvl", &crate::depth::rvl(3, &[0, 5, 9, 0, 0, 1])));
    for seed in &seeds {
        for _ in 0..300 {
            let mut bytes = seed.clone();
            bytes[random.random_range(0..seed.len().min(72))] = random.random_range(0..40);
            let mut gate = scripted_gate(|| Some((3.0, 3.0)));
            let rewritten = gate.rewrite_message(&mut gate.stream(), &bytes);
            for error in [rewritten.err(), decode_depth(&bytes, Some(1.0)).err()].iter().flatten() {
                assert_ne!(error.code, ErrorCode::Internal, "{error} for {bytes:?}");
            }
        }
    }
}

#[test]
fn resizing_takes_means_and_repeats_pixels() {
    let frame = Gate::dropping().admit_map(&rgb8(&chart()), true).unwrap().unwrap();
    assert_eq!(pixels(&frame.resized(3, 2).resized(6, 4)), chart());
    assert_eq!(frame.resized(1, 1).rgb(), [121, 121, 99]);
}
