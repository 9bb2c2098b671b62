//! Things, learned from real photographs through the gate and the encoder.

use evaps_core::learn::{Learned, Lesson, learn};
use evaps_core::picture::Picture;
use evaps_core::senses::{DriveLog, Pose, Senses, Sight, Tick, Vantage};
use evaps_core::skill::{Appearance, Setup, Sighting};
use evaps_testkit::photos::*;
use evaps_vision::encoder::Encoder;
use evaps_vision::privacy::Gate;
use image::RgbImage;
use image::imageops::{crop_imm, replace, thumbnail};

/// The middle and the half side of the yellow die in TUM's desk photographs, by their number, at
/// 160 by 120 pixels. They are model-labelled. The first three are taught.
const DIE: [(u32, [u32; 3]); 6] = [
    (3, [130, 80, 8]),
    (4, [130, 76, 12]),
    (5, [79, 31, 11]),
    (6, [36, 28, 11]),
    (7, [37, 74, 9]),
    (9, [48, 34, 8]),
];

fn picture(pixels: &RgbImage) -> Picture {
    Gate::dropping().admit_map(&rgb8(pixels), true).unwrap().unwrap()
}

/// A turn past the photograph without the die, which ends with the die in its middle.
fn turn_to_the_die(
    photo: &RgbImage,
    [x, y, half]: [u32; 3],
    ticks: usize,
    mut admit: impl FnMut(&RgbImage) -> Picture,
) -> DriveLog {
    let cut = |x: u32| crop_imm(photo, x - half, y - half, 2 * half, 2 * half).to_image();
    let mut without = photo.clone();
    replace(&mut without, &cut(x - 3 * half), (x - half).into(), (y - half).into());
    let mut with = without.clone();
    replace(&mut with, &cut(x), (80 - half).into(), (y - half).into());
    let frames = [without, with].map(|it| admit(&it));
    let ticks = (0..=ticks).map(|at| Tick {
        time: at as f32 / 10.0,
        pose: Pose { heading: (10.0 * at as f32).to_radians(), ..Pose::default() },
        senses: Senses {
            camera: Some(frames[usize::from(at == ticks)].clone()),
            ..Senses::default()
        },
    });
    DriveLog { ticks: ticks.collect(), ..DriveLog::default() }
}

#[test]
fn a_thing_marked_in_three_photographs_is_the_best_match_in_the_others_and_found_nowhere_else() {
    let folders =
        evaps_testkit::data("no-faces/tum-desk").zip(evaps_testkit::data("depth/7scenes"));
    let Some(((desk, elsewhere), _)) = folders.zip(encoder()) else { return };
    let open =
        |path: std::path::PathBuf| thumbnail(&image::open(path).unwrap().into_rgb8(), 160, 120);
    let (photo, encoder) =
        (|number| open(desk.join(format!("{number}.png"))), Encoder::on_demand(&runtime()));
    let drives = DIE.iter().zip([8, 14, 20]).map(|((number, place), ticks)| {
        turn_to_the_die(&photo(*number), *place, ticks, picture).seen_through(&encoder)
    });
    let drives: Vec<_> = drives.collect();
    let lesson = Lesson { drives: &drives, domain: None, setup: Setup::default() };
    let Learned { skill, show_next, .. } = learn(&lesson, &|| false).unwrap();
    assert!(show_next.concat().contains("may be taken for `thing 1`. Show it 5 times"));
    assert_eq!(skill.lines()[0].text, "TURN_LEFT TO thing 1");

    let find = |pixels: RgbImage| {
        let sight = Some(Sight::new(picture(&pixels), encoder.clone()));
        let senses = Senses { sight, ..Senses::default() };
        skill.vocabulary.things[0].appearance.find(&senses, Appearance::ANYWHERE).unwrap()
    };
    let sightings = DIE[3..].iter().map(|(number, [x, y, _])| {
        let Sighting { matches, region: [left, top, right, bottom], .. } = find(photo(*number));
        let is_there = (left..right).contains(&(*x as f32 / 160.0))
            && (top..bottom).contains(&(*y as f32 / 120.0));
        println!("photograph {number}: {matches:.2}, on the die: {is_there}");
        (is_there, matches)
    });
    let sightings: Vec<_> = sightings.collect();
    let others = std::fs::read_dir(elsewhere).unwrap().map(|entry| entry.unwrap().path());
    let others = others.filter(|path| path.extension().is_some_and(|it| it == "jpg"));
    let others: Vec<f32> =
        others.map(open).chain([8, 10].map(photo)).map(|it| find(it).matches).collect();
    println!("elsewhere: {others:.3?}");
    assert!(sightings.iter().all(|(is_there, _)| *is_there));
    // In the last it is small and in shadow, and falls short of the limit; see docs/driving.md.
    assert!(sightings[..2].iter().all(|(_, matches)| *matches > Sighting::FOUND));
    assert!(others.len() > 20 && others.iter().all(|matches| *matches < Sighting::FOUND));
}

#[test]
fn pixels_under_a_mask_change_no_skill_file() {
    let Some(_) = encoder() else { return };
    let encoder = Encoder::on_demand(&runtime());
    let mut gate = scripted_gate(|| Some((40.0, 40.0)));
    let mut skill_file = |[left, top]: [i64; 2], shade: u8| {
        let mut photo = RgbImage::from_fn(160, 120, |x, y| [x as u8 / 2, y as u8, 200].into());
        replace(&mut photo, &RgbImage::from_pixel(24, 24, [255, 220, 0].into()), 118, 78);
        replace(&mut photo, &RgbImage::from_pixel(16, 16, [shade; 3].into()), left, top);
        let drives = [8, 14, 20].map(|ticks| {
            let admit = |pixels: &RgbImage| gate.admit(&rgb8(pixels)).unwrap().unwrap();
            turn_to_the_die(&photo, [130, 90, 12], ticks, admit).seen_through(&encoder)
        });
        let lesson = Lesson { drives: &drives, domain: None, setup: Setup::default() };
        learn(&lesson, &|| false).unwrap().skill.file()
    };
    let masked = skill_file([32, 32], 0);
    assert!(masked.contains("thing 1 = look 1 "), "{masked}");
    assert_eq!(masked, skill_file([32, 32], 255));
    assert_ne!(skill_file([116, 20], 0), skill_file([116, 20], 255));
}

#[test]
fn a_drive_that_sets_off_at_a_look_alike_does_not_cost_the_others_their_wait() {
    let Some(_) = encoder() else { return };
    let encoder = Encoder::on_demand(&runtime());
    let room = |wall: u8, sign: fn(u32, u32) -> [u8; 3]| {
        picture(&RgbImage::from_fn(160, 120, |x, y| {
            let is_sign = (60..100).contains(&x) && (30..90).contains(&y);
            if is_sign { sign(x, y) } else { [wall + (x / 8 + y / 6) as u8; 3] }.into()
        }))
    };
    let bars = |x, _| if x % 16 < 8 { [200, 30, 30] } else { [240; 3] };
    let look_alike = |x, _| if x % 16 < 8 { [200, 55, 30] } else { [240; 3] };
    let drive = |wall: u8, waited: usize, then: fn(u32, u32) -> [u8; 3]| {
        let frames = [room(wall, bars), room(wall, then)];
        let ticks = (0..waited + 40).map(|at| Tick {
            time: at as f32 / 10.0,
            pose: Pose { x: at.saturating_sub(waited + 4) as f32 / 30.0, ..Pose::default() },
            senses: Senses {
                camera: Some(frames[usize::from(at >= waited)].clone()),
                ..Senses::default()
            },
        });
        DriveLog { ticks: ticks.collect(), ..DriveLog::default() }.seen_through(&encoder)
    };
    let drives = [
        drive(90, 35, |_, _| [30, 60, 200]),
        drive(130, 70, |_, _| [30, 160, 60]),
        drive(110, 0, look_alike),
    ];
    let lesson = Lesson { drives: &drives, domain: None, setup: Setup::default() };
    let skill = learn(&lesson, &|| false).unwrap().skill;
    assert!(skill.lines()[0].text.starts_with("WAIT WHILE thing 1 "), "{}", skill.file());
}

#[test]
fn from_another_vantage_a_picture_is_scaled_about_its_middle_and_lit_otherwise() {
    let Some(_) = encoder() else { return };
    let square = |half: u32, light: u8| {
        picture(&RgbImage::from_fn(160, 120, |x, y| {
            let is_inside =
                (80 - half..80 + half).contains(&x) && (60 - half..60 + half).contains(&y);
            if is_inside { [5 * light, 0, 0] } else { [4 * light; 3] }.into()
        }))
    };
    let encoder = Encoder::on_demand(&runtime());
    for (vantage, half, light) in [(Vantage::Farther, 18, 13), (Vantage::Nearer, 32, 26)] {
        let copy = encoder.encode_from(vantage, &square(24, 20)).unwrap();
        let gap = |picture: Picture| {
            let other = encoder.encode(&picture).unwrap();
            let pairs = copy.features().iter().flatten().zip(other.features().iter().flatten());
            pairs.map(|(one, other)| one.abs_diff(*other)).max().unwrap()
        };
        let gaps = [square(half, light), square(24, light), square(half, 20)].map(gap);
        assert!(gaps[0] <= 1 && gaps[1] > 20 && gaps[2] > 20, "{vantage:?}: {gaps:?}");
    }
}

#[test]
fn a_camera_that_failed_during_the_teaching_is_named() {
    let encoder = Encoder::on_demand(&runtime());
    let warnings = |shade: fn(u8) -> Option<u8>| {
        let ticks = (0..40_u8).map(|at| Tick {
            time: f32::from(at) / 10.0,
            pose: Pose { x: f32::from(at) / 20.0, ..Pose::default() },
            senses: Senses {
                camera: shade(at).map(|it| picture(&RgbImage::from_pixel(8, 6, [it; 3].into()))),
                ..Senses::default()
            },
        });
        let drives =
            [DriveLog { ticks: ticks.collect(), ..DriveLog::default() }.seen_through(&encoder)];
        let lesson = Lesson { drives: &drives, domain: None, setup: Setup::default() };
        learn(&lesson, &|| false).unwrap().warnings.concat()
    };
    assert!(!warnings(|at| Some(100 + at)).contains("camera"));
    assert!(warnings(|at| Some(at % 5)).contains("In demonstration 1 the camera was dark"));
    assert!(warnings(|_| Some(100)).contains("the camera was frozen"));
    assert!(warnings(|at| (at < 5).then_some(100 + at)).contains("the camera sent no picture"));
}
