//! The counters over HTTP, for Prometheus.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use evaps_core::error::Result;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use crate::Stats;
use crate::http::Server;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers `/metrics` until the server is dropped.
pub(crate) fn serve(address: SocketAddr, stats: Arc<Stats>) -> Result<Server> {
    let mut registry = Registry::with_prefix("evaps");
    registry.register_collector(Box::new(stats));
    let router = Router::new()
        .route("/metrics", get(metrics))
        .fallback((StatusCode::NOT_FOUND, "see /metrics\n"))
        .with_state(Arc::new(registry));
    let server = Server::start("evaps-metrics", address, "metrics.listen", |listener| async {
        axum::serve(listener, router).await.ok();
    })?;
    tracing::info!("the metrics are at http://{}/metrics", server.address());
    Ok(server)
}

async fn metrics(State(registry): State<Arc<Registry>>) -> Result<impl IntoResponse, StatusCode> {
    let mut body = String::new();
    encode(&mut body, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], body))
}
