//! Finding a robot's topics by their types.

use evaps_core::domain::Domain;
use evaps_core::domain::robot::{Role, Topic};
use evaps_core::error::{Error, Result};
use evaps_core::skill::Setup;
use evaps_wire::ros::{
    self, CompressedImage, Detection2DArray, Image, LaserScan, Odometry, PointCloud2, Range, Twist,
    TwistStamped,
};

/// A topic that a robot or a bag has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    name: String,
    /// `None` for a type that evaps does not look for.
    role: Option<Role>,
    is_stamped: bool,
}

#[derive(Clone, Debug)]
pub struct Discovery {
    pub setup: Setup,
    /// The choices that were made among several topics.
    pub notes: Vec<String>,
}

impl Offer {
    pub fn new(topic: &str, type_name: &str) -> Self {
        let type_name = ros::type_name(type_name);
        let role = match &*type_name {
            Twist::TYPE | TwistStamped::TYPE => Some(Role::Drive),
            Odometry::TYPE => Some(Role::Odometry),
            LaserScan::TYPE => Some(Role::Scan),
            PointCloud2::TYPE => Some(Role::Cloud),
            Detection2DArray::TYPE => Some(Role::Detections),
            Range::TYPE => Some(Role::Ranger),
            Image::TYPE | CompressedImage::TYPE => {
                let is_depth = topic.to_lowercase().split('/').any(|part| {
                    part.split('_').any(|word| word == "depth") || part == "compresseddepth"
                });
                Some(if is_depth { Role::Depth } else { Role::Camera })
            }
            _ => None,
        };
        Self { name: topic.to_owned(), role, is_stamped: type_name == TwistStamped::TYPE }
    }

    /// For a key that carries no type: the one as which its message decodes.
    pub fn from_message(topic: &str, bytes: &[u8]) -> Option<Self> {
        let types = [
            (Odometry::TYPE, Odometry::decode(bytes).is_ok()),
            (LaserScan::TYPE, LaserScan::decode(bytes).is_ok_and(|it| !it.ranges.is_empty())),
            (PointCloud2::TYPE, PointCloud2::decode(bytes).is_ok_and(|it| !it.fields.is_empty())),
            (Image::TYPE, Image::decode(bytes).is_ok_and(|it| !it.encoding.is_empty())),
            (
                CompressedImage::TYPE,
                CompressedImage::decode(bytes).is_ok_and(|it| it.data.len() > 64),
            ),
            // Many a message is six numbers, so here the name has to agree.
            (Twist::TYPE, topic.contains("vel") && Twist::decode(bytes).is_ok()),
            (TwistStamped::TYPE, topic.contains("vel") && TwistStamped::decode(bytes).is_ok()),
        ];
        let (type_name, _) = types.into_iter().find(|(_, decodes)| *decodes)?;
        Some(Self::new(topic, type_name).with_message(bytes))
    }

    /// A picture's encoding tells depth from colour better than its name does.
    #[must_use]
    pub fn with_message(mut self, bytes: &[u8]) -> Self {
        let encoding = Image::decode(bytes).map(|image| image.encoding);
        let encoding = encoding.or_else(|_| CompressedImage::decode(bytes).map(|it| it.format));
        if let (Some(role @ (Role::Camera | Role::Depth)), Ok(encoding)) =
            (&mut self.role, encoding)
        {
            let is_depth = ["16UC1", "32FC1"].iter().any(|name| encoding.starts_with(name));
            if is_depth && !encoding.contains("jpeg") {
                *role = Role::Depth;
            } else if !encoding.starts_with("mono") && !encoding.starts_with("png") {
                *role = Role::Camera;
            }
        }
        self
    }

    pub fn topic(&self) -> Option<Topic> {
        self.name.parse().ok()
    }

    pub fn role(&self) -> Option<Role> {
        self.role
    }
}

/// Fills the gaps of `chosen`. Under `auto`, an error lists the topics among which it cannot
/// choose. A hand-written domain names its own, and gains only what is beyond doubt.
pub fn discover(offers: &[Offer], domain: &Domain, chosen: &Setup) -> Result<Discovery> {
    let mut search = Search { offers, domain, notes: Vec::new() };
    let mut setup = chosen.clone();
    if !domain.auto && domain.robot.drive.is_none() {
        return Ok(Discovery { setup, notes: Vec::new() });
    }
    search.fill(&mut setup.drive, Role::Drive)?;
    search.fill(&mut setup.odometry, Role::Odometry)?;
    if !setup.has_laser() {
        search.fill(&mut setup.laser, Role::Scan)?;
    }
    search.fill(&mut setup.depth, Role::Depth)?;
    // A depth camera's cloud repeats its picture, and most clouds beside a laser are made from it.
    if !setup.has_laser() && setup.depth.is_none() {
        search.fill(&mut setup.cloud, Role::Cloud)?;
    }
    if !setup.has_laser() && domain.auto {
        setup.rangers = search.candidates(Role::Ranger);
    }
    if domain.auto {
        search.fill(&mut setup.camera, Role::Camera)?;
        search.fill(&mut setup.detections, Role::Detections)?;
    }
    let is_drive = |offer: &&Offer| offer.role == Some(Role::Drive) && offer.topic() == setup.drive;
    setup.stamped = setup.stamped.or(offers.iter().find(is_drive).map(|offer| offer.is_stamped));
    Ok(Discovery { setup, notes: search.notes })
}

struct Search<'a> {
    offers: &'a [Offer],
    domain: &'a Domain,
    notes: Vec<String>,
}

impl Search<'_> {
    fn fill(&mut self, slot: &mut Option<Topic>, role: Role) -> Result<()> {
        if slot.is_some() {
            return Ok(());
        }
        let mut own = self.domain.robot.topics().into_iter();
        if let Some((topic, _)) = own.find(|(_, its)| *its == role) {
            *slot = Some(topic.clone());
            return Ok(());
        }
        // A hand-written domain that ignores a depth camera should not pay for decoding it.
        if !self.domain.auto && matches!(role, Role::Depth | Role::Cloud) {
            return Ok(());
        }
        let (key, usual) = names(role);
        let all = self.candidates(role);
        let by_name = usual.iter().find_map(|name| {
            let exact = all.iter().find(|topic| topic.path() == *name);
            let mut within = all.iter().filter(|it| it.path().ends_with(&format!("/{name}")));
            exact.or(within.next().filter(|_| within.next().is_none()))
        });
        *slot = by_name.or(all.first().filter(|_| all.len() == 1)).cloned();
        if all.len() < 2 {
            return Ok(());
        }
        let list = all.iter().map(Topic::to_string).collect::<Vec<_>>().join(", ");
        let remedy = format!("choose with --{key}-topic, or `{key}` in the config's [sensing]");
        match slot {
            Some(topic) => self.notes.push(format!("of {list}, {topic} is used; {remedy}")),
            None if !self.domain.auto => {}
            // Learning can do without these.
            None if matches!(role, Role::Camera | Role::Detections | Role::Odometry) => {
                self.notes.push(format!("none of {list} is used as the {key}; {remedy}"));
            }
            None => {
                return Err(Error::bad_input(format!(
                    "the {key} topic may be any of {list}; {remedy}"
                )));
            }
        }
        Ok(())
    }

    fn candidates(&self, role: Role) -> Vec<Topic> {
        let offered = self.offers.iter().filter(|offer| offer.role == Some(role));
        let mut topics: Vec<Topic> = offered.filter_map(Offer::topic).collect();
        // What evaps itself publishes or listens to, such as a takeover, is none of the robot's.
        topics.retain(|topic| !topic.path().split('/').any(|part| part == "evaps"));
        topics.sort();
        topics.dedup();
        // A picture's compressed copy is the same sensor. Colour is cheaper so, and depth is not.
        let all = topics.clone();
        let is_copy_of = |copy: &Topic, raw: &Topic| {
            copy.path().strip_prefix(raw.path()).is_some_and(|end| end.starts_with("/compressed"))
        };
        topics.retain(|topic| match role {
            Role::Camera => !all.iter().any(|copy| is_copy_of(copy, topic)),
            _ => !all.iter().any(|raw| is_copy_of(topic, raw)),
        });
        topics
    }
}

/// A role's key in the setup, and the names that win among several, the best first.
fn names(role: Role) -> (&'static str, &'static [&'static str]) {
    match role {
        Role::Drive => ("drive", &["cmd_vel"]),
        Role::Odometry => ("odometry", &["odom", "odometry/filtered"]),
        Role::Scan => ("laser", &["scan"]),
        Role::Depth => ("depth", &["depth/image_rect_raw", "depth/image_raw"]),
        Role::Detections => ("detections", &["detections"]),
        Role::Cloud => ("cloud", &["points"]),
        _ => ("camera", &["color/image_raw/compressed", "color/image_raw", "rgb/image_raw"]),
    }
}
