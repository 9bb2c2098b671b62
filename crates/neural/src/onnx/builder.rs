//! A graph under construction.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Div, Mul, Range, Sub};

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use prost::Message;
use tch::{Device, Kind, Tensor};

use super::proto::{self, Attribute, Dimension, FLOAT, FLOAT16, INT64};
use crate::nn::Param;

const OPSET: i64 = 17;
const IR_VERSION: i64 = 8;
const KINDS: [(i32, Kind); 3] = [(FLOAT, Kind::Float), (INT64, Kind::Int64), (FLOAT16, Kind::Half)];

/// A list of fixed sizes and names of free ones.
macro_rules! shape {
    ($($size:expr),*) => { vec![$($size.into()),*] };
}
pub(super) use shape;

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

    fn initializer(&self, name: Option<&str>, tensor: &Tensor) -> Value<'_> {
        let value = self.value(name);
        let known = KINDS.iter().find(|(_, kind)| *kind == tensor.kind());
        let (data_type, kind) = known.copied().unwrap_or(KINDS[0]);
        let tensor = tensor.detach().to_device(Device::Cpu).to_kind(kind).contiguous();
        let mut raw_data = vec![0; tensor.numel() * kind.elt_size_in_bytes()];
        tensor.copy_data_u8(&mut raw_data, tensor.numel());
        let stored = proto::Tensor { dims: tensor.size(), data_type, name: value.name(), raw_data };
        let initializers = &mut self.graph.borrow_mut().initializer;
        if initializers.iter().all(|other| other.name != stored.name) {
            initializers.push(stored);
        }
        value
    }

    pub fn weight(&self, param: &Param) -> Value<'_> {
        if !param.is_matrix() {
            return self.initializer(Some(&param.name), &param.tensor);
        }
        let half = self.initializer(Some(&param.name), &param.tensor.to_kind(Kind::Half));
        half.with("Cast", &[], &[Attribute::int("to", FLOAT.into())])
    }

    pub fn constant(&self, tensor: &Tensor) -> Value<'_> {
        self.initializer(None, tensor)
    }

    pub fn scalar(&self, value: f64) -> Value<'_> {
        self.constant(&Tensor::from(value as f32))
    }

    pub fn ints(&self, values: &[i64]) -> Value<'_> {
        self.constant(&Tensor::from_slice(values))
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
            producer_name: env!("CARGO_PKG_NAME").into(),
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
        let index = self.graph.constant(&Tensor::from(index));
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

/// The tensors that an ONNX file holds, by name.
pub fn read_weights(onnx: &[u8]) -> Result<BTreeMap<String, Tensor>> {
    let model = proto::Model::decode(onnx).or_fail(ErrorCode::BadInput, "not an ONNX file")?;
    let read = |stored: proto::Tensor| {
        let size =
            stored.dims.iter().try_fold(1_usize, |all, n| all.checked_mul((*n).try_into().ok()?));
        let (_, kind) = KINDS.into_iter().find(|(code, _)| *code == stored.data_type)?;
        let is_whole = size?.checked_mul(kind.elt_size_in_bytes())? == stored.raw_data.len();
        is_whole
            .then(|| (stored.name, Tensor::from_data_size(&stored.raw_data, &stored.dims, kind)))
    };
    let tensors = model.graph.unwrap_or_default().initializer.into_iter().map(read);
    let foreign = || Error::bad_input("it holds a tensor that evaps-train did not write");
    tensors.collect::<Option<_>>().ok_or_else(foreign)
}

/// The opset of an ONNX file, and the operators that it uses.
pub fn read_operators(onnx: &[u8]) -> Result<(Vec<i64>, BTreeSet<String>)> {
    let model = proto::Model::decode(onnx).or_fail(ErrorCode::BadInput, "not an ONNX file")?;
    let nodes = model.graph.unwrap_or_default().node.into_iter();
    let opsets = model.opset_import.iter().map(|opset| opset.version);
    Ok((opsets.collect(), nodes.map(|node| node.op_type).collect()))
}
