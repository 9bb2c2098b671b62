//! After a live teaching run with labelled photographs, no face has left the daemon or lies on its
//! disk.

use base64::Engine as _;
use evaps_core::domain::Domain;
use evaps_daemon::store::Store;
use evaps_testkit::PATIENCE;
use evaps_testkit::daemon::{Served, Setup};
use evaps_testkit::photos::{Photo, compressed, file, hidden, photos, rgb8};
use image::{ImageFormat, RgbImage};
use serde_json::{Value, json};

fn uri(bytes: &[u8]) -> String {
    format!("data:image/jpeg;base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes))
}

/// `picture` is `photo` at any size. Pixels on a label's edge blend with those outside it.
fn assert_covered(picture: &RgbImage, photo: &Photo, place: &str) {
    let (width, _) = image::image_dimensions(&photo.path).unwrap();
    let labels: Vec<_> =
        photo.labels.iter().map(|label| label.map(|side| side * picture.width() / width)).collect();
    assert_eq!(hidden(picture, &labels, 24), labels.len(), "{place}: {:?}", photo.path);
    let lit = picture.pixels().filter(|pixel| pixel.0.iter().any(|sample| *sample > 24)).count();
    assert!(lit * 4 > picture.pixels().len(), "{place}: the rest of the picture should show");
}

/// Returns how many pictures the steps have.
fn assert_steps_covered(steps: &Value, photos: &[Photo], place: &str) -> usize {
    let mut count = 0;
    for (step, photo) in steps.as_array().unwrap().iter().zip(photos.iter().chain(photos.last())) {
        for uri in ["camera", "map"].iter().filter_map(|key| step[key].as_str()) {
            let png =
                base64::prelude::BASE64_STANDARD.decode(uri.split_once(',').unwrap().1).unwrap();
            assert_covered(&image::load_from_memory(&png).unwrap().into_rgb8(), photo, place);
            count += 1;
        }
    }
    count
}

#[test]
fn every_picture_that_leaves_the_daemon_or_reaches_its_disk_has_its_faces_covered() {
    let Some(photos) = photos() else { return };
    // The rover's map is not declared rendered, so it too may be a photograph.
    let domain = Domain::shipped("rover").unwrap();
    let setup = Setup::in_domain(&domain.source, "privacy.mode = 'mask'");
    let Served { client, mut process } = setup.start();
    let safe = client.listen("camera/safe");
    client.teach("begin", "greet");
    client.put("percepts", "[]");
    for (index, photo) in photos.iter().enumerate() {
        let jpeg = std::fs::read(&photo.path).unwrap();
        let frame = match index % 4 {
            0 => jpeg.clone(),
            1 => rgb8(&photo.pixels()),
            2 => compressed("rgb8; jpeg compressed bgr8", &jpeg),
            _ => file(photo.pixels(), ImageFormat::Png),
        };
        client.put("camera", frame);
        let sent = image::load_from_memory(&safe.recv_timeout(PATIENCE).unwrap()).unwrap();
        assert_covered(&sent.into_rgb8(), photo, "camera/safe");
        if index == 0 {
            client.put(
                "step",
                json!({"percepts": [], "camera": uri(&jpeg), "action": "FORWARD"}).to_string(),
            );
            continue;
        }
        if index + 1 == photos.len() {
            client.put("map", jpeg);
        }
        client.put("action", "FORWARD");
    }
    assert_eq!(client.teach("end", "greet")["examples"], 1);
    let pictures = photos.len() + 3;
    let task = client.teach("task", "greet");
    assert_eq!(assert_steps_covered(&task["examples"][0]["steps"], &photos, "task"), pictures);
    let others = [
        client.synthesize("greet", "search"),
        client.status(),
        client.teach("list", "greet"),
        setup.log().into(),
    ];
    assert!(
        others
            .iter()
            .map(Value::to_string)
            .all(|text| text.len() < 20_000 && !text.contains("base64"))
    );
    assert!(safe.is_empty());

    process.signal(rustix::process::Signal::TERM);
    assert!(process.wait().success());
    let files =
        walkdir::WalkDir::new(&setup.folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files: Vec<_> = files
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.file_name().to_owned())
        .collect();
    assert_eq!(files, ["domain.toml", "evaps.toml", "grid.toml", "log", "reserve", "store.redb"]);
    let store = Store::open(&setup.path("state"), u64::MAX, &domain).unwrap();
    assert_eq!(store.skills().unwrap().iter().map(|skill| skill.examples).sum::<usize>(), 1);
    let stored = store.steps(&"greet".parse().unwrap(), usize::MAX).unwrap();
    assert_eq!(assert_steps_covered(&json!(stored[0].steps), &photos, "disk"), pictures);
    assert!(
        !json!(store.latest_result(None).unwrap().unwrap().examples).to_string().contains("base64")
    );
}
