//! ONNX Runtime, loaded at run time through `ort`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use evaps_core::error::{Error, Result};
use evaps_host::locate::Found;
use ort::environment::Environment;
use ort::ep::cuda::ConvAlgorithmSearch;
use ort::logging::LogLevel;
use ort::session::Session;
use parking_lot::Mutex;

use super::onnx_graph::{OnnxGraph, Stopwatch};
use super::{Device, Graph, HOW_TO_INSTALL, Input, RuntimeOptions, Values};
use crate::onnx::Builder;
use crate::onnx::proto::{Attribute, FLOAT};
use crate::shape;

/// A process can hold one ONNX Runtime, and holds it for good.
static LOADED: Mutex<Option<(PathBuf, Environment)>> = Mutex::new(None);

/// Keeps ONNX Runtime from reporting to its maker. Call it first in `main`.
pub fn disable_telemetry() {
    const VARIABLE: &str = "ORT_DISABLE_TELEMETRY";
    if std::env::var_os(VARIABLE).is_none_or(|value| value != "1") {
        // SAFETY: the write can race only with C code that reads the environment on another
        // thread. `main` comes here before it starts one, and Cargo sets the variable for tests.
        #[expect(unsafe_code, reason = "the library reads this switch before any call to its API")]
        unsafe {
            std::env::set_var(VARIABLE, "1");
        }
    }
}

#[derive(Clone)]
pub(super) struct OnnxRuntime {
    environment: Environment,
    library: Found,
    threads: usize,
    int8: bool,
    cuda: bool,
    /// Why `auto` did not take CUDA.
    cuda_fault: Option<Arc<str>>,
    stopwatch: Stopwatch,
}

impl OnnxRuntime {
    pub fn open(library: Found, options: &RuntimeOptions) -> Result<Self> {
        let environment = environment(&library.path).map_err(|cause| {
            Error::not_found(format!("cannot use {library}: {cause}; {HOW_TO_INSTALL}"))
        })?;
        let cuda = options.device != Device::Cpu;
        let (threads, int8, stopwatch) = (options.threads, options.int8, Stopwatch::default());
        let mut engine =
            Self { environment, library, threads, int8, cuda, cuda_fault: None, stopwatch };
        if cuda && let Err(cause) = engine.trial() {
            if options.device == Device::Cuda {
                return Err(Error::not_found(format!(
                    "device `cuda` was asked for, and CUDA does not run in {}: {cause}; install \
                     the CUDA build (`make build CUDA=1`) and its driver, or use device `auto`",
                    engine.library
                )));
            }
            engine.cuda = false;
            engine.cuda_fault = Some(cause.split_whitespace().collect::<Vec<_>>().join(" ").into());
        }
        Ok(engine)
    }

    /// A convolution and a product of matrices. A CUDA provider that registers may still lack a
    /// driver, cuDNN, cuBLAS or the kernels for its card, which only running them shows.
    fn trial(&self) -> Result<(), String> {
        let graph = Builder::default();
        let kernel = graph.floats(&[1, 1, 3, 3], &[1.0; 9]);
        let sums = (graph.input("x", FLOAT, shape![1, 1, 4, 4]))
            .with("Conv", &[kernel], &[Attribute::ints("kernel_shape", &[3, 3])])
            .reshape(&[2, 2]);
        graph.output("y", sums.matmul(sums), shape![2, 2]);
        let input = Input { name: "x", shape: &[1, 1, 4, 4], values: Values::F32(&[1.0; 16]) };
        let mut loaded = self.load("a trial inference", &graph.finish("trial"))?;
        let result = loaded.run(&[input], &["y"]).map_err(|error| error.message)?;
        match result[0].values.iter().all(|value| (value - 162.0).abs() < 0.01) {
            true => Ok(()),
            false => Err("a trial inference gave a wrong result".to_owned()),
        }
    }

    pub fn cuda_fault(&self) -> Option<&str> {
        self.cuda_fault.as_deref()
    }

    pub fn on_cuda(&self) -> bool {
        self.cuda
    }

    /// The CUDA provider has no kernel that quantizes an input.
    pub fn quantizes(&self) -> bool {
        self.int8 && !self.cuda
    }

    pub fn library(&self) -> &Found {
        &self.library
    }

    pub fn time_inside(&self) -> Duration {
        self.stopwatch.total()
    }

    pub fn load(&self, name: &str, onnx: &[u8]) -> Result<Box<dyn Graph>, String> {
        let session = self.session(onnx).map_err(|error| error.to_string())?;
        Ok(Box::new(OnnxGraph::new(name, session, self.cuda, self.stopwatch.clone())))
    }

    fn session(&self, onnx: &[u8]) -> ort::Result<Session> {
        let mut builder = Session::builder(&self.environment)?
            .with_intra_threads(self.threads)?
            .with_inter_threads(1)?
            .with_intra_op_spinning(false)?
            .with_inter_op_spinning(false)?
            // A plan for each shape of input would take half as much memory again, and save no time.
            .with_memory_pattern(false)?
            .with_log_level(LogLevel::Error)?;
        if self.cuda {
            // Timing every convolution for each new shape would take longer than a whole task,
            // and TF32's ten bits would rank candidates otherwise than the CPU does.
            let cuda = ort::ep::CUDA::default()
                .with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic)
                .with_tf32(false);
            cuda.build().register(&mut builder)?;
        }
        builder.commit_from_memory(onnx)
    }
}

fn environment(library: &Path) -> Result<Environment, Box<dyn std::error::Error>> {
    let library = library.canonicalize()?;
    check_whole(&library)?;
    let mut loaded = LOADED.lock();
    match &*loaded {
        Some((path, environment)) if *path == library => return Ok(environment.clone()),
        Some((path, _)) => return Err(format!("{} is already loaded", path.display()).into()),
        None => disable_telemetry(),
    }
    // Whatever fails comes back as an error too, so the library's own log is only detail.
    let environment = ort::init_from(&library)?
        .with_name("evaps")
        .with_telemetry(false)
        .with_logger(Arc::new(|_, _, _, _, message| tracing::debug!("ONNX Runtime: {message}")))
        .build()?;
    environment.set_log_level(LogLevel::Warning);
    *loaded = Some((library, environment.clone()));
    Ok(environment)
}

/// The system's loader maps a cut-off library and then dies of SIGBUS. An ELF file ends with its
/// section table, so the table's offset tells.
fn check_whole(library: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let mut file = std::fs::File::open(library)?;
    let mut header = [0; 48];
    if file.read_exact(&mut header).is_err() {
        return Err("it is not a shared library".into());
    }
    let sections = u64::from_le_bytes(header[40..].try_into()?);
    let size = file.metadata()?.len();
    if header.starts_with(b"\x7fELF\x02\x01") && sections > size {
        return Err(format!("it is cut off after {size} bytes").into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trial_passes_on_a_sound_device() {
        let Some(library) = evaps_host::locate::onnx_runtime(None).unwrap() else { return };
        let engine = OnnxRuntime::open(library, &RuntimeOptions::default()).unwrap();
        assert_eq!(engine.trial(), Ok(()));
        assert_eq!(engine.on_cuda(), engine.cuda_fault().is_none());
    }
}
