//! One graph in ONNX Runtime.

use std::sync::Arc;
use std::time::{Duration, Instant};

use evaps_core::error::{ErrorCode, OrFail, Result};
use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{Session, SessionInputValue, SessionOutputs};
use ort::value::{DynValue, Tensor as Owned, TensorRef};
use parking_lot::Mutex;

use super::{Graph, Input, NEXT_STATE, STATE, Tensor, Values, has_state};

/// Adds up the time of calls. Clones share the sum.
#[derive(Clone, Default)]
pub(super) struct Stopwatch(Arc<Mutex<Duration>>);

impl Stopwatch {
    pub fn total(&self) -> Duration {
        *self.0.lock()
    }

    fn time<T>(&self, call: impl FnOnce() -> T) -> T {
        let (began, result) = (Instant::now(), call());
        *self.0.lock() += began.elapsed();
        result
    }
}

pub(super) struct OnnxGraph {
    name: String,
    /// Before the session, whose allocator has to outlive it.
    state: Option<DynValue>,
    session: Session,
    cuda: bool,
    stopwatch: Stopwatch,
}

impl OnnxGraph {
    pub fn new(name: &str, session: Session, cuda: bool, stopwatch: Stopwatch) -> Self {
        Self { name: name.to_owned(), state: None, session, cuda, stopwatch }
    }

    fn try_run(&mut self, inputs: &[Input<'_>], outputs: &[&str]) -> ort::Result<Vec<Tensor>> {
        let fed = inputs.iter().map(|input| Ok((input.name, value(input)?)));
        let fed = fed.collect::<ort::Result<Vec<_>>>()?;
        let results = self.stopwatch.time(|| self.session.run(fed))?;
        outputs.iter().map(|name| tensor(&results, name)).collect()
    }

    /// The CPU takes the same way as CUDA, so that the way is tested without a GPU.
    fn try_step(&mut self, inputs: &[Input<'_>], output: &str) -> ort::Result<Tensor> {
        let mut binding = self.session.create_binding()?;
        for input in inputs {
            // Owned, since `ort` 2.0.0-rc.15 deadlocks while it copies a borrowed tensor.
            let owned = match input.values {
                Values::F32(values) => {
                    Owned::from_array((input.shape, values.to_vec()))?.into_dyn()
                }
                Values::I64(values) => {
                    Owned::from_array((input.shape, values.to_vec()))?.into_dyn()
                }
            };
            binding.bind_input(input.name, &owned)?;
        }
        if let Some(state) = self.state.take().filter(|_| !has_state(inputs)) {
            binding.bind_input(STATE, &state)?;
        }
        let device = if self.cuda { AllocationDevice::CUDA } else { AllocationDevice::CPU };
        for (name, device) in [(output, AllocationDevice::CPU), (NEXT_STATE, device)] {
            let memory = MemoryInfo::new(device, 0, AllocatorType::Device, MemoryType::Default)?;
            binding.bind_output_to_device(name, &memory)?;
        }
        let mut results = self.stopwatch.time(|| self.session.run_binding(&binding))?;
        self.state = results.remove(NEXT_STATE);
        tensor(&results, output)
    }
}

impl Graph for OnnxGraph {
    fn run(&mut self, inputs: &[Input<'_>], outputs: &[&str]) -> Result<Vec<Tensor>> {
        self.try_run(inputs, outputs).or_fail(ErrorCode::Internal, &self.name)
    }

    fn step(&mut self, inputs: &[Input<'_>], output: &str) -> Result<Tensor> {
        self.try_step(inputs, output).or_fail(ErrorCode::Internal, &self.name)
    }
}

fn value<'a>(input: &Input<'a>) -> ort::Result<SessionInputValue<'a>> {
    Ok(match input.values {
        Values::F32(values) => TensorRef::from_array_view((input.shape, values))?.into(),
        Values::I64(values) => TensorRef::from_array_view((input.shape, values))?.into(),
    })
}

fn tensor(results: &SessionOutputs<'_>, name: &str) -> ort::Result<Tensor> {
    let missing = || ort::Error::new(format!("it has no output {name:?}"));
    let (shape, values) = results.get(name).ok_or_else(missing)?.try_extract_tensor()?;
    let shape = shape.iter().map(|&size| size as usize).collect();
    Ok(Tensor { shape, values: values.to_vec() })
}
