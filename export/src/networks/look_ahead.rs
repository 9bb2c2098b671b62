//! The look-ahead network: from a map and a pose on it, which percepts hold there and what each
//! action will do.
//!
//! The map is encoded once, in the world's frame, where things always look alike. For each pose the
//! encoding is then sampled in the robot's frame: in a patch around it, which tells what is in the
//! way, and along a fan of rays, which tells what it sees.

use evaps_neural::context::{Layout, MAP_FEATURES};
use serde::{Deserialize, Serialize};
use tch::kind::FLOAT_CPU;
use tch::{Kind, Tensor};

use super::Perception;
use crate::nn::{Conv, Linear, Param, Scope};

pub const MAP_CHANNELS: i64 = MAP_FEATURES[2] as i64;
/// The patch has this many points on a side, and reaches this many typical steps each way.
const PATCH_SIDE: i64 = 13;
const PATCH_REACH: f32 = 1.8;
pub const PATCH_POINTS: i64 = PATCH_SIDE * PATCH_SIDE;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookAheadShape {
    /// The channels of the map's convolutions.
    pub channels: i64,
    /// The fan is this many degrees wide, and reaches this many typical steps.
    pub view: i64,
    pub reach: i64,
    pub rays: i64,
    /// The points on each ray.
    pub ranges: i64,
    /// The width of what one ray tells.
    pub ray: i64,
    pub width: i64,
}

pub struct LookAhead {
    pub shape: LookAheadShape,
    pub convs: [Conv; 4],
    /// The patch's points and then the fan's, each as a forward and a leftward distance.
    pub points: Param,
    pub patch: Linear,
    /// The same for every ray, but for a term of its `bearing`.
    pub ray: [Linear; 2],
    pub bearing: Param,
    /// From all rays side by side.
    pub fan: Linear,
    pub situation: Linear,
    /// From the patch, the fan, the rays' maximum and the situation.
    pub join: Linear,
    pub hidden: [Linear; 2],
    pub output: Linear,
    /// Each action's most frequent change of each number, which training counts first.
    pub usual: Param,
    /// The outputs that fit best with no input at all.
    pub typical: Param,
}

impl LookAhead {
    /// `step` is the length of a typical move.
    pub fn new(mut scope: Scope<'_>, layout: &Layout, step: f32, shape: LookAheadShape) -> Self {
        let LookAheadShape { channels, rays, ranges, ray, width, .. } = shape;
        let sizes = [3, channels, 2 * channels, 2 * channels, MAP_CHANNELS];
        let convs = [0, 1, 2, 3]
            .map(|n| Conv::new(scope.at(n), sizes[n], sizes[n + 1], if n == 1 { 2 } else { 1 }));
        let zeros = |count: usize| Tensor::zeros([count as i64], FLOAT_CPU);
        let outputs = layout.look_ahead_outputs();
        let points =
            scope.statistic("points", &(Tensor::from_slice(&points(shape)) * f64::from(step)));
        let usual = scope.statistic("usual", &zeros(layout.actions * layout.scales.len()));
        let typical = scope.learned("typical", &zeros(outputs));
        let bearing = scope.uniform("bearing", &[rays, ray], 0.1);
        let mut linear = |name, inputs, outputs| Linear::new(scope.at(name), inputs, outputs);
        Self {
            patch: linear("patch", PATCH_POINTS * MAP_CHANNELS, width),
            ray: [linear("ray", ranges * MAP_CHANNELS, ray), linear("deeper", ray, ray / 2)],
            fan: linear("fan", rays * (ray / 2), width),
            situation: linear("situation", layout.situation_features() as i64, width),
            join: linear("join", 2 * width + ray / 2, width),
            hidden: [linear("first", width, width), linear("second", width, width)],
            output: linear("output", width, outputs as i64),
            shape,
            convs,
            points,
            bearing,
            usual,
            typical,
        }
    }

    /// `[maps, channels, rows, columns]`, from `[maps, rows, columns, 3]` values from 0 to 255.
    pub fn encode(&self, maps: &Tensor, train: bool) -> Tensor {
        let input = maps.permute([0, 3, 1, 2]).to_kind(Kind::Float) / Perception::BRIGHTEST;
        self.convs.iter().fold(input, |x, conv| conv.forward(&x, train).leaky_relu())
    }

    /// `[maps × poses, outputs]`, from encoded maps, their `[maps, poses, 2, 3]` frames, and a row of
    /// `situations` for each of those.
    pub fn forward(&self, encoded: &Tensor, frames: &Tensor, situations: &Tensor) -> Tensor {
        let points = self.points.tensor.view([-1, 2]).constant_pad_nd([0, 1]);
        let _ = points.select(1, 2).fill_(1.0);
        let grid = frames.matmul(&points.tr()).transpose(2, 3);
        let sampled = encoded.grid_sampler(&grid, 0, 0, false).permute([0, 2, 3, 1]).flatten(0, 1);
        self.read(&sampled, situations)
    }

    /// As [`Self::forward`] on maps of zeros, in a fraction of the time.
    pub fn forward_without_map(&self, situations: &Tensor) -> Tensor {
        let points = self.points.tensor.numel() as i64 / 2;
        let blank = Tensor::zeros([1, points, MAP_CHANNELS], (Kind::Float, situations.device()));
        self.read(&blank, situations)
    }

    /// `sampled` has a row for each situation, or one for all.
    fn read(&self, sampled: &Tensor, situations: &Tensor) -> Tensor {
        let fan_points = self.shape.rays * self.shape.ranges;
        let (patch, fan) =
            (sampled.narrow(1, 0, PATCH_POINTS), sampled.narrow(1, PATCH_POINTS, fan_points));
        let fan = fan.reshape([-1, self.shape.rays, self.shape.ranges * MAP_CHANNELS]);
        let rays = (self.ray[0].forward(&fan) + &self.bearing.tensor).leaky_relu();
        let rays = self.ray[1].forward(&rays).leaky_relu();
        let situation = self.situation.forward(situations);
        let parts = [
            (self.patch.forward(&patch.flatten(1, 2)) + &situation).leaky_relu(),
            self.fan.forward(&rays.flatten(1, 2)).leaky_relu(),
            rays.amax(1, false),
        ]
        .map(|part| part.expand([situation.size()[0], -1], false));
        let joined = (self.join.forward(&Tensor::cat(&parts, 1)) + situation).leaky_relu();
        let hidden = self.hidden.iter().fold(joined, |x, layer| layer.forward(&x).leaky_relu() + x);
        self.output.forward(&hidden)
    }
}

/// In typical steps.
fn points(LookAheadShape { view, reach, rays, ranges, .. }: LookAheadShape) -> Vec<f32> {
    let evenly = |count: i64| (0..count).map(move |n| (2 * n + 1 - count) as f32 / count as f32);
    let side = || evenly(PATCH_SIDE).map(|share| share * PATCH_REACH);
    let patch = side().flat_map(|forward| side().map(move |left| [forward, left]));
    let fan = evenly(rays).flat_map(|share| {
        let (sin, cos) = (share * view as f32 / 2.0).to_radians().sin_cos();
        let distances = (1..=ranges).map(move |n| (n * reach) as f32 / ranges as f32);
        distances.map(move |distance| [distance * cos, distance * sin])
    });
    patch.chain(fan).flatten().collect()
}
