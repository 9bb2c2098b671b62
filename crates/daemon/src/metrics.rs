//! The counters over HTTP, for Prometheus.

use std::net::SocketAddr;
use std::sync::Arc;

use evaps_core::error::{Error, Result};
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tiny_http::{Header, Response, Server};

use super::Stats;

const CONTENT_TYPE: &str =
    "Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers `/metrics` until it is dropped.
pub(super) struct MetricsServer(Arc<Server>);

impl MetricsServer {
    pub fn start(address: SocketAddr, stats: Arc<Stats>) -> Result<Self> {
        let server = Arc::new(Server::http(address).map_err(|cause| {
            Error::internal(format!(
                "cannot listen on {address}: {cause}; stop what uses it, or change `metrics.listen`"
            ))
        })?);
        let mut registry = Registry::with_prefix("evaps");
        registry.register_collector(Box::new(stats));
        let serving = server.clone();
        super::spawn("evaps-metrics", move || serve(&serving, &registry))?;
        Ok(Self(server))
    }
}

fn serve(server: &Server, registry: &Registry) {
    let content_type: Header = CONTENT_TYPE.parse().expect("the header is well formed");
    for request in server.incoming_requests() {
        let mut body = String::new();
        let is_metrics = request.url().split('?').next() == Some("/metrics");
        let response = if is_metrics && encode(&mut body, registry).is_ok() {
            Response::from_string(body).with_header(content_type.clone())
        } else {
            Response::from_string("see /metrics\n").with_status_code(404)
        };
        if let Err(error) = request.respond(response) {
            tracing::debug!("cannot send the metrics: {error}");
        }
    }
}

impl Drop for MetricsServer {
    fn drop(&mut self) {
        self.0.unblock();
    }
}
