//! The real detector on real photographs.

use evaps_testkit::photos::*;
use evaps_vision::privacy::{Gate, PrivacyOptions, Rotation};
use image::{ImageBuffer, ImageFormat, Luma, Rgb, RgbImage, imageops};
use rand::{RngExt, SeedableRng};

fn masked(gate: &mut Gate, picture: &RgbImage) -> RgbImage {
    pixels(&gate.admit(&rgb8(picture)).unwrap().unwrap())
}

#[test]
fn all_labelled_faces_are_hidden_within_four_times_their_area() {
    let Some(photos) = photos() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    let (mut faces, mut labelled, mut black) = (0, 0, 0);
    for photo in photos {
        let picture = pixels(&gate.admit(&std::fs::read(&photo.path).unwrap()).unwrap().unwrap());
        faces += hidden(&picture, &photo.labels, 0);
        labelled += photo.labels.iter().map(|label| (label[2] * label[3]) as usize).sum::<usize>();
        black += picture.pixels().filter(|pixel| pixel.0 == [0; 3]).count();
    }
    assert_eq!(faces, 43);
    assert!(black <= 4 * labelled, "{black} black pixels for {labelled} labelled");
}

#[test]
fn a_face_that_the_frame_cuts_is_hidden() {
    let Some((photo, labels)) = photo() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    for [x, y, width, height] in labels {
        let lost = width / 3;
        let cut = imageops::crop_imm(&photo, x + lost, 0, u32::MAX, u32::MAX).to_image();
        assert_eq!(hidden(&masked(&mut gate, &cut), &[[0, y, width - lost, height]], 0), 1, "{x}");
    }
}

#[test]
fn a_picture_without_faces_passes_unchanged() {
    let Some(path) = weights().and(evaps_testkit::data("no-faces/aloe-L.png")) else { return };
    let plant = image::open(path).unwrap().into_rgb8();
    assert!(masked(&mut gate(&PrivacyOptions::default()), &plant) == plant);
}

#[test]
fn under_two_percent_of_a_cluttered_desk_is_masked() {
    let Some(folder) = weights().and(evaps_testkit::data("no-faces/tum-desk")) else { return };
    let mut gate = gate(&PrivacyOptions::default());
    let (mut covered, mut all) = (0, 0);
    for entry in std::fs::read_dir(folder).unwrap() {
        let png = std::fs::read(entry.unwrap().path()).unwrap();
        let masks = gate.rewrite_file(&png, ImageFormat::Pnm).unwrap().masks;
        covered += masks.iter().map(|mask| mask.width * mask.height).sum::<u32>();
        all += 640 * 480;
    }
    assert!(covered * 50 < all, "{covered} of {all} pixels");
}

#[test]
fn faces_are_hidden_in_the_dark_beside_a_lamp_and_in_haze() {
    let Some((photo, labels)) = photo() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut dark = photo.clone();
    // Never 0, so that only a mask is black.
    dark.iter_mut().for_each(|sample| *sample = *sample / 16 + random.random_range(1..8));
    let mut lamp = dark.clone();
    imageops::replace(&mut lamp, &RgbImage::from_pixel(160, 14, Rgb([250; 3])), 0, 0);
    let haze = RgbImage::from_fn(160, 192, |x, y| Rgb([120 + photo[(x, y)][1] / 10; 3]));
    for (name, picture) in [("dark", dark), ("lamp", lamp), ("haze", haze)] {
        assert_eq!(hidden(&masked(&mut gate, &picture), &labels, 0), labels.len(), "{name}");
    }
}

#[test]
fn faces_are_hidden_in_infrared_and_from_a_mosaic() {
    let Some((photo, labels)) = photo() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    for encoding in ["mono16", "bayer_grbg8", "nv12"] {
        let frame = gate.admit(&encoded(&photo, encoding)).unwrap().unwrap();
        assert_eq!(hidden(&pixels(&frame), &labels, 0), labels.len(), "{encoding}");
    }
}

#[test]
fn faces_are_hidden_in_a_narrow_band_of_sixteen_bits() {
    let Some((photo, labels)) = photo() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    for (name, floor, reflector_rows) in [("infrared", 1, 12), ("thermal", 29_000, 0)] {
        let wide = ImageBuffer::from_fn(160, 192, |x, y| {
            Luma([if y < reflector_rows { u16::MAX } else { floor + u16::from(photo[(x, y)][1]) }])
        });
        let png = gate.rewrite_file(&file(wide, ImageFormat::Png), ImageFormat::Png).unwrap().bytes;
        let wide = image::load_from_memory(&png).unwrap().into_luma16();
        let shown = RgbImage::from_fn(160, 192, |x, y| Rgb([wide[(x, y)][0].min(1) as u8; 3]));
        assert_eq!(hidden(&shown, &labels, 0), labels.len(), "{name}");
    }
}

#[test]
fn one_lit_face_is_hidden_in_an_unlit_infrared_picture() {
    let Some((photo, labels)) = photo() else { return };
    let head = |x, y| (102..155).contains(&x) && (2..63).contains(&y);
    let wide = ImageBuffer::from_fn(800, 600, |x, y| match head(x, y) {
        true => Luma([1000 + 16 * u16::from(photo[(x, y)][1])]),
        false => Luma([1 + (x * y % 9) as u16]),
    });
    let frame = gate(&PrivacyOptions::default()).admit(&file(wide, ImageFormat::Png)).unwrap();
    assert_eq!(hidden(&pixels(&frame.unwrap()), &labels[..1], 0), 1);
}

#[test]
fn a_face_600_px_wide_is_hidden() {
    let Some((photo, labels)) = photo() else { return };
    let [x, y, width, height] = labels[0].map(|number| number as f32);
    let near = RgbImage::from_fn(1280, 720, |column, row| {
        let x = x + (column as f32 - 340.0) * width / 600.0;
        let y = y + (row as f32 - 60.0) * height / 600.0;
        imageops::interpolate_bilinear(&photo, x, y).unwrap_or(Rgb([90; 3]))
    });
    let picture = masked(&mut gate(&PrivacyOptions::default()), &near);
    assert_eq!(hidden(&picture, &[[340, 60, 600, 600]], 0), 1);
}

#[test]
fn a_picture_of_any_size_keeps_its_size_and_has_masks_in_place() {
    let Some((photo, labels)) = photo() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    for size in [(1, 1), (1, 300), (300, 1), (33, 31)] {
        let picture = RgbImage::from_pixel(size.0, size.1, Rgb([9, 8, 7]));
        assert_eq!(masked(&mut gate, &picture), picture);
    }
    // The last is scanned in two tiles, and has a face across each end of their overlap.
    for (width, height, left) in [(640, 360, 480), (2200, 192, 1010)] {
        let mut wide = RgbImage::new(width, height);
        wide.fill(90);
        imageops::replace(&mut wide, &photo, left.into(), 0);
        let moved: Vec<_> = labels.iter().map(|&[x, y, w, h]| [x + left, y, w, h]).collect();
        assert_eq!(hidden(&masked(&mut gate, &wide), &moved, 0), labels.len(), "{width}");
    }
}

#[test]
fn a_turned_camera_needs_its_rotation_or_all_rotations() {
    let Some((photo, labels)) = photo() else { return };
    let turned = |picture: &RgbImage, quarters| {
        (0..quarters).fold(picture.clone(), |picture, _| imageops::rotate90(&picture))
    };
    for quarters in 1..4 {
        let rotation = Rotation::try_from(90 * quarters).unwrap();
        let mounted = PrivacyOptions { rotation, ..Default::default() };
        let any = PrivacyOptions { all_rotations: true, ..Default::default() };
        let seen = turned(&photo, 4 - quarters);
        for options in [mounted, any] {
            let upright = turned(&masked(&mut gate(&options), &seen), quarters);
            assert_eq!(hidden(&upright, &labels, 0), labels.len(), "{options:?}");
        }
    }
}

#[test]
fn a_map_is_masked_unless_it_is_declared_rendered() {
    let Some((photo, labels)) = photo() else { return };
    let mut gate = gate(&PrivacyOptions::default());
    let mut hidden_in_map = |rendered| {
        hidden(&pixels(&gate.admit_map(&rgb8(&photo), rendered).unwrap().unwrap()), &labels, 0)
    };
    assert_eq!((hidden_in_map(false), hidden_in_map(true)), (labels.len(), 0));
}

#[test]
fn a_shipped_domain_trusts_only_a_map_that_looks_drawn() {
    let Some((photo, labels)) = photo() else { return };
    let domain = evaps_core::domain::Domain::shipped("vizdoom").unwrap();
    for message in [rgb8(&photo), encoded(&photo, "mono8")] {
        let masked = gate(&PrivacyOptions::default()).admit_map_in(&domain, &message);
        assert_eq!(hidden(&pixels(&masked.unwrap().unwrap()), &labels, 0), labels.len());
        assert!(Gate::dropping().admit_map_in(&domain, &message).unwrap().is_none());
    }
    let demo = crate::bags::topics(&evaps_testkit::checkout().join("assets/demo.mcap"));
    for (_, _, map) in &demo["/evaps/demo/map"] {
        assert!(Gate::dropping().admit_map_in(&domain, map).unwrap().is_some());
    }
}
