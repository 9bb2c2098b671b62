//! What `desensitize` makes of one message. The first byte chooses its type and encoding.

use std::sync::Arc;

use evaps_core::error::Result;
use evaps_testkit::photos::scripted_gate;
use evaps_vision::privacy::{MAX_UNEXPLAINED, Screen, Screened, screen_text};
use evaps_wire::bag::{Channel, Schema};
use evaps_wire::ros::*;

use super::seeds::{self, HEADER};

const TYPES: [&str; 14] = [
    Image::TYPE,
    CompressedImage::TYPE,
    OccupancyGrid::TYPE,
    LaserScan::TYPE,
    PointCloud2::TYPE,
    Transforms::TYPE,
    Text::TYPE,
    Detection2DArray::TYPE,
    "visualization_msgs/msg/MarkerArray",
    "rcl_interfaces/msg/ParameterEvent",
    "diagnostic_msgs/msg/DiagnosticArray",
    "nav2_msgs/msg/Costmap",
    "sensor_msgs/msg/PointCloud",
    "acme/msg/Telemetry",
];

pub fn check(bytes: &[u8]) -> Result<()> {
    let (choice, data) = bytes.split_first().unwrap_or((&0, &[]));
    let name = TYPES[usize::from(choice & 127) % TYPES.len()].into();
    let channel = Channel {
        topic: "/topic".into(),
        schema: Some(Arc::new(Schema { name, encoding: "ros2msg".into(), data: Vec::new() })),
        message_encoding: if *choice < 128 { "cdr" } else { "ros1" }.into(),
        metadata: Default::default(),
    };
    let _ = screen_text(data);
    let mut gate = scripted_gate(|| Some((1.0, 1.0)));
    let mut screen = |data: &[u8]| Screen::new(&gate, &channel, None).message(&mut gate, data);
    if let Screened::Masked(masked) = screen(data)? {
        screen(&masked.bytes).expect("what was written can be read");
    }
    Ok(())
}

/// Those that are no picture are too long to pass unread.
pub fn seeds() -> Vec<Vec<u8>> {
    let (header, many) = (HEADER, MAX_UNEXPLAINED / 2);
    let ranges = vec![1.5; many];
    let scan =
        LaserScan { header, angle_max: 5.2, angle_increment: 0.01, ranges, ..Default::default() };
    let grid =
        OccupancyGrid { header, width: 40, height: 30, data: &[0; 1200], ..Default::default() };
    let names = [("x", 0), ("y", 4), ("z", 8), ("intensity", 12)];
    let cloud = PointCloud2 {
        header,
        height: 1,
        width: 70,
        fields: names
            .map(|(name, offset)| PointField { name, offset, datatype: 7, count: 1 })
            .into(),
        point_step: 16,
        data: &2.5_f32.to_le_bytes().repeat(4 * 70),
        ..Default::default()
    };
    let transforms = Transforms(vec![Transform { header, ..Default::default() }; 20]);
    let detection = Detection { classes: vec![("cup", 0.9)], center: [1.0, 2.0], size: [3.0, 4.0] };
    let pictures = seeds::picture();
    let raw = pictures.iter().filter(|it| Image::decode(it).is_ok()).map(|it| (0, it.clone()));
    let jpeg = pictures.iter().find(|it| CompressedImage::decode(it).is_ok()).unwrap();
    let words = [1_u32, 7, 9, 0, 1, 2, 5].map(u32::to_le_bytes).concat();
    let ros1 = [&words[..], b"mono8\0\x02\0\0\0\x02\0\0\0ab"].concat();
    let others = [
        (1, jpeg.clone()),
        (2, grid.encode()),
        (3, scan.encode()),
        (4, cloud.encode()),
        (5, transforms.encode()),
        (6, Text(&"the planner is late; ".repeat(60)).encode()),
        (7, Detection2DArray { header, detections: vec![detection; 3] }.encode()),
        (128, ros1),
    ];
    raw.chain(others).map(|(choice, message)| [vec![choice], message].concat()).collect()
}
