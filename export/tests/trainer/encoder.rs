//! The camera encoder's graph beside the same network in libtorch.

use std::collections::HashMap;

use evaps_neural::runtime::{Input, Values};
use evaps_testkit::photos;
use evaps_vision::encoder::resnet;
use tch::{Kind, Tensor};

/// `pixels` is `[1, height, width, 3]`.
fn in_libtorch(weights: &HashMap<String, Tensor>, pixels: &Tensor) -> Tensor {
    let layer = |input: &Tensor, conv: &str, norm: &str, stride: i64| {
        let kernel = &weights[&format!("{conv}.weight")];
        let [gain, bias, mean, variance] = ["weight", "bias", "running_mean", "running_var"]
            .map(|part| Some(&weights[&format!("{norm}.{part}")]));
        (input.conv2d(kernel, None::<Tensor>, [stride; 2], [kernel.size()[3] / 2; 2], [1; 2], 1))
            .batch_norm(gain, bias, mean, variance, false, 0.1, 1e-5, false)
    };
    let picture = pixels.permute([0, 3, 1, 2]).upsample_bilinear2d([120, 160], false, None, None);
    let [mean, deviation] = [[0.485_f32, 0.456, 0.406], [0.229, 0.224, 0.225]]
        .map(|channels| Tensor::from_slice(&channels).view([3, 1, 1]));
    let stem = layer(&((picture / 255 - mean) / deviation), "conv1", "bn1", 2).relu();
    let mut features = stem.max_pool2d([3; 2], [2; 2], [1; 2], [1; 2], false);
    let mut stages = Vec::new();
    for (block, stride) in [("1.0", 1), ("1.1", 1), ("2.0", 2), ("2.1", 1)] {
        let name = |part: &str| format!("layer{block}.{part}");
        let inner = layer(&features, &name("conv1"), &name("bn1"), stride).relu();
        if stride == 2 {
            features = layer(&features, &name("downsample.0"), &name("downsample.1"), 2);
        }
        features = (layer(&inner, &name("conv2"), &name("bn2"), 1) + features).relu();
        stages.push(features.copy());
    }
    let both = Tensor::cat(
        &[stages[1].avg_pool2d([2; 2], [2; 2], [0; 2], false, true, None), features],
        1,
    );
    both.upsample_bilinear2d([12, 16], false, None, None).permute([0, 2, 3, 1]).reshape([-1, 192])
}

#[test]
fn the_encoders_graph_matches_libtorch() {
    let Some(_) = photos::encoder() else { return };
    let path = evaps_host::locate::camera_model(None).unwrap().unwrap().path;
    let weights = Tensor::read_safetensors(&path).unwrap().into_iter().collect();
    let onnx = resnet::graph(&std::fs::read(path).unwrap()).unwrap();
    let mut graph = photos::runtime().load("encoder", &onnx).unwrap();
    for (height, width) in [(120, 160), (48, 64)] {
        let shade = |at: usize| ((at / 3 % width) * (at / 3 / width) / 7 + at % 3 * 90) % 256;
        let pixels: Vec<f32> = (0..height * width * 3).map(|at| shade(at) as f32).collect();
        let shape = [1, height, width, 3];
        let input = Input { name: resnet::INPUT, shape: &shape, values: Values::F32(&pixels) };
        let ours = graph.run(&[input], &[resnet::OUTPUT]).unwrap().remove(0).values;
        let theirs =
            in_libtorch(&weights, &Tensor::from_slice(&pixels).view(shape.map(|it| it as i64)));
        let gap =
            (Tensor::from_slice(&ours).view([-1, 192]) - &theirs).abs().max().double_value(&[]);
        println!("{width}x{height}: the largest difference is {gap:e}");
        assert!(gap < 1e-4 && theirs.mean(Kind::Float).double_value(&[]) > 0.01, "{gap}");
    }
}
