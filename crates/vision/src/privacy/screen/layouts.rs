//! The large messages of ordinary robots, field by field.

use evaps_core::error::{Error, Result};

use super::fields::{Fields, is_plausible};
use super::{MAX_UNEXPLAINED, cloud, text};
use crate::privacy::{Gate, grid};

#[derive(Clone, Copy)]
pub(super) enum Field {
    Header,
    Text,
    /// So many integers of so many bytes.
    Integers(usize, usize),
    /// So many floats of so many bytes.
    Reals(usize, usize),
    Group(Layout),
    List(Layout),
    /// A list of samples, each so many numbers of so many bytes, which could be pixels.
    Samples(usize, usize),
    /// A laser's angles, ranges and intensities.
    Beams,
    /// A `PointCloud2`, after its header.
    Cloud,
    /// The width and the height of the `Cells` that follow.
    GridSize,
    Cells,
}
use Field::*;

type Layout = &'static [Field];

const FLAG: Field = Integers(1, 1);
const WORD: Field = Integers(1, 4);
const TIME: Field = Integers(2, 4);
const POINT: Field = Reals(3, 8);
const POSE: Field = Reals(7, 8);
const COVARIANCE: Field = Reals(36, 8);
const DOUBLES: Field = List(&[Reals(1, 8)]);
const NAMES: Field = List(&[Text]);
const JOINT_PATH: Field = List(&[DOUBLES, DOUBLES, DOUBLES, DOUBLES, TIME]);
const PARAMETERS: Field = List(&[
    Text,
    Integers(2, 1),
    Integers(1, 8),
    Reals(1, 8),
    Text,
    Samples(1, 1),
    Samples(1, 1),
    Samples(1, 8),
    Samples(1, 8),
    NAMES,
]);
const MARKER_START: Field = Group(&[
    Header,
    Text,
    Integers(3, 4),
    POSE,
    POINT,
    Reals(4, 4),
    TIME,
    FLAG,
    List(&[POINT]),
    Samples(4, 4),
]);
/// Up to Foxy, and in ROS 1.
const PLAIN_MARKER: Layout = &[MARKER_START, Text, Text, FLAG];
const TEXTURED_MARKER: Layout = &[
    MARKER_START,
    Text,
    Group(&[Header, Text, Samples(1, 1)]),
    List(&[Reals(2, 4)]),
    Text,
    Text,
    Group(&[Text, Samples(1, 1)]),
    FLAG,
];
const HYPOTHESES: Field = List(&[Text, Reals(1, 8), POSE, COVARIANCE]);

/// The layouts that a type has had. A type that always fits the bound needs none.
pub(super) fn of(type_name: &str) -> &'static [Layout] {
    match type_name.split_once("/msg/").unwrap_or_default() {
        ("sensor_msgs", "LaserScan") => &[&[Header, Beams]],
        ("sensor_msgs", "PointCloud2") => &[&[Header, Cloud]],
        ("sensor_msgs", "PointCloud") => {
            &[&[Header, List(&[Reals(3, 4)]), List(&[Text, Samples(1, 4)])]]
        }
        ("sensor_msgs", "JointState") => &[&[Header, NAMES, DOUBLES, DOUBLES, DOUBLES]],
        ("tf2_msgs", "TFMessage") => &[&[List(&[Header, Text, POSE])]],
        ("nav_msgs", "OccupancyGrid") => &[&[Header, TIME, Reals(1, 4), GridSize, POSE, Cells]],
        ("map_msgs", "OccupancyGridUpdate") => &[&[Header, Integers(2, 4), GridSize, Cells]],
        ("nav2_msgs", "CostmapUpdate") => &[&[Header, Integers(2, 4), GridSize, Cells]],
        ("nav2_msgs", "Costmap") => {
            &[&[Header, TIME, TIME, Text, Reals(1, 4), GridSize, POSE, Cells]]
        }
        ("nav_msgs", "GridCells") => &[&[Header, Reals(2, 4), List(&[POINT])]],
        ("nav_msgs", "Path") => &[&[Header, List(&[Header, POSE])]],
        ("nav2_msgs", "ParticleCloud") => &[&[Header, List(&[POSE, Reals(1, 8)])]],
        ("nav2_msgs", "BehaviorTreeLog") => &[
            &[TIME, List(&[TIME, Text, Text, Text])],
            &[TIME, List(&[TIME, Text, Integers(1, 2), Text, Text])],
        ],
        ("geometry_msgs", "PoseArray") => &[&[Header, List(&[POSE])]],
        ("geometry_msgs", "PolygonStamped") => &[&[Header, List(&[Reals(3, 4)])]],
        ("trajectory_msgs", "JointTrajectory") => &[&[Header, NAMES, JOINT_PATH]],
        ("vision_msgs", "Detection2DArray") => {
            &[&[Header, List(&[Header, HYPOTHESES, Reals(5, 8), Text])]]
        }
        ("vision_msgs", "Detection3DArray") => {
            &[&[Header, List(&[Header, HYPOTHESES, POSE, POINT, Text])]]
        }
        ("visualization_msgs", "Marker") => &[PLAIN_MARKER, TEXTURED_MARKER],
        ("visualization_msgs", "MarkerArray") => &[&[List(PLAIN_MARKER)], &[List(TEXTURED_MARKER)]],
        ("diagnostic_msgs", "DiagnosticArray") => {
            &[&[Header, List(&[FLAG, Text, Text, Text, List(&[Text, Text])])]]
        }
        ("std_msgs", "String") => &[&[Text]],
        ("rcl_interfaces", "Log") => &[&[TIME, FLAG, Text, Text, Text, Text, WORD]],
        ("rosgraph_msgs", "Log") => &[&[Header, FLAG, Text, Text, Text, Text, WORD, NAMES]],
        ("rcl_interfaces", "ParameterEvent") => {
            &[&[TIME, Text, PARAMETERS, PARAMETERS, PARAMETERS]]
        }
        _ => &[],
    }
}

/// What a message that fits a layout holds beside plain measurements.
#[derive(Default)]
pub(super) struct Account<'a> {
    /// Bytes of numbers that no robot measures, and samples that could be pixels.
    unexplained: usize,
    texts: Vec<&'a [u8]>,
    objection: Option<&'static str>,
    grid_size: (usize, usize),
    cells: &'a [u8],
}

impl<'a> Account<'a> {
    /// `None` if the message has another layout.
    pub fn of(mut fields: Fields<'a>, layout: Layout) -> Option<Self> {
        let mut account = Self::default();
        account.read(&mut fields, layout)?;
        fields.is_finished().then_some(account)
    }

    pub fn judge(self, gate: &mut Gate) -> Result<()> {
        self.objection.map_or(Ok(()), |objection| Err(Error::bad_input(objection)))?;
        if self.unexplained > MAX_UNEXPLAINED {
            return Err(Error::bad_input("it holds colours or numbers that may be pixels"));
        }
        for long in self.texts.iter().filter(|text| text.len() > MAX_UNEXPLAINED) {
            text::check(&String::from_utf8_lossy(long))?;
        }
        grid::check(gate, self.grid_size, self.cells)
    }

    fn read(&mut self, fields: &mut Fields<'a>, layout: Layout) -> Option<()> {
        for field in layout {
            match *field {
                Header => self.texts.push(fields.header()?),
                Text => self.texts.push(fields.string()?),
                Integers(count, size) => _ = fields.take(size, count)?,
                Reals(count, size) => self.reals(fields, size, count)?,
                Group(layout) => self.read(fields, layout)?,
                List(item) => (0..fields.count()?).try_for_each(|_| self.read(fields, item))?,
                Samples(each, size) => {
                    let count = fields.count()?;
                    fields.take(size, count.checked_mul(each)?)?;
                    self.unexplained += count;
                }
                Beams => self.beams(fields)?,
                Cloud => self.objection = cloud::Cloud::read(fields)?.objection(),
                GridSize => self.grid_size = (fields.count()?, fields.count()?),
                Cells => {
                    let expected = self.grid_size.0.checked_mul(self.grid_size.1)?;
                    self.cells = fields.bytes().filter(|cells| cells.len() == expected)?;
                }
            }
        }
        Some(())
    }

    fn reals(&mut self, fields: &mut Fields<'a>, size: usize, count: usize) -> Option<()> {
        self.unexplained += size * fields.reals(size, count)?.filter(|x| !is_plausible(*x)).count();
        Some(())
    }

    /// A scan's angles say how many beams it has, in little more than one turn.
    fn beams(&mut self, fields: &mut Fields<'a>) -> Option<()> {
        const MAX_BEAMS: f64 = 30_000.0;
        let geometry: Vec<f64> = fields.reals(4, 7)?.collect();
        let span = (geometry[1] - geometry[0]).abs().min(7.0);
        let stated = (1.05 * span / geometry[2].abs() + 2.0).min(MAX_BEAMS);
        let stated = if geometry[2].is_normal() { stated as usize } else { 0 };
        for _ranges_then_intensities in 0..2 {
            let count = fields.count()?;
            self.reals(fields, 4, count)?;
            if count > stated.max(MAX_UNEXPLAINED) {
                self.unexplained += count;
            }
        }
        Some(())
    }
}
