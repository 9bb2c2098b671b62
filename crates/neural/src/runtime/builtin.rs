//! The engine that is always there: `rten`, in pure Rust, on the CPU.

use std::sync::Arc;

use evaps_core::error::{ErrorCode, OrFail, Result};
use rten::{Model, RunOptions, ThreadPool, Value, ValueOrView, ValueView};

use super::{Graph, Input, NEXT_STATE, STATE, Tensor, Values, has_state};

type Failure = Box<dyn std::error::Error>;

#[derive(Clone)]
pub(super) struct Builtin {
    threads: usize,
}

impl Builtin {
    pub fn new(threads: usize) -> Self {
        Self { threads }
    }

    pub fn load(&self, name: &str, onnx: &[u8]) -> Result<Box<dyn Graph>, String> {
        let model = Model::load(onnx.to_vec()).map_err(|error| error.to_string())?;
        let pool = Arc::new(ThreadPool::with_num_threads(self.threads));
        Ok(Box::new(BuiltinGraph { name: name.to_owned(), model, pool, state: Tensor::default() }))
    }
}

struct BuiltinGraph {
    name: String,
    model: Model,
    pool: Arc<ThreadPool>,
    state: Tensor,
}

impl BuiltinGraph {
    fn try_run(&self, inputs: &[Input<'_>], outputs: &[&str]) -> Result<Vec<Tensor>, Failure> {
        let mut fed = Vec::with_capacity(inputs.len());
        for input in inputs {
            fed.push((self.model.node_id(input.name)?, value(input)?));
        }
        let wanted: Vec<_> =
            outputs.iter().map(|name| self.model.node_id(name)).collect::<Result<_, _>>()?;
        let options = RunOptions::default().with_thread_pool(Some(self.pool.clone()));
        self.model.run(fed, &wanted, Some(options))?.into_iter().map(tensor).collect()
    }
}

impl Graph for BuiltinGraph {
    fn run(&mut self, inputs: &[Input<'_>], outputs: &[&str]) -> Result<Vec<Tensor>> {
        self.try_run(inputs, outputs).or_fail(ErrorCode::Internal, &self.name)
    }

    fn step(&mut self, inputs: &[Input<'_>], output: &str) -> Result<Tensor> {
        let Tensor { shape, values } = std::mem::take(&mut self.state);
        let carried = Input { name: STATE, shape: &shape, values: Values::F32(&values) };
        let fed: Vec<_> =
            inputs.iter().copied().chain((!has_state(inputs)).then_some(carried)).collect();
        let mut outputs = self.run(&fed, &[output, NEXT_STATE])?;
        self.state = outputs.pop().unwrap_or_default();
        Ok(outputs.pop().unwrap_or_default())
    }
}

fn value<'a>(input: &Input<'a>) -> Result<ValueOrView<'a>, Failure> {
    Ok(match input.values {
        Values::F32(values) => ValueView::from_shape(input.shape, values)?.into(),
        // rten holds every integer in 32 bits.
        Values::I64(values) => {
            let narrow = values.iter().map(|&value| i32::try_from(value));
            Value::from_shape(input.shape, narrow.collect::<Result<Vec<_>, _>>()?)?.into()
        }
    })
}

fn tensor(value: Value) -> Result<Tensor, Failure> {
    use rten_tensor::prelude::*;
    let tensor = value.into_tensor::<f32>().ok_or("an output is not a tensor of floats")?;
    Ok(Tensor { shape: tensor.shape().to_vec(), values: tensor.into_data() })
}
