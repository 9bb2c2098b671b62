//! Serving HTTP, for the metrics and the page.

use std::net::{SocketAddr, TcpListener};
use std::thread::JoinHandle;

use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use tokio::sync::oneshot;

/// One port, served on a thread of its own. Dropping it ends every connection.
pub struct Server {
    address: SocketAddr,
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// `key` is the config's key for `address`, and `name` the thread's name.
    pub fn start<F: Future<Output = ()>>(
        name: &str,
        address: SocketAddr,
        key: &str,
        serve: impl FnOnce(tokio::net::TcpListener) -> F + Send + 'static,
    ) -> Result<Self> {
        let refusal = |cause| {
            Error::internal(format!(
                "cannot listen on {address}: {cause}; stop what uses it, or change `{key}`"
            ))
        };
        // zenoh refuses to be called under a runtime of the single-threaded kind.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name(name).enable_all().build();
        let runtime = runtime.or_fail(ErrorCode::Internal, "cannot serve HTTP")?;
        let listener = TcpListener::bind(address).and_then(|listener| {
            listener.set_nonblocking(true)?;
            let _entered = runtime.enter();
            tokio::net::TcpListener::from_std(listener)
        });
        let listener = listener.map_err(refusal)?;
        let address = listener.local_addr().map_err(refusal)?;
        let (stop, stopped) = oneshot::channel();
        let thread = crate::spawn(name, move || {
            runtime.block_on(async {
                tokio::select! {
                    () = serve(listener) => tracing::error!("{address} is no longer served"),
                    _ = stopped => {}
                }
            });
            // A blocking call that is under way must not hold up the daemon's stop.
            runtime.shutdown_background();
        })?;
        Ok(Self { address, stop: Some(stop), thread: Some(thread) })
    }

    /// Where it listens, with the port that the system chose for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the server on {} had failed", self.address);
        }
    }
}
