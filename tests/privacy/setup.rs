//! `evaps setup`, against a folder and a hub of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use evaps_host::locate::{self, CAMERA_MODEL, FACE_MODEL};
use evaps_testkit::photos::*;

use crate::desensitize::{listing, outcome};

/// Answers one request with `body`, under a header that promises `length` bytes.
fn hub(status: u16, length: usize, body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        write!(stream, "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\n\r\n").unwrap();
        stream.write_all(&body).unwrap();
    });
    address
}

fn setup(into: &Path, hub: &str, flags: &[&str]) -> (i32, String, String) {
    let mut evaps = evaps_testkit::evaps();
    evaps.env("HF_ENDPOINT", hub).env("NO_PROXY", "127.0.0.1");
    outcome(evaps.arg("setup").arg("--into").arg(into).args(flags))
}

#[test]
fn weights_come_from_a_folder_or_the_hub_and_are_then_left_alone() {
    let Some((faces, _)) = weights().zip(encoder()) else { return };
    let camera = std::fs::read(locate::camera_model(None).unwrap().unwrap().path).unwrap();
    let (from, into) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    std::fs::write(from.path().join(FACE_MODEL), faces).unwrap();
    let damaged = into.path().join(CAMERA_MODEL);
    std::fs::write(&damaged, &camera[..5000]).unwrap();
    let mut doctor = evaps_testkit::evaps();
    let (status, said, _) = outcome(doctor.arg("doctor").env("EVAPS_CAMERA_MODEL", &damaged));
    assert!(status == 3 && said.contains("5000 bytes are cut off"), "{said}");

    let hub = hub(200, camera.len(), camera);
    let (status, _, error) = setup(into.path(), &hub, &["--from", from.path().to_str().unwrap()]);
    assert_eq!(status, 0, "{error}");
    assert_eq!(listing(into.path()), [CAMERA_MODEL, FACE_MODEL]);
    let (status, said, _) = setup(into.path(), &hub, &["--offline"]);
    assert_eq!((status, said.matches("already there").count()), (0, 2));
}

#[test]
fn a_failed_download_or_a_wrong_file_is_named_and_installs_nothing() {
    let (from, into) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let faults = [
        (hub(404, 0, Vec::new()), "404"),
        (hub(200, 900, vec![7; 100]), "download failed"),
        (hub(200, 6, b"<html>".into()), "sha256"),
    ];
    for (hub, cause) in faults {
        let (status, said, error) = setup(into.path(), &hub, &["camera"]);
        assert!(status == 3 && said.is_empty(), "{error}");
        assert!(error.contains(cause) && error.contains("--from"), "{error}");
    }
    std::fs::write(from.path().join(FACE_MODEL), "a pointer of Git LFS").unwrap();
    let flags = ["--offline", "--from", from.path().to_str().unwrap()];
    let (status, _, error) = setup(into.path(), "", &flags);
    assert!(status == 2 && error.contains(FACE_MODEL) && error.contains("--offline"), "{error}");
    assert!(listing(into.path()).is_empty());
}
