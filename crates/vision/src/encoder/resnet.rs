//! ResNet-18 (He, Zhang, Ren and Sun, 2016) up to its second stage, as an ONNX graph.
//!
//! The early stages keep colour and pattern, which tell a thing from its look-alikes.

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::senses::Patches;
use evaps_neural::onnx::proto::{Attribute, FLOAT};
use evaps_neural::onnx::{Builder, Value};
use evaps_neural::shape;
use safetensors::SafeTensors;

/// `[1, height, width, 3]`: red, green and blue from 0 to 255, at any size.
pub const INPUT: &str = "pixels";
/// `[patches, channels]`, row by row, before each stage is scaled to unit length.
pub const OUTPUT: &str = "patches";

/// The width and height at which a picture is read.
pub const SIZE: [usize; 2] = [160, 120];

/// Of ImageNet's red, green and blue, which the network was trained to expect.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const NORM_EPSILON: f32 = 1e-5;

/// The weights without the later stages and the classifier.
pub fn cut(weights: &[u8]) -> Result<Vec<u8>> {
    let mut tensors = read(weights)?.tensors();
    tensors
        .retain(|(name, _)| !["layer3.", "layer4.", "fc."].iter().any(|it| name.starts_with(it)));
    safetensors::serialize(tensors, None).or_fail(ErrorCode::Internal, "cannot write the weights")
}

/// The ONNX file, from weights under the names that timm and torchvision give them.
pub fn graph(weights: &[u8]) -> Result<Vec<u8>> {
    let (tensors, graph) = (read(weights)?, Builder::default());
    let pixels = graph.input(INPUT, FLOAT, shape![1, "height", "width", 3]);
    let picture = resized(pixels.permute(&[0, 3, 1, 2]), 3, SIZE);
    let by_channel = |shares: [f32; 3]| graph.floats(&[3, 1, 1], &shares.map(|it| 255.0 * it));
    let picture = (picture - by_channel(MEAN)) / by_channel(DEVIATION);

    let stem = convolve(&tensors, picture, "conv1", "bn1", 2)?.apply("Relu");
    let stage = |input, number: usize| {
        let first = residual_block(&tensors, input, &format!("layer{number}.0"), number > 1)?;
        residual_block(&tensors, first, &format!("layer{number}.1"), false)
    };
    let first = stage(stem.with("MaxPool", &[], &window(3, 2)), 1)?;
    let halving = [Attribute::ints("kernel_shape", &[2; 2]), Attribute::ints("strides", &[2; 2])];
    let both = graph.concat(&[first.with("AveragePool", &[], &halving), stage(first, 2)?], 1);
    let features = resized(both, Patches::CHANNELS, [Patches::COLUMNS, Patches::ROWS]);
    let [patches, channels] = [Patches::COUNT, Patches::CHANNELS].map(|size| size as i64);
    let patches_first = features.permute(&[0, 2, 3, 1]).reshape(&[patches, channels]);
    graph.output(OUTPUT, patches_first, shape![patches, channels]);
    Ok(graph.finish("resnet18"))
}

fn resized(planes: Value<'_>, channels: usize, [width, height]: [usize; 2]) -> Value<'_> {
    let graph = planes.graph;
    let size = graph.ints(&[1, channels, height, width].map(|it| it as i64));
    let linear = [Attribute::text("mode", "linear")];
    planes.with("Resize", &[graph.absent(), graph.absent(), size], &linear)
}

fn read(weights: &[u8]) -> Result<SafeTensors<'_>> {
    SafeTensors::deserialize(weights).or_fail(ErrorCode::BadInput, "not a safetensors file")
}

fn residual_block<'a>(
    tensors: &SafeTensors<'_>,
    input: Value<'a>,
    block: &str,
    halves: bool,
) -> Result<Value<'a>> {
    let layer = |input, [conv, norm]: [&str; 2], stride| {
        convolve(tensors, input, &format!("{block}.{conv}"), &format!("{block}.{norm}"), stride)
    };
    let inner = layer(input, ["conv1", "bn1"], if halves { 2 } else { 1 })?.apply("Relu");
    let shortcut = if halves { layer(input, ["downsample.0", "downsample.1"], 2)? } else { input };
    Ok((layer(inner, ["conv2", "bn2"], 1)? + shortcut).apply("Relu"))
}

/// A convolution with its batch normalization folded in.
fn convolve<'a>(
    tensors: &SafeTensors<'_>,
    input: Value<'a>,
    conv: &str,
    norm: &str,
    stride: i64,
) -> Result<Value<'a>> {
    let graph = input.graph;
    let stored = |name: String| -> Result<(Value<'a>, i64)> {
        let tensor = tensors.tensor(&name).or_fail(ErrorCode::BadInput, "the weights")?;
        let dims: Vec<i64> = tensor.shape().iter().map(|size| *size as i64).collect();
        let value = graph.initializer(Some(&name), FLOAT, &dims, tensor.data().to_vec());
        Ok((value, dims.last().copied().unwrap_or(1)))
    };
    let of_norm = |part: &str| stored(format!("{norm}.{part}")).map(|(value, _)| value);
    let deviation = (of_norm("running_var")? + graph.scalar(NORM_EPSILON.into())).apply("Sqrt");
    let scale = of_norm("weight")? / deviation;
    let shift = of_norm("bias")? - of_norm("running_mean")? * scale;
    let (kernel, side) = stored(format!("{conv}.weight"))?;
    Ok(input.with("Conv", &[kernel * scale.reshape(&[-1, 1, 1, 1]), shift], &window(side, stride)))
}

fn window(side: i64, stride: i64) -> [Attribute; 3] {
    [
        Attribute::ints("kernel_shape", &[side; 2]),
        Attribute::ints("pads", &[side / 2; 4]),
        Attribute::ints("strides", &[stride; 2]),
    ]
}
