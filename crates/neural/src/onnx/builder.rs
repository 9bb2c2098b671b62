//! A graph under construction.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Range, Sub};

use evaps_core::error::{ErrorCode, OrFail, Result};
use prost::Message;

use super::proto::{self, Attribute, Dimension, FLOAT, INT64};

const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;

/// A list of fixed sizes and names of free ones.
#[macro_export]
macro_rules! shape {
    ($($size:expr),*) => { vec![$($size.into()),*] };
}

#[derive(Default)]
pub struct Builder {
    graph: RefCell<proto::Graph>,
    names: RefCell<Vec<String>>,
}

/// A tensor in a graph.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub graph: &'a Builder,
    id: usize,
}

fn value_info(name: &str, elem_type: i32, dim: Vec<Dimension>) -> proto::ValueInfo {
    let tensor_type = Some(proto::TensorType { elem_type, shape: Some(proto::Shape { dim }) });
    proto::ValueInfo { name: name.into(), kind: Some(proto::Type { tensor_type }) }
}

impl Builder {
    fn value(&self, name: Option<&str>) -> Value<'_> {
        let mut names = self.names.borrow_mut();
        let id = names.len();
        names.push(name.map_or_else(|| format!("v{id}"), str::to_owned));
        Value { graph: self, id }
    }

    pub fn input(&self, name: &str, kind: i32, shape: Vec<Dimension>) -> Value<'_> {
        self.graph.borrow_mut().input.push(value_info(name, kind, shape));
        self.value(Some(name))
    }

    pub fn output(&self, name: &str, value: Value<'_>, shape: Vec<Dimension>) {
        self.push_node("Identity", &[value], &[self.value(Some(name))], &[]);
        self.graph.borrow_mut().output.push(value_info(name, FLOAT, shape));
    }

    /// A stored tensor, from its little-endian bytes. One name is stored once.
    pub fn initializer(
        &self,
        name: Option<&str>,
        data_type: i32,
        dims: &[i64],
        raw_data: Vec<u8>,
    ) -> Value<'_> {
        let value = self.value(name);
        let stored = proto::Tensor { dims: dims.to_vec(), data_type, name: value.name(), raw_data };
        let initializers = &mut self.graph.borrow_mut().initializer;
        if initializers.iter().all(|other| other.name != stored.name) {
            initializers.push(stored);
        }
        value
    }

    pub fn floats(&self, dims: &[i64], values: &[f32]) -> Value<'_> {
        self.initializer(None, FLOAT, dims, values.iter().flat_map(|it| it.to_le_bytes()).collect())
    }

    pub fn scalar(&self, value: f64) -> Value<'_> {
        self.floats(&[], &[value as f32])
    }

    pub fn ints(&self, values: &[i64]) -> Value<'_> {
        let bytes = values.iter().flat_map(|it| it.to_le_bytes()).collect();
        self.initializer(None, INT64, &[values.len() as i64], bytes)
    }

    /// Stands for an optional input that is left out.
    pub fn absent(&self) -> Value<'_> {
        self.value(Some(""))
    }

    fn push_node(
        &self,
        op: &str,
        inputs: &[Value<'_>],
        outputs: &[Value<'_>],
        attributes: &[Attribute],
    ) {
        self.graph.borrow_mut().node.push(proto::Node {
            input: inputs.iter().map(|value| value.name()).collect(),
            output: outputs.iter().map(|value| value.name()).collect(),
            name: format!("{op}{}", outputs[0].id),
            op_type: op.into(),
            attribute: attributes.to_vec(),
        });
    }

    pub fn concat(&self, parts: &[Value<'_>], axis: i64) -> Value<'_> {
        let whole = self.value(None);
        self.push_node("Concat", parts, &[whole], &[Attribute::int("axis", axis)]);
        whole
    }

    /// The bytes of an ONNX file.
    pub fn finish(&self, name: &str) -> Vec<u8> {
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "evaps".into(),
            graph: Some(proto::Graph { name: name.into(), ..self.graph.take() }),
            opset_import: vec![proto::OperatorSet { domain: Some(String::new()), version: OPSET }],
        };
        model.encode_to_vec()
    }
}

impl<'a> Value<'a> {
    fn name(self) -> String {
        self.graph.names.borrow()[self.id].clone()
    }

    /// The operator `op` on this value and `others`.
    pub fn with(self, op: &str, others: &[Value<'_>], attributes: &[Attribute]) -> Self {
        let output = self.graph.value(None);
        self.graph.push_node(op, &[&[self], others].concat(), &[output], attributes);
        output
    }

    pub fn apply(self, op: &str) -> Self {
        self.with(op, &[], &[])
    }

    /// With ONNX's default slope, 0.01, which is also libtorch's.
    pub fn leaky_relu(self) -> Self {
        self.apply("LeakyRelu")
    }

    pub fn matmul(self, other: Value<'_>) -> Self {
        self.with("MatMul", &[other], &[])
    }

    /// A size of 0 keeps that dimension's.
    pub fn reshape(self, shape: &[i64]) -> Self {
        self.with("Reshape", &[self.graph.ints(shape)], &[])
    }

    pub fn unsqueeze(self, axis: i64) -> Self {
        self.with("Unsqueeze", &[self.graph.ints(&[axis])], &[])
    }

    pub fn permute(self, order: &[i64]) -> Self {
        self.with("Transpose", &[], &[Attribute::ints("perm", order)])
    }

    pub fn rows(self, indices: Value<'_>) -> Self {
        self.with("Gather", &[indices], &[])
    }

    /// One index of an axis, which is dropped.
    pub fn pick(self, axis: i64, index: i64) -> Self {
        let index = self.graph.initializer(None, INT64, &[], index.to_le_bytes().into());
        self.with("Gather", &[index], &[Attribute::int("axis", axis)])
    }

    pub fn slice(self, axis: i64, range: Range<i64>) -> Self {
        self.with("Slice", &[range.start, range.end, axis].map(|n| self.graph.ints(&[n])), &[])
    }

    pub fn split(self, axis: i64, sizes: &[i64]) -> Vec<Value<'a>> {
        let parts: Vec<_> = sizes.iter().map(|_| self.graph.value(None)).collect();
        let inputs = [self, self.graph.ints(sizes)];
        self.graph.push_node("Split", &inputs, &parts, &[Attribute::int("axis", axis)]);
        parts
    }

    pub fn max(self, axis: i64) -> Self {
        self.with(
            "ReduceMax",
            &[],
            &[Attribute::ints("axes", &[axis]), Attribute::int("keepdims", 0)],
        )
    }

    pub fn sum(self, axis: i64) -> Self {
        self.with("ReduceSum", &[self.graph.ints(&[axis])], &[Attribute::int("keepdims", 0)])
    }
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Value<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with(stringify!($operator), &[other], &[])
            }
        }
    )*};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);

/// The graph of an ONNX file, and its opsets.
pub fn read_graph(onnx: &[u8]) -> Result<(proto::Graph, Vec<i64>)> {
    let model = proto::Model::decode(onnx).or_fail(ErrorCode::BadInput, "not an ONNX file")?;
    let opsets = model.opset_import.iter().map(|opset| opset.version).collect();
    Ok((model.graph.unwrap_or_default(), opsets))
}
