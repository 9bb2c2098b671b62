//! Liveliness tokens, by which ROS 2 lists nodes, publishers and subscribers.

use evaps_wire::Stamp;
use evaps_wire::ros::{
    self, Bool, CompressedImage, Image, LaserScan, OccupancyGrid, Text, Twist, TwistStamped,
};

use super::Scheme;

/// What Humble writes in place of a type's hash.
pub(super) const NO_HASH: &str = "TypeHashNotSupported";

const HASHES: [(&str, &str); 8] = [
    (Text::TYPE, "df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18"),
    (Bool::TYPE, "feb91e995ff9ebd09c0cb3d2aed18b11077585839fb5db80193b62d74528f6c9"),
    (Image::TYPE, "d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47"),
    (CompressedImage::TYPE, "15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a"),
    (LaserScan::TYPE, "64c191398013af96509d518dac71d5164f9382553fce5c1f8cca5be7924bd828"),
    (OccupancyGrid::TYPE, "8d348150c12913a31ee0ec170fbf25089e4745d17035792a1ba94d6f0bc0cfc7"),
    (Twist::TYPE, "9c45bf16fe0983d80e3cfe750d6835843d265a9a6c46bd2e609fcddde6fb8d2a"),
    (TwistStamped::TYPE, "5f0fcd4f81d5d06ad9b4c4c63e3ea51b82d6ae4d0558f1d475229b1121db6f64"),
];

pub(super) fn hash_of(type_name: &str) -> Option<String> {
    HASHES.iter().find(|(name, _)| *name == type_name).map(|(_, hash)| format!("RIHS01_{hash}"))
}

/// Whether a type has an unbounded `uint8[]`, which Lyrical publishes on a key of its own.
pub(super) fn has_buffer(type_name: &str) -> bool {
    [Image::TYPE, CompressedImage::TYPE, ros::PointCloud2::TYPE].contains(&type_name)
}

/// `pkg/msg/T` as keys and tokens write it.
pub(super) fn dds_name(type_name: &str) -> String {
    let (package, name) = type_name.rsplit_once('/').unwrap_or_default();
    format!("{}::dds_::{name}_", package.replace('/', "::"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Publisher,
    Subscriber,
    Server,
}

impl Side {
    fn of(kind: &str) -> Option<Self> {
        match kind {
            "MP" => Some(Self::Publisher),
            "MS" => Some(Self::Subscriber),
            "SS" | "AS" => Some(Self::Server),
            _ => None,
        }
    }
}

/// One that a token tells of. An action's server is that of its `send_goal` service.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Endpoint {
    pub scheme: Scheme,
    /// `None` for the bridge.
    pub domain_id: Option<u32>,
    /// The node's name; the bridge does not tell it.
    pub node: String,
    /// Without its leading slash; for the bridge, the key.
    pub topic: String,
    pub type_name: String,
    pub hash: String,
    pub side: Side,
    /// It has its own keys for messages with a byte buffer, as from Lyrical on.
    pub buffered: bool,
}

impl Endpoint {
    /// `None` for a node, a client, or a layout that is not known.
    pub(super) fn parse(token: &str) -> Option<Self> {
        let chunks: Vec<&str> = token.split('/').collect();
        match chunks[..] {
            ["@ros2_lv", domain, _, _, _, kind, _, _, node, topic, name, hash, ref rest @ ..] => {
                Some(Self {
                    scheme: Scheme::RmwZenoh,
                    domain_id: Some(domain.parse().ok()?),
                    node: node.to_owned(),
                    topic: topic.trim_matches('%').replace('%', "/"),
                    type_name: ros::type_name(name),
                    hash: hash.to_owned(),
                    side: Side::of(kind)?,
                    buffered: rest.iter().any(|chunk| chunk.starts_with("backends:")),
                })
            }
            ["@", _, "@ros2_lv", kind, key, name, ..] => Some(Self {
                scheme: Scheme::Bridge,
                domain_id: None,
                node: String::new(),
                topic: key.replace('§', "/") + if kind == "AS" { "/_action/send_goal" } else { "" },
                type_name: ros::type_name(&name.replace('§', "/"))
                    + if kind == "AS" { "_SendGoal" } else { "" },
                hash: String::new(),
                side: Side::of(kind)?,
                buffered: false,
            }),
            _ => None,
        }
    }
}

/// What `rmw_zenoh` wants beside each message and request; it drops one that has none.
pub(super) fn attachment(sequence: i64, time: Stamp, publisher_token: &str) -> Vec<u8> {
    let id = xxhash_rust::xxh3::xxh3_128(publisher_token.as_bytes()).to_le_bytes();
    [&sequence.to_le_bytes()[..], &time.nanos().to_le_bytes(), &[id.len() as u8], &id].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From a capture of rmw_zenoh 0.2.13 on Jazzy.
    const TALKER: &str = "@ros2_lv/87/78cf7f7f723020cd89f943acf3eb2710/0/11/MP/%/%/talker/%chatter/\
        std_msgs::msg::dds_::String_/\
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18/::,7:,:,:,,";

    #[test]
    fn the_attachment_equals_a_captured_one() {
        let time = std::time::Duration::from_nanos(0x18e8_ac39_2df0_a5dc);
        let hex: String =
            attachment(3, time.into(), TALKER).iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex, "0300000000000000dca5f02d39ace8181031b1bb10e2fda68e3b7018e216540748");
    }

    #[test]
    fn tokens_of_both_schemes_are_read() {
        let talker = Endpoint::parse(TALKER).unwrap();
        assert_eq!(
            (talker.domain_id, &*talker.topic, &*talker.type_name),
            (Some(87), "chatter", Text::TYPE)
        );
        assert_eq!(Some(talker.hash), hash_of(Text::TYPE));
        let camera =
            Endpoint::parse("@/ab/@ros2_lv/MP/bot1§camera/sensor_msgs§msg§Image/:1:0,5").unwrap();
        assert_eq!((&*camera.topic, &*camera.type_name), ("bot1/camera", Image::TYPE));
        assert_eq!(Endpoint::parse("@ros2_lv/0/ab/0/0/NN/%/%/talker"), None);
    }
}
