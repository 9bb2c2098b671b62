//! libtorch's tensors into a graph, and out of one.

use std::collections::{BTreeMap, BTreeSet};

use evaps_core::error::{Error, Result};
use evaps_neural::onnx::proto::{self, Attribute, FLOAT, FLOAT16, INT64};
use evaps_neural::onnx::{Builder, Value, read_graph};
use tch::{Device, Kind, Tensor};

use crate::nn::Param;

const KINDS: [(i32, Kind); 3] = [(FLOAT, Kind::Float), (INT64, Kind::Int64), (FLOAT16, Kind::Half)];

pub trait Tensors {
    fn weight(&self, param: &Param) -> Value<'_>;

    fn constant(&self, tensor: &Tensor) -> Value<'_>;
}

impl Tensors for Builder {
    fn weight(&self, param: &Param) -> Value<'_> {
        if !param.is_matrix() {
            return store(self, Some(&param.name), &param.tensor);
        }
        let half = store(self, Some(&param.name), &param.tensor.to_kind(Kind::Half));
        half.with("Cast", &[], &[Attribute::int("to", FLOAT.into())])
    }

    fn constant(&self, tensor: &Tensor) -> Value<'_> {
        store(self, None, tensor)
    }
}

fn store<'a>(graph: &'a Builder, name: Option<&str>, tensor: &Tensor) -> Value<'a> {
    let known = KINDS.iter().find(|(_, kind)| *kind == tensor.kind());
    let (data_type, kind) = known.copied().unwrap_or(KINDS[0]);
    let tensor = tensor.detach().to_device(Device::Cpu).to_kind(kind).contiguous();
    let mut bytes = vec![0; tensor.numel() * kind.elt_size_in_bytes()];
    tensor.copy_data_u8(&mut bytes, tensor.numel());
    graph.initializer(name, data_type, &tensor.size(), bytes)
}

/// The tensors that an ONNX file holds, by name.
pub fn read_weights(onnx: &[u8]) -> Result<BTreeMap<String, Tensor>> {
    let read = |stored: proto::Tensor| {
        let size =
            stored.dims.iter().try_fold(1_usize, |all, n| all.checked_mul((*n).try_into().ok()?));
        let (_, kind) = KINDS.into_iter().find(|(code, _)| *code == stored.data_type)?;
        let is_whole = size?.checked_mul(kind.elt_size_in_bytes())? == stored.raw_data.len();
        is_whole
            .then(|| (stored.name, Tensor::from_data_size(&stored.raw_data, &stored.dims, kind)))
    };
    let tensors = read_graph(onnx)?.0.initializer.into_iter().map(read);
    let foreign = || Error::bad_input("it holds a tensor that evaps-train did not write");
    tensors.collect::<Option<_>>().ok_or_else(foreign)
}

/// The opset of an ONNX file, and the operators that it uses.
pub fn read_operators(onnx: &[u8]) -> Result<(Vec<i64>, BTreeSet<String>)> {
    let (graph, opsets) = read_graph(onnx)?;
    Ok((opsets, graph.node.into_iter().map(|node| node.op_type).collect()))
}
