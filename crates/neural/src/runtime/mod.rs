//! Running ONNX graphs over plain data. The only module that knows an inference engine.

#[cfg(feature = "builtin-engine")]
mod builtin;
mod onnx_graph;
mod onnx_runtime;

use std::path::PathBuf;
use std::time::Duration;

#[cfg(feature = "builtin-engine")]
use builtin::Builtin;
use evaps_core::error::{Error, Result};
use evaps_host::locate;
use onnx_runtime::OnnxRuntime;
pub use onnx_runtime::disable_telemetry;
use serde::{Deserialize, Serialize};

const HOW_TO_INSTALL: &str = "install ONNX Runtime 1.21 or later (`make build` in a checkout, or \
    `pip install onnxruntime`) and name its libonnxruntime.so in ORT_DYLIB_PATH or the config's \
    `inference.library`";

/// One named input of a graph, borrowed from the caller.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub name: &'a str,
    pub shape: &'a [usize],
    pub values: Values<'a>,
}

/// A tensor's elements in row-major order.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    F32(&'a [f32]),
    I64(&'a [i64]),
}

/// A tensor of floats in row-major order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

/// A loaded ONNX graph.
pub trait Graph: Send {
    /// Returns the named outputs, in the order asked for.
    fn run(&mut self, inputs: &[Input<'_>], outputs: &[&str]) -> Result<Vec<Tensor>>;

    /// One step of a recurrent graph. Unless `inputs` has [`STATE`], it gets the last step's
    /// [`NEXT_STATE`], which never leaves the device.
    fn step(&mut self, inputs: &[Input<'_>], output: &str) -> Result<Tensor>;
}

pub const STATE: &str = "state";
pub const NEXT_STATE: &str = "next_state";

fn has_state(inputs: &[Input<'_>]) -> bool {
    inputs.iter().any(|input| input.name == STATE)
}

/// Where the networks run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// CUDA when a trial inference passes, else the CPU
    #[default]
    Auto,
    /// CUDA, or fail
    Cuda,
    /// The CPU
    Cpu,
}

/// The config's `[inference]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeOptions {
    #[serde(deserialize_with = "evaps_core::text::choice")]
    pub device: Device,
    /// An ONNX Runtime library, in place of the one that would be found.
    pub library: Option<PathBuf>,
    /// Threads for each graph. They sleep when idle.
    pub threads: usize,
    /// Uses the built-in engine even where there is an ONNX Runtime.
    pub builtin: bool,
    /// Whether ONNX Runtime on a CPU multiplies a bundle's larger matrices as 8-bit integers.
    pub int8: bool,
}

impl Default for RuntimeOptions {
    fn default() -> Self {
        Self { device: Device::Auto, library: None, threads: 1, builtin: false, int8: true }
    }
}

impl RuntimeOptions {
    /// Refuses settings that cannot work, without loading anything.
    pub fn check(&self) -> Result<()> {
        if !(1..=256).contains(&self.threads) {
            let threads = self.threads;
            return Err(Error::bad_input(format!("`threads` is {threads}; give 1 to 256")));
        }
        if self.builtin && (self.device == Device::Cuda || self.library.is_some()) {
            return Err(Error::bad_input(
                "the `builtin` engine uses neither CUDA nor a `library`; drop one of the settings",
            ));
        }
        Ok(())
    }
}

/// An inference engine on a device. Cheap to clone.
#[derive(Clone)]
pub struct Runtime(Backend);

#[derive(Clone)]
enum Backend {
    OnnxRuntime(OnnxRuntime),
    #[cfg(feature = "builtin-engine")]
    Builtin(Builtin),
}

impl Runtime {
    /// Loads ONNX Runtime. Where there is none, and none was named, the built-in engine serves.
    pub fn open(options: &RuntimeOptions) -> Result<Self> {
        options.check()?;
        if options.builtin {
            return Self::builtin(options);
        }
        let runtime = match locate::onnx_runtime(options.library.as_deref())? {
            Some(library) => Self(Backend::OnnxRuntime(OnnxRuntime::open(library, options)?)),
            None if options.device == Device::Cuda => {
                return Err(Error::not_found(format!(
                    "device `cuda` needs the CUDA build of ONNX Runtime, and no ONNX Runtime was \
                     found; {HOW_TO_INSTALL}"
                )));
            }
            None => {
                let runtime = Self::builtin(options)?;
                tracing::warn!(
                    "no ONNX Runtime was found, so the slower built-in engine runs the networks; \
                     {HOW_TO_INSTALL}"
                );
                runtime
            }
        };
        tracing::info!("networks run on {}", runtime.describe());
        Ok(runtime)
    }

    #[cfg(feature = "builtin-engine")]
    fn builtin(options: &RuntimeOptions) -> Result<Self> {
        Ok(Self(Backend::Builtin(Builtin::new(options.threads))))
    }

    #[cfg(not(feature = "builtin-engine"))]
    fn builtin(_: &RuntimeOptions) -> Result<Self> {
        Err(Error::not_found(format!(
            "this evaps was built without the feature `builtin-engine`; {HOW_TO_INSTALL}"
        )))
    }

    /// Prepares an ONNX file's bytes to be run. Errors begin with `name`.
    pub fn load(&self, name: &str, onnx: &[u8]) -> Result<Box<dyn Graph>> {
        let graph = match &self.0 {
            Backend::OnnxRuntime(engine) => engine.load(name, onnx),
            #[cfg(feature = "builtin-engine")]
            Backend::Builtin(engine) => engine.load(name, onnx),
        };
        graph.map_err(|cause| {
            let (size, cause) = (onnx.len(), cause.trim_end().trim_end_matches('.'));
            Error::internal(format!(
                "{name}: these {size} bytes do not load as an ONNX model ({cause}); the file may \
                 be cut off or damaged, so install it again"
            ))
        })
    }

    /// As [`Self::load`], for a graph that may run on integers; see [`RuntimeOptions::int8`].
    pub fn load_quantized(&self, name: &str, onnx: &[u8]) -> Result<Box<dyn Graph>> {
        let quantized = match &self.0 {
            Backend::OnnxRuntime(engine) if engine.quantizes() => crate::onnx::quantized(onnx),
            _ => None,
        };
        self.load(name, quantized.as_deref().unwrap_or(onnx))
    }

    /// `cuda` or `cpu`.
    pub fn device(&self) -> &str {
        match &self.0 {
            Backend::OnnxRuntime(engine) if engine.on_cuda() => "cuda",
            _ => "cpu",
        }
    }

    /// The time that all graphs have spent inside ONNX Runtime; `None` for the built-in engine.
    pub fn time_in_library(&self) -> Option<Duration> {
        match &self.0 {
            Backend::OnnxRuntime(engine) => Some(engine.time_inside()),
            #[cfg(feature = "builtin-engine")]
            Backend::Builtin(_) => None,
        }
    }

    /// The device, the engine and where it was found, in a line for people.
    pub fn describe(&self) -> String {
        match &self.0 {
            Backend::OnnxRuntime(engine) => {
                let reason = engine.cuda_fault().map(|cause| format!("; not on CUDA: {cause}"));
                let (device, library) = (self.device(), engine.library());
                format!("{device}, with ONNX Runtime from {library}{}", reason.unwrap_or_default())
            }
            #[cfg(feature = "builtin-engine")]
            Backend::Builtin(_) => "cpu, with the built-in engine".to_owned(),
        }
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Runtime({})", self.describe())
    }
}
