//! The camera encoder, behind the gate and on both engines.

use evaps_neural::runtime::{Runtime, RuntimeOptions};
use evaps_testkit::photos::*;
use evaps_vision::encoder::Encoder;
use image::RgbImage;

#[test]
fn pixels_under_a_mask_change_no_feature() {
    let Some(mut encoder) = encoder() else { return };
    let mut gate = scripted_gate(|| Some((40.0, 40.0)));
    let mut features = |[left, top]: [u32; 2], shade: u8| {
        let mut picture = RgbImage::from_fn(160, 120, |x, y| [x as u8, 2 * y as u8, 200].into());
        image::imageops::replace(
            &mut picture,
            &RgbImage::from_pixel(16, 16, [shade; 3].into()),
            left.into(),
            top.into(),
        );
        encoder.encode(&gate.admit(&rgb8(&picture)).unwrap().unwrap()).unwrap()
    };
    assert_eq!(features([32, 32], 0), features([32, 32], 255));
    assert_ne!(features([96, 32], 0), features([96, 32], 255));
}

#[test]
fn a_glimpse_hides_every_face_that_is_five_pixels_wide_in_it() {
    let Some(photos) = photos() else { return };
    let mut gate = gate(&Default::default());
    for photo in photos.iter().take(3) {
        let whole = photo.pixels();
        let glimpse = gate.glimpse(&mut gate.stream(), &rgb8(&whole), 160).unwrap().unwrap();
        assert_eq!(glimpse.width().max(glimpse.height()), 160);
        let shrunk = |label: &Label| label.map(|it| it * glimpse.width() as u32 / whole.width());
        let faces: Vec<_> = photo.labels.iter().map(shrunk).filter(|it| it[2] >= 5).collect();
        assert!(!faces.is_empty());
        assert_eq!(hidden(&pixels(&glimpse), &faces, 0), faces.len(), "{:?}", photo.path);
    }
}

#[test]
fn both_engines_agree_on_the_encoder() {
    let Some((mut usual, (photo, _))) = encoder().zip(photo()) else { return };
    let builtin = Runtime::open(&RuntimeOptions { builtin: true, ..Default::default() }).unwrap();
    let picture = gate(&Default::default()).admit(&rgb8(&photo)).unwrap().unwrap();
    let [one, other] = [&mut usual, &mut Encoder::open(&builtin).unwrap().unwrap()]
        .map(|encoder| encoder.encode(&picture).unwrap());
    let mut pairs = one.features().iter().flatten().zip(other.features().iter().flatten());
    assert!(pairs.all(|(one, other)| one.abs_diff(*other) <= 1));
}
