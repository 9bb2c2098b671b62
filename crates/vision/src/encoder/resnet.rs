//! ResNet-18 (He, Zhang, Ren and Sun, 2016) up to its third stage, as an ONNX graph.

use evaps_core::error::{ErrorCode, OrFail, Result};
use evaps_core::senses::Patches;
use evaps_neural::onnx::proto::{Attribute, FLOAT};
use evaps_neural::onnx::{Builder, Value};
use evaps_neural::shape;
use safetensors::SafeTensors;

/// `[1, height, width, 3]`: red, green and blue from 0 to 255, at any size.
pub const INPUT: &str = "pixels";
/// `[patches, channels]`, row by row, before each patch is scaled to unit length.
pub const OUTPUT: &str = "patches";

/// Pixels from one patch to the next.
pub const STRIDE: usize = 16;

/// Of ImageNet's red, green and blue, which the network was trained to expect.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
const NORM_EPSILON: f32 = 1e-5;

/// The weights without the fourth stage and the classifier.
pub fn cut(weights: &[u8]) -> Result<Vec<u8>> {
    let mut tensors = read(weights)?.tensors();
    tensors.retain(|(name, _)| !name.starts_with("layer4.") && !name.starts_with("fc."));
    safetensors::serialize(tensors, None).or_fail(ErrorCode::Internal, "cannot write the weights")
}

/// The ONNX file, from weights under the names that timm and torchvision give them.
pub fn graph(weights: &[u8]) -> Result<Vec<u8>> {
    let (tensors, graph) = (read(weights)?, Builder::default());
    let size = [1, 3, (STRIDE * Patches::ROWS) as i64, (STRIDE * Patches::COLUMNS) as i64];
    let resize = [graph.absent(), graph.absent(), graph.ints(&size)];
    let picture = (graph.input(INPUT, FLOAT, shape![1, "height", "width", 3]))
        .permute(&[0, 3, 1, 2])
        .with("Resize", &resize, &[Attribute::text("mode", "linear")]);
    let by_channel = |shares: [f32; 3]| graph.floats(&[3, 1, 1], &shares.map(|it| 255.0 * it));
    let picture = (picture - by_channel(MEAN)) / by_channel(DEVIATION);

    let stem = convolve(&tensors, picture, "conv1", "bn1", 2)?.apply("Relu");
    let mut features = stem.with("MaxPool", &[], &window(3, 2));
    for stage in 1..=3 {
        for block in 0..2 {
            let halves = stage > 1 && block == 0;
            features =
                residual_block(&tensors, features, &format!("layer{stage}.{block}"), halves)?;
        }
    }
    let [patches, channels] = [Patches::COUNT, Patches::CHANNELS].map(|size| size as i64);
    let patches_first = features.permute(&[0, 2, 3, 1]).reshape(&[patches, channels]);
    graph.output(OUTPUT, patches_first, shape![patches, channels]);
    Ok(graph.finish("resnet18"))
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
