//! What the privacy gate and a camera's condition cost beyond their networks:
//! `cargo bench --bench gate [-- PHOTO]`.
//!
//! All times are CPU times, so other load matters little.

use std::hint::black_box;
use std::io::Cursor;
use std::time::Duration;

use evaps_core::senses::{Patches, Senses, Sight};
use evaps_core::skill::{Appearance, Look};
use evaps_host::locate;
use evaps_neural::runtime::{self, Device, Input, Runtime, RuntimeOptions, Values};
use evaps_vision::encoder::{Encoder, resnet};
use evaps_vision::privacy::{Gate, PrivacyOptions};
use evaps_wire::ros::{CompressedImage, Header, Image};
use image::imageops::{self, FilterType};
use image::{ImageFormat, RgbImage};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The sizes, the second with ten times the pixels, and the rounds at each.
const SIZES: [(u32, u32, usize); 2] = [(640, 480, 41), (2048, 1504, 5)];

/// The size at which a step keeps a picture.
const CONTEXT: (usize, usize) = (160, 120);

/// The size at which faces are sought for a condition, rounded up to the detector's stride.
const GLIMPSED: (usize, usize) = (320, 256);

/// The wait for a slow camera's next frame, in which a spinning thread would show.
const PAUSE: Duration = Duration::from_millis(100);

fn main() -> Result<()> {
    runtime::disable_telemetry();
    let data = std::env::var("EVAPS_TEST_DATA").unwrap_or_else(|_| "../shared/data".to_owned());
    let named = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let path = named.unwrap_or_else(|| format!("{data}/faces/dlib/2007_007763.jpg"));
    let photo = image::open(&path).map_err(|error| format!("{path}: {error}"))?.into_rgb8();

    beside_the_network(&photo)?;
    to_a_condition(&photo)?;
    between_frames(&photo)
}

fn on_cpu(threads: usize) -> Result<Runtime> {
    Ok(Runtime::open(&RuntimeOptions { device: Device::Cpu, threads, ..Default::default() })?)
}

/// From a message's bytes to the masked picture that a step keeps, and one bare pass by turns.
fn beside_the_network(photo: &RgbImage) -> Result<()> {
    let runtime = on_cpu(1)?;
    let weights = locate::face_model(None)?.ok_or_else(Gate::no_weights)?;
    let mut network = runtime.load("YuNet", &std::fs::read(weights.path)?)?;
    let mut gate = Gate::open(&runtime, &PrivacyOptions::default())?;

    println!("On {}\n", runtime.describe());
    println!("| Frame | Sent as | Network alone, ms | Whole gate, ms | Ratio |");
    println!("| --- | --- | --- | --- | --- |");
    for (width, height, rounds) in SIZES {
        let picture = imageops::resize(photo, width, height, FilterType::Triangle);
        let values = planes(&picture);
        let shape = [1, 3, height as usize, width as usize];
        let input = Input { name: "input", shape: &shape, values: Values::F32(&values) };
        for (name, message) in messages(&picture)? {
            let mut stream = gate.stream();
            let (mut bare, mut whole) = (Vec::new(), Vec::new());
            for _ in 0..rounds {
                bare.push(milliseconds(|| Ok(network.run(&[input], &["cls_32"])?))?);
                whole.push(milliseconds(|| {
                    let frame = gate.admit_next(&mut stream, &message)?;
                    Ok(frame.ok_or_else(Gate::no_weights)?.resized(CONTEXT.0, CONTEXT.1))
                })?);
            }
            println!("| {width}×{height} | {name} | {} |", compared(bare, whole));
        }
    }
    Ok(())
}

/// From a message's bytes to a thing's match, and a bare pass of both networks by turns.
fn to_a_condition(photo: &RgbImage) -> Result<()> {
    let (runtime, (width, height, rounds)) = (on_cpu(1)?, SIZES[0]);
    let faces = locate::face_model(None)?.ok_or_else(Gate::no_weights)?;
    let things = locate::camera_model(None)?.ok_or_else(Encoder::no_weights)?;
    let mut detector = runtime.load("YuNet", &std::fs::read(faces.path)?)?;
    let mut resnet = runtime.load("ResNet", &resnet::graph(&std::fs::read(things.path)?)?)?;
    let mut gate = Gate::open(&runtime, &PrivacyOptions::default())?;
    let encoder = Encoder::on_demand(&runtime);
    let thing = Appearance::Look(Box::new(Look::new(&[1.0; Patches::CHANNELS], 0.0)));

    let picture = imageops::resize(photo, width, height, FilterType::Triangle);
    let (large, small) = (planes(&picture), vec![128.0; 3 * CONTEXT.0 * CONTEXT.1]);
    let shape = [1, CONTEXT.1, CONTEXT.0, 3];
    let small = Input { name: resnet::INPUT, shape: &shape, values: Values::F32(&small) };
    let mut networks = |(across, down): (usize, usize)| {
        let (shape, values) = ([1, 3, down, across], Values::F32(&large[..3 * across * down]));
        milliseconds(|| {
            detector.run(&[Input { name: "input", shape: &shape, values }], &["cls_32"])?;
            Ok(resnet.run(&[small], &[resnet::OUTPUT])?)
        })
    };
    println!(
        "\n| Sent as | Bare detector's input | Both networks alone, ms | To a condition's value, ms | Ratio |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for (name, message) in messages(&picture)? {
        let mut stream = gate.stream();
        let mut bare = [(width as usize, height as usize), GLIMPSED].map(|size| (size, Vec::new()));
        let mut whole = Vec::new();
        for _ in 0..rounds {
            for (size, times) in &mut bare {
                times.push(networks(*size)?);
            }
            whole.push(milliseconds(|| {
                let frame = gate.glimpse(&mut stream, &message, CONTEXT.0)?;
                let sight = Sight::new(frame.ok_or_else(Gate::no_weights)?, encoder.clone());
                let senses = Senses { sight: Some(sight), ..Senses::default() };
                Ok(thing.find(&senses, Appearance::ANYWHERE).ok_or("the encoder failed")?)
            })?);
        }
        for ((across, down), times) in bare {
            println!("| {name} | {across}×{down} | {} |", compared(times, whole.clone()));
        }
    }
    Ok(())
}

/// Blue, green and red, as the detector reads them.
fn planes(picture: &RgbImage) -> Vec<f32> {
    let plane = |channel: usize| picture.pixels().map(move |pixel| f32::from(pixel[channel]));
    [2, 1, 0].into_iter().flat_map(plane).collect()
}

/// Three cells of a table: both medians, and that of the ratios.
fn compared(bare: Vec<f64>, whole: Vec<f64>) -> String {
    let ratio = median(whole.iter().zip(&bare).map(|(whole, bare)| whole / bare).collect());
    format!("{:.1} | {:.1} | {ratio:.2}", median(bare), median(whole))
}

fn between_frames(photo: &RgbImage) -> Result<()> {
    let (width, height, rounds) = SIZES[0];
    let picture = imageops::resize(photo, width, height, FilterType::Triangle);
    let (_, message) = messages(&picture)?.swap_remove(0);
    println!("\n| Threads | CPU ms a frame | Share of a core between frames |");
    println!("| --- | --- | --- |");
    for threads in [1, 2, 4] {
        let mut gate = Gate::open(&on_cpu(threads)?, &PrivacyOptions::default())?;
        let (mut busy, mut idle) = (Vec::new(), 0.0);
        for _ in 0..rounds {
            busy.push(milliseconds(|| Ok(gate.admit(&message)?))?);
            idle += milliseconds(|| {
                std::thread::sleep(PAUSE);
                Ok(())
            })?;
        }
        let percent = 100.0 * idle / (rounds as u128 * PAUSE.as_millis()) as f64;
        println!("| {threads} | {:.1} | {percent:.2}% |", median(busy));
    }
    Ok(())
}

fn messages(picture: &RgbImage) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let (header, (width, height)) = (Header::default(), picture.dimensions());
    let raw = |encoding, bytes: u32, data: &[u8]| {
        Image { header, height, width, encoding, is_bigendian: false, step: bytes * width, data }
            .encode()
    };
    let bgr: Vec<u8> = picture.pixels().flat_map(|pixel| [pixel[2], pixel[1], pixel[0]]).collect();
    let yuyv: Vec<u8> = picture.pixels().flat_map(|pixel| [pixel[1], 128]).collect();
    let dark: Vec<u8> = picture.iter().map(|sample| sample / 8).collect();
    let mut lamp: Vec<u8> = picture.iter().map(|sample| sample / 16).collect();
    lamp[..picture.len() / 10].fill(250);
    let mut jpeg = Cursor::new(Vec::new());
    picture.write_to(&mut jpeg, ImageFormat::Jpeg)?;
    Ok(vec![
        ("rgb8", raw("rgb8", 3, picture)),
        ("bgr8", raw("bgr8", 3, &bgr)),
        ("yuyv", raw("yuyv", 2, &yuyv)),
        ("JPEG", CompressedImage { header, format: "jpeg", data: jpeg.get_ref() }.encode()),
        ("rgb8, dark", raw("rgb8", 3, &dark)),
        ("rgb8, deep shadow beside a lamp", raw("rgb8", 3, &lamp)),
    ])
}

/// The CPU time of all the process's threads.
fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let now = || -> Result<f64> {
        // The kernel brings the count up to date when the thread yields.
        std::thread::yield_now();
        let mut nanoseconds = 0.0;
        for thread in std::fs::read_dir("/proc/self/task")? {
            let counts = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += counts.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanoseconds / 1e6)
    };
    let start = now()?;
    black_box(work()?);
    Ok(now()? - start)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
