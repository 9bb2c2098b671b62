//! Rewriting a graph so that its larger matrices multiply as small integers.
//!
//! A bundle stores floats, which serve every device. ONNX Runtime folds the nodes that are added
//! here as it loads the graph, and fuses the rest into its CPU's integer kernels.

use prost::Message;
use rustc_hash::FxHashSet;

use super::proto::{Attribute, FLOAT, INT8, Model, Node, Tensor};

/// A smaller matrix saves less time than quantizing its input takes.
const LEAST_WEIGHTS: i64 = 8192;
/// Seven bits, since a CPU without VNNI adds pairs of products in 16, where eight would saturate.
const LARGEST_WEIGHT: f32 = 63.0;
/// Keeps a column of zeros from being divided by zero.
const LEAST_SCALE: f32 = 1e-12;

/// `None` unless the file holds only what [`Builder`](super::Builder) writes, all of which is kept.
pub fn quantized(onnx: &[u8]) -> Option<Vec<u8>> {
    let mut model = Model::decode(onnx).ok().filter(|model| model.encoded_len() == onnx.len())?;
    let graph = model.graph.as_mut()?;
    let is_large = |stored: &&Tensor| matches!(stored.dims[..], [rows, columns] if rows.saturating_mul(columns) >= LEAST_WEIGHTS);
    // Each such matrix, and what is merely cast, cut or transposed from it.
    let mut matrices: FxHashSet<String> =
        graph.initializer.iter().filter(is_large).map(|stored| stored.name.clone()).collect();
    for node in std::mem::take(&mut graph.node) {
        match (node.op_type.as_str(), &node.input[..], &node.output[..]) {
            ("Cast" | "Slice" | "Transpose", [from, ..], [to]) if matrices.contains(from) => {
                matrices.insert(to.clone());
                graph.node.push(node);
            }
            ("MatMul", [rows, matrix], [product]) if matrices.contains(matrix) => {
                graph.node.extend(integer_product(rows, matrix, product));
            }
            _ => graph.node.push(node),
        }
    }
    for (name, value) in [("largest weight", LARGEST_WEIGHT), ("least scale", LEAST_SCALE)] {
        let (name, raw_data) = (name.into(), value.to_le_bytes().into());
        graph.initializer.push(Tensor { dims: Vec::new(), data_type: FLOAT, name, raw_data });
    }
    Some(model.encode_to_vec())
}

/// An operator, with its inputs, outputs and attributes.
type Step<'a> = (&'a str, &'a [&'a str], &'a [&'a str], Vec<Attribute>);

/// Each column of the matrix has its own scale, and all rows share one that each run works out.
fn integer_product(rows: &str, matrix: &str, product: &str) -> Vec<Node> {
    let to = |kind: i32| vec![Attribute::int("to", kind.into())];
    let by_column = vec![Attribute::ints("axes", &[0]), Attribute::int("keepdims", 0)];
    // A name that begins with a dot is the product's own.
    let steps: [Step<'_>; 12] = [
        ("Abs", &[matrix], &[".sizes"], vec![]),
        ("ReduceMax", &[".sizes"], &[".largest"], by_column),
        ("Div", &[".largest", "largest weight"], &[".step"], vec![]),
        ("Add", &[".step", "least scale"], &[".scales"], vec![]),
        ("Div", &[matrix, ".scales"], &[".scaled"], vec![]),
        ("Round", &[".scaled"], &[".rounded"], vec![]),
        ("Cast", &[".rounded"], &[".weights"], to(INT8)),
        ("DynamicQuantizeLinear", &[rows], &[".rows", ".scale", ".zero"], vec![]),
        ("MatMulInteger", &[".rows", ".weights", ".zero"], &[".sums"], vec![]),
        ("Cast", &[".sums"], &[".floats"], to(FLOAT)),
        ("Mul", &[".scale", ".scales"], &[".factors"], vec![]),
        ("Mul", &[".floats", ".factors"], &[product], vec![]),
    ];
    let named = |names: &[&str]| -> Vec<String> {
        let full =
            |name: &&str| format!("{}{name}", if name.starts_with('.') { product } else { "" });
        names.iter().map(full).collect()
    };
    let node = |(op, inputs, outputs, attribute): Step<'_>| {
        let (input, output) = (named(inputs), named(outputs));
        Node {
            name: format!("{op} to {}", output[0]),
            op_type: op.into(),
            input,
            output,
            attribute,
        }
    };
    steps.into_iter().map(node).collect()
}
