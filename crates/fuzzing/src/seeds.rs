//! Small sound inputs, made here or taken from the shipped files.

use std::io::Cursor;

use evaps_core::dsl::Program;
use evaps_core::example::Observation;
use evaps_core::picture::Depth;
use evaps_neural::context::Layout;
use evaps_neural::model::{GraphFile, Manifest, Part};
use evaps_robot::bus::json_bytes;
use evaps_vision::document::ToDocument;
use evaps_vision::frame::depth_to_png;
use evaps_wire::Stamp;
use evaps_wire::ros::*;
use image::{ImageFormat, RgbImage};
use serde_json::json;

use super::checks::{DOOM, ROVER};

pub const HEADER: Header<'static> =
    Header { stamp: Stamp { sec: 1, nanosec: 2 }, frame_id: "base" };

fn texts<const N: usize>(texts: [&str; N]) -> Vec<Vec<u8>> {
    texts.map(Vec::from).into()
}

pub fn program() -> Vec<Vec<u8>> {
    let flat = "DEF run m( REPEAT R=3 r( WHILE c( not c( INTARGET Demon c) c) w( TURN_LEFT w) r) \
        IFELSE c( ISTHERE MyAmmo c) i( IF c( ISTHERE Demon c) i( ATTACK i) i) ELSE e( MOVE_LEFT e) m)";
    let program = Program::parse(flat, &DOOM).unwrap();
    texts([flat, &program.indented(&*DOOM)])
}

pub fn skill() -> Vec<Vec<u8>> {
    let driven = "SKILL format 1
NOT VERIFIED

WAIT UNTIL way clear
UNTIL STOPPED:
    FORWARD ALONG THE RIGHT WALL AT 0.6 m UNTIL not way clear or newly left wider
    IF way clear and not left wider:
        FORWARD 25 cm ALONG THE MIDDLE, WAITING WHILE not way clear
    ELSE:
        WAIT 1.5 s
        TURN_LEFT UNTIL way clear, THEN 10 deg MORE

WHERE:
    way clear = nearest laser from -15 to 15 deg > 0.7 m
    left wider = median depth from 60 to 120 deg > median laser from -120 to -60 deg

ROBOT:
    rangers = /left, /right
    laser mounting = x -0.084 m, yaw 180 deg
    no return = 0
    speed = 0.3 m/s
";
    let listing = "WHILE front clear:\n    FORWARD\nTURN_LEFT\n";
    let domain = String::from_utf8(without_comments(&ROVER.source)).unwrap();
    texts([driven, listing, &format!("SKILL format 1\n{listing}DOMAIN:\n{domain}")])
}

/// A safetensors file with the encoder's first layer, and one that is cut away.
pub fn weights() -> Vec<Vec<u8>> {
    let norm = ["weight", "bias", "running_mean", "running_var"].map(|part| format!("bn1.{part}"));
    let names = norm.into_iter().chain(["conv1.weight", "fc.bias"].map(String::from));
    let tensor = |(at, name): (usize, String)| {
        (name, json!({"dtype": "F32", "shape": [1], "data_offsets": [4 * at, 4 * at + 4]}))
    };
    let header = json_bytes(&serde_json::Map::from_iter(names.enumerate().map(tensor)));
    vec![[&(header.len() as u64).to_le_bytes()[..], &header, &[0; 24]].concat()]
}

pub fn domain() -> Vec<Vec<u8>> {
    [&DOOM.source, &ROVER.source].map(|source| without_comments(source)).into()
}

pub fn config() -> Vec<Vec<u8>> {
    let least = "format = 1\nrobot = 'r'\nworld = 'a/b'\nros.scheme = 'bridge'\n\
        zenoh.permit = [{users = ['u'], keys = ['a/**']}]\nmetrics.listen = '127.0.0.1:1'";
    vec![without_comments(include_str!("../../../config/evaps.toml")), least.into()]
}

fn without_comments(toml: &str) -> Vec<u8> {
    let lines = toml.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").into()
}

pub fn task() -> Vec<Vec<u8>> {
    let depth = Depth::new(2, 1, [1.0, 2.0]);
    let seen = Observation { depth, ..Default::default() };
    let start = json!({"percepts": ["ISTHERE Demon"], "state": {"x": -1.5, "angle": 359}});
    let outcome = json!({"scene": {"seed": 1}, "start": start, "goal": {"state": {"x": 2e1}}});
    let step = json!({"percepts": [], "unknown": ["ISTHERE Demon"], "action": "ATTACK"});
    let shown = json!({"steps": [step, seen.document(&DOOM).unwrap()]});
    let task = |example| json!({"format": 1, "id": [1], "top": 2, "engine": "prior", "examples": [example]});
    [outcome, shown].map(|example| json_bytes(&task(example))).into()
}

pub fn manifest() -> Vec<Vec<u8>> {
    let mut manifest = Manifest::new(&DOOM, Layout::new(&DOOM, vec![1.0; DOOM.numbers.len()], 40));
    manifest.graphs.insert(Part::Encoder, GraphFile::new("encoder.onnx", b"weights"));
    vec![json_bytes(&manifest)]
}

pub fn picture() -> Vec<Vec<u8>> {
    let pixels = RgbImage::from_fn(4, 2, |x, y| [x as u8 * 60, y as u8 * 200, 9].into());
    let files = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Bmp, ImageFormat::Pnm];
    let files = files.map(|format| {
        let mut file = Cursor::new(Vec::new());
        pixels.write_to(&mut file, format).unwrap();
        file.into_inner()
    });
    let raw = [
        ("rgb8", 12),
        ("bgra8", 16),
        ("mono16", 10),
        ("32FC1", 16),
        ("yuv422", 8),
        ("bayer_rggb8", 4),
    ];
    let raw = raw.map(|(encoding, step)| {
        let data = &vec![60; 2 * step as usize];
        Image { header: HEADER, height: 2, width: 4, encoding, is_bigendian: false, step, data }
            .encode()
    });
    let png = depth_to_png(&Depth::new(2, 1, [1.0, 2.0]).unwrap()).unwrap();
    // One pixel: no zeros, one value, a difference of two.
    let rvl = [1_u32, 1, 0x0140_0000].map(u32::to_le_bytes).concat();
    let compressed = [
        ("jpeg", files[1].clone()),
        ("32FC1; compressedDepth", [&[1; 12], &png[..]].concat()),
        ("16UC1; compressedDepth rvl", [&[0; 12], &rvl[..]].concat()),
    ];
    let compressed = compressed
        .map(|(format, data)| CompressedImage { header: HEADER, format, data: &data }.encode());
    files.into_iter().chain(raw).chain(compressed).chain([png, grid()]).collect()
}

fn grid() -> Vec<u8> {
    let (position, orientation) = ([0.0; 3], [0.0, 0.0, 0.0, 1.0]);
    let (header, map_load_time, data) = (HEADER, HEADER.stamp, &[0, 100, 255, 50]);
    OccupancyGrid {
        header,
        map_load_time,
        resolution: 0.1,
        width: 2,
        height: 2,
        position,
        orientation,
        data,
    }
    .encode()
}

pub fn scan() -> Vec<u8> {
    let scan = LaserScan {
        header: HEADER,
        angle_min: -3.0,
        angle_max: 3.0,
        angle_increment: 0.5,
        time_increment: 0.0,
        scan_time: 0.1,
        range_min: 0.1,
        range_max: 9.0,
        ranges: vec![1.0; 13],
        intensities: Vec::new(),
    };
    scan.encode()
}

pub const TWIST: Twist = Twist { linear: [0.2, 0.0, 0.0], angular: [0.0; 3] };

pub fn ros_message() -> Vec<Vec<u8>> {
    let detection = Detection { classes: vec![("cup", 0.9)], center: [1.0, 2.0], size: [3.0, 4.0] };
    let detections = Detection2DArray { header: HEADER, detections: vec![detection] }.encode();
    let stamped = TwistStamped { header: HEADER, twist: TWIST }.encode();
    let plain =
        [Bool(true).encode(), Text("hello").encode(), TWIST.encode(), stamped, scan(), detections];
    plain
        .into_iter()
        .chain(crate::driving::sensor_seeds())
        .chain(picture().into_iter().filter(|seed| seed.starts_with(&[0, 1])))
        .collect()
}

pub fn ros_token() -> Vec<Vec<u8>> {
    texts([
        "@ros2_lv/0/ab/0/9/MP/%/%/lidar/%scan/sensor_msgs::msg::dds_::LaserScan_/RIHS01_00/::,5:,:,:,,",
        "@/ab/@ros2_lv/MP/r1§scan/sensor_msgs§msg§LaserScan/:1::0,5",
    ])
}

pub fn teaching() -> Vec<Vec<u8>> {
    let written = texts([
        r#"{"command": "synthesize", "skill": "Tür", "top": 2}"#,
        "begin dock",
        r#"["front clear"]"#,
        r#"{"x": 1.5}"#,
        r#"{"percepts": ["left clear"], "state": {"x": 1}, "action": "FORWARD"}"#,
    ]);
    written.into_iter().chain([Text("end").encode(), TWIST.encode(), scan()]).collect()
}

pub fn world_reply() -> Vec<Vec<u8>> {
    texts([r#"{"episode": 7, "stamp": {"sec": 1, "nanosec": 2}, "percepts": ["ISTHERE Demon"],
        "unknown": ["INTARGET Demon"], "state": {"x": 1.5}, "pictures": ["map"], "deterministic": false}"#])
}

/// What a bag has on the daemon's own topics.
pub const LESSON: [(&str, &str); 5] = [
    ("teach", "begin s"),
    ("percepts", "[]"),
    ("action", "ATTACK"),
    ("percepts", "[]"),
    ("teach", "end"),
];

pub fn bag() -> Vec<Vec<u8>> {
    let layouts = [
        (false, None),
        (true, None),
        (true, Some(mcap::Compression::Zstd)),
        (true, Some(mcap::Compression::Lz4)),
    ];
    let written = layouts.map(|(chunks, compression)| {
        let mut file = Cursor::new(Vec::new());
        let options = mcap::WriteOptions::new().use_chunks(chunks).compression(compression);
        let mut writer = options.calculate_chunk_crcs(false).create(&mut file).unwrap();
        let schema = writer.add_schema(Text::TYPE, "ros2msg", b"string data").unwrap();
        for ((name, text), time) in LESSON.into_iter().zip(1..) {
            let topic = format!("/evaps/r1/{name}");
            let channel_id =
                writer.add_channel(schema, &topic, "cdr", &Default::default()).unwrap();
            let header = mcap::records::MessageHeader {
                channel_id,
                sequence: 0,
                log_time: time,
                publish_time: time,
            };
            writer.write_to_known_channel(&header, &Text(text).encode()).unwrap();
        }
        writer.finish().unwrap();
        drop(writer);
        file.into_inner()
    });
    written.into()
}
